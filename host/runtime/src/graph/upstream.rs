//! The launches before a loop whose panic would spoil it.
//!
//! A loop that is ended early must be one whose results the journal spoils. So this follows the data as
//! the journal does, and not the edges: a launch that is only ordered before the loop does not count.

use std::ops::Range;

use super::footprint::steps;
use super::recorded::{Kind, Recorded};
use crate::held::Held;
use crate::operand::{Effect, overlap};

/// It keeps its room, so that working it out again allocates nothing.
#[derive(Default)]
pub struct Upstream {
    /// The place of an outermost conditional node that is or holds a loop, and that of a launch
    /// before it. They are sorted by the first.
    launches: Vec<(usize, usize)>,
    /// The places of the steps so far.
    earlier: Vec<Range<usize>>,
    inputs: Inputs,
}

impl Upstream {
    pub fn fill(&mut self, nodes: &[Recorded]) {
        self.launches.clear();
        self.earlier.clear();
        if !has_loop(nodes) {
            return;
        }
        for (first, step) in steps(nodes) {
            if has_loop(step) {
                self.trace(nodes, first, step);
            }
            if !self.earlier.is_empty() || step.iter().any(Recorded::can_panic) {
                self.earlier.push(first..first + step.len());
            }
        }
    }

    /// The places of the launches whose results reach this conditional node.
    pub fn of(&self, outermost: usize) -> impl Iterator<Item = usize> {
        self.launches[span(&self.launches, outermost)]
            .iter()
            .map(|&(_, launch)| launch)
    }

    /// Whether a loop watches any launch in these places.
    pub fn has_any(&self, places: Range<usize>) -> bool {
        (self.launches.iter()).any(|(_, launch)| places.contains(launch))
    }

    fn trace(&mut self, nodes: &[Recorded], outermost: usize, step: &[Recorded]) {
        let inputs = &mut self.inputs;
        inputs.0.clear();
        inputs.add_reads(step);
        for places in self.earlier.iter().rev() {
            let step = &nodes[places.clone()];
            if !memory(step).any(|held| held.effect != Effect::Reads && inputs.overlaps(held)) {
                continue;
            }
            // A body may not run, so it is not sure to overwrite anything.
            (memory(step).filter(|held| held.effect == Effect::Overwrites && step.len() == 1))
                .for_each(|held| inputs.remove(held));
            inputs.add_reads(step);
            let launches =
                (places.clone()).filter(|&at| nodes[at].is_enabled && nodes[at].can_panic());
            (self.launches).extend(launches.map(|launch| (outermost, launch)));
        }
    }
}

/// Addresses that a loop depends on, sorted by the keys of their allocations.
#[derive(Default)]
struct Inputs(Vec<(usize, Range<u64>)>);

impl Inputs {
    fn overlaps(&self, held: &Held) -> bool {
        let mut known = self.0[span(&self.0, held.allocation.key())].iter();
        known.any(|(_, addresses)| overlap(addresses, &held.addresses))
    }

    fn add_reads(&mut self, step: &[Recorded]) {
        for held in memory(step).filter(|held| held.effect.reads()) {
            let new = (held.allocation.key(), held.addresses.clone());
            let known = span(&self.0, new.0);
            if !self.0[known.clone()].contains(&new) {
                self.0.insert(known.end, new);
            }
        }
    }

    fn remove(&mut self, held: &Held) {
        let gone = &held.addresses;
        for at in span(&self.0, held.allocation.key()).rev() {
            if overlap(&self.0[at].1, gone) {
                let (key, old) = self.0.remove(at);
                for part in [old.start..gone.start, gone.end..old.end] {
                    if !part.is_empty() {
                        self.0.insert(at, (key, part));
                    }
                }
            }
        }
    }
}

/// Where the items with this key lie in a sorted list.
fn span<T>(list: &[(usize, T)], key: usize) -> Range<usize> {
    list.partition_point(|item| item.0 < key)..list.partition_point(|item| item.0 <= key)
}

fn has_loop(nodes: &[Recorded]) -> bool {
    nodes.iter().any(|node| matches!(node.kind, Kind::Turn))
}

fn memory(step: &[Recorded]) -> impl Iterator<Item = &Held> {
    let enabled = step.iter().filter(|node| node.is_enabled);
    (enabled.flat_map(|node| &node.memory)).filter(|held| !held.addresses.is_empty())
}
