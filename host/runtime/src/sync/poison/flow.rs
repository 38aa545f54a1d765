//! What an operation reads and writes, and how it can fail.

use std::collections::HashSet;

use smallvec::SmallVec;

use super::{Outcomes, Touch};
use crate::SpoiledMemory;

/// Something that can go wrong without a fault.
#[derive(Clone)]
pub enum FailureSource {
    /// A kernel that can panic.
    Kernel {
        name: &'static str,
        has_output: bool,
    },
    /// A graph's loop, which can reach this bound on its turns.
    Loop(u64),
    Callback(Outcomes),
}

/// Work whose writes all depend on all its reads and sources.
#[derive(Default)]
pub(super) struct Step {
    pub touches: Vec<Touch>,
    /// Each with the number of its slot among the graph's, if it has one.
    pub sources: SmallVec<[(FailureSource, usize); 1]>,
}

impl Step {
    pub fn has_callbacks(&self) -> bool {
        (self.sources.iter()).any(|(source, _)| matches!(source, FailureSource::Callback(_)))
    }

    /// Each piece of memory that the step may write, once.
    pub fn outputs(&self) -> Vec<SpoiledMemory> {
        let mut seen = HashSet::new();
        let written = self.touches.iter().filter_map(Touch::written);
        (written.filter(|memory| seen.insert(memory.bytes())))
            .cloned()
            .collect()
    }
}

/// The steps of one submission of a replay, in an order that they could run in.
#[derive(Default)]
pub struct DataFlow {
    pub(super) steps: Vec<Step>,
    has_callbacks: bool,
    /// The emptied `touches` of earlier steps, for `push` to reuse. The first step's is last.
    spare: Vec<Vec<Touch>>,
}

impl DataFlow {
    pub fn push(
        &mut self,
        operands: impl IntoIterator<Item = impl Into<Option<Touch>>>,
        sources: impl IntoIterator<Item = (FailureSource, usize)>,
    ) {
        let mut touches = self.spare.pop().unwrap_or_default();
        touches.extend(operands.into_iter().filter_map(Into::into));
        let step = self.steps.push_mut(Step {
            touches,
            sources: sources.into_iter().collect(),
        });
        self.has_callbacks |= step.has_callbacks();
    }

    /// Removes the steps, but keeps their allocations, so that pushing the same again allocates
    /// nothing.
    pub fn clear(&mut self) {
        for Step { mut touches, .. } in self.steps.drain(..).rev() {
            touches.clear();
            self.spare.push(touches);
        }
        self.has_callbacks = false;
    }

    pub fn has_callbacks(&self) -> bool {
        self.has_callbacks
    }
}
