//! Short names for places in a running kernel.

use std::collections::HashMap;

use super::clock::{ThreadId, Time};
use crate::machine::path::Path;

/// A thread at an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Actor {
    pub id: ThreadId,
    pub trace: TraceId,
}

impl Actor {
    pub fn thread(self) -> u32 {
        self.id.thread
    }
}

/// The same at a time of its block's.
#[derive(Clone, Copy)]
pub struct Moment {
    pub actor: Actor,
    pub time: Time,
}

/// An instruction, with the calls that led to it. With no calls, it is the instruction's address.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TraceId(u32);

/// No program has this many instructions.
const CALLED: u32 = 1 << 31;

#[derive(Default)]
pub struct Traces {
    ids: HashMap<Vec<u32>, TraceId>,
    all: Vec<Vec<u32>>,
}

impl Traces {
    #[inline]
    pub fn id(&mut self, path: &Path) -> TraceId {
        if path.callers.is_empty() {
            return TraceId(path.pc);
        }
        *self
            .ids
            .entry(path.trace().collect())
            .or_insert_with_key(|trace| {
                self.all.push(trace.clone());
                TraceId(CALLED + self.all.len() as u32 - 1)
            })
    }

    /// As [`Path::trace`] gave it.
    pub fn get<'a>(&'a self, id: &'a TraceId) -> &'a [u32] {
        match id.0.checked_sub(CALLED) {
            Some(index) => &self.all[index as usize],
            None => std::slice::from_ref(&id.0),
        }
    }
}
