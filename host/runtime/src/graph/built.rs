//! The device's own form of some nodes, and changes to it.

#![allow(unsafe_code)]

use std::collections::HashSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::dependents;
use super::recorded::{Kind, Recorded};
use super::watch::Watch;
use crate::backend::{Executable, Node, Scope, Work};
use crate::launch::Origin;
use crate::launch::builtin::Pattern;
use crate::launch::kernel::Kernel;
use crate::memory::RetainedOperand;
use crate::sync::Ring;
use crate::{Device, Partition, Result};

/// An executable graph, with which of its nodes stand for each recorded one. It must be dropped if a
/// change fails, since that may leave it half changed.
pub struct Built {
    pub executable: Executable,
    /// In the order of the recorded nodes.
    pub parts: Vec<Parts>,
    /// For each recorded node, whether the edge that leaves it is programmatic. Since a change in place
    /// keeps the edges, the nodes alone do not say.
    pub leaders: Vec<bool>,
    /// A kernel that only waits, if any edge is programmatic. The driver's own disabled node is like
    /// an empty one, for which it does not define such an edge.
    idle: Option<Kernel>,
    /// If any node has a slot, the kernel that moves the slots on to the ring's next row. All other nodes follow it.
    pub first_node: Option<Node>,
    /// Where failures are [reported](super::reports), from the first replay on.
    pub ring: Option<Ring>,
    /// Kept for its allocation, for [`Parts::work`].
    params: Vec<u8>,
}

/// The device's nodes for one recorded node.
#[derive(Default)]
pub struct Parts {
    /// One for each kernel, and then one for whatever else the recorded node does.
    pub nodes: SmallVec<[Node; 2]>,
    /// The handle of the node's slot, as the device has it.
    pub handle: u64,
    /// For a conditional node, the conditional handle that its kernel sets.
    condition: Option<u64>,
    /// The node was built as a copy of nothing, so the device has an empty node for it.
    is_hollow: bool,
    /// A copy that was changed to nothing is only disabled, and still names its old memory.
    parked: Vec<RetainedOperand>,
    /// One of the node's kernels has a programmatic edge.
    is_linked: bool,
    /// The node is disabled, and the idle kernel stands in for each of its kernels.
    is_idle: bool,
    /// At the end of a loop's body, the kernels that the device has for it.
    pub watch: Option<Box<Watch>>,
}

impl Parts {
    /// Whether these nodes of the device's, which stand for `old`, can be changed to stand for `new`.
    fn admits(&self, old: &Recorded, new: &Recorded) -> bool {
        if old.kernels.len() != new.kernels.len() {
            return false;
        }
        if self.is_linked {
            return new.may_overlap();
        }
        // The driver cannot change the attributes of an executable's node. And as clusters may not fill every
        // multiprocessor, only the driver can say whether a cooperative grid of them fits.
        let attributes = |node: &Recorded| {
            node.kernels.last().map(|Kernel { entry, config, .. }| {
                let has_both = config.is_cooperative && config.cluster.is_some();
                let launch = has_both.then_some((Arc::as_ptr(entry), *config));
                (config.cluster, config.is_cooperative, launch)
            })
        };
        let is_like_parked = (self.parked.iter().zip(&new.memory))
            .all(|(old, new)| old.allocation.is_pinned() == new.allocation.is_pinned());
        attributes(old) == attributes(new)
            && (new.is_empty_copy() || (!self.is_hollow && is_like_parked))
    }

    /// One of the node's kernels with `params`. If it takes a handle, that and any condition are
    /// filled in, in `room`.
    #[inline(always)]
    fn work<'a>(
        &self,
        kernel: &'a Kernel,
        mut params: &'a [u8],
        room: &'a mut Vec<u8>,
    ) -> Work<'a> {
        if let Some(at) = kernel.entry.handle_at
            && !matches!(kernel.origin, Origin::Foreign(_))
        {
            room.clear();
            room.extend_from_slice(params);
            room[at..].copy_from_slice(&self.handle.to_le_bytes());
            if let Some(condition) = self.condition {
                room[..size_of::<u64>()].copy_from_slice(&condition.to_le_bytes());
            }
            params = room;
        }
        Work::Kernel(&kernel.entry.function, &kernel.config, params)
    }
}

