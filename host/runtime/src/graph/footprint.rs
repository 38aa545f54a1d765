//! What a replay claims, waits for and tells the poison tracker, worked out once for many replays.

use std::sync::Arc;
use std::{iter, mem};

use smallvec::SmallVec;

use super::recorded::{Kind, Recorded};
use super::upstream::Upstream;
use crate::Signal;
use crate::memory::{Operand, RetainedOperand};
use crate::sync::{self, Access, DataFlow, Effect, FailureSource, LockSet};

/// A replay claims at most this many views of one allocation to read, and as many to write.
const MOST_VIEWS: usize = 8;

#[derive(Default)]
pub struct Footprint {
    pub lock_set: LockSet,
    pub segments: Vec<Segment>,
    /// How many nodes [have slots](Recorded::has_slot). They are numbered in order, disabled or not.
    pub slots: usize,
    /// Whether the nodes have been given the handles that go with those numbers.
    pub has_handles: bool,
    pub upstream: Upstream,
    is_released: bool,
}

/// The nodes from one signal or wait to the next, which take one submission. A signal follows all
/// segments before it, and all segments after a wait follow that, so these behave as a stream's
/// operations do.
pub struct Segment {
    /// All that the nodes read and write, [merged](merge_claims).
    pub claims: Vec<RetainedOperand>,
    pub flow: Arc<DataFlow>,
    /// The [signal](Recorded::signal) that ends it, unless it is the graph's last.
    pub end: Option<(Signal, Access)>,
}

impl Footprint {
    pub fn of(nodes: &[Recorded]) -> Self {
        let signals = nodes.iter().filter_map(Recorded::signal);
        let ends = signals.map(|(signal, access)| Some((signal.clone(), access)));
        let segments = ends.chain([None]).map(|end| Segment {
            claims: Vec::new(),
            flow: Arc::default(),
            end,
        });
        let mut footprint = Self {
            segments: segments.collect(),
            ..Self::default()
        };
        footprint.fill(nodes);
        footprint
    }

    /// Lets go of the memory after a change that leaves the signals as they are, and keeps the room to [`renew`](Self::renew) in.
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
        let (lock_set, mut steps) = (Arc::make_mut(&mut self.lock_set), steps(nodes));
        lock_set.clear();
        self.upstream.fill(nodes);
        (self.slots, self.has_handles) = (0, false);
        for segment in &mut self.segments {
            let steps = (&mut steps).take_while(|(_, step)| step[0].signal().is_none());
            segment.fill(steps.map(|(_, step)| step), &mut self.slots);
            lock_set.extend(segment.claims.iter().map(lock_of));
            lock_set.extend((segment.end.as_ref()).map(|(signal, access)| (signal.key(), *access)));
        }
        sync::sort_locks(lock_set);
    }
}

/// Each node with its place, or a conditional one with all that is inside it.
pub fn steps(nodes: &[Recorded]) -> impl Iterator<Item = (usize, &[Recorded])> {
    let mut next = 0;
    iter::from_fn(move || {
        let (first, node) = (next, nodes.get(next)?);
        next += match node.kind {
            Kind::Conditional(..) => 1 + node.nested,
            _ => 1,
        };
        Some((first, &nodes[first..next]))
    })
}

/// The memory that a step's enabled nodes use, with what the step is known to do there.
pub fn effects(step: &[Recorded]) -> impl Iterator<Item = (&RetainedOperand, Effect)> {
    let memory = (step.iter().filter(|node| node.is_enabled)).flat_map(Recorded::used);
    memory.map(|retained| match retained.effect {
        // A body may not run, so it is not sure to overwrite anything.
        Effect::Overwrites if step.len() > 1 => (retained, Effect::Writes),
        effect => (retained, effect),
    })
}

fn lock_of(retained: &RetainedOperand) -> (usize, Access) {
    (retained.allocation.key(), retained.effect.access())
}

/// Leaves one range for each allocation and access, but keeps a few views with gaps as they are.
fn merge_claims(claims: &mut Vec<RetainedOperand>) {
    claims.sort_unstable_by_key(|claim| (lock_of(claim), claim.addresses.start));
    let mut kept_apart = 0;
    claims.dedup_by(|next, kept| {
        if lock_of(next) != lock_of(kept) {
            kept_apart = 0;
            return false;
        }
        if (&next.addresses, &next.layout) == (&kept.addresses, &kept.layout) {
            return true;
        }
        if (next.layout.is_some() || kept.layout.is_some()) && kept_apart + 1 < MOST_VIEWS {
            kept_apart += 1;
            return false;
        }
        kept.widen(next);
        true
    });
}

impl Segment {
    /// `slots` counts the nodes so far that have slots.
    fn fill<'a>(&mut self, steps: impl Iterator<Item = &'a [Recorded]>, slots: &mut usize) {
        // The poison tracker shares the flow of a replay that it has not yet resolved.
        match Arc::get_mut(&mut self.flow) {
            Some(flow) => flow.clear(),
            None => self.flow = Arc::default(),
        }
        let flow = Arc::get_mut(&mut self.flow).expect("the flow is now unshared");
        for step in steps {
            let mut sources = SmallVec::<[(FailureSource, usize); 4]>::new();
            for node in step {
                if node.is_enabled {
                    let workspace = (node.workspace.iter()).map(|own| {
                        RetainedOperand::whole(Arc::clone(&own.allocation), Effect::Overwrites)
                    });
                    self.claims.extend(node.used().cloned().chain(workspace));
                    sources.extend(node.source().map(|source| (source, *slots)));
                }
                *slots += usize::from(node.has_slot());
            }
            let operands = effects(step).map(|(retained, effect)| Operand {
                effect,
                ..retained.operand()
            });
            flow.push(operands, sources);
        }
        merge_claims(&mut self.claims);
    }
}
