//! The device's own form of some nodes, and changes to it.

#![allow(unsafe_code)]

use std::collections::HashSet;

use smallvec::SmallVec;

use super::dependents;
use super::kernel::Kernel;
use super::recorded::{Kind, Recorded};
use super::upstream::Upstream;
use super::watch::Watch;
use crate::backend::{Executable, Node, Scope, Work};
use crate::builtin::Pattern;
use crate::held::Held;
use crate::{Device, Partition, Result};

/// It must be dropped if a change fails, since it may then be half made.
pub struct Built {
    pub executable: Executable,
    /// For each recorded node.
    parts: Vec<Parts>,
    /// For each, whether the edge that leaves it is programmatic.
    pub leaders: Vec<bool>,
    /// A kernel that only waits, if any edge is programmatic. The driver's own disabled node is like
    /// an empty one, for which it does not define such an edge.
    idle: Option<Kernel>,
}

#[derive(Default)]
struct Parts {
    /// One for each kernel, and then one for whatever else it does.
    nodes: SmallVec<[Node; 2]>,
    /// It was a copy of nothing, and so is an empty node.
    is_hollow: bool,
    /// A copy that was changed to nothing is only disabled, and still names its old memory.
    parked: Vec<Held>,
    /// One of its kernels has a programmatic edge.
    is_linked: bool,
    /// It is disabled, and the idle kernel stands in for each of its own.
    is_idle: bool,
    /// At the end of a loop's body, the kernels that the device has for it.
    watch: Option<Box<Watch>>,
}

