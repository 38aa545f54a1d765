//! Reader-writer locks on allocations and signals, for the submissions that no borrow keeps apart.
//!
//! A replay uses its graph's memory without borrowing it, so another thread may be submitting work
//! on that memory at the same moment. Each must see all of the other's claims or none. So a replay
//! locks all its memory in one step, and work with borrows locks, one by one, each allocation that
//! a graph has retained.
//!
//! That cannot deadlock. Work with borrows waits only for work without, and work without holds
//! nothing while it waits.

use std::cmp::Reverse;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::Access;
use crate::backend::no_cuda;
use crate::{Result, lock};

/// The keys of allocations and signals, sorted and each once, with the access to lock them for.
pub type LockSet = Arc<Vec<(usize, Access)>>;

/// Sorts a list as a [`LockSet`] must be. A key that is both read and written is locked for
/// writing.
pub fn sort_locks(lock_set: &mut Vec<(usize, Access)>) {
    lock_set.sort_unstable_by_key(|&(key, access)| (key, Reverse(access)));
    lock_set.dedup_by_key(|(key, _)| *key);
}

enum Hold {
    /// The caller has a borrow, which keeps it clear of every other hold of this sort.
    Borrowed((usize, Access)),
    Unborrowed(LockSet),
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
pub struct SubmissionLocks {
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the number of the guard that holds it.
    holds: Vec<(u64, Hold)>,
    guards: u64,
    waiters: usize,
}

/// The locks that one submission holds. Dropping it releases them, however long its work then runs.
pub struct SubmissionGuard<'a> {
    locks: &'a SubmissionLocks,
    /// 0 while it holds nothing.
    number: u64,
}

impl SubmissionLocks {
    #[inline]
    pub fn begin(&self) -> SubmissionGuard<'_> {
        SubmissionGuard {
            locks: self,
            number: 0,
        }
    }
}

impl SubmissionGuard<'_> {
    /// Locks one allocation, by its key, that the caller has borrowed.
    #[inline]
    pub fn take_borrowed(&mut self, key: usize, access: Access) -> Result<()> {
        self.take(Hold::Borrowed((key, access)))
    }

    /// Locks, in one step, all that a submission with no borrows uses. The guard must hold nothing
    /// yet.
    #[inline]
    pub fn take_all(&mut self, lock_set: LockSet) -> Result<()> {
        self.take(Hold::Unborrowed(lock_set))
    }

    /// Waits until no other guard holds a lock that conflicts.
    #[inline(never)]
    fn take(&mut self, hold: Hold) -> Result<()> {
        let mut state = lock(&self.locks.state);
        while (state.holds.iter()).any(|(_, other)| hold.conflicts_with(other)) {
            // A host callback must not wait here: the holder may be waiting for that very callback.
            no_cuda::check()?;
            state.waiters += 1;
            state = (self.locks.ended.wait(state)).unwrap_or_else(PoisonError::into_inner);
            state.waiters -= 1;
        }
        if self.number == 0 {
            state.guards += 1;
            self.number = state.guards;
        }
        state.holds.push((self.number, hold));
        Ok(())
    }

    #[inline(never)]
    fn end(&mut self) {
        let mut state = lock(&self.locks.state);
        state.holds.retain(|(number, _)| *number != self.number);
        if state.waiters > 0 {
            self.locks.ended.notify_all();
        }
    }
}

impl Drop for SubmissionGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.number != 0 {
            self.end();
        }
    }
}
