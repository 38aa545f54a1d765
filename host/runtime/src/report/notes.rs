//! What the journal is told of some work.

use std::collections::HashSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::panic::SpoiledMemory;
use super::spoiled::Touch;
use crate::Launch;
use crate::callback::Outcomes;
use crate::operand::Operand;

/// Something that can go wrong without a fault.
#[derive(Clone)]
pub enum Source {
    /// A kernel that can panic.
    Kernel {
        name: &'static str,
        has_output: bool,
    },
    /// A loop, by its bound.
    Loop(u64),
    Callback(Outcomes),
}

impl Source {
    pub fn of(launch: &Launch<'_>) -> Self {
        let mut buffers = launch.buffers().iter();
        Self::Kernel {
            name: launch.kernel().name(),
            has_output: buffers.any(|buffer| buffer.kind.writes() && buffer.bytes > 0),
        }
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Kernel { name, has_output },
                Self::Kernel {
                    name: a,
                    has_output: b,
                },
            ) => (name, has_output) == (a, b),
            (Self::Loop(ours), Self::Loop(theirs)) => ours == theirs,
            (Self::Callback(ours), Self::Callback(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }
}

/// Work whose writes all depend on all its reads and sources.
pub(super) struct Step {
    pub touches: Vec<Touch>,
    pub sources: SmallVec<[Source; 1]>,
}

impl Step {
    /// Each piece of memory that it may write, once.
    pub fn outputs(&self) -> Vec<SpoiledMemory> {
        let mut seen = HashSet::new();
        let written = self.touches.iter().filter_map(Touch::written);
        (written.filter(|memory| seen.insert(&memory.addresses)))
            .cloned()
            .collect()
    }
}

/// Steps, in an order that they could run in.
#[derive(Default)]
pub struct Notes {
    pub(super) steps: SmallVec<[Step; 1]>,
    /// How many of the sources report through a slot.
    pub(super) slots: usize,
    /// For how many more tickets of its stream a loop may look at these slots.
    pub watched_for: u64,
    has_sources: bool,
    /// The emptied lists of earlier steps, with the first step's last.
    spare: Vec<Vec<Touch>>,
}

impl Notes {
    /// One step.
    pub fn of<'a>(
        operands: impl IntoIterator<Item = Operand<'a>>,
        source: Option<Source>,
    ) -> Arc<Self> {
        let mut notes = Self::default();
        notes.push(operands, source);
        Arc::new(notes)
    }

    pub fn push<'a>(
        &mut self,
        operands: impl IntoIterator<Item = Operand<'a>>,
        sources: impl IntoIterator<Item = Source>,
    ) {
        let mut touches = self.spare.pop().unwrap_or_default();
        touches.extend(operands.into_iter().filter_map(Touch::new));
        let step = Step {
            touches,
            sources: sources.into_iter().collect(),
        };
        let on_device = |source: &&Source| !matches!(source, Source::Callback(_));
        self.slots += step.sources.iter().filter(on_device).count();
        self.has_sources |= !step.sources.is_empty();
        self.steps.push(step);
    }

    /// Keeps the room for the same steps again.
    pub fn clear(&mut self) {
        for Step { mut touches, .. } in self.steps.drain(..).rev() {
            touches.clear();
            self.spare.push(touches);
        }
        (self.slots, self.watched_for, self.has_sources) = (0, 0, false);
    }

    pub fn has_sources(&self) -> bool {
        self.has_sources
    }
}
