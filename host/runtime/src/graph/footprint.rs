//! What a replay claims, waits for and tells the journal, worked out once for many replays.

use std::sync::Arc;
use std::{iter, mem};

use smallvec::SmallVec;

use super::recorded::{Kind, Recorded, family};
use super::upstream::Upstream;
use crate::Signal;
use crate::held::Held;
use crate::operand::{Access, Effect, Operand, hull};
use crate::report::{Notes, Source};
use crate::turns::{self, Wants};

pub struct Footprint {
    pub wants: Wants,
    pub segments: Vec<Segment>,
    pub has_sources: bool,
    pub upstream: Upstream,
    is_released: bool,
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

impl Footprint {
    pub fn of(nodes: &[Recorded]) -> Self {
        let ends = steps(nodes).filter_map(|(_, step)| match &step[0].kind {
            Kind::Signal(signal) => Some(End::Signal(signal.clone())),
            Kind::Wait(signal) => Some(End::Wait(signal.clone())),
            _ => None,
        });
        let segments = ends.chain([End::Graph]).map(|end| Segment {
            claims: Vec::new(),
            notes: Arc::default(),
            reporters: Vec::new(),
            end,
        });
        let mut footprint = Self {
            wants: Wants::default(),
            segments: segments.collect(),
            has_sources: false,
            upstream: Upstream::default(),
            is_released: false,
        };
        footprint.fill(nodes);
        footprint
    }

    /// Lets go of the memory when that alone has changed, and keeps the room to [`renew`](Self::renew) in.
    pub fn release(&mut self) {
        self.is_released = true;
        (self.segments.iter_mut()).for_each(|segment| segment.claims.clear());
    }

    /// Works it out again, if it was released.
    #[inline]
    pub fn renew(&mut self, nodes: &[Recorded]) {
        if mem::take(&mut self.is_released) {
            self.fill(nodes);
        }
    }

    fn fill(&mut self, nodes: &[Recorded]) {
        let (wants, mut steps) = (Arc::make_mut(&mut self.wants), steps(nodes));
        wants.clear();
        self.upstream.fill(nodes);
        for (later, segment) in (0..self.segments.len()).rev().zip(&mut self.segments) {
            segment.fill((&mut steps).take_while(|(_, step)| step[0].signal().is_none()));
            if let (Some(&first), Some(&last)) =
                (segment.reporters.first(), segment.reporters.last())
                && self.upstream.has_any(first..last + 1)
            {
                segment.notes_mut().watched_for = later as u64;
            }
            wants.extend(segment.claims.iter().map(want));
            wants.extend(match &segment.end {
                End::Signal(signal) => Some((signal.key(), Access::Write)),
                End::Wait(signal) => Some((signal.key(), Access::Read)),
                End::Graph => None,
            });
        }
        turns::sort(wants);
        self.has_sources = (self.segments.iter()).any(|segment| segment.notes.has_sources());
    }
}

/// Each node with its place, or a conditional one with all that is inside it.
pub fn steps(nodes: &[Recorded]) -> impl Iterator<Item = (usize, &[Recorded])> {
    let mut next = 0;
    iter::from_fn(move || {
        let first = next;
        let step = match nodes.get(first)?.kind {
            Kind::Conditional(..) => family(nodes, first),
            _ => &nodes[first..=first],
        };
        next += step.len();
        Some((first, step))
    })
}

fn want(held: &Held) -> (usize, Access) {
    (held.allocation.key(), held.effect.access())
}

impl Segment {
    fn fill<'a>(&mut self, steps: impl Iterator<Item = (usize, &'a [Recorded])>) {
        // The journal shares the notes of a replay that it has not yet judged.
        match Arc::get_mut(&mut self.notes) {
            Some(notes) => notes.clear(),
            None => self.notes = Arc::default(),
        }
        self.reporters.clear();
        steps.for_each(|(first, step)| self.add(first, step));
        self.claims.sort_unstable_by_key(want);
        self.claims.dedup_by(|next, kept| {
            let is_same = want(next) == want(kept);
            if is_same {
                kept.addresses = hull(&kept.addresses, &next.addresses);
            }
            is_same
        });
    }

    fn add(&mut self, first: usize, step: &[Recorded]) {
        let enabled = (first..).zip(step).filter(|(_, node)| node.is_enabled);
        let mut sources = SmallVec::<[Source; 4]>::new();
        for (index, node) in enabled.clone() {
            let memory = node.memory.iter().chain(&node.workspace);
            (self.claims).extend(memory.filter(|held| !held.addresses.is_empty()).cloned());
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
                    effect: Effect::Writes,
                    ..operand
                },
                _ => operand,
            });
        self.notes_mut().push(operands, sources);
    }

    fn notes_mut(&mut self) -> &mut Notes {
        Arc::get_mut(&mut self.notes).expect("`fill` leaves them unshared")
    }
}