impl Built {
    pub fn new(device: &Device, partition: &Option<Partition>, nodes: &[Recorded]) -> Result<Self> {
        let mut graph = device
            .backend()
            .graph(partition.as_ref().map(Partition::backend))?;
        let leaders = dependents::leaders(nodes);
        let mut parts: Vec<Parts> = Vec::with_capacity(nodes.len());
        // Each node's condition and bodies.
        let mut insides: Vec<(u64, Vec<Scope>)> = Vec::with_capacity(nodes.len());
        let busy = bodies_with_work(nodes, device.backend().ends_empty_bodies());
        let first_node = match nodes.iter().any(Recorded::has_slot) {
            true => {
                let kernel = device.next_row([0; 4])?;
                // SAFETY: the scope is this graph's.
                Some(unsafe { graph.add(graph.root(), &[], kernel.work())? })
            }
            false => None,
        };
        let is_root = |node: &Recorded| node.parent.is_none() && node.after.is_empty();
        let has_one_root = nodes.iter().filter(|node| is_root(node)).count() == 1;
        let mut params = Vec::new();
        // The last node that is inside no other, and how many nodes so far can panic.
        let (mut outermost, mut can_panic) = (0, 0);
        for (index, (node, &leads)) in nodes.iter().zip(&leaders).enumerate() {
            if node.parent.is_none() {
                outermost = index;
            }
            can_panic += usize::from(node.can_panic());
            let (mut condition, scope) = match node.parent {
                Some((parent, body)) => (insides[parent].0, insides[parent].1[body as usize]),
                None => (0, graph.root()),
            };
            // What the node's next part follows by default edges, and by programmatic ones.
            let (mut after, mut overlapped) = (Vec::new(), SmallVec::<[Node; 2]>::new());
            for &before in &node.after {
                let last = parts[before].nodes.last().copied();
                match leaders[before] {
                    true => overlapped.extend(last),
                    false => after.extend(last),
                }
            }
            match (is_root(node), has_one_root && node.may_overlap()) {
                (true, true) => overlapped.extend(first_node),
                (true, false) => after.extend(first_node),
                (false, _) => {}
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
                    own.condition = Some(condition);
                }
                if matches!(node.kind, Kind::LoopEnd) {
                    let watch = Watch::new(device, condition, outermost..index, can_panic)?;
                    own.watch = Some(Box::new(watch));
                }
                let kernels = (own.watch.as_ref()).map_or(&*node.kernels, |watch| &watch.kernels);
                for part in 0..kernels.len() + usize::from(node.work().is_some()) {
                    let work = match kernels.get(part) {
                        Some(kernel) => own.work(kernel, &kernel.params, &mut params),
                        None => node.work().unwrap_or(Work::Empty),
                    };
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

        let is_linked = parts.iter().any(|parts| parts.is_linked);
        let idle = is_linked.then(|| idle_kernel(device)).transpose()?;
        let mut built = Self {
            executable: graph.instantiate()?,
            parts,
            leaders,
            idle,
            first_node,
            ring: None,
            params,
        };
        for index in (0..nodes.len()).filter(|&index| !nodes[index].is_enabled) {
            built.switch(index, &nodes[index], false)?;
        }
        Ok(built)
    }

    /// Has the kernel in place `part` of a node be `kernel`, with `params` in place of its own.
    #[inline(always)]
    pub fn set_kernel(
        &mut self,
        index: usize,
        part: usize,
        kernel: &Kernel,
        params: &[u8],
    ) -> Result<()> {
        let parts = &self.parts[index];
        // An idle node is told when it is enabled, and a loop's end when it is next given handles.
        if parts.is_idle || parts.watch.is_some() {
            return Ok(());
        }
        let work = parts.work(kernel, params, &mut self.params);
        // SAFETY: the node is this executable's.
        unsafe { self.executable.set(parts.nodes.as_slice()[part], work) }
    }

    /// Has later replays run a node, or pass over it.
    pub fn switch(&mut self, index: usize, node: &Recorded, is_enabled: bool) -> Result<()> {
        let parts = &mut self.parts[index];
        if let Some(idle) = self.idle.as_ref().filter(|_| parts.is_linked) {
            parts.is_idle = !is_enabled;
            for (&part, kernel) in parts.nodes.iter().zip(&node.kernels) {
                let kernel = if is_enabled { kernel } else { idle };
                let work = parts.work(kernel, &kernel.params, &mut self.params);
                // SAFETY: the node is this executable's.
                unsafe { self.executable.set(part, work)? };
            }
            return Ok(());
        }
        for &part in parts.nodes.iter().filter(|_| !parts.is_hollow) {
            // SAFETY: the node is this executable's.
            unsafe { (self.executable).enable(part, is_enabled && !node.is_empty_copy())? };
        }
        Ok(())
    }

    /// Whether `nodes` can take these changes without a rebuild. Each new node is of the old one's kind.
    pub fn admits<'a>(
        &self,
        nodes: &[Recorded],
        changes: impl Iterator<Item = (usize, &'a Recorded)>,
    ) -> bool {
        let mut new_slots = 0;
        for (index, new) in changes {
            if !self.parts[index].admits(&nodes[index], new) {
                return false;
            }
            new_slots += usize::from(new.has_slot() && !nodes[index].has_slot());
        }
        let mut watches = self.parts.iter().filter_map(|parts| parts.watch.as_ref());
        new_slots == 0
            || (self.first_node.is_some() && watches.all(|watch| watch.has_room(nodes, new_slots)))
    }

    /// Tells the device of whatever differs. `new` must be [admitted](Self::admits).
    pub fn change(&mut self, index: usize, old: &Recorded, new: &Recorded) -> Result<()> {
        for (part, (before, kernel)) in old.kernels.iter().zip(&new.kernels).enumerate() {
            if before != kernel {
                self.set_kernel(index, part, kernel, &kernel.params)?;
            }
        }
        let parts = &mut self.parts[index];
        if let Some((work, &part)) = new.work().zip(parts.nodes.last())
            && !matches!(work, Work::Empty)
            && !old.work().is_some_and(|old| work.is_same(old))
        {
            // SAFETY: the node is this executable's.
            unsafe { self.executable.set(part, work)? };
        }
        if old.is_empty_copy() != new.is_empty_copy() {
            parts.parked = match new.is_empty_copy() {
                true => old.memory.to_vec(),
                false => Vec::new(),
            };
            self.switch(index, new, old.is_enabled)?;
        }
        Ok(())
    }
}

/// A kernel that does nothing but wait for those before it.
fn idle_kernel(device: &Device) -> Result<Kernel> {
    Ok(device.fills()?.of(0..0, Pattern::ZERO))
}

/// The bodies that hold work for the device, each by its node's place and its number. Any other is
/// given the idle kernel, since drivers before release 570 hang on an empty one. There, work that a
/// change could take away does not count.
fn bodies_with_work(nodes: &[Recorded], ends_empty_bodies: bool) -> HashSet<(usize, u32)> {
    let mut busy = HashSet::new();
    for (index, node) in nodes.iter().enumerate().rev() {
        let is_work = match node.kind {
            Kind::Conditional(..) | Kind::LoopEnd => true,
            Kind::Child => busy.contains(&(index, 0)),
            Kind::Join => false,
            _ => ends_empty_bodies && !node.is_empty_copy(),
        };
        busy.extend(node.parent.filter(|_| is_work));
    }
    busy
}
