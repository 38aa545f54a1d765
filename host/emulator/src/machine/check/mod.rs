//! The checks that need a memory of what the launch has done: races, undefined values, and barriers
//! that some threads miss. [`Config::checks`](field@crate::Config::checks) turns them off.

mod accesses;
mod clock;
mod crowd;
mod divergence;
mod finding;
mod order;
mod polls;
mod shadow;
mod stamp;
mod survey;
mod trace;
mod undefined;
mod volatile;

pub use clock::Clock;
pub use undefined::{Taints, Undefined};

use self::divergence::{Flow, Progress};
use self::order::{Flags, Order};
use self::polls::Polls;
use self::shadow::Shadow;
use self::survey::Survey;
use self::trace::{TraceId, Traces};
use self::volatile::Volatiles;
use super::views::Views;
use super::{ThreadFault, Witness};
use crate::alu::WARP;

/// The history of one state space.
#[derive(Default)]
struct History {
    shadow: Shadow,
    flags: Flags,
    volatiles: Volatiles,
}

pub struct LaunchChecks {
    pub views: Views,
    global: History,
    traces: Traces,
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
            global: History::default(),
            traces: Traces::default(),
            flow: Flow::default(),
            polls: Polls::default(),
            survey: None,
            doubt: None,
        }
    }

    /// What has waited for the launch's end.
    pub(super) fn verdict(&mut self) -> Option<Box<ThreadFault>> {
        self.global.volatiles.verdict().or(self.doubt.take())
    }
}

pub struct BlockChecks {
    pub order: Order,
    /// The index in the grid, flattened. Stamps keep only its low half.
    number: u64,
    shared: History,
    /// For each byte of shared memory, all ones until something writes it.
    pub unwritten: Vec<u8>,
    progress: Progress,
    /// The first use of an undefined value. It waits for the block's end, since the cause may yet
    /// turn out to be a race.
    suspicion: Option<Box<ThreadFault>>,
}

impl BlockChecks {
    pub fn new(number: u64, blocks: u64, threads: u32, shared_bytes: usize) -> Self {
        Self {
            order: Order::new(number as u32, blocks, (threads as usize).div_ceil(WARP)),
            number,
            shared: History::default(),
            unwritten: vec![u8::MAX; shared_bytes],
            progress: Progress::new(threads),
            suspicion: None,
        }
    }

    /// What has waited for the block's end. If a fault has cut the block short, only an undefined
    /// value is sure enough to be given as its cause.
    pub(super) fn verdict(&mut self, is_over: bool) -> Option<Box<ThreadFault>> {
        let race = is_over.then(|| self.shared.volatiles.verdict());
        race.flatten().or(self.suspicion.take())
    }
}

impl Traces {
    /// A thread of the block that is running.
    fn witness(&self, thread: u32, trace: TraceId) -> Witness {
        Witness {
            block: None,
            thread,
            trace: self.get(&trace).to_vec(),
        }
    }
}
