//! Many accesses of one kind to one cell, with no order between them.
//!
//! Among atomic writes are the atomic reads that observed them. A write then comes before whatever
//! comes after it or after one of its observers, which is PTX's causality order.

use std::collections::HashSet;

use super::order::Order;
use super::shadow::Visit;
use super::stamp::Stamp;

/// The entries that the crowds of one state space may hold between them.
const MOST_ENTRIES: usize = 1 << 22;
/// The comparisons that they may make, and how many more each search earns them.
const MOST_COMPARISONS: usize = 1 << 28;
const COMPARISONS_EARNED: usize = 64;
/// A smaller crowd is not worth tidying.
const SMALL: usize = 8;

/// Keeps time and memory linear in the accesses. Past it a crowd is [thinned](Crowd::thin).
#[derive(Default)]
pub struct Budget {
    entries: usize,
    comparisons: usize,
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
        crowd.push(stamp, 0, false, budget);
        crowd
    }

    pub fn disband(self, budget: &mut Budget) {
        budget.entries -= self.entries.len();
    }

    pub fn pay_for_copies(&mut self, copies: usize, budget: &mut Budget) {
        if budget.entries + copies * self.entries.len() > MOST_ENTRIES {
            self.thin(budget);
        }
        budget.entries += copies * self.entries.len();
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
        if budget.comparisons > MOST_COMPARISONS {
            self.thin(budget);
        }
        let start = if self.settled.0 == block {
            self.settled.1
        } else {
            0
        };
        let cost = self.entries.len() - start;
        budget.comparisons = (budget.comparisons + cost).saturating_sub(COMPARISONS_EARNED);
        // After a barrier, one thread's search serves its whole block.
        let unsettled = self.unordered(start, |stamp| stamp.is_before_all(order));
        self.settled = (block, unsettled.last().unwrap_or(self.entries.len()));
        self.unordered(self.settled.1, |stamp| stamp.is_before(later, order))
            .map(|index| self.entries[index].stamp)
            .find(|&earlier| !(is_atomic && later.shares_scope(earlier)))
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

    pub fn add(&mut self, stamp: Stamp, visit: Visit, order: &Order, budget: &mut Budget) {
        let (last, newest) = (self.last(), self.entries.len());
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
        let mut threads = HashSet::new();
        for (entry, keep) in self.entries.iter().zip(&mut keep).rev() {
            let thread = (entry.stamp.id(), entry.stamp.is_narrow());
            *keep = *keep && (entry.is_observer || threads.insert(thread));
        }
        let (mut access, mut observers) = (None, HashSet::new());
        for (index, (entry, keep)) in self.entries.iter().zip(&mut keep).enumerate() {
            if entry.is_observer {
                *keep = access.is_some_and(|(index, chain)| {
                    chain == entry.chain && observers.insert((index, entry.stamp.id()))
                });
            } else if *keep {
                access = Some((index, entry.chain));
            }
        }
        self.retain(|index| keep[index], budget);
        if budget.entries > MOST_ENTRIES {
            self.thin(budget);
        }
    }

    /// Keeps two accesses that nothing has observed: the newest, and the one furthest from it. That
    /// can hide a race, but never make one up.
    fn thin(&mut self, budget: &mut Budget) {
        let (entries, last) = (&self.entries, self.last());
        let observer = entries.iter().rposition(|entry| entry.is_observer);
        let (unobserved, newest) = (observer.map_or(0, |index| index + 1), entries.len() - 1);
        let furthest =
            (unobserved..newest).max_by_key(|&index| entries[index].stamp.distance(last.stamp));
        self.retain(|index| index == newest || Some(index) == furthest, budget);
        if last.is_observer {
            (self.entries[0].stamp, self.entries[0].is_observer) = (Stamp::default(), false);
        }
    }

    fn retain(&mut self, keep: impl Fn(usize) -> bool, budget: &mut Budget) {
        let (mut indices, before) = (0.., self.entries.len());
        self.entries.retain(|_| indices.next().is_some_and(&keep));
        (self.tidied, self.settled) = (self.entries.len(), (0, 0));
        self.entries.shrink_to(SMALL.max(2 * self.tidied));
        budget.entries -= before - self.tidied;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::check::shadow::Class;
    use crate::machine::check::survey::Survey;

    #[test]
    fn a_spent_budget_thins_a_crowd_and_raises_no_alarm() {
        let order = Order::new(0, 1, 32);
        let by = |thread| Stamp::new(order.id(thread), order.now, None, Default::default());
        let update = Visit {
            class: Class::AtomicWrite,
            observes: false,
            replaces: false,
            width: 4,
            survey: Survey {
                is_nested: true,
                has_narrow_atomics: false,
            },
        };
        for (entries, comparisons) in [(0, 0), (MOST_ENTRIES, 0), (0, 2 * MOST_COMPARISONS)] {
            let budget = &mut Budget {
                entries,
                comparisons,
            };
            let mut crowd = Crowd::new(by(0), budget);
            (1..500).for_each(|thread| crowd.add(by(thread), update, &order, budget));
            assert!(crowd.rival(by(499), false, &order, budget).is_some());
            assert_eq!(crowd.entries.len() <= SMALL, entries + comparisons > 0);
            (500..1000).for_each(|thread| crowd.observe(by(thread), budget));
            for thread in 500..1000 {
                assert!(crowd.rival(by(thread), false, &order, budget).is_none());
            }
            crowd.disband(budget);
            assert_eq!(budget.entries, entries);
        }
    }
}
