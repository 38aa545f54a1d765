//! Lanes that are converged. Each lane has its own program counter; those that agree share a path.

use crate::unit::Team;

#[derive(Clone)]
pub struct Path {
    /// A mask, never empty while the path is in its warp.
    pub lanes: u32,
    /// While the path waits, this is still the instruction that it waits at.
    pub pc: u32,
    pub state: State,
    pub frame: Frame,
    /// Each call in progress, outermost first: its address, and the caller's frame.
    pub callers: Vec<(u32, Frame)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    /// `warps` is how many the barrier expects, if not all.
    AtBarrier {
        id: u8,
        warps: Option<u32>,
    },
    AtCollective,
    /// It waits for the rest of the team of an `.aligned` instruction.
    Converging(Team),
}

/// Where a running function keeps its registers and its local memory. Lanes never touch each other's
/// columns, so paths in different functions can use the same rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    pub routine: usize,
    pub first_register: usize,
    pub local_start: usize,
    pub local_end: usize,
}

impl Path {
    pub fn first_lane(&self) -> usize {
        self.lanes.trailing_zeros() as usize
    }

    /// Moves `lanes` to a path of their own.
    pub fn split(&mut self, lanes: u32) -> Self {
        self.lanes &= !lanes;
        Self {
            lanes,
            ..self.clone()
        }
    }

    /// Goes on after the current instruction.
    pub fn resume(&mut self) {
        self.state = State::Ready;
        self.pc += 1;
    }

    /// The calls in progress, then the instruction. Running whichever path has the least trace
    /// makes lanes meet again after a branch, a loop or a call.
    pub fn trace(&self) -> impl Iterator<Item = u32> {
        self.callers.iter().map(|&(call, _)| call).chain([self.pc])
    }

    pub fn can_join(&self, other: &Self) -> bool {
        (self.pc, self.state, self.frame) == (other.pc, other.state, other.frame)
            && self.callers == other.callers
    }
}
