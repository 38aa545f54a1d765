//! Ends a loop once a kernel has panicked, whose output may otherwise keep the condition true for ever.
//!
//! The kernel at the end of the loop's body is given the handles of the launches that can panic, and
//! looks at their flags. Those are all that come before it inside the outermost conditional node, since
//! an inner loop may depend on any of them, and a panic in any spoils all that the loop writes. So does
//! one [upstream](super::upstream) of that node. Which those are changes with the graph's memory, so there
//! is room for every earlier launch.

use std::mem;
use std::ops::Range;

use super::kernel::Kernel;
use super::recorded::Recorded;
use crate::builtin::{Decision, MOST_WATCHED};
use crate::{Device, Result};

/// What the device runs in the place of a [`Kind::Turn`](super::recorded::Kind::Turn)'s kernel.
pub struct Watch {
    /// From the outermost conditional node to the end of the loop's body.
    pub nodes: Range<usize>,
    /// The last one decides. Any before it watch the launches that it has no room for.
    pub kernels: Vec<Kernel>,
    /// The device may not have the parameters that the kernels have here.
    is_stale: bool,
}

impl Watch {
    /// With room for `count` launches.
    pub fn new(device: &Device, turn: &Kernel, nodes: Range<usize>, count: usize) -> Result<Self> {
        let kernel = device.decide(Decision::of(&turn.params), count)?;
        Ok(Self {
            nodes,
            kernels: vec![kernel.into(); count.div_ceil(MOST_WATCHED).max(1)],
            is_stale: true,
        })
    }

    pub fn has_room(&self, nodes: &[Recorded]) -> bool {
        let watched = nodes[..self.nodes.end].iter();
        let room = self.kernels.iter().map(room);
        watched.filter(|node| node.can_panic()).count() <= room.sum()
    }

    /// Takes the values of the recorded kernel and the handles of a replay. If any is new, `tell` must
    /// pass the kernels on to the device.
    pub fn set(
        &mut self,
        (turn, handle): (&Kernel, u64),
        mut watched: impl Iterator<Item = u64>,
        tell: impl FnOnce(&[Kernel]) -> Result<()>,
    ) -> Result<()> {
        let mut decision = Decision::of(&turn.params);
        for kernel in self.kernels.iter_mut().rev() {
            let words = decision.words((&mut watched, room(kernel)), handle);
            let (places, _) = kernel.params.as_chunks_mut();
            for (place, word) in places.iter_mut().zip(words.map(u64::to_le_bytes)) {
                self.is_stale |= mem::replace(place, word) != word;
            }
            decision.value = 0;
        }
        if self.is_stale {
            tell(&self.kernels)?;
            self.is_stale = false;
        }
        Ok(())
    }
}

fn room(kernel: &Kernel) -> usize {
    kernel.config.block.x as usize
}
