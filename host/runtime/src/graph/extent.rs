//! All that a large node reads and writes, in a form that need not be gone through to find a conflict.

use std::ops::Range;

use rangemap::RangeSet;

use crate::operand::Access;

#[derive(Default)]
pub struct Extent {
    reads: RangeSet<u64>,
    writes: RangeSet<u64>,
}

impl Extent {
    /// The range must not be empty.
    pub fn add(&mut self, addresses: &Range<u64>, access: Access) {
        match access {
            Access::Read => self.reads.insert(addresses.clone()),
            Access::Write => self.writes.insert(addresses.clone()),
        }
    }

    /// The strongest access to any of these addresses.
    pub fn access(&self, addresses: &Range<u64>) -> Option<Access> {
        let is_read = || self.reads.overlaps(addresses).then_some(Access::Read);
        (self.writes.overlaps(addresses).then_some(Access::Write)).or_else(is_read)
    }

    pub fn conflicts_with(&self, addresses: &Range<u64>, access: Access) -> bool {
        (self.access(addresses)).is_some_and(|own| own.conflicts_with(access))
    }

    pub fn ranges(&self) -> impl Iterator<Item = (&Range<u64>, Access)> {
        let reads = self.reads.iter().map(|range| (range, Access::Read));
        reads.chain(self.writes.iter().map(|range| (range, Access::Write)))
    }
}
