//! All that a large node reads and writes, in a form that need not be gone through to find a conflict.

use std::collections::HashSet;

use rangemap::RangeSet;

use crate::sync::{Access, ByteSet};

#[derive(Default)]
pub struct Extent {
    reads: Bytes,
    writes: Bytes,
}

#[derive(Default)]
struct Bytes {
    ranges: RangeSet<u64>,
    /// These are gone through, but each only once however many nodes use it.
    with_gaps: HashSet<ByteSet>,
}

impl Bytes {
    fn overlaps(&self, bytes: &ByteSet) -> bool {
        let mut ranges = self.ranges.overlapping(bytes.span());
        ranges.any(|range| bytes.overlaps(&range.clone().into()))
            || self.with_gaps.iter().any(|own| own.overlaps(bytes))
    }

    fn iter(&self) -> impl Iterator<Item = ByteSet> {
        let ranges = self.ranges.iter().cloned().map(ByteSet::from);
        ranges.chain(self.with_gaps.iter().copied())
    }
}

impl Extent {
    /// The set must not be empty.
    pub fn add(&mut self, bytes: &ByteSet, access: Access) {
        let own = match access {
            Access::Read => &mut self.reads,
            Access::Write => &mut self.writes,
        };
        match bytes.is_dense() {
            true => own.ranges.insert(bytes.span()),
            false => _ = own.with_gaps.insert(*bytes),
        }
    }

    /// The strongest access to any of these bytes.
    pub fn access(&self, bytes: &ByteSet) -> Option<Access> {
        let is_read = || self.reads.overlaps(bytes).then_some(Access::Read);
        (self.writes.overlaps(bytes).then_some(Access::Write)).or_else(is_read)
    }

    pub fn conflicts_with(&self, bytes: &ByteSet, access: Access) -> bool {
        (self.access(bytes)).is_some_and(|own| own.conflicts_with(access))
    }

    pub fn iter(&self) -> impl Iterator<Item = (ByteSet, Access)> {
        let reads = self.reads.iter().map(|bytes| (bytes, Access::Read));
        reads.chain(self.writes.iter().map(|bytes| (bytes, Access::Write)))
    }
}
