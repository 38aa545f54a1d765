//! Ends a loop once a kernel has panicked, whose output may otherwise keep the condition true for ever.
//!
//! The kernel at the end of the loop's body is given the handles of the launches that can panic, and
//! looks at their flags. Those are all that come before it inside the outermost conditional node, since
//! an inner loop may depend on any of them, and a panic in any spoils all that the loop writes. So does
//! one [upstream](super::upstream) of that node. Which those are changes with the graph's memory, so there
//! is room for every earlier launch.

use std::mem;
use std::ops::Range;

use super::recorded::Recorded;
use crate::launch::builtin::{Decision, MOST_WATCHED};
use crate::launch::kernel::Kernel;
use crate::{Device, Result};

/// What the device runs in the place of a [`Kind::LoopEnd`](super::recorded::Kind::LoopEnd)'s kernel.
pub struct Watch {
    /// From the outermost conditional node to the end of the loop's body.
    pub nodes: Range<usize>,
    /// The loop's conditional handle.
    condition: u64,
    /// The last one decides. Any before it watch the launches that it has no room for.
    pub kernels: Vec<Kernel>,
    /// The device may not have the parameters that the kernels have here.
    pub is_stale: bool,
}

impl Watch {
    /// With room for `count` launches.
    pub fn new(device: &Device, condition: u64, nodes: Range<usize>, count: usize) -> Result<Self> {
        let kernel = device.decide(Decision::default(), count)?;
        Ok(Self {
            nodes,
            condition,
            kernels: vec![kernel; count.div_ceil(MOST_WATCHED).max(1)],
            is_stale: true,
        })
    }

    /// Whether it could watch the launches among these nodes, and `more`.
    pub fn has_room(&self, nodes: &[Recorded], more: usize) -> bool {
        let watched = nodes[..self.nodes.end].iter();
        let room = self.kernels.iter().map(room);
        watched.filter(|node| node.can_panic()).count() + more <= room.sum()
    }

    /// Takes the values of the recorded kernel, the loop's own handle, and those that it watches. It is
    /// stale if any is new.
    pub fn set(&mut self, loop_end: &Kernel, handle: u64, mut watched: impl Iterator<Item = u64>) {
        let mut decision = Decision {
            condition: self.condition,
            ..Decision::of(&loop_end.params)
        };
        for kernel in self.kernels.iter_mut().rev() {
            let words = decision.words((&mut watched, room(kernel)), handle);
            let (places, _) = kernel.params.as_chunks_mut();
            for (place, word) in places.iter_mut().zip(words.map(u64::to_le_bytes)) {
                self.is_stale |= mem::replace(place, word) != word;
            }
            decision.value = 0;
        }
    }
}

fn room(kernel: &Kernel) -> usize {
    kernel.config.block.x as usize
}
