//! Runs a launch: a [`Grid`] of blocks, each of warps, each of paths of converged lanes.

mod access;
mod assertion;
mod block;
mod call;
mod check;
mod collective;
mod dependency;
mod grid;
mod heap;
mod path;
mod print;
mod step;
mod views;
mod warp;

pub use grid::Grid;

use self::check::LaunchChecks;
use self::dependency::Dependency;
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
    /// The multiprocessor that the block is on.
    sm: u32,
    port: &'a mut Port<'m>,
    step_limit: u64,
    race_history: usize,
    /// Set by an instruction with which a thread may be waiting for another.
    polled: bool,
    dependency: &'a mut Dependency,
    /// Set when the block allows the grid's dependents to launch.
    allows_dependents: bool,
    checks: &'a mut LaunchChecks,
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
    other: Option<Witness>,
}

/// A fault in one thread of a block.
struct ThreadFault {
    kind: FaultKind,
    at: Witness,
    other: Option<Witness>,
}

/// One thread at one instruction.
struct Witness {
    /// `None` for the block that is running.
    block: Option<u64>,
    thread: u32,
    /// The calls in progress, outermost first, and then the instruction.
    trace: Vec<u32>,
}

impl FaultKind {
    #[cold]
    fn in_lane(self, lane: usize) -> Box<LaneFault> {
        Box::new(LaneFault {
            lane,
            kind: self,
            other: None,
        })
    }
}

type Stepped<T> = Result<T, Box<LaneFault>>;

/// The coordinates of the `index`th point in a box of `size`, with x varying fastest.
fn coordinates(index: u64, size: Dim3) -> [u32; 3] {
    let [x, y] = [size.x, size.y].map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}
