//! How work enters a stream.

use std::sync::Arc;

use crate::launch::{Operands, name_of};
use crate::memory::{Allocation, Operand};
use crate::sync::{
    Access, Clock, DataFlow, FailureSource, LockSet, Point, Row, Submission, SubmissionGuard,
    SubmissionIndex, WHOLE, sort_locks,
};
use crate::{Result, Stream, backend};

/// Work on its way into a stream. It claims its memory, and is submitted before this is dropped.
pub struct Operation<'a> {
    stream: &'a Stream,
    pub clock: &'a mut Clock,
    pub submission: SubmissionIndex,
    /// The locks are released only after the submission is marked as submitted.
    pub locks: SubmissionGuard<'a>,
    has_untracked_write: bool,
    /// The poison tracker has been told of work that is not yet in the stream.
    is_promised: bool,
}

impl Stream {
    /// Starts one operation. `clock` is from [`state`](Self::state).
    #[inline]
    pub(crate) fn begin<'a>(&'a self, clock: &'a mut Clock) -> Operation<'a> {
        Operation {
            stream: self,
            clock,
            submission: self.progress.submitted() + 1,
            locks: self.device().submission_locks().begin(),
            has_untracked_write: false,
            is_promised: false,
        }
    }
}

impl Operation<'_> {
    #[inline(always)]
    fn place(&mut self) -> Submission<'_> {
        Submission {
            progress: &self.stream.progress,
            index: self.submission,
            clock: self.clock,
        }
    }

    /// Orders the operation after all that conflicts with borrowed memory, which `what` names.
    #[inline(always)]
    pub fn claim(&mut self, operand: Operand<'_>, what: impl FnOnce() -> String) -> Result<()> {
        let allocation = operand.allocation(self.stream.device(), what)?;
        allocation.lock_borrowed(&mut self.locks, operand.effect.access())?;
        self.claim_locked(allocation, operand)
    }

    /// As [`claim`](Self::claim), for memory that no borrow keeps other threads from, such as a `static`.
    /// It locks all the operands in one step, as a replay does. `lock_set` is only room for that.
    #[cold]
    pub fn claim_unborrowed<'a>(
        &mut self,
        mut operands: impl Operands<'a>,
        lock_set: &mut LockSet,
    ) -> Result<()> {
        let device = self.stream.device();
        let allocation = |of: Operand<'a>| of.allocation(device, move || name_of(of.argument));
        let locks = Arc::make_mut(lock_set);
        locks.clear();
        for operand in operands.clone() {
            locks.push((allocation(operand)?.key(), operand.effect.access()));
        }
        sort_locks(locks);
        self.locks.take_all(Arc::clone(lock_set))?;
        operands.try_for_each(|operand| self.claim_locked(allocation(operand)?, operand))
    }

    /// As [`claim`](Self::claim), for memory whose submission lock is held already, or is not needed.
    #[inline(always)]
    pub fn claim_locked(&mut self, allocation: &Allocation, operand: Operand<'_>) -> Result<()> {
        let access = operand.effect.access();
        self.has_untracked_write |= access == Access::Write;
        let (usage, place) = (&allocation.usage, self.place());
        // A set of bytes is large, and the commonest is a constant.
        match operand.bytes == allocation.bytes && operand.layout.is_none() {
            true => usage.claim(place, &WHOLE, access),
            false => usage.claim(place, &allocation.part(&operand), access),
        }
    }

    /// Whether work must be [tracked](Self::track) even if it cannot fail. Ask after the claims.
    #[inline]
    pub fn must_track(&self) -> bool {
        self.stream.device().poison().is_open()
    }

    /// Tells the poison tracker of this operation. A kernel that can panic gets a handle.
    pub fn track<'a>(
        &mut self,
        operands: impl IntoIterator<Item = Operand<'a>>,
        source: Option<FailureSource>,
    ) -> Result<Option<u64>> {
        let device = self.stream.device();
        let handle = (device.poison()).track(device.backend(), self.place(), operands, source)?;
        (self.has_untracked_write, self.is_promised) = (false, true);
        Ok(handle)
    }

    /// Tells the poison tracker of one submission of a replay.
    pub fn track_replay(&mut self, flow: &Arc<DataFlow>, row: Option<Row>) -> Result<()> {
        let device = self.stream.device();
        device.poison().track_replay(self.place(), flow, row)?;
        (self.has_untracked_write, self.is_promised) = (false, true);
        Ok(())
    }

    /// The point in the stream just after this submission.
    pub fn point(&self) -> Point {
        Point::new(&self.stream.progress, self.submission, self.clock)
    }

    /// Has `submit` put work that is tracked, or need not be, in the stream.
    #[inline(always)]
    pub fn submit(&mut self, submit: impl FnOnce(&backend::Stream) -> Result<()>) -> Result<()> {
        submit(&self.stream.progress.stream)?;
        self.is_promised = false;
        Ok(())
    }

    /// As [`submit`](Self::submit), for work that cannot panic but that a panic may bear on.
    pub fn submit_using<'a>(
        &mut self,
        operands: impl IntoIterator<Item = Operand<'a>>,
        submit: impl FnOnce(&backend::Stream) -> Result<()>,
    ) -> Result<()> {
        if self.must_track() {
            self.track(operands, None)?;
        }
        self.submit(submit)
    }

    /// Notes that the host has seen the operation finish, so that no stream need wait for it.
    pub fn mark_finished(&self) {
        self.clock.mark_finished();
        self.stream.progress.mark_finished(self.submission);
    }

    /// Puts the poison tracker right about work that was empty or refused.
    #[cold]
    fn withdraw(&mut self) {
        // A write stands in for all that it follows, even then. So the poison tracker must hear of it,
        // to learn when those have finished.
        if self.has_untracked_write {
            _ = self.track([], None);
        }
        let progress = &self.stream.progress;
        (self.stream.device().poison()).cancel(progress, progress.submitted() + 1);
    }
}

impl Drop for Operation<'_> {
    /// Marks the submission as submitted even after an error, since some allocations may have recorded its index.
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_promised || (self.has_untracked_write && self.must_track()) {
            self.withdraw();
        }
        self.stream.progress.mark_submitted(self.submission);
    }
}
