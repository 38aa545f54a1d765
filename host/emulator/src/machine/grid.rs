//! One launch: which clusters are resident, and which runs next.

use std::ops::Range;

use super::check::LaunchChecks;
use super::cluster::{Cluster, cluster_size, clusters};
use super::dependency::Dependency;
use super::footprint::Footprint;
use super::head_start::LONG_LAUNCH;
use super::profiler::Profiler;
use super::trials::Trials;
use super::views::Views;
use super::warp::Storage;
use super::{Context, ThreadFault, Witness, coordinates};
use crate::alu::{Row, WARP};
use crate::memory::Port;
use crate::random::Random;
use crate::{Config, Fault, Function, LaunchConfig, Profile, Site};

/// The instructions in one time slice of a warp.
pub const TIME_SLICE: u64 = 256;
/// Clusters that run side by side unless they seem to wait for more.
const RESIDENT_CLUSTERS: usize = 4;
/// The host memory that further blocks may take.
const RESIDENT_BYTES: usize = 256 << 20;

/// What a launch was given.
pub struct Launch {
    pub function: Function,
    pub shape: LaunchConfig,
    params: Vec<u8>,
    /// Blocks are dealt out to these multiprocessors in turn.
    sms: Range<u32>,
}

impl Launch {
    /// The warps of a cluster.
    pub fn warps(&self) -> usize {
        (self.shape.block.volume() as usize).div_ceil(WARP)
            * cluster_size(self.shape).volume() as usize
    }

    pub(super) fn context<'a, 'm>(
        &'a self,
        config: &Config,
        port: &'a mut Port<'m>,
        checks: &'a mut LaunchChecks,
        dependency: &'a mut Dependency,
        profiler: &'a mut Profiler,
    ) -> Context<'a, 'm> {
        Context {
            program: self.function.program(),
            kernel: self.function.kernel(),
            launch: self.shape,
            params: &self.params,
            sms: &self.sms,
            port,
            step_limit: config.step_limit,
            race_history: config.race_history,
            polled: false,
            dependency,
            allows_dependents: false,
            checks,
            profiler: config.profile.then_some(profiler),
            is_alone: false,
            is_held: false,
            journal: None,
            addresses: Row::default(),
            silent: 0,
        }
    }
}

pub struct Grid {
    launch: Launch,
    /// The instructions so far, until the launch is long.
    steps: u64,
    /// Set from then on.
    trials: Option<Trials>,
    /// Clusters start in order, as on a GPU, and only when there is room for them.
    started: u64,
    resident: Vec<Cluster>,
    /// Resident clusters from this index on have not had their time slice in this round.
    next: usize,
    round: Round,
    draws: u64,
    spare: Vec<Storage>,
    checks: LaunchChecks,
    dependency: Dependency,
    profiler: Profiler,
}

#[derive(Default)]
struct Round {
    polled: bool,
    finished: bool,
}

impl Grid {
    pub fn new(
        function: Function,
        mut launch: LaunchConfig,
        params: &[u8],
        sms: Range<u32>,
    ) -> Self {
        launch.cluster = function.cluster(launch).expect("the launch was checked");
        Self {
            checks: LaunchChecks::new(Views::new(&function, params)),
            launch: Launch {
                function,
                shape: launch,
                params: params.to_vec(),
                sms,
            },
            steps: 0,
            trials: None,
            started: 0,
            resident: Vec::new(),
            next: 0,
            round: Round::default(),
            draws: 0,
            spare: Vec::new(),
            dependency: Dependency::default(),
            profiler: Profiler::default(),
        }
    }

    /// Gives the grid programmatic edges. With `is_early`, a grid that it depends on is not yet over.
    pub fn link(&mut self, is_early: bool, has_dependents: bool) {
        self.dependency = Dependency {
            is_early,
            has_dependents,
            is_waiting: false,
        };
    }

    /// Tells the grid that all the grids that it depends on are over.
    pub fn release(&mut self) {
        self.dependency.is_early = false;
        if std::mem::take(&mut self.dependency.is_waiting) {
            // The order from here on must not depend on how many time slices it has spent waiting.
            self.resident.sort_by_key(|cluster| cluster.number);
            (self.next, self.draws) = (0, 0);
        }
    }

    /// A grid cannot run once a thread waits for another grid and each block has had its time slice.
    pub fn is_runnable(&self) -> bool {
        !self.dependency.is_waiting || self.next < self.resident.len()
    }

    /// Whether each block has allowed its dependents to launch, or has ended.
    pub fn allows_dependents(&self) -> bool {
        self.started == clusters(self.launch.shape).volume() as u64
            && self.resident.iter().all(Cluster::allows_dependents)
    }

    /// The blocks that have ended.
    pub fn finished_blocks(&self) -> u64 {
        (self.started - self.resident.len() as u64)
            * cluster_size(self.launch.shape).volume() as u64
    }

    /// The head starts that were taken from trials.
    pub fn accepted_trials(&self) -> u64 {
        self.trials.as_ref().map_or(0, |trials| trials.accepted)
    }

    /// Gives one cluster a time slice, and returns whether the launch is over.
    pub fn advance(&mut self, port: &mut Port, config: &Config) -> Result<bool, Fault> {
        (self.run(port, config)).map_err(|fault| self.report(*fault, config))
    }

    fn run(&mut self, port: &mut Port, config: &Config) -> Result<bool, Box<ThreadFault>> {
        if self.started == 0 {
            let Launch {
                function, params, ..
            } = &self.launch;
            self.checks.footprint =
                Footprint::new(function.program(), function.kernel(), params, port, config);
        }
        if self.next == self.resident.len() {
            self.start_round(port, config)?;
        }
        if !self.resident.is_empty() {
            self.run_slice(port, config)?;
        }
        let is_over =
            self.resident.is_empty() && self.started == clusters(self.launch.shape).volume() as u64;
        (is_over.then(|| self.checks.verdict()).flatten()).map_or(Ok(is_over), Err)
    }

