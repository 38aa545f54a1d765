//! What a replay claims, waits for and tells the journal, worked out once for many replays.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use super::recorded::{Held, Kind, Recorded, family};
use crate::Signal;
use crate::operand::{Access, Effect, Operand, hull};
use crate::report::{Notes, Source};
use crate::turns::Wants;

pub struct Footprint {
    pub wants: Wants,
    pub segments: Vec<Segment>,
    pub has_sources: bool,
}

/// The nodes from one signal or wait to the next, which take one ticket. A signal follows all
/// segments before it, and all segments after a wait follow that, so these behave as a stream's
/// operations do.
pub struct Segment {
    /// For each allocation, a range that holds all reads, and one that holds all writes.
    pub claims: Vec<Held>,
    pub notes: Arc<Notes>,
    /// The nodes that take the notes' handles.
    pub reporters: Vec<usize>,
    pub end: End,
}

pub enum End {
    Signal(Signal),
    Wait(Signal),
    Graph,
}

#[derive(Default)]
struct Draft {
    claims: BTreeMap<(usize, Access), Held>,
    notes: Notes,
    reporters: Vec<usize>,
}

impl Footprint {
    pub fn of(nodes: &[Recorded]) -> Self {
        let (mut segments, mut draft, mut index) = (Vec::new(), Draft::default(), 0);
        while let Some(node) = nodes.get(index) {
            let mut step = &nodes[index..=index];
            match &node.kind {
                Kind::Signal(signal) => segments.push(draft.finish(End::Signal(signal.clone()))),
                Kind::Wait(signal) => segments.push(draft.finish(End::Wait(signal.clone()))),
                Kind::Conditional(..) => step = family(nodes, index),
                _ => {}
            }
            draft.add(index, step);
            index += step.len();
        }
        segments.push(draft.finish(End::Graph));

        let mut wants = BTreeMap::new();
        let mut want = |key, access: Access| {
            let known = wants.entry(key).or_insert(access);
            *known = access.max(*known);
        };
        for Segment { claims, end, .. } in &segments {
            (claims.iter()).for_each(|held| want(held.allocation.key(), held.effect.access()));
            match end {
                End::Signal(signal) => want(signal.key(), Access::Write),
                End::Wait(signal) => want(signal.key(), Access::Read),
                End::Graph => {}
            }
        }
        Self {
            wants: wants.into_iter().collect(),
            has_sources: segments.iter().any(|segment| segment.notes.has_sources()),
            segments,
        }
    }
}

impl Draft {
    /// Adds one node, or a conditional one with all that is inside it.
    fn add(&mut self, first: usize, step: &[Recorded]) {
        let enabled = (first..).zip(step).filter(|(_, node)| node.is_enabled);
        let mut sources = Vec::new();
        for (index, node) in enabled.clone() {
            let memory = node.memory.iter().chain(&node.workspace);
            for held in memory.filter(|held| !held.addresses.is_empty()) {
                let key = (held.allocation.key(), held.effect.access());
                let claim = self.claims.entry(key).or_insert_with(|| held.clone());
                claim.addresses = hull(&claim.addresses, &held.addresses);
            }
            if let Some(source) = node.source() {
                (self.reporters).extend((!matches!(source, Source::Callback(_))).then_some(index));
                sources.push(source);
            }
        }
        // A body may not run, so it is not sure to overwrite anything.
        let is_sure = step.len() == 1;
        let memory = enabled.flat_map(|(_, node)| &node.memory);
        let operands = memory
            .map(Held::operand)
            .map(|operand| match operand.effect {
                Effect::Overwrites if !is_sure => Operand {
                    effect: Effect::Updates,
                    ..operand
                },
                _ => operand,
            });
        self.notes.push(operands, sources);
    }

    fn finish(&mut self, end: End) -> Segment {
        let Self {
            claims,
            notes,
            reporters,
        } = mem::take(self);
        Segment {
            claims: claims.into_values().collect(),
            notes: Arc::new(notes),
            reporters,
            end,
        }
    }
}
