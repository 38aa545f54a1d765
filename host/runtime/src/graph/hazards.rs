//! Whether a graph's edges still order its nodes after a change.

use std::mem::discriminant;

use smallvec::{SmallVec, smallvec};

use super::recorded::{Kind, Recorded, family};
use crate::Refusal;
use crate::held::Held;

/// Refuses a node that the device could not put in the old one's place.
pub fn check_kind(index: usize, old: &Recorded, new: &Recorded) -> Result<(), Refusal> {
    let is_alike = match (&old.kind, &new.kind) {
        (Kind::Conditional(a, bodies), Kind::Conditional(b, others)) => (a, bodies) == (b, others),
        (a, b) => discriminant(a) == discriminant(b),
    };
    if !is_alike || (old.kernels.len(), old.parent) != (new.kernels.len(), new.parent) {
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
        let added = (now.after.iter()).filter(|first| before.after.binary_search(first).is_err());
        let Some(&earliest) = added.clone().next() else {
            continue;
        };
        let is_ancestor = ancestors(old, earliest, then);
        if let Some(&first) = added
            .into_iter()
            .find(|&&first| !is_ancestor[first - earliest])
        {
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
    memory: &[Held],
) -> Result<(), Refusal> {
    let conflicts = |other: &Recorded| {
        (other.memory.iter()).any(|held| memory.iter().any(|ours| ours.conflicts_with(held)))
    };
    // A node is parallel to whatever is parallel to a node that it is inside.
    let mut level = Some(index);
    while let Some(at) = level {
        let mut is_ordered = ancestors(nodes, 0, at);
        for node in &nodes[at + 1..] {
            let follows = |&before: &usize| before >= at && is_ordered[before];
            is_ordered.push(node.after.iter().any(follows));
        }
        let parent = nodes[at].parent;
        let parallel =
            (0..nodes.len()).filter(|&other| nodes[other].parent == parent && !is_ordered[other]);
        let mut inside = parallel.flat_map(|other| (other..).zip(family(nodes, other)));
        if let Some((other, node)) = inside.find(|(_, node)| conflicts(node)) {
            let (node, other) = (new.name(index), node.name(other));
            return Err(Refusal::Race { node, other });
        }
        level = parent.map(|(parent, _)| parent);
    }
    Ok(())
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
