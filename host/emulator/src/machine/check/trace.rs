//! Short names for places in a running kernel.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::clock::{ThreadId, Time};
use crate::machine::path::Path;
use crate::worker::lock;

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

/// Its clones give the same names. Which name a place gets depends on their timing, so names have no order.
#[derive(Clone, Default)]
pub struct Traces {
    /// Those that this clone has asked for.
    known: FxHashMap<Vec<u32>, TraceId>,
    all: Arc<Mutex<Names>>,
}

#[derive(Default)]
struct Names {
    ids: FxHashMap<Vec<u32>, TraceId>,
    traces: Vec<Vec<u32>>,
}

impl Traces {
    #[inline]
    pub fn id(&mut self, path: &Path) -> TraceId {
        if path.callers.is_empty() {
            return TraceId(path.pc);
        }
        *self
            .known
            .entry(path.trace().collect())
            .or_insert_with_key(|trace| {
                let Names { ids, traces } = &mut *lock(&self.all);
                *ids.entry(trace.clone()).or_insert_with(|| {
                    traces.push(trace.clone());
                    TraceId(CALLED + traces.len() as u32 - 1)
                })
            })
    }

    /// As [`Path::trace`] gave it.
    pub fn get(&self, id: TraceId) -> Vec<u32> {
        match id.0.checked_sub(CALLED) {
            Some(index) => lock(&self.all).traces[index as usize].clone(),
            None => vec![id.0],
        }
    }
}
