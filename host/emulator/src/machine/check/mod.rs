//! The checks that need a memory of what the launch has done: races, undefined values, and barriers
//! that some threads miss. [`Config::checks`](field@crate::Config::checks) turns them off.

mod accesses;
mod clock;
mod crowd;
mod divergence;
mod order;
mod shadow;
mod stamp;
mod survey;
mod trace;
mod undefined;

pub use clock::Clock;
pub use undefined::{Taints, Undefined};

use self::divergence::{Flow, Progress};
use self::order::{Flags, Order};
use self::shadow::Shadow;
use self::survey::Survey;
use self::trace::{TraceId, Traces};
use super::views::Views;
use super::{ThreadFault, Witness};
use crate::alu::WARP;

/// The history of one state space.
#[derive(Default)]
struct History {
    shadow: Shadow,
    flags: Flags,
}

pub struct LaunchChecks {
    pub views: Views,
    global: History,
    traces: Traces,
    flow: Flow,
    /// Made at the first access.
    survey: Option<Survey>,
}

impl LaunchChecks {
    pub fn new(views: Views) -> Self {
        Self {
            views,
            global: History::default(),
            traces: Traces::default(),
            flow: Flow::default(),
            survey: None,
        }
    }
}

pub struct BlockChecks {
    pub order: Order,
    shared: History,
    /// For each byte of shared memory, all ones until something writes it.
    pub unwritten: Vec<u8>,
    progress: Progress,
    /// The first use of an undefined value. It waits for the block's end, since the cause may yet
    /// turn out to be a race.
    pub(super) suspicion: Option<Box<ThreadFault>>,
}

impl BlockChecks {
    pub fn new(number: u64, blocks: u64, threads: u32, shared_bytes: usize) -> Self {
        Self {
            order: Order::new(number as u32, blocks, (threads as usize).div_ceil(WARP)),
            shared: History::default(),
            unwritten: vec![u8::MAX; shared_bytes],
            progress: Progress::new(threads),
            suspicion: None,
        }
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
