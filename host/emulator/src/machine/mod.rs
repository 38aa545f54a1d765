//! Runs a launch: a [`Grid`] of clusters, each of blocks, each of warps, each of paths of converged lanes.

mod access;
mod assertion;
mod batch;
mod block;
mod call;
mod check;
mod cluster;
mod collective;
mod copies;
mod dependency;
mod footprint;
mod grid;
mod groups;
mod head_start;
mod heap;
mod journal;
mod matrices;
mod mbarrier;
mod path;
mod print;
mod profiler;
mod shared;
mod stall;
mod step;
mod transfer;
mod trials;
mod views;
mod warp;
mod wgmma;

use std::ops::Range;

pub use access::read_word;
pub use grid::Grid;

use self::check::LaunchChecks;
use self::dependency::Dependency;
use self::journal::Journal;
use self::profiler::Profiler;
use crate::alu::Row;
use crate::memory::Port;
use crate::program::{Kernel, Program};
use crate::{Dim3, FaultKind, LaunchConfig};

/// What a running block sees of its launch and of the device.
struct Context<'a, 'm> {
    program: &'a Program,
    kernel: &'a Kernel,
    launch: LaunchConfig,
    params: &'a [u8],
    /// Blocks are dealt out to these multiprocessors in turn.
    sms: &'a Range<u32>,
    port: &'a mut Port<'m>,
    step_limit: u64,
    race_history: usize,
    /// Set by an instruction with which a thread may be waiting for another.
    polled: bool,
    dependency: &'a mut Dependency,
    /// Set when the block allows the grid's dependents to launch.
    allows_dependents: bool,
    checks: &'a mut LaunchChecks,
    profiler: Option<&'a mut Profiler>,
    /// The cluster has its head start, and whether a warp has come to an instruction that must wait for its end.
    is_alone: bool,
    is_held: bool,
    /// Set if that is only a trial, which may not write to global memory.
    journal: Option<&'a mut Journal>,
    /// The generic address of each lane's latest access.
    addresses: Row,
    /// The lanes whose latest store wrote what was there already. It is kept only for the stores
    /// whose checks ask: those that are volatile, or not to global memory.
    silent: u32,
}

/// A fault in one lane. The callers add where that lane was.
struct LaneFault {
    lane: usize,
    kind: FaultKind,
    /// The thread at fault, if that is not the lane.
    culprit: Option<Witness>,
    other: Option<Witness>,
}

/// A fault in one thread of a block.
struct ThreadFault {
    kind: FaultKind,
    at: Witness,
    other: Option<Witness>,
}

/// One thread at one instruction.
#[derive(Clone)]
struct Witness {
    /// `None` for the block that is running.
    block: Option<u64>,
    thread: u32,
    /// The calls in progress, outermost first, and then the instruction.
    trace: Vec<u32>,
}

impl FaultKind {
    #[cold]
    fn at(self, at: Witness, other: Option<Witness>) -> Box<ThreadFault> {
        let kind = self;
        Box::new(ThreadFault { kind, at, other })
    }

    #[cold]
    fn in_lane(self, lane: usize) -> Box<LaneFault> {
        Box::new(LaneFault {
            lane,
            kind: self,
            culprit: None,
            other: None,
        })
    }

    #[cold]
    fn beside(self, lane: usize, other: Witness) -> Box<LaneFault> {
        let mut fault = self.in_lane(lane);
        fault.other = Some(other);
        fault
    }
}

impl ThreadFault {
    /// As what a lane's instruction has brought to light.
    fn in_lane(self, lane: usize) -> Box<LaneFault> {
        Box::new(LaneFault {
            lane,
            kind: self.kind,
            culprit: Some(self.at),
            other: self.other,
        })
    }

    /// Names the block that was running.
    fn in_block(mut self: Box<Self>, number: u64) -> Box<Self> {
        for witness in [&mut self.at].into_iter().chain(&mut self.other) {
            witness.block.get_or_insert(number);
        }
        self
    }
}

type Stepped<T> = Result<T, Box<LaneFault>>;

/// The coordinates of the `index`th point in a box of `size`, with x varying fastest.
fn coordinates(index: u64, size: Dim3) -> [u32; 3] {
    let [x, y] = [size.x, size.y].map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}
