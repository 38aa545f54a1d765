//! Infers a node's edges from what it reads and writes, in a time that does not grow with the graph.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;

use smallvec::SmallVec;

use super::extent::Extent;
use super::recorded::{After, Kind, Recorded};
use super::strided::StridedUses;
use crate::sync::{Access, ByteSet};

/// Where many nodes would each follow more than this many others, they follow one join instead.
const CROWD: usize = 32;

/// A recording's own nodes so far, with what it takes to place the next.
#[derive(Default)]
pub struct Edges {
    pub nodes: Vec<Recorded>,
    /// By their first address. The nodes hold their memory, so an address means one thing.
    spans: BTreeMap<u64, Span>,
    /// The uses that have gaps, which are not entered in the spans.
    strided: StridedUses,
    /// The nodes that hold too many others to be entered in the spans. Each holds more than all before it.
    large: Vec<(usize, Extent)>,
    /// For each node.
    facts: Vec<Facts>,
    /// The last node that followed all others, and those since.
    open: Vec<usize>,
    /// The last node that all later ones follow.
    gate: Option<usize>,
    /// No edge is to be programmatic.
    has_default_edges: bool,
}

/// Addresses with one history.
#[derive(Clone, Default)]
struct Span {
    end: u64,
    writer: Option<usize>,
    readers: Vec<usize>,
}

impl Span {
    fn add_conflicts(&self, access: Access, after: &mut After) {
        if let Some(writer) = self.writer {
            after.push(writer);
        }
        if access == Access::Write && !self.readers.is_empty() {
            after.extend_from_slice(&self.readers);
        }
    }

    fn record(&mut self, node: usize, access: Access) {
        match access {
            Access::Read => self.readers.push(node),
            Access::Write => {
                self.writer = Some(node);
                self.readers.clear();
            }
        }
    }
}

/// Enough of a node's ancestry to leave out nearly every edge that others imply.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// The first node of a path that leads here. No two paths of one name fork.
    path: usize,
    is_path_continued: bool,
    is_followed: bool,
    /// Bit `n` is set if the node `n + 1` places earlier is an ancestor.
    recent: u128,
}

impl Edges {
    /// Adds a node after all that it conflicts with, or any of the nodes `inside` it.
    #[inline(always)]
    pub fn add(&mut self, mut node: Recorded, inside: &[&Recorded]) -> usize {
        let index = self.link(&mut node, inside);
        self.nodes.push(node);
        index
    }

    /// Gives the next node its edges, and returns its index. Nodes are large, so this moves none.
    fn link(&mut self, node: &mut Recorded, inside: &[&Recorded]) -> usize {
        let mut after = After::new();
        for (key, bytes, access) in uses(node, inside) {
            match bytes.is_dense() {
                true => self.find_conflicts(&bytes.span(), access, &mut after),
                false => self.find_strided_conflicts(&bytes, access, &mut after),
            }
            self.strided.add_conflicts(key, &bytes, access, &mut after);
            for (large, extent) in &self.large {
                after.extend(extent.conflicts_with(&bytes, access).then_some(*large));
            }
        }
        let index = self.nodes.len();
        for (key, bytes, access) in uses(node, inside) {
            if bytes.is_dense() {
                self.record(index, &bytes.span(), access);
            }
            self.strided.record(index, key, &bytes, access);
        }
        self.follow(node, after);
        index
    }

    /// As [`add`](Self::add), for a node that holds more than there are so far. `extent` stands for some
    /// of those, which are not `inside`, and the time does not grow with their number.
    pub fn add_large(&mut self, node: Recorded, inside: &[&Recorded], mut extent: Extent) -> usize {
        uses(&node, inside).for_each(|(_, bytes, access)| extent.add(&bytes, access));
        let mut after = After::new();
        for (&start, span) in &self.spans {
            if let Some(access) = extent.access(&(start..span.end).into()) {
                span.add_conflicts(access, &mut after);
            }
        }
        for (bytes, access, nodes) in self.strided.iter() {
            if extent.conflicts_with(bytes, access) {
                after.extend_from_slice(nodes);
            }
        }
        for (large, theirs) in &self.large {
            let conflicts = |(bytes, access)| extent.conflicts_with(&bytes, access);
            after.extend(theirs.iter().any(conflicts).then_some(*large));
        }
        self.large.push((self.nodes.len(), extent));
        self.place(node, after)
    }

    /// The nodes, and the index and extent of the largest that was [added as such](Self::add_large).
    pub fn into_parts(mut self) -> (Vec<Recorded>, Option<(usize, Extent)>) {
        (self.nodes, self.large.pop())
    }

    /// Adds a node after all that there are.
    pub fn add_last(&mut self, node: Recorded) -> usize {
        let mut ends = mem::take(&mut self.open);
        ends.retain(|&end| !self.facts[end].is_followed);
        self.place(node, ends.into())
    }

    /// Has all later nodes follow this one, which is the last so far.
    pub fn hold_back(&mut self, gate: usize) {
        self.gate = Some(gate);
    }

    /// Has all edges be default ones, those so far and those to come.
    pub fn use_default_edges(&mut self) {
        self.has_default_edges = true;
        (self.nodes.iter_mut()).for_each(|node| node.has_default_edges = true);
    }

