//! Keeps a graph's callbacks and events until its last replay has finished.
//!
//! Memory and modules see to that themselves.

use std::sync::Arc;
use std::{mem, slice};

use super::recorded::{Kind, Recorded};
use crate::backend::no_cuda;
use crate::sync::StreamProgress;
use crate::{Device, Graph};

/// When this is dropped, what it keeps is dropped once a submission has finished, without blocking the host.
struct Retired {
    kept: Vec<Arc<dyn Send + Sync>>,
    last: (Arc<StreamProgress>, u64),
    device: Device,
}

impl Graph {
    /// Lets go of the callbacks and events of replaced nodes, after the last replay. Those that the new node in
    /// the same place also has are not affected.
    pub(super) fn retire<'a>(&self, old: impl Iterator<Item = (usize, &'a Recorded)>) {
        let gone = old.filter_map(|(index, node)| {
            let now = self.nodes.get(index).and_then(needs);
            needs(node).filter(|old| !now.is_some_and(|now| Arc::ptr_eq(old, &now)))
        });
        if let Some(last) = self.last.clone() {
            no_cuda::drop_when_free(Retired {
                kept: gone.collect(),
                last,
                device: self.device.clone(),
            });
        }
    }
}

/// The callback or event that a node's replays use, if it has one.
pub fn needs(node: &Recorded) -> Option<Arc<dyn Send + Sync>> {
    match &node.kind {
        Kind::Call(call, _) => Some(Arc::clone(call) as _),
        _ => Some(Arc::clone(node.signal()?.0.raw()) as _),
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.built = None;
        let nodes = mem::take(&mut self.nodes);
        self.retire(nodes.iter().enumerate());
    }
}

impl Drop for Retired {
    fn drop(&mut self) {
        let (progress, submission) = &self.last;
        if !(self.kept.is_empty() || progress.has_finished(*submission)) {
            let kept = Arc::new(mem::take(&mut self.kept));
            self.device.drop_after(slice::from_ref(progress), kept);
        }
    }
}