impl Built {
    /// It writes each conditional node's condition into the kernels that decide it.
    pub fn new(
        device: &Device,
        partition: &Option<Partition>,
        nodes: &mut [Recorded],
    ) -> Result<Self> {
        let mut graph = device
            .backend()
            .graph(partition.as_ref().map(Partition::backend))?;
        let leaders = dependents::leaders(nodes);
        let mut parts: Vec<Parts> = Vec::with_capacity(nodes.len());
        // Each node's condition and bodies.
        let mut insides: Vec<(u64, Vec<Scope>)> = Vec::with_capacity(nodes.len());
        let busy = bodies_with_work(nodes, device.backend().ends_empty_bodies());
        // The last node that is inside no other, and how many nodes so far can panic.
        let (mut outermost, mut can_panic) = (0, 0);
        for (index, (node, &leads)) in nodes.iter_mut().zip(&leaders).enumerate() {
            if node.parent.is_none() {
                outermost = index;
            }
            can_panic += usize::from(node.can_panic());
            let (mut condition, scope) = match node.parent {
                Some((parent, body)) => (insides[parent].0, insides[parent].1[body as usize]),
                None => (0, graph.root()),
            };
            // What its next part follows by plain edges, and by programmatic ones.
            let (mut after, mut overlapped) = (Vec::new(), SmallVec::<[Node; 2]>::new());
            for &before in &node.after {
                let last = parts[before].nodes.last().copied();
                match leaders[before] {
                    true => overlapped.extend(last),
                    false => after.extend(last),
                }
            }
            let mut own = Parts {
                is_linked: leads,
                ..Parts::default()
            };
            // SAFETY: every scope and node is this graph's, a node follows distinct nodes of its own
            // scope, only kernels overlap, and each condition is made for one node.
            let bodies = unsafe {
                if matches!(node.kind, Kind::Conditional(..)) {
                    condition = graph.add_condition(scope)?;
                }
                if matches!(node.kind, Kind::Conditional(..) | Kind::Turn) {
                    node.kernels[0].set_condition(condition);
                }
                if matches!(node.kind, Kind::Turn) {
                    let watch = Watch::new(device, &node.kernels[0], outermost..index, can_panic)?;
                    own.watch = Some(Box::new(watch));
                }
                let kernels = (own.watch.as_ref()).map_or(&*node.kernels, |watch| &watch.kernels);
                for work in kernels.iter().map(Kernel::work).chain(node.work()) {
                    let added = graph.add(scope, &after, work)?;
                    for first in overlapped.drain(..) {
                        graph.add_programmatic_edge(scope, first, added)?;
                        own.is_linked = true;
                    }
                    own.nodes.push(added);
                    after.clear();
                    match own.nodes.len() < kernels.len() && node.may_overlap() {
                        true => overlapped.push(added),
                        false => after.push(added),
                    }
                }
                let (outer, bodies) = match node.kind {
                    Kind::Child => graph
                        .add_child(scope, &after)
                        .map(|(node, child)| (Some(node), vec![child]))?,
                    Kind::Conditional(kind, count) => {
                        let (node, bodies) =
                            graph.add_conditional(scope, &after, condition, (kind, count))?;
                        for (body, &scope) in (0..).zip(&bodies) {
                            if !busy.contains(&(index, body)) {
                                graph.add(scope, &[], idle_kernel(device)?.work())?;
                            }
                        }
                        (Some(node), bodies)
                    }
                    _ => (None, Vec::new()),
                };
                own.nodes.extend(outer);
                bodies
            };
            own.is_hollow = node.is_empty_copy();
            parts.push(own);
            insides.push((condition, bodies));
        }

        let idle = match parts.iter().any(|parts| parts.is_linked) {
            true => Some(idle_kernel(device)?),
            false => None,
        };
        let executable = graph.instantiate()?;
        let mut built = Self {
            executable,
            parts,
            leaders,
            idle,
        };
        for (index, node) in nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| !node.is_enabled)
        {
            built.switch(index, node)?;
        }
        Ok(built)
    }

    /// Changes the last kernel of a node that ends with one.
    #[inline(always)]
    pub fn set_kernel(&mut self, index: usize, work: Work<'_>) -> Result<()> {
        let Parts { nodes, is_idle, .. } = &self.parts[index];
        match nodes.last() {
            // SAFETY: the node is this executable's.
            Some(&last) if !is_idle => unsafe { self.executable.set(last, work) },
            _ => Ok(()),
        }
    }

    /// Gives the end of a loop's body its handle for a replay, and those of the launches that it
    /// watches, which must have theirs.
    pub fn set_turn(
        &mut self,
        nodes: &[Recorded],
        (index, handle): (usize, u64),
        upstream: &Upstream,
    ) -> Result<()> {
        let parts = &mut self.parts[index];
        let watch = parts.watch.as_mut().expect("each turn has one");
        let watched = (watch.nodes.clone().chain(upstream.of(watch.nodes.start)))
            .map(|place| &nodes[place])
            .filter(|node| node.is_enabled && node.can_panic())
            .filter_map(|node| node.kernels.last()?.handle());
        watch.set((&nodes[index].kernels[0], handle), watched, |kernels| {
            (parts.nodes.iter().zip(kernels))
                // SAFETY: the node is this executable's.
                .try_for_each(|(&part, kernel)| unsafe { self.executable.set(part, kernel.work()) })
        })
    }

    /// Whether each loop can watch all the launches that it would among these nodes.
    pub fn can_watch(&self, nodes: &[Recorded]) -> bool {
        let mut watches = self.parts.iter().filter_map(|parts| parts.watch.as_ref());
        watches.all(|watch| watch.has_room(nodes))
    }

    /// Has a node run or not, as it says.
    pub fn switch(&mut self, index: usize, node: &Recorded) -> Result<()> {
        let parts = &mut self.parts[index];
        if let Some(idle) = self.idle.as_ref().filter(|_| parts.is_linked) {
            parts.is_idle = !node.is_enabled;
            for (&part, kernel) in parts.nodes.iter().zip(&node.kernels) {
                let kernel = if node.is_enabled { kernel } else { idle };
                // SAFETY: the node is this executable's.
                unsafe { self.executable.set(part, kernel.work())? };
            }
            return Ok(());
        }
        for &part in parts.nodes.iter().filter(|_| !parts.is_hollow) {
            // SAFETY: the node is this executable's.
            unsafe { (self.executable).enable(part, node.is_enabled && !node.is_empty_copy())? };
        }
        Ok(())
    }

    /// Whether the node can become `new`, which is of its kind, without a rebuild.
    pub fn admits(&self, index: usize, new: &Recorded) -> bool {
        let Parts {
            is_hollow,
            parked,
            is_linked,
            ..
        } = &self.parts[index];
        if *is_linked {
            return new.may_overlap();
        }
        let is_like_parked = (parked.iter().zip(&new.memory))
            .all(|(old, new)| old.allocation.is_pinned() == new.allocation.is_pinned());
        new.is_empty_copy() || (!is_hollow && is_like_parked)
    }

    /// Tells the device of whatever differs. `new` must be [admitted](Self::admits).
    pub fn change(&mut self, index: usize, old: &Recorded, new: &Recorded) -> Result<()> {
        let parts = &mut self.parts[index];
        // Each replay sets the end of a loop's body.
        if parts.is_idle || parts.watch.is_some() {
            return Ok(());
        }
        let kernels = (new.kernels.iter().zip(&old.kernels))
            .map(|(new, old)| (!new.is_same(old)).then(|| new.work()));
        let rest = new
            .work()
            .filter(|work| !old.work().is_some_and(|old| work.is_same(old)));
        for (&part, work) in parts.nodes.iter().zip(kernels.chain([rest])) {
            if let Some(work) = work.filter(|work| !matches!(work, Work::Empty)) {
                // SAFETY: the node is this executable's.
                unsafe { self.executable.set(part, work)? };
            }
        }
        if old.is_empty_copy() != new.is_empty_copy() {
            parts.parked = match new.is_empty_copy() {
                true => old.memory.to_vec(),
                false => Vec::new(),
            };
            self.switch(index, new)?;
        }
        Ok(())
    }
}

/// A kernel that does nothing but wait for those before it.
fn idle_kernel(device: &Device) -> Result<Kernel> {
    Ok(device.fills()?.of(0..0, Pattern::ZERO).into())
}

/// The bodies that hold work for the device, each by its node's place and its number. Any other is
/// given the idle kernel, since drivers before release 570 hang on an empty one. There, work that a
/// change could take away does not count.
fn bodies_with_work(nodes: &[Recorded], ends_empty_bodies: bool) -> HashSet<(usize, u32)> {
    let mut busy = HashSet::new();
    for (index, node) in nodes.iter().enumerate().rev() {
        let is_work = match node.kind {
            Kind::Conditional(..) | Kind::Turn => true,
            Kind::Child => busy.contains(&(index, 0)),
            Kind::Join => false,
            _ => ends_empty_bodies && !node.is_empty_copy(),
        };
        busy.extend(node.parent.filter(|_| is_work));
    }
    busy
}
