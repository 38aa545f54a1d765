//! How work enters a stream.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::allocation::Allocation;
use crate::operand::{Access, Operand, Ours};
use crate::report::Notes;
use crate::track::Clock;
use crate::turns::Turn;
use crate::{Result, Stream, backend};

/// Work on its way into a stream. It claims its memory, and is submitted before this is dropped.
pub struct Operation<'a> {
    stream: &'a Stream,
    pub clock: &'a mut Clock,
    pub ticket: u64,
    /// It ends after the tickets are marked as submitted.
    pub turn: Turn<'a>,
    has_unnoted_write: bool,
    /// The journal has been told of work that is not yet in the stream.
    is_promised: bool,
}

impl Stream {
    /// Starts one operation. `clock` is from [`state`](Self::state).
    #[inline]
    pub(crate) fn begin<'a>(&'a self, clock: &'a mut Clock) -> Operation<'a> {
        Operation {
            stream: self,
            clock,
            ticket: self.track.submitted() + 1,
            turn: self.device().turns().begin(),
            has_unnoted_write: false,
            is_promised: false,
        }
    }

    /// Claims memory for the next ticket, if that takes no event, turn or note: this stream alone uses
    /// each whole allocation, and no panic is in doubt. The caller holds the [`state`](Self::state).
    ///
    /// It must then mark the ticket as submitted, or with `None` claim it all in an [`Operation`].
    #[inline(always)]
    pub(crate) fn claim_alone(&self, buffers: Ours<'_>) -> Option<u64> {
        let ticket = self.track.submitted() + 1;
        for (buffer, allocation) in buffers.iter() {
            // Only this device's memory can have been used by this stream.
            let is_alone = buffer.bytes == allocation.bytes
                && !allocation.is_recorded.load(Relaxed)
                && (allocation.usage).claim_alone(&self.track, ticket, Access::of(buffer));
            if !is_alone {
                return None;
            }
        }
        (!self.device().journal().is_open()).then_some(ticket)
    }
}

impl Operation<'_> {
    /// Orders the operation after all that conflicts with borrowed memory, which `what` names.
    #[inline(always)]
    pub fn claim(&mut self, operand: Operand<'_>, what: impl FnOnce() -> String) -> Result<()> {
        let allocation = operand.allocation(self.stream.device(), what)?;
        self.turn
            .take_borrowed(allocation, operand.effect.access())?;
        self.claim_in_turn(allocation, operand)
    }

    /// The same, for memory that needs no turn or that this one holds.
    #[inline(always)]
    pub fn claim_in_turn(&mut self, allocation: &Allocation, operand: Operand<'_>) -> Result<()> {
        let access = operand.effect.access();
        self.has_unnoted_write |= access == Access::Write;
        let place = (&self.stream.track, self.ticket, &mut *self.clock);
        (allocation.usage).claim(place, allocation.part(&operand), access)
    }

    /// Whether work must be [noted](Self::note) even if it cannot fail. Ask after the claims.
    #[inline]
    pub fn must_note(&self) -> bool {
        self.stream.device().journal().is_open()
    }

    /// Tells the journal of this ticket's work. `handles` gets one for each source that needs one.
    pub fn note(&mut self, notes: Arc<Notes>, handles: &mut impl Extend<u64>) -> Result<()> {
        let device = self.stream.device();
        let place = (&self.stream.track, self.ticket, &*self.clock);
        (device.journal()).note(device.backend(), place, notes, handles)?;
        (self.has_unnoted_write, self.is_promised) = (false, true);
        Ok(())
    }

    /// Goes on with the next ticket, for the next part of the same work.
    pub fn take_next_ticket(&mut self) {
        self.ticket += 1;
    }

    /// Has `submit` put work that was noted, or needs no note, in the stream.
    #[inline(always)]
    pub fn submit(&mut self, submit: impl FnOnce(&backend::Stream) -> Result<()>) -> Result<()> {
        submit(&self.stream.track.stream)?;
        self.is_promised = false;
        Ok(())
    }

    /// As [`submit`](Self::submit), for work that cannot panic but that a panic may bear on.
    pub fn submit_using<'a>(
        &mut self,
        operands: impl IntoIterator<Item = Operand<'a>>,
        submit: impl FnOnce(&backend::Stream) -> Result<()>,
    ) -> Result<()> {
        if self.must_note() {
            self.note(Notes::of(operands, None), &mut Vec::new())?;
        }
        self.submit(submit)
    }

    /// Notes that the host has seen the operation finish, so that no stream need wait for it.
    pub fn mark_finished(&self) {
        self.clock.mark_finished();
        self.stream.track.mark_finished(self.ticket);
    }

    /// Puts the journal right about work that was empty or refused.
    #[cold]
    fn withdraw(&mut self) {
        // A write stands in for all that it follows, even then. So the journal must hear of it,
        // to learn when those have finished.
        if self.has_unnoted_write {
            _ = self.note(Arc::default(), &mut Vec::new());
        }
        let track = &self.stream.track;
        (self.stream.device().journal()).cancel(track, track.submitted() + 1);
    }
}

impl Drop for Operation<'_> {
    /// Also after an error, since some allocations may have taken note of the ticket.
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_promised || (self.has_unnoted_write && self.must_note()) {
            self.withdraw();
        }
        self.stream.track.mark_submitted(self.ticket);
    }
}