    /// Adds a node that no span is to know of.
    fn place(&mut self, mut node: Recorded, after: After) -> usize {
        self.follow(&mut node, after);
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Has the next node follow these, by as few edges as are known to do.
    fn follow(&mut self, node: &mut Recorded, mut after: After) {
        let index = self.nodes.len();
        if after.iter().max().copied() < self.gate {
            after.extend(self.gate);
        }
        after.sort_unstable_by(|a, b| b.cmp(a));
        after.dedup();

        let mut facts = Facts {
            path: index,
            ..Facts::default()
        };
        let mut paths = (after.len() > 1).then(BTreeSet::new);
        after.retain(|&mut before| {
            let theirs = &mut self.facts[before];
            let distance = u32::try_from(index - before).unwrap_or(u32::MAX);
            let bit = 1_u128.unbounded_shl(distance - 1);
            let is_implied = (paths.as_mut())
                .is_some_and(|paths| !paths.insert(theirs.path) || facts.recent & bit != 0);
            facts.recent |= bit | theirs.recent.unbounded_shl(distance);
            theirs.is_followed = true;
            if !is_implied
                && facts.path == index
                && !mem::replace(&mut theirs.is_path_continued, true)
            {
                facts.path = theirs.path;
            }
            !is_implied
        });
        after.reverse();

        self.facts.push(facts);
        self.open.push(index);
        (node.after, node.has_default_edges) = (after, self.has_default_edges);
    }

    fn join(&mut self, nodes: Vec<usize>) -> usize {
        self.place(Recorded::new(Kind::Join), nodes.into())
    }

    /// The span of just these addresses, which they have if a node has used the same before.
    fn exactly(&mut self, addresses: &Range<u64>) -> Option<&mut Span> {
        (self.spans.get_mut(&addresses.start)).filter(|span| span.end == addresses.end)
    }

    fn find_conflicts(&mut self, addresses: &Range<u64>, access: Access, after: &mut After) {
        if let Some(span) = self.exactly(addresses) {
            return span.add_conflicts(access, after);
        }
        self.cut(addresses);
        if access == Access::Read && self.spans.range(addresses.clone()).nth(CROWD).is_some() {
            // From here on, a read of any part of this follows the writers of all of it.
            let parts = self.spans.extract_if(addresses.clone(), |_, _| true);
            let (writers, readers): (Vec<_>, Vec<_>) =
                parts.map(|(_, span)| (span.writer, span.readers)).unzip();
            let merged = Span {
                end: addresses.end,
                writer: Some(self.join(writers.into_iter().flatten().collect())),
                readers: readers.concat(),
            };
            self.spans.insert(addresses.start, merged);
        }
        for (_, span) in self.spans.range(addresses.clone()) {
            span.add_conflicts(access, after);
        }
    }

    /// Finds the conflicts that the spans hold for a use with gaps.
    fn find_strided_conflicts(&self, bytes: &ByteSet, access: Access, after: &mut After) {
        let Range { start, end } = bytes.span();
        let spans = self.spans.range(..end).rev();
        for (&first, span) in spans.take_while(|(_, span)| span.end > start) {
            if bytes.overlaps(&(first..span.end).into()) {
                span.add_conflicts(access, after);
            }
        }
    }

    /// Splits the spans that reach over either end, so that their parts share few readers.
    fn cut(&mut self, addresses: &Range<u64>) {
        for at in [addresses.start, addresses.end] {
            if let Some(span) = self.span_over(at).filter(|span| span.readers.len() > CROWD) {
                let readers = mem::take(&mut span.readers);
                let join = self.join(readers);
                self.span_over(at)
                    .into_iter()
                    .for_each(|span| span.readers.push(join));
            }
            self.split(at);
        }
    }

    fn span_over(&mut self, at: u64) -> Option<&mut Span> {
        let (_, before) = self.spans.range_mut(..at).next_back()?;
        (before.end > at).then_some(before)
    }

    fn split(&mut self, at: u64) {
        if let Some(front) = self.span_over(at) {
            let back = front.clone();
            front.end = at;
            self.spans.insert(at, back);
        }
    }

    /// It adds no join, as this node must come next.
    fn record(&mut self, node: usize, addresses: &Range<u64>, access: Access) {
        if let Some(span) = self.exactly(addresses) {
            return span.record(node, access);
        }
        // Another of the node's uses may have merged the spans that were cut for this one.
        self.split(addresses.start);
        self.split(addresses.end);
        if access == Access::Write {
            (self.spans.extract_if(addresses.clone(), |_, _| true)).for_each(drop);
        }
        let (mut gaps, mut reached) = (SmallVec::<[_; 2]>::new(), addresses.start);
        for (&start, span) in self.spans.range_mut(addresses.clone()) {
            gaps.push(reached..start);
            reached = span.end;
            span.record(node, access);
        }
        gaps.push(reached..addresses.end);
        for gap in gaps.into_iter().filter(|gap| !gap.is_empty()) {
            let span = self.spans.entry(gap.start).or_default();
            span.end = gap.end;
            span.record(node, access);
        }
    }
}

/// Each use of some bytes, with the key of their allocation.
fn uses<'a>(
    node: &'a Recorded,
    inside: &'a [&'a Recorded],
) -> impl Iterator<Item = (usize, ByteSet, Access)> {
    let memory = (inside.iter().copied().chain([node])).flat_map(Recorded::used);
    memory.map(|used| (used.allocation.key(), used.byte_set(), used.effect.access()))
}
