//! The launches before a loop whose panic would spoil it.
//!
//! A loop that is ended early must be one whose results the poison tracker spoils. So this follows the data as
//! the poison tracker does, and not the edges: a launch that is only ordered before the loop does not count.

use std::ops::Range;

use super::footprint::{effects, steps};
use super::recorded::{Kind, Recorded};
use crate::memory::RetainedOperand;
use crate::sync::{ByteSet, Effect};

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

    fn trace(&mut self, nodes: &[Recorded], outermost: usize, step: &[Recorded]) {
        let inputs = &mut self.inputs;
        inputs.0.clear();
        inputs.add_reads(step);
        for places in self.earlier.iter().rev() {
            let step = &nodes[places.clone()];
            let mut written = effects(step).filter(|&(_, effect)| effect != Effect::Reads);
            if !written.any(|(retained, _)| inputs.overlaps(retained)) {
                continue;
            }
            let overwritten = effects(step).filter(|&(_, effect)| effect == Effect::Overwrites);
            overwritten.for_each(|(retained, _)| inputs.remove(retained));
            inputs.add_reads(step);
            let launches =
                (places.clone()).filter(|&at| nodes[at].is_enabled && nodes[at].can_panic());
            (self.launches).extend(launches.map(|launch| (outermost, launch)));
        }
    }
}

/// Bytes that a loop depends on, sorted by the keys of their allocations. In doubt it leaves some out,
/// which can only let a spoiled loop run on to its bound.
#[derive(Default)]
struct Inputs(Vec<(usize, ByteSet)>);

impl Inputs {
    fn overlaps(&self, retained: &RetainedOperand) -> bool {
        let mut known = self.0[span(&self.0, retained.allocation.key())].iter();
        let written = retained.byte_set();
        known.any(|(_, bytes)| bytes.intersects(&written) == Some(true))
    }

    fn add_reads(&mut self, step: &[Recorded]) {
        for (retained, _) in effects(step).filter(|(_, effect)| effect.reads()) {
            let new = (retained.allocation.key(), retained.byte_set());
            let known = span(&self.0, new.0);
            if !self.0[known.clone()].contains(&new) {
                self.0.insert(known.end, new);
            }
        }
    }

    fn remove(&mut self, retained: &RetainedOperand) {
        let gone = retained.byte_set();
        for at in span(&self.0, retained.allocation.key()).rev() {
            if self.0[at].1.overlaps(&gone) {
                let (key, old) = self.0.remove(at);
                let (all, cut) = (old.span(), gone.span());
                for part in [all.start..cut.start, cut.end..all.end] {
                    if old.is_dense() && !part.is_empty() {
                        self.0.insert(at, (key, part.into()));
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
    nodes.iter().any(|node| matches!(node.kind, Kind::LoopEnd))
}
