//! Many accesses of one kind to one cell, with no order between them.
//!
//! Among atomic writes are the atomic reads that observed them. A write then comes before whatever
//! comes after it or after one of its observers, which is PTX's causality order.

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::order::Order;
use super::shadow::Visit;
use super::stamp::Stamp;

/// The comparisons that each entry of the budget allows, and that each search earns.
const COMPARISONS: usize = 64;
/// The room of a crowd itself, in entries.
const OVERHEAD: usize = 4;
/// A smaller crowd is not worth tidying.
const SMALL: usize = 8;

/// What the crowds of one shadow have used. The shadow forgets crowds to keep both linear in the accesses.
#[derive(Default)]
pub struct Budget {
    pub entries: usize,
    comparisons: usize,
}

impl Budget {
    pub fn bytes(&self) -> usize {
        self.entries * size_of::<Entry>()
    }
}

#[derive(Clone, Copy)]
struct Entry {
    stamp: Stamp,
    /// Counts the stores. A read observes one, and the updates since.
    chain: u32,
    is_observer: bool,
}

#[derive(Clone)]
pub struct Crowd {
    /// Oldest first. It starts with an access, if only an empty one.
    entries: Vec<Entry>,
    /// How many there were when it was last tidied.
    tidied: usize,
    /// A block, and how many of the entries all of its threads are known to come after.
    settled: (u32, usize),
    /// The block of every entry, if they have the same.
    only_block: Option<u32>,
    has_narrow: bool,
}

impl Crowd {
    pub fn new(stamp: Stamp, budget: &mut Budget) -> Self {
        let mut crowd = Self {
            entries: Vec::new(),
            tidied: 0,
            settled: (0, 0),
            only_block: Some(stamp.id().block),
            has_narrow: false,
        };
        budget.entries += OVERHEAD;
        crowd.push(stamp, 0, false, budget);
        crowd
    }

    /// The entries that it takes of the budget.
    pub fn room(&self) -> usize {
        OVERHEAD + self.entries.len()
    }

    pub fn disband(self, budget: &mut Budget) {
        budget.entries -= self.room();
    }

    pub fn has_narrow(&self) -> bool {
        self.has_narrow
    }

    /// Whether a search has just found that all of the block comes after every access.
    pub fn is_settled(&self) -> bool {
        self.settled.1 == self.entries.len()
    }

    /// Whether searches have passed the bound that goes with this many entries, and this crowd's are long.
    pub fn is_too_slow(&self, budget: &Budget, entries: usize) -> bool {
        budget.comparisons > entries.saturating_mul(COMPARISONS) && self.entries.len() > COMPARISONS
    }

    /// An access that races with `later`. `is_atomic` is whether both kinds are.
    pub fn rival(
        &mut self,
        later: Stamp,
        is_atomic: bool,
        order: &Order,
        budget: &mut Budget,
    ) -> Option<Stamp> {
        let block = later.id().block;
        if is_atomic && (self.only_block == Some(block) || !self.has_narrow && !later.is_narrow()) {
            return None;
        }
        let start = if self.settled.0 == block {
            self.settled.1
        } else {
            0
        };
        let cost = self.entries.len() - start;
        budget.comparisons = (budget.comparisons + cost).saturating_sub(COMPARISONS);
        // After a barrier, one thread's search serves its whole block.
        let unsettled = self.unordered(start, |stamp| stamp.is_before_all(order));
        self.settled = (block, unsettled.last().unwrap_or(self.entries.len()));
        self.unordered(self.settled.1, |stamp| stamp.is_before(later, order))
            .map(|index| self.entries[index].stamp)
            .find(|&earlier| !(is_atomic && later.shares_scope(earlier)))
    }

    /// An access that is not known, and has no known observer.
    pub fn find_unknown(&self, is_known: impl Fn(Stamp) -> bool) -> Option<Stamp> {
        (self.unordered(0, is_known).next()).map(|index| self.entries[index].stamp)
    }

