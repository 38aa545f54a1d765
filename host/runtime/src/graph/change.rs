//! Puts new nodes or values in a graph: all of them, or none.

use std::mem;

use super::built::Built;
use super::recorded::{Kind, Recorded};
use crate::workspace::Params;
use crate::{Error, Graph, Refusal, Result};

/// What is to be put in some places.
#[derive(Default)]
pub struct Change {
    pub nodes: Vec<(usize, Recorded)>,
    /// For the nodes in which nothing else differs, which are much quicker to change.
    values: Vec<(usize, Params)>,
}

impl Change {
    pub fn of(index: usize, node: Recorded) -> Self {
        Self {
            nodes: vec![(index, node)],
            values: Vec::new(),
        }
    }

    /// The nodes must be as many, and of the same kinds.
    pub fn between(old: &[Recorded], new: &[Recorded]) -> Self {
        let mut change = Self::default();
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            match old.values_from(new) {
                Some(params) if params == &*old.kernels[0].params => {}
                Some(params) => change.values.push((index, Params::from_slice(params))),
                None => change.nodes.push((index, new.clone())),
            }
        }
        change
    }

    fn swap(&mut self, nodes: &mut [Recorded]) {
        for (index, node) in &mut self.nodes {
            mem::swap(node, &mut nodes[*index]);
        }
        for (index, params) in &mut self.values {
            mem::swap(params, &mut nodes[*index].kernels[0].params);
        }
    }

    /// Tells the device, once the nodes have been swapped.
    fn tell(&self, built: &mut Built, nodes: &[Recorded]) -> Result<()> {
        for (index, old) in &self.nodes {
            built.change(*index, old, &nodes[*index])?;
        }
        (self.values.iter())
            .try_for_each(|&(index, _)| built.set_kernel(index, nodes[index].kernels[0].work()))
    }
}

impl Graph {
    /// Leaves in the change what the graph had. If it fails, the graph still has that, and is built
    /// from it when it is next needed.
    pub(super) fn make(&mut self, change: &mut Change) -> Result<()> {
        let mut built = self.take_built()?;
        // Only now, as building the graph again gives it new conditions.
        (change.nodes.iter_mut()).for_each(|(index, new)| new.inherit(&self.nodes[*index]));
        change.swap(&mut self.nodes);
        let nodes = &mut self.nodes;
        let mut changed = change
            .nodes
            .iter()
            .map(|(index, old)| (*index, old, &nodes[*index]));
        let adds_panics =
            (changed.clone()).any(|(_, old, new)| new.can_panic() && !old.can_panic());
        let fits = changed.all(|(index, _, new)| built.admits(index, new))
            && (!adds_panics || built.can_watch(nodes));
        let outcome = match fits {
            true => change.tell(&mut built, nodes).map(|()| built),
            false => Built::new(&self.device, &self.partition, nodes),
        };
        self.built = Some(outcome.map_err(|error| {
            change.swap(nodes);
            refused(error)
        })?);
        Ok(())
    }
}

impl Recorded {
    /// The parameters of a node of its kind, if each is one kernel and they differ in nothing else.
    fn values_from<'a>(&self, new: &'a Self) -> Option<&'a [u8]> {
        let ([ours], [theirs]) = (&*self.kernels, &*new.kernels) else {
            return None;
        };
        let is_alike = matches!(self.kind, Kind::Launch | Kind::Fill)
            && ours.source.is_none()
            && ours.is_like(theirs)
            && self.has_same_memory(new)
            && (self.has_plain_edges, &self.label) == (new.has_plain_edges, &new.label);
        is_alike.then_some(&theirs.params)
    }

    /// Takes over what a graph has settled for the node in this place.
    fn inherit(&mut self, old: &Self) {
        (self.after, self.is_enabled) = (old.after.clone(), old.is_enabled);
        if let (Some(new), Some(old)) = (self.kernels.last_mut(), old.kernels.last()) {
            if matches!(self.kind, Kind::Conditional(..) | Kind::Turn) {
                new.set_condition(old.condition());
            }
            if let Some(handle) = old.handle() {
                _ = new.set_handle(handle, |_| Ok(()));
            }
        }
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
