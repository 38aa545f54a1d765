//! How far each stream has got, and what it is known to run after.
//!
//! Each operation in a stream takes the next *ticket*, counting from 1. A stream and a ticket name a
//! piece of work without a driver call.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex};

use crate::{Result, backend, lock};

/// The part of a stream that outlives its handle, for as long as anything must wait for it.
pub struct Timeline {
    pub stream: backend::Stream,
    submitted: AtomicU64,
    finished: AtomicU64,
    /// The event that [`poll`](Self::poll) watches, and the last ticket before it.
    milestone: Mutex<Option<(backend::Event, u64)>>,
}

impl Timeline {
    pub fn new(stream: backend::Stream) -> Arc<Self> {
        Arc::new(Self {
            stream,
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            milestone: Mutex::default(),
        })
    }

    /// The last ticket whose work is in the stream.
    #[inline]
    pub fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    #[inline]
    pub fn mark_submitted(&self, ticket: u64) {
        self.submitted.store(ticket, Release);
    }

    /// Whether the host has seen this ticket's work finish.
    #[inline]
    pub fn has_finished(&self, ticket: u64) -> bool {
        self.finished.load(Acquire) >= ticket
    }

    pub fn mark_finished(&self, ticket: u64) {
        self.finished.fetch_max(ticket, AcqRel);
    }

    pub fn synchronize(&self) -> Result<()> {
        let ticket = self.submitted();
        self.stream.synchronize()?;
        self.mark_finished(ticket);
        Ok(())
    }

    /// Whether all submitted work has finished. It asks the device only if that is not yet known.
    pub fn is_idle(&self) -> Result<bool> {
        let ticket = self.submitted();
        if !self.has_finished(ticket) && self.stream.is_idle()? {
            self.mark_finished(ticket);
        }
        Ok(self.has_finished(ticket))
    }

    /// Learns of the progress of a stream that may never be idle, and returns whether there was any.
    pub fn poll(&self) -> Result<bool> {
        let mut milestone = lock(&self.milestone);
        if let Some((event, ticket)) = &*milestone {
            if !event.is_done()? {
                return Ok(false);
            }
            self.mark_finished(*ticket);
        }
        let ticket = self.submitted();
        Ok(milestone
            .replace((self.stream.record(false)?, ticket))
            .is_some())
    }

    /// Holds this stream's later work back until `other` has finished what it has now, and returns
    /// the last ticket that this covers.
    pub fn follow(&self, other: &Self) -> Result<u64> {
        let ticket = other.submitted();
        self.stream.wait(&other.stream.record(false)?)?;
        Ok(ticket)
    }
}

/// For each of some streams, the last ticket that is ordered before a point: a vector clock.
#[derive(Clone, Default)]
pub struct Clock(Vec<(Arc<Timeline>, u64)>);

impl Clock {
    /// Whether the ticket's work is sure to finish before this point.
    pub fn covers(&self, timeline: &Arc<Timeline>, ticket: u64) -> bool {
        timeline.has_finished(ticket)
            || self
                .0
                .iter()
                .any(|(known, last)| Arc::ptr_eq(known, timeline) && *last >= ticket)
    }

    pub fn advance(&mut self, timeline: &Arc<Timeline>, ticket: u64) {
        if !self.covers(timeline, ticket) {
            self.0.retain(|(known, last)| {
                !Arc::ptr_eq(known, timeline) && !known.has_finished(*last)
            });
            self.0.push((Arc::clone(timeline), ticket));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(timeline, ticket)| self.advance(timeline, *ticket));
    }

    /// Notes that the host has seen this point reached.
    pub fn mark_finished(&self) {
        self.0
            .iter()
            .for_each(|(timeline, ticket)| timeline.mark_finished(*ticket));
    }
}
