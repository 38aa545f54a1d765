//! Puts new work in a graph's nodes: in all of them, or in none.
//!
//! The device is told first, and the recorded nodes change only once it has agreed. If it refuses, the
//! half-changed executable is dropped, and is built again from the old nodes when it is next needed.

use std::mem;

use super::built::Built;
use super::footprint::Footprint;
use super::recorded::{Kind, Recorded};
use super::retire::needs;
use crate::{Error, Graph, Refusal, Result};

impl Graph {
    /// Has the node in each place do the work of a new one, which has passed the checks in
    /// [`hazards`](super::hazards). Its edges stay, and so does whether it is enabled.
    pub(super) fn change<'a>(
        &mut self,
        changes: impl Iterator<Item = (usize, &'a Recorded)> + Clone,
    ) -> Result<()> {
        let mut built = self.take_built()?;
        if built.admits(&self.nodes, changes.clone()) {
            for (index, new) in changes.clone() {
                (built.change(index, &self.nodes[index], new)).map_err(refused)?;
            }
        } else {
            let mut nodes = self.nodes.clone();
            (changes.clone()).for_each(|(index, new)| _ = nodes[index].take_work(new));
            built = Built::new(&self.device, &self.partition, &nodes).map_err(refused)?;
        }
        self.built = Some(built);

        let (mut is_stale, mut retiring) = (false, Vec::new());
        for (index, new) in changes {
            if let Some(old) = self.nodes[index].take_work(new) {
                is_stale = true;
                retiring.extend(needs(&old).map(|_| (index, old)));
            }
        }
        if !retiring.is_empty() {
            self.leave_behind(retiring.iter().map(|(index, old)| (*index, old)));
        } else if is_stale {
            self.footprint.release();
        }
        Ok(())
    }

    /// Renews all that was worked out from these nodes, which have been replaced in their places.
    pub(super) fn leave_behind<'a>(&mut self, old: impl Iterator<Item = (usize, &'a Recorded)>) {
        self.footprint = Footprint::of(&self.nodes);
        self.waits = self.waits.renewed(&self.nodes);
        self.retire(old);
    }
}

impl Recorded {
    /// Takes on the work of `new`. Returns the node as it was, unless a replay has all the same to claim,
    /// track and keep alive.
    fn take_work(&mut self, new: &Self) -> Option<Self> {
        let has_same_footprint = matches!(self.kind, Kind::Launch | Kind::Fill)
            && self.kernels.len() == new.kernels.len()
            && self.has_same_memory(new)
            && self.panicking_kernel() == new.panicking_kernel();
        if !has_same_footprint {
            let new = Self {
                after: self.after.clone(),
                is_enabled: self.is_enabled,
                ..new.clone()
            };
            return Some(mem::replace(self, new));
        }
        for (ours, theirs) in self.kernels.iter_mut().zip(&new.kernels) {
            match ours.is_launch_of(&theirs.entry, &theirs.config) {
                true => ours.params.copy_from_slice(&theirs.params),
                false => *ours = theirs.clone(),
            }
        }
        self.has_default_edges = new.has_default_edges;
        self.label.clone_from(&new.label);
        None
    }
}

/// The driver may have limits of its own.
#[cold]
pub fn refused(error: Error) -> Error {
    match error {
        Error::Driver(cause) => Refusal::Driver(cause).into(),
        other => other,
    }
}
