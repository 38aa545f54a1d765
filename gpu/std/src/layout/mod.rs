//! Which thread takes which element.
//!
//! One map answers that: a [`ThreadLayout`] gives the index of a thread's *item*. It is one-to-one,
//! which is why no element has two owners. Each way of sharing work picks a layout:
//!
//! | Module | Shares out | Among |
//! |---|---|---|
//! | [`grid`] | A buffer's elements | The grid's threads |
//! | [`teams`] | A matrix's rows, and a row's elements | The teams, and a team's threads |
//! | [`segment`] | A ragged row's elements | A team's threads |
//! | [`tile`] | A matrix's tiles, and a tile's rows and columns | The blocks, and a block's threads |
//!
//! An index is a place in row-major order. Where that element lies in memory is the business of
//! [`tensor`](crate::tensor), so a strided view is shared out as a dense one is. Only where its vectors
//! start can differ, which [`Slots`](warpsmith_abi::Slots) decide.

#![allow(unsafe_code)]

mod chunks;
mod grid;
pub(crate) mod run;
mod segment;
pub(crate) mod sweep;
pub(crate) mod teams;
pub(crate) mod tile;

pub use grid::Grid;
pub use segment::Segment;
pub use teams::{Row, Rows};

/// A map from a thread and one of its items to an index.
///
/// A group of threads covers consecutive indices. Within it, each thread takes a few adjacent indices
/// in rotation, so that their accesses coalesce. With a group of 4, 2 adjacent and 4 items, the owners
/// of the indices are `0 0 1 1 2 2 3 3 0 0 1 1 2 2 3 3`, and then the same for threads 4 to 7.
///
/// Its fields are constants once the kernel is inlined, and so are the offsets of a thread's items.
#[derive(Clone, Copy, Debug)]
pub struct ThreadLayout {
    /// The items of each thread.
    pub items: usize,
    /// How many of them have adjacent indices: a power of two that divides `items`.
    pub adjacent: usize,
    /// The threads whose items interleave. With more threads than that, it is a power of two.
    pub group: usize,
}

impl ThreadLayout {
    /// One group that covers at least `len` indices, one at a time. Each thread's first is its own number.
    #[inline(always)]
    pub fn striped(len: usize, group: usize) -> Self {
        Self {
            items: len.div_ceil(group),
            adjacent: 1,
            group,
        }
    }

    /// The index of a thread's first item. It grows with the thread's number.
    #[inline(always)]
    pub fn first(self, thread: usize) -> usize {
        if self.adjacent == self.items {
            thread * self.items
        } else {
            (thread & !(self.group - 1)) * self.items + (thread & (self.group - 1)) * self.adjacent
        }
    }

    /// The distance from any thread's first item to this one.
    #[inline(always)]
    pub fn offset(self, item: usize) -> usize {
        (item >> self.adjacent.trailing_zeros()) * (self.group * self.adjacent)
            + (item & (self.adjacent - 1))
    }

    /// The distance to this item from the one before, for a loop that is not unrolled.
    #[inline(always)]
    pub fn gap(self, item: usize) -> usize {
        match self.adjacent {
            1 => self.group,
            adjacent if adjacent < self.items && item & (adjacent - 1) == 0 => {
                (self.group - 1) * adjacent + 1
            }
            _ => 1,
        }
    }
}

/// One owner's indices in a [striped](ThreadLayout::striped) layout whose length only the launch knows: a
/// team's rows, a block's tiles, or a thread's slots.
#[derive(Debug)]
pub struct Stripe {
    next: Option<usize>,
    group: Option<usize>,
    len: usize,
}

impl Stripe {
    /// The group is `None` where it is known to cover all the indices, which leaves no loop.
    #[inline(always)]
    pub(crate) fn new(len: usize, owner: usize, group: Option<usize>) -> Self {
        Self {
            next: Some(owner),
            group,
            len,
        }
    }
}

impl Iterator for Stripe {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = self.next.filter(|&index| index < self.len)?;
        self.next = self.group.map(|group| index.saturating_add(group));
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    #[test]
    fn whole_groups_cover_each_index_once() {
        for (items, adjacent) in [(1, 1), (4, 1), (4, 4), (8, 4), (32, 16)] {
            for group in [8, 32] {
                let layout = ThreadLayout {
                    items,
                    adjacent,
                    group,
                };
                let mut indices = Vec::new();
                for thread in 0..3 * group {
                    indices.push(layout.first(thread));
                    for item in 1..items {
                        let index = layout.first(thread) + layout.offset(item);
                        assert_eq!(index - indices.last().unwrap(), layout.gap(item));
                        indices.push(index);
                    }
                }
                indices.sort();
                assert_eq!(indices, Vec::from_iter(0..3 * group * items), "{layout:?}");
            }
        }
    }

    #[test]
    fn a_stripe_has_its_owners_items() {
        let (len, group) = (23, 5);
        let layout = ThreadLayout::striped(len, group);
        for owner in 0..group {
            let items = (0..layout.items).map(|item| owner + layout.offset(item));
            assert!(Stripe::new(len, owner, Some(group)).eq(items.filter(|&index| index < len)));
        }
    }
}
