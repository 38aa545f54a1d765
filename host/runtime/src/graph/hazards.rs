//! Whether a graph's edges still order its nodes after a change.

use std::mem::discriminant;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::recorded::{Kind, Recorded};
use crate::Refusal;
use crate::launch::{Origin, tuned};
use crate::memory::RetainedOperand;

/// Refuses a node that the device could not put in the old one's place.
pub fn check_kind(index: usize, old: &Recorded, new: &Recorded) -> Result<(), Refusal> {
    let is_alike = match (&old.kind, &new.kind) {
        (Kind::Conditional(a, bodies), Kind::Conditional(b, others)) => (a, bodies) == (b, others),
        (a, b) => discriminant(a) == discriminant(b),
    };
    // What is zeroed or copied for a kernel can depend on its arguments, and any of those must fit.
    let [old_entry, new_entry] =
        [old, new].map(|node| node.kernels.last().map(|last| Arc::as_ptr(&last.entry)));
    // A choice changes both the entry point and what is zeroed, and must not decide what is refused.
    let is_tunable = |node: &Recorded| {
        let origin = node.kernels.last().map(|last| &last.origin);
        matches!(origin, Some(Origin::Embedded(kernel)) if tuned::has_candidates(kernel))
    };
    let has_room = old.kernels.len() == new.kernels.len()
        || (matches!(old.kind, Kind::Launch)
            && (old_entry == new_entry || is_tunable(old) || is_tunable(new)));
    if !is_alike || !has_room || old.parent != new.parent {
        let [old, new] = [old, new].map(|node| node.name(index));
        return Err(Refusal::NodeKind { old, new });
    }
    if matches!(old.kind, Kind::Copy) && !old.is_empty_copy() && !new.is_empty_copy() {
        let mut sides = old.memory.iter().zip(&new.memory);
        if sides.any(|(old, new)| old.allocation.is_pinned() != new.allocation.is_pinned()) {
            return Err(Refusal::MemoryKind {
                node: old.name(index),
            });
        }
    }
    Ok(())
}

/// Refuses a recording that needs an order which the old edges do not give.
pub fn check_graph(old: &[Recorded], new: &[Recorded]) -> Result<(), Refusal> {
    if old.len() != new.len() {
        let (old, new) = (old.len(), new.len());
        return Err(Refusal::NodeCount { old, new });
    }
    let pairs = || old.iter().zip(new).enumerate();
    pairs().try_for_each(|(index, (old, new))| check_kind(index, old, new))?;
    for (then, (before, now)) in pairs() {
        let is_new = |first: &usize| before.after.binary_search(first).is_err();
        let mut added = now.after.iter().copied().filter(is_new);
        let Some(earliest) = added.clone().next() else {
            continue;
        };
        let is_ancestor = ancestors(old, earliest, then);
        if let Some(first) = added.find(|first| !is_ancestor[first - earliest]) {
            let [first, then] = [first, then].map(|index| new[index].name(index));
            return Err(Refusal::NewEdge { first, then });
        }
    }
    Ok(())
}

/// Refuses memory for a node that conflicts with a parallel branch's. `new` only names it.
pub fn check_memory(
    nodes: &[Recorded],
    index: usize,
    new: &Recorded,
    memory: &[RetainedOperand],
) -> Result<(), Refusal> {
    let conflicts = |other: &Recorded| {
        (other.memory.iter())
            .any(|retained| memory.iter().any(|ours| ours.conflicts_with(retained)))
    };
    let mut relations: SmallVec<[Relation; 256]> = smallvec![Relation::Unknown; nodes.len()];
    let mut holder = Some((index, 0));
    while let Some((at, body)) = holder {
        relations[at] = Relation::Holds(body);
        holder = nodes[at].parent;
    }
    // Edges stay within a body, so one pass in each direction serves all depths.
    for (at, node) in nodes[..=index].iter().enumerate().rev() {
        if relations[at] != Relation::Unknown {
            (node.after.iter()).for_each(|&before| relations[before] = Relation::Before);
        }
    }
    for (at, node) in nodes.iter().enumerate() {
        let leads_on =
            |&before: &usize| matches!(relations[before], Relation::Holds(_) | Relation::After);
        relations[at] = match node.parent {
            _ if relations[at] != Relation::Unknown => continue,
            Some((parent, _)) if relations[parent] == Relation::Parallel => Relation::Parallel,
            Some((parent, body)) if relations[parent] != Relation::Holds(body) => continue,
            _ if node.after.iter().any(leads_on) => Relation::After,
            _ => Relation::Parallel,
        };
        if relations[at] == Relation::Parallel && conflicts(node) {
            let (node, other) = (new.name(index), node.name(at));
            return Err(Refusal::Race { node, other });
        }
    }
    Ok(())
}

/// How a node stands to one that is to be changed.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Unknown,
    /// It is that node, or has it somewhere in the body with this number.
    Holds(u32),
    Before,
    After,
    /// To that node or to one that holds it, or it is inside one that is.
    Parallel,
}

/// For each of the nodes `first..=last`, whether it is the last or one that the last follows.
fn ancestors(nodes: &[Recorded], first: usize, last: usize) -> SmallVec<[bool; 256]> {
    let mut found = smallvec![false; last - first + 1];
    found[last - first] = true;
    for index in (first..=last).rev() {
        if found[index - first] {
            let after = nodes[index].after.iter().filter(|&&before| before >= first);
            after.for_each(|before| found[before - first] = true);
        }
    }
    found
}
