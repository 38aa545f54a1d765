//! Keeps apart the submissions that the borrow checker cannot.
//!
//! A replay uses its graph's memory without borrowing it, so another thread may be submitting work
//! on that memory at the same moment. Each must see the other's claims whole, or not at all. So a
//! replay takes a turn on all its memory at once, and other work takes one on each allocation that
//! a graph has held. Whoever has a turn of the first sort waits for no other, so none deadlocks.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::allocation::Allocation;
use crate::operand::Access;
use crate::{Result, confined, lock};

/// Allocations and signals, by their addresses: in order, and each once.
pub type Wants = Arc<Vec<(usize, Access)>>;

/// Puts a list in the form of [`Wants`]. Of two accesses to one address, a write stays.
pub fn sort(wants: &mut Vec<(usize, Access)>) {
    wants.sort_unstable_by_key(|&(key, access)| (key, Reverse(access)));
    wants.dedup_by_key(|(key, _)| *key);
}

enum Hold {
    /// The caller has a borrow, which keeps it clear of every other hold of this sort.
    Borrowed((usize, Access)),
    Unborrowed(Wants),
}

impl Hold {
    fn conflicts_with(&self, other: &Self) -> bool {
        let (some, sorted) = match (self, other) {
            (Self::Borrowed(_), Self::Borrowed(_)) => return false,
            (Self::Borrowed(one), Self::Unborrowed(all))
            | (Self::Unborrowed(all), Self::Borrowed(one)) => (std::slice::from_ref(one), all),
            (Self::Unborrowed(ours), Self::Unborrowed(theirs)) => (&ours[..], theirs),
        };
        some.iter().any(|(key, access)| {
            let found = sorted.binary_search_by_key(key, |(key, _)| *key);
            found.is_ok_and(|found| access.conflicts_with(sorted[found].1))
        })
    }
}

#[derive(Default)]
pub struct Turns {
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the number of its turn.
    holds: Vec<(u64, Hold)>,
    turns: u64,
    waiters: usize,
}

/// What one submission holds, until this is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    /// 0 while it holds nothing.
    number: u64,
}

impl Turns {
    #[inline]
    pub fn begin(&self) -> Turn<'_> {
        Turn {
            turns: self,
            number: 0,
        }
    }
}

impl Turn<'_> {
    /// Takes what borrowed memory needs, which is nothing unless a graph or a tensor has held it.
    #[inline(always)]
    pub fn take_borrowed(&mut self, allocation: &Allocation, access: Access) -> Result<()> {
        match allocation.is_recorded.load(Relaxed) {
            true => self.take(Hold::Borrowed((allocation.key(), access))),
            false => Ok(()),
        }
    }

    /// Takes all that a submission with no borrow needs. The turn must hold nothing else.
    #[inline]
    pub fn take_all(&mut self, wants: Wants) -> Result<()> {
        self.take(Hold::Unborrowed(wants))
    }

    /// Waits until no other turn conflicts.
    #[inline(never)]
    fn take(&mut self, hold: Hold) -> Result<()> {
        let mut state = lock(&self.turns.state);
        while (state.holds.iter()).any(|(_, other)| hold.conflicts_with(other)) {
            // The other may be waiting for this very callback.
            confined::check()?;
            state.waiters += 1;
            state = (self.turns.ended.wait(state)).unwrap_or_else(PoisonError::into_inner);
            state.waiters -= 1;
        }
        if self.number == 0 {
            state.turns += 1;
            self.number = state.turns;
        }
        state.holds.push((self.number, hold));
        Ok(())
    }

    #[inline(never)]
    fn end(&mut self) {
        let mut state = lock(&self.turns.state);
        state.holds.retain(|(number, _)| *number != self.number);
        if state.waiters > 0 {
            self.turns.ended.notify_all();
        }
    }
}

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.number != 0 {
            self.end();
        }
    }
}
