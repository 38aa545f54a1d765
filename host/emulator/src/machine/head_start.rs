//! In a long launch, each new cluster first runs alone: until it ends, or needs something that other clusters share.
//!
//! What it does meanwhile depends only on the seed, its own number and the memory that it loads. So other
//! threads can [try](super::trials) head starts early, and the outcome is the same with any number of them.

use super::cluster::Cluster;
use super::grid::TIME_SLICE;
use super::path::Path;
use super::step::Machine;
use super::trials::check_size;
use super::{Context, ThreadFault};
use crate::Space;
use crate::alu::lanes;
use crate::program::Op;
use crate::random::Random;
use crate::unit::Action;

/// A launch is long once its warps have run this many instructions between them.
pub const LONG_LAUNCH: u64 = 1 << 16;
/// The same ends a head start, so that the rest of the device gets its turn.
const LONGEST: u64 = 1 << 24;

impl Cluster {
    /// Returns whether the cluster has ended.
    pub(super) fn head_start(
        &mut self,
        context: &mut Context,
        seed: u64,
    ) -> Result<bool, Box<ThreadFault>> {
        let mut random = Random(Random(seed.rotate_left(32)).next() ^ !self.number);
        (context.is_alone, context.is_held) = (true, false);
        // A warp that spins must have steps left for when the block that it waits for has started.
        let (mut steps, longest) = (0, LONGEST.min(context.step_limit / 2));
        let is_over = loop {
            context.polled = false;
            if self.run_slice(context, &mut random, [TIME_SLICE; 2])? {
                break true;
            }
            check_size(self, context)?;
            let before = std::mem::replace(&mut steps, self.steps());
            // A warp that polls may be waiting for one that is held.
            if steps == before || steps >= longest || context.is_held && context.polled {
                break false;
            }
        };
        (context.is_alone, context.polled) = (false, false);
        Ok(is_over)
    }
}

impl Machine<'_, '_, '_> {
    /// Whether the path's instruction must wait for the end of the head start.
    pub(super) fn is_held(&self, path: &Path) -> bool {
        let instruction = &self.context.program.code[path.pc as usize];
        let at = match &instruction.op {
            Op::Load {
                address,
                ordering: Some(_),
                ..
            }
            | Op::Store {
                address,
                ordering: Some(_),
                ..
            } => *address,
            Op::Atomic(atomic) => atomic.address,
            Op::Unit(unit) => {
                use Action::{LoadMatrices, Multiply, StoreMatrices, TransposeMatrix};
                let is_own = matches!(
                    unit.action,
                    Multiply(_) | LoadMatrices { .. } | StoreMatrices { .. } | TransposeMatrix
                );
                return !is_own && self.active(instruction, path) != 0;
            }
            _ => return false,
        };
        lanes(self.active(instruction, path))
            .any(|lane| self.resolve(path, lane, at).0 != Space::Shared)
    }
}
