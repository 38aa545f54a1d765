//! The checks that need a memory of what the launch has done: races, undefined values, and barriers
//! that some threads miss. [`Config::checks`](field@crate::Config::checks) turns them off.

mod accesses;
mod asynchronous;
mod batches;
mod clock;
mod crowd;
mod divergence;
mod finding;
mod flights;
mod global_copies;
mod order;
mod polls;
mod shadow;
mod stamp;
mod survey;
mod timelines;
mod trace;
mod undefined;
mod volatile;

use std::collections::{BTreeMap, HashMap};

pub use batches::Visitors;
pub use clock::Clock;
pub use order::{Order, Outlook};
pub use timelines::{Timeline, TimelineId, Timelines};
pub use trace::{Actor, Moment, Traces};
pub use undefined::{Taint, Taints, Undefined};

use self::clock::ThreadId;
use self::divergence::Flow;
use self::flights::{Flights, Stores};
use self::order::Flags;
use self::polls::Polls;
use self::shadow::Shadow;
use self::survey::Survey;
use self::trace::TraceId;
use self::volatile::Volatiles;
use super::footprint::Footprint;
use super::views::Views;
use super::{ThreadFault, Witness};
use crate::alu::WARP;
use crate::{Access, FaultKind};

/// The history of one state space.
#[derive(Default)]
struct History {
    shadow: Shadow,
    flags: Flags,
    volatiles: Volatiles,
}

#[derive(Default)]
pub struct LaunchChecks {
    pub views: Views,
    pub footprint: Footprint,
    global: History,
    stores: Stores,
    pub traces: Traces,
    flow: Flow,
    polls: Polls,
    /// Made at the first access.
    survey: Option<Survey>,
    /// The first access that was not fully checked. It waits for the launch's end, since a real race
    /// may yet be found.
    doubt: Option<Box<ThreadFault>>,
}

impl LaunchChecks {
    pub fn new(views: Views) -> Self {
        Self {
            views,
            ..Self::default()
        }
    }

    /// The same with no history, for a thread whose accesses to global memory go to a journal.
    pub fn for_trials(&self) -> Self {
        Self {
            views: self.views.clone(),
            traces: self.traces.clone(),
            survey: self.survey,
            ..Self::default()
        }
    }

    /// Whether no bulk copy to global memory is under way.
    #[inline]
    pub fn is_calm(&self) -> bool {
        self.stores.is_empty()
    }

    pub fn has_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    /// What has waited for the launch's end.
    pub(super) fn verdict(&mut self) -> Option<Box<ThreadFault>> {
        self.global.volatiles.verdict().or(self.doubt.take())
    }
}

/// The history of one block's shared memory.
pub struct SharedChecks {
    history: History,
    flights: Flights,
    /// For each byte, all ones until something writes it.
    pub unwritten: Vec<u8>,
    /// The last access of each thread of another block.
    visitors: BTreeMap<ThreadId, (Moment, Access)>,
}

impl SharedChecks {
    pub fn new(bytes: usize) -> Self {
        Self {
            history: History::default(),
            flights: Flights::default(),
            unwritten: vec![u8::MAX; bytes],
            visitors: BTreeMap::new(),
        }
    }

    pub fn crowd_bytes(&self) -> usize {
        self.history.shadow.crowd_bytes() + self.history.volatiles.crowd_bytes()
    }

    /// Whether no asynchronous work is using it.
    #[inline]
    pub fn is_calm(&self) -> bool {
        self.flights.is_empty()
    }
}

pub struct BlockChecks {
    pub order: Order,
    /// The index in the grid, flattened. Stamps keep only its low half.
    number: u64,
    /// By thread, a wait at an mbarrier that was for a phase that it had seen, or for none.
    idle_waits: HashMap<u32, (TimelineId, Actor)>,
    /// Where each thread last wrote to global or shared memory.
    last_writes: Vec<Option<TraceId>>,
    /// The first two threads that met at different barrier instructions, where PTX allows that.
    mismatch: Option<Box<ThreadFault>>,
    /// A thread has ended by `exit`, as one that panics does. That is the cause of whatever
    /// the others then miss.
    pub is_abandoned: bool,
    /// The first use of an undefined value. It waits for the block's end, since the cause may yet
    /// turn out to be a race.
    suspicion: Option<Box<ThreadFault>>,
}

impl BlockChecks {
    pub fn new(number: u64, blocks: u64, threads: u32) -> Self {
        Self {
            order: Order::new(number as u32, blocks, (threads as usize).div_ceil(WARP)),
            number,
            idle_waits: HashMap::new(),
            last_writes: vec![None; threads as usize],
            mismatch: None,
            is_abandoned: false,
            suspicion: None,
        }
    }

    /// Past 2^32 blocks, a stamp would take an earlier block for this one.
    #[inline]
    pub fn has_own_stamps(&self) -> bool {
        self.number <= u32::MAX.into()
    }

    /// What has waited for the block's end. If a fault has cut the block short, only an undefined
    /// value is sure enough to be given as its cause, and its shared memory is not passed.
    pub(super) fn verdict(
        &mut self,
        shared: Option<&mut SharedChecks>,
    ) -> Option<Box<ThreadFault>> {
        let race = shared.and_then(|shared| shared.history.volatiles.verdict());
        race.or(self.suspicion.take())
    }
}

impl Traces {
    /// A thread of the block that is running.
    fn witness(&self, thread: u32, trace: TraceId) -> Witness {
        Witness {
            block: None,
            thread,
            trace: self.get(trace),
        }
    }

    /// A fault of the thread `at`, in which `other` has a part.
    pub(super) fn between(&self, kind: FaultKind, at: Actor, other: Actor) -> Box<ThreadFault> {
        kind.at(self.witness_of(at), Some(self.witness_of(other)))
    }

    pub(super) fn witness_of(&self, actor: Actor) -> Witness {
        Witness {
            block: Some(actor.id.block.into()),
            ..self.witness(actor.id.thread, actor.trace)
        }
    }
}