    /// Where the accesses from `start` on are that are not known, and have no known observer. The
    /// newest comes first.
    fn unordered(
        &self,
        start: usize,
        is_known: impl Fn(Stamp) -> bool,
    ) -> impl Iterator<Item = usize> {
        let mut observed = None;
        (start..self.entries.len()).rev().filter(move |&index| {
            let entry = self.entries[index];
            if observed == Some(entry.chain) {
                return false;
            }
            let is_known = is_known(entry.stamp);
            if entry.is_observer && is_known {
                observed = Some(entry.chain);
            }
            !entry.is_observer && !is_known
        })
    }

    fn last(&self) -> Entry {
        self.entries[self.entries.len() - 1]
    }

    pub fn add(&mut self, visit: Visit, order: &Order, budget: &mut Budget) {
        let (stamp, last, newest) = (visit.stamp, self.last(), self.entries.len());
        self.push(
            stamp,
            last.chain.wrapping_add(visit.replaces.into()),
            false,
            budget,
        );
        let is_repeat = !last.is_observer && last.stamp.id() == stamp.id();
        if is_repeat && stamp.can_stand_for(last.stamp, visit.survey) {
            self.entries.swap_remove(newest - 1);
            self.settled.1 = self.settled.1.min(newest - 1);
            budget.entries -= 1;
        } else if self.is_due() {
            // What comes after the new access comes after those before it.
            let mut keep =
                Vec::from_iter(self.entries.iter().map(|entry| {
                    entry.is_observer || !stamp.can_stand_for(entry.stamp, visit.survey)
                }));
            (self.unordered(0, |earlier| earlier.is_before(stamp, order)))
                .for_each(|index| keep[index] = true);
            keep[newest] = true;
            self.tidy(keep, budget);
        }
    }

    pub fn observe(&mut self, stamp: Stamp, budget: &mut Budget) {
        let last = self.last();
        if last.is_observer && last.stamp.id() == stamp.id() {
            return;
        }
        self.push(stamp, last.chain, true, budget);
        if self.is_due() {
            self.tidy(vec![true; self.entries.len()], budget);
        }
    }

    fn push(&mut self, stamp: Stamp, chain: u32, is_observer: bool, budget: &mut Budget) {
        if !is_observer {
            self.only_block.take_if(|block| *block != stamp.id().block);
            self.has_narrow |= stamp.is_narrow();
        }
        self.entries.push(Entry {
            stamp,
            chain,
            is_observer,
        });
        budget.entries += 1;
    }

    /// Tidying only at each doubling costs each access a constant time.
    fn is_due(&self) -> bool {
        self.entries.len() >= SMALL.max(2 * self.tidied)
    }

    /// Of the entries to `keep`, leaves each thread's last access, and the first time that it
    /// observed each.
    fn tidy(&mut self, mut keep: Vec<bool>, budget: &mut Budget) {
        let mut threads = FxHashSet::with_capacity_and_hasher(self.entries.len(), FxBuildHasher);
        for (entry, keep) in self.entries.iter().zip(&mut keep).rev() {
            let thread = (entry.stamp.id(), entry.stamp.is_narrow());
            *keep = *keep && (entry.is_observer || threads.insert(thread));
        }
        let (mut access, mut observers) = (None, FxHashSet::default());
        for (index, (entry, keep)) in self.entries.iter().zip(&mut keep).enumerate() {
            if entry.is_observer {
                *keep = access.is_some_and(|(index, chain)| {
                    chain == entry.chain && observers.insert((index, entry.stamp.id()))
                });
            } else if *keep {
                access = Some((index, entry.chain));
            }
        }
        let (mut keep, before) = (keep.into_iter(), self.entries.len());
        self.entries.retain(|_| keep.next() == Some(true));
        (self.tidied, self.settled) = (self.entries.len(), (0, 0));
        self.entries.shrink_to(SMALL.max(2 * self.tidied));
        budget.entries -= before - self.tidied;
    }
}