    fn run_slice(&mut self, port: &mut Port, config: &Config) -> Result<(), Box<ThreadFault>> {
        // Choices depend on nothing outside this launch, so a seed repeats them whatever the host does.
        self.draws += 1;
        let mut random = Random(Random(config.seed).next() ^ self.draws);
        let pick = self.next + random.below(self.resident.len() - self.next);
        self.resident.swap(self.next, pick);

        // The oldest cluster's first warp runs as much as all others together. Otherwise an endless
        // loop would take as many times longer to reach the step limit as there are warps.
        let cluster = &self.resident[self.next];
        let is_oldest = self
            .resident
            .iter()
            .all(|other| other.number >= cluster.number);
        let lead_slice = if is_oldest {
            TIME_SLICE * (self.resident.len() * self.launch.warps()) as u64
        } else {
            TIME_SLICE
        };

        let (checks, dependency, profiler) =
            (&mut self.checks, &mut self.dependency, &mut self.profiler);
        let mut context = self
            .launch
            .context(config, port, checks, dependency, profiler);
        let cluster = &mut self.resident[self.next];
        let before = cluster.steps();
        let is_over = cluster.run_slice(&mut context, &mut random, [lead_slice, TIME_SLICE])?;
        self.round.polled |= context.polled;
        // How far an early grid gets depends on the grids before it.
        if self.trials.is_none() && !self.dependency.is_early {
            self.steps += cluster.steps() - before;
            if self.steps >= LONG_LAUNCH {
                self.trials = Some(Trials::new());
                self.checks.footprint.end_first_reads();
            }
        }
        if is_over {
            self.spare
                .extend(self.resident.swap_remove(self.next).into_storage());
            self.round.finished = true;
        } else {
            self.next += 1;
        }
        Ok(())
    }

    /// What the launch has done so far, if it was advanced with [`Config::profile`].
    pub fn profile(&self) -> Profile {
        let samples = self.profiler.samples(self.launch.function.program());
        Profile::new(
            &self.launch.function,
            self.launch.shape,
            self.launch.sms.len(),
            &samples,
        )
    }

    fn start_round(&mut self, port: &mut Port, config: &Config) -> Result<(), Box<ThreadFault>> {
        let Round { polled, finished } = std::mem::take(&mut self.round);
        let mut wanted = RESIDENT_CLUSTERS;
        if polled && !finished {
            // These blocks may be spinning on one that has not started.
            wanted = wanted.max((self.resident.len() * 5 / 4 + 1).min(self.most_resident()));
        }
        let all = clusters(self.launch.shape).volume() as u64;
        let room = wanted.saturating_sub(self.resident.len()) as u64;
        let (launch, spare) = (&self.launch, &mut self.spare);
        let (checks, dependency, profiler) =
            (&mut self.checks, &mut self.dependency, &mut self.profiler);
        let mut context = launch.context(config, port, checks, dependency, profiler);
        for number in self.started..all.min(self.started + room) {
            let cluster = match &mut self.trials {
                None => Some(Cluster::new(
                    &launch.function,
                    launch.shape,
                    number,
                    config,
                    spare,
                )),
                Some(trials) => {
                    trials
                        .start(launch, number..all, &mut context, config, spare)?
                        .cluster
                }
            };
            self.round.finished |= cluster.is_none();
            self.resident.extend(cluster);
            self.started += 1;
        }
        self.next = 0;
        Ok(())
    }

    /// No more than the multiprocessors hold, so blocks that would wait for ever on a GPU do here too.
    fn most_resident(&self) -> usize {
        let (kernel, threads) = (
            self.launch.function.kernel(),
            (self.launch.shape.block.volume() as u32).next_multiple_of(32) as usize,
        );
        let routine = &self.launch.function.program().routines[kernel.routine];
        let per_thread = routine.registers * size_of::<Row>() / 32 + routine.frame_bytes + 64;
        let bytes = threads * per_thread
            + (kernel.dynamic_shared_offset + self.launch.shape.shared_bytes) as usize;
        let each = (self.launch.function).resident_blocks(
            self.launch.shape.block.volume() as u32,
            self.launch.shape.shared_bytes,
        );
        let held = self.launch.sms.len() * each as usize;
        let blocks = match self.launch.shape.is_cooperative {
            true => held,
            false => held.min(RESIDENT_BYTES / bytes),
        };
        blocks / cluster_size(self.launch.shape).volume() as usize
    }

    fn report(&self, ThreadFault { kind, at, other }: ThreadFault, config: &Config) -> Fault {
        let program = self.launch.function.program();
        let site = |Witness {
                        block,
                        thread,
                        trace,
                    }| {
            let block = block.expect("a cluster names the block that was running");
            Box::new(Site {
                kernel: self.launch.function.name().to_owned(),
                block: coordinates(block, self.launch.shape.grid),
                thread: coordinates(thread.into(), self.launch.shape.block),
                ptx_line: (trace.last()).map_or(0, |&pc| program.origins[pc as usize].ptx_line),
                source: trace
                    .iter()
                    .rev()
                    .flat_map(|&pc| program.source_lines(pc))
                    .collect(),
                seed: config.seed,
            })
        };
        let element = (kind.access())
            .and_then(|access| self.checks.views.element(&self.launch.function, access));
        Fault {
            kind,
            site: Some(site(at)),
            other: other.map(site),
            element: element.map(Box::new),
        }
    }
}
