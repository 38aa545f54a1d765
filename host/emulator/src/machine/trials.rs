//! Tries the [head starts](super::head_start) of the next clusters on several threads at once.
//!
//! While they run, no thread of the emulator writes to the device's memory: each trial keeps a [`Journal`].
//! The trials are then accepted one by one, in the order of their clusters. One that has met a fault, or has loaded
//! what an earlier cluster has changed since, is dropped, and its cluster runs in the ordinary way. So which
//! trials are made, which depends on the time and on the machine, changes nothing but the speed.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::check::LaunchChecks;
use super::cluster::Cluster;
use super::dependency::Dependency;
use super::footprint::Footprint;
use super::grid::Launch;
use super::journal::{Journal, give_up};
use super::profiler::Profiler;
use super::warp::Storage;
use super::{Context, ThreadFault, Witness};
use crate::Config;
use crate::memory::Port;
use crate::threads::Crew;
use crate::worker::lock;

/// No trial starts later than this after the first of its set, so that other streams get their turn.
const TIME: Duration = Duration::from_millis(100);
/// Nor once the set holds this much for each thread.
const BYTES: usize = 2 << 20;
/// A trial that holds more than this is given up.
const MOST_BYTES: usize = 16 << 20;
/// A dropped trial stops new ones for so many clusters, for each since the last that was accepted.
const BACK_OFF: u64 = 4;
/// Fewer instructions than this are not worth starting a thread for.
const LEAST_STEPS: u64 = 1 << 16;
/// A head start with fewer instructions for each warp costs more to hand over than to run.
const LEAST_STEPS_OF_A_WARP: u64 = 16;

/// What a head start leaves.
pub struct Started {
    /// `None` if it has ended.
    pub cluster: Option<Cluster>,
    pub steps: u64,
}

struct Trial {
    started: Started,
    journal: Journal,
    footprint: Footprint,
    profiler: Profiler,
}

pub struct Trials {
    crew: Crew,
    /// Those of the next clusters. `None` for one that failed.
    made: VecDeque<Option<Trial>>,
    /// The instructions of the latest head start.
    steps: Option<u64>,
    /// How many clusters must start before the next set.
    pause: u64,
    /// How many have started since a trial was last accepted.
    drought: u64,
    pub accepted: u64,
}

/// Ends the cluster's head start if that is a trial, and has grown too large.
pub(super) fn check_size(cluster: &Cluster, context: &Context) -> Result<(), Box<ThreadFault>> {
    match &context.journal {
        Some(journal) if journal.bytes() + cluster.bytes() > MOST_BYTES => {
            let nobody = Witness {
                block: None,
                thread: 0,
                trace: Vec::new(),
            };
            Err(give_up(0).kind.at(nobody, None))
        }
        _ => Ok(()),
    }
}

/// Creates a cluster, and gives it its head start.
pub(super) fn start(
    launch: &Launch,
    number: u64,
    context: &mut Context,
    config: &Config,
    spare: &mut Vec<Storage>,
) -> Result<Started, Box<ThreadFault>> {
    let mut cluster = Cluster::new(&launch.function, launch.shape, number, config, spare);
    let is_over = cluster.head_start(context, config.seed)?;
    let steps = cluster.steps();
    if is_over {
        spare.extend(cluster.into_storage());
        return Ok(Started {
            cluster: None,
            steps,
        });
    }
    let cluster = Some(cluster);
    Ok(Started { cluster, steps })
}

impl Trials {
    pub fn new() -> Self {
        Self {
            crew: Crew::new(),
            made: VecDeque::new(),
            steps: None,
            pause: 0,
            drought: 0,
            accepted: 0,
        }
    }

    /// As [`start`] for the first of `numbers`, which are the clusters that have yet to start.
    pub(super) fn start(
        &mut self,
        launch: &Launch,
        numbers: Range<u64>,
        context: &mut Context,
        config: &Config,
        spare: &mut Vec<Storage>,
    ) -> Result<Started, Box<ThreadFault>> {
        let left = numbers.end - numbers.start;
        let is_worthwhile = self.steps.is_none_or(|steps| {
            steps >= LEAST_STEPS_OF_A_WARP * launch.warps() as u64
                && steps.saturating_mul(left) >= LEAST_STEPS
        });
        if self.made.is_empty() && self.pause == 0 && is_worthwhile {
            self.make(launch, numbers.clone(), context, config, spare);
        }
        self.pause = self.pause.saturating_sub(1);
        self.drought += 1;
        let accepted = match self.made.pop_front() {
            Some(Some(trial)) if trial.is_current(context) => {
                (self.pause, self.drought) = (0, 0);
                self.accepted += 1;
                Some(trial.accept(context)?)
            }
            Some(_) => {
                self.pause = self.drought.saturating_mul(BACK_OFF);
                None
            }
            None => None,
        };
        let started = match accepted {
            Some(started) => started,
            None => start(launch, numbers.start, context, config, spare)?,
        };
        self.steps = Some(started.steps);
        Ok(started)
    }

