//! Gives a graph's launches and loops the slots in which they report failures.
//!
//! The slots are those of a [`Ring`], whose kernel is the first node of the device's graph. Nodes are
//! given their handles before the first replay, and again only after a change or when the ring grows.

#![allow(unsafe_code)]

use super::built::Built;
use super::footprint::Footprint;
use super::recorded::Recorded;
use crate::{Device, Graph, Result, Stream};

impl Graph {
    /// Makes whatever a change has left for the next replay to make. That replay then has a row of
    /// records, in a ring of at least `rows`, and every node has its handle. `stream` must suit the graph.
    #[inline]
    pub(super) fn ready(&mut self, stream: &Stream, rows: usize) -> Result<&mut Built> {
        let (device, footprint) = (&self.device, &mut self.footprint);
        let built = match &mut self.built {
            Some(built) => built,
            none => none.insert(Built::new(device, &self.partition, &self.nodes)?),
        };
        footprint.renew(&self.nodes);
        if built.first_node.is_none() {
            return Ok(built);
        }
        let per_replay = footprint.segments.len();
        if (built.ring.as_ref()).is_some_and(|ring| ring.is_full(per_replay) && ring.is_large()) {
            device.poison().poll(&stream.progress)?;
        }
        let rows = match &built.ring {
            Some(ring) if ring.is_full(per_replay) => Some(rows.max(2 * ring.rows)),
            Some(ring) if ring.rows >= rows && ring.launches >= footprint.slots => None,
            _ => Some(rows),
        };
        if let Some(rows) = rows {
            built.make_ring(device, footprint.slots, rows)?;
            footprint.has_handles = false;
        }
        if !footprint.has_handles {
            built.set_handles(&self.nodes, footprint)?;
            footprint.has_handles = true;
        }
        Ok(built)
    }
}

impl Built {
    #[cold]
    fn make_ring(&mut self, device: &Device, slots: usize, rows: usize) -> Result<()> {
        let ring = device.poison().ring(device.backend(), slots, rows)?;
        let kernel = device.next_row(ring.params())?;
        if let Some(node) = self.first_node {
            // SAFETY: the node is this executable's.
            unsafe { self.executable.set(node, kernel.work())? };
        }
        self.ring = Some(ring);
        Ok(())
    }

    /// Only the nodes whose handles change cost a call of the driver.
    #[cold]
    fn set_handles(&mut self, nodes: &[Recorded], footprint: &Footprint) -> Result<()> {
        let with_slots = nodes.iter().enumerate().filter(|(_, node)| node.has_slot());
        for (number, (index, node)) in with_slots.enumerate() {
            let handle = self.ring.as_ref().map_or(0, |ring| ring.handle(number));
            let (earlier, [parts, ..]) = self.parts.split_at_mut(index) else {
                unreachable!("each node has its parts");
            };
            let Some(watch) = &mut parts.watch else {
                let old = std::mem::replace(&mut parts.handle, handle);
                if let Some(kernel) = node.kernels.last().filter(|_| old != handle) {
                    (self.set_kernel(index, node.kernels.len() - 1, kernel, &kernel.params))
                        .inspect_err(|_| self.parts[index].handle = old)?;
                }
                continue;
            };
            // A loop watches only earlier nodes, which have their handles by now.
            let upstream = footprint.upstream.of(watch.nodes.start);
            let watched = (watch.nodes.clone().chain(upstream))
                .filter(|&place| nodes[place].is_enabled && nodes[place].can_panic())
                .map(|place| earlier[place].handle);
            watch.set(&node.kernels[0], handle, watched);
            if watch.is_stale {
                for (&part, kernel) in parts.nodes.iter().zip(&watch.kernels) {
                    // SAFETY: the node is this executable's.
                    unsafe { self.executable.set(part, kernel.work())? };
                }
                watch.is_stale = false;
            }
        }
        Ok(())
    }
}
