//! Keeps a graph's callbacks and events until its last replay has finished.
//!
//! Memory and modules see to that themselves.

use std::sync::Arc;
use std::{mem, slice};

use super::recorded::{Kind, Recorded};
use crate::track::Track;
use crate::{Device, Graph, confined};

/// Dropping it drops what it keeps once a ticket has finished, without blocking the host.
struct Retired {
    kept: Vec<Arc<dyn Send + Sync>>,
    last: (Arc<Track>, u64),
    device: Device,
}

impl Graph {
    /// For the nodes that the graph had, where it does not have the same in their places.
    pub(super) fn retire<'a>(&self, old: impl Iterator<Item = (usize, &'a Recorded)>) {
        let gone = old.filter_map(|(index, node)| {
            let now = self.nodes.get(index).and_then(needs);
            needs(node).filter(|old| !now.is_some_and(|now| Arc::ptr_eq(old, &now)))
        });
        if let Some(last) = self.last.clone() {
            confined::drop_when_free(Retired {
                kept: gone.collect(),
                last,
                device: self.device.clone(),
            });
        }
    }
}

fn needs(node: &Recorded) -> Option<Arc<dyn Send + Sync>> {
    match &node.kind {
        Kind::Call(call, _) => Some(Arc::clone(call) as _),
        _ => Some(Arc::clone(node.signal()?.raw()) as _),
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
        let (track, ticket) = &self.last;
        if !(self.kept.is_empty() || track.has_finished(*ticket)) {
            let kept = Arc::new(mem::take(&mut self.kept));
            self.device.drop_after(slice::from_ref(track), kept);
        }
    }
}