    fn make(
        &mut self,
        launch: &Launch,
        numbers: Range<u64>,
        context: &Context,
        config: &Config,
        spare: &mut Vec<Storage>,
    ) {
        let most = usize::try_from(numbers.end - numbers.start).unwrap_or(usize::MAX);
        let team = self.crew.team(config.threads, most);
        if team.threads() < 2 {
            return;
        }
        let (next, room) = (AtomicU64::new(numbers.start), BYTES * team.threads());
        let (bytes, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let (pool, made) = (Mutex::new(spare), Mutex::new(Vec::new()));
        let (memory, own, dependency) =
            (context.port.memory(), &*context.checks, *context.dependency);
        let end = Instant::now() + TIME;
        team.run(|| {
            let (mut port, mut checks) = (Port::new(memory), own.for_trials());
            let (mut spare, mut trials) = (Vec::new(), Vec::new());
            // Each number that is taken is tried, so the trials have no gaps.
            let is_in_time = || next.load(Relaxed) == numbers.start || Instant::now() < end;
            while !has_failed.load(Relaxed) && bytes.load(Relaxed) < room && is_in_time() {
                let number = next.fetch_add(1, Relaxed);
                if number >= numbers.end {
                    break;
                }
                if spare.is_empty() {
                    let mut pool = lock(&pool);
                    let rest = pool.len().saturating_sub(launch.warps());
                    spare.extend(pool.drain(rest..));
                }
                checks.footprint = own.footprint.for_trial();
                let trial = Trial::new(
                    launch,
                    number,
                    (&mut port, &mut checks, dependency),
                    config,
                    &mut spare,
                );
                match &trial {
                    Some(trial) => _ = bytes.fetch_add(trial.bytes(), Relaxed),
                    None => has_failed.store(true, Relaxed),
                }
                trials.push((number, trial));
            }
            lock(&pool).append(&mut spare);
            lock(&made).append(&mut trials);
        });
        let mut made = lock(&made);
        made.sort_by_key(|(number, _)| *number);
        self.made.extend(made.drain(..).map(|(_, trial)| trial));
    }
}

impl Trial {
    fn new(
        launch: &Launch,
        number: u64,
        (port, checks, mut dependency): (&mut Port, &mut LaunchChecks, Dependency),
        config: &Config,
        spare: &mut Vec<Storage>,
    ) -> Option<Self> {
        let (mut journal, mut profiler) = (Journal::default(), Profiler::default());
        let mut context = launch.context(config, port, checks, &mut dependency, &mut profiler);
        context.journal = Some(&mut journal);
        // Stale data may be the cause of a panic. One that has another comes again when the cluster does.
        let run = AssertUnwindSafe(|| start(launch, number, &mut context, config, spare));
        let trial = Self {
            started: catch_unwind(run).ok()?.ok()?,
            journal,
            footprint: std::mem::take(&mut checks.footprint),
            profiler,
        };
        (!checks.has_doubt()).then_some(trial)
    }

    fn bytes(&self) -> usize {
        let cluster = self.started.cluster.as_ref().map_or(0, Cluster::bytes);
        size_of::<Self>() + self.journal.bytes() + self.profiler.bytes() + cluster
    }

    /// Whether the cluster would do the same if it started now.
    fn is_current(&self, context: &mut Context) -> bool {
        context.checks.is_calm()
            && self.journal.is_current(context.port)
            && context.checks.footprint.join(&self.footprint, context.port)
    }

    fn accept(self, context: &mut Context) -> Result<Started, Box<ThreadFault>> {
        self.journal.play(context)?;
        if let Some(profiler) = &mut context.profiler {
            profiler.add(self.profiler);
        }
        Ok(self.started)
    }
}
