//! Keeps a graph's callbacks and events until its last replay has finished.
//!
//! Memory and modules see to that themselves.

#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;

use super::recorded::{Kind, Recorded};
use crate::callback::{self, Outcomes};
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
    pub(super) fn retire(&self, old: &[Recorded]) {
        let gone = old.iter().enumerate().filter_map(|(index, node)| {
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
        self.retire(&nodes);
    }
}

impl Drop for Retired {
    fn drop(&mut self) {
        let ((track, ticket), reaper) = (&self.last, self.device.reaper());
        if self.kept.is_empty() || track.has_finished(*ticket) {
            return;
        }
        let kept = self.kept.clone();
        let release = move |_| callback::run(&Outcomes::default(), || drop(kept));
        // SAFETY: all that the call drops is confined.
        let queued =
            (reaper.follow(track)).and_then(|_| unsafe { reaper.stream.call(Box::new(release)) });
        // After a fault, a callback may still be running.
        if queued.is_err() && track.synchronize().is_err() {
            mem::forget(mem::take(&mut self.kept));
        }
    }
}
