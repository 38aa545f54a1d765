//! How far each stream has got, and what it is known to run after.
//!
//! Each operation in a stream takes the next *ticket*, counting from 1. A stream and a ticket name a
//! piece of work without a driver call.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use smallvec::SmallVec;

use crate::report::Stain;
use crate::{Result, backend, confined, lock};

/// A kernel that runs until it is asked to end.
pub trait Tenant: Send + Sync {
    /// Has it end once it has done what it was given. It neither waits nor calls the device.
    fn recall(&self);
}

/// The part of a stream that outlives its handle, for as long as anything must wait for it.
pub struct Track {
    pub stream: backend::Stream,
    submitted: AtomicU64,
    finished: AtomicU64,
    /// The event that [`poll`](Self::poll) watches, and the last ticket before it.
    milestone: Mutex<Option<(backend::Event, u64)>>,
    /// The starts of open timings, each with the last ticket before it.
    pub starts: Mutex<Vec<(Arc<backend::Event>, u64)>>,
    /// The event that other streams [follow](Self::follow). A wait keeps the state that it saw.
    baton: Mutex<backend::Event>,
    /// Whatever waits for this stream recalls it.
    pub tenant: OnceLock<Weak<dyn Tenant>>,
    /// The tenant's launches that the journal has found to have read spoiled memory.
    pub spoiled: Mutex<Vec<(u64, Stain)>>,
}

impl Track {
    pub fn new(device: &backend::Device, stream: backend::Stream) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            baton: Mutex::new(device.event_for(&stream)?),
            stream,
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            milestone: Mutex::default(),
            starts: Mutex::default(),
            tenant: OnceLock::new(),
            spoiled: Mutex::default(),
        }))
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
        confined::check()?;
        // A wait for the stream itself could go on to a tenant's next launch, and would keep other
        // threads from ending a visit. It is still the last resort, so that only a fault fails this.
        let needs_event = self.tenant.get().is_some() || self.stream.is_visiting();
        let end = needs_event.then(|| self.stream.record(false));
        self.recall();
        match end {
            Some(Ok(end)) => end.synchronize()?,
            _ => self.stream.synchronize()?,
        }
        self.mark_finished(ticket);
        Ok(())
    }

    /// It must follow the event that is waited for, so that it ends every launch before that.
    fn recall(&self) {
        if let Some(tenant) = self.tenant.get().and_then(Weak::upgrade) {
            tenant.recall();
        }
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
        let ticket = self.submitted();
        let Some((event, before)) = &mut *milestone else {
            *milestone = Some((self.stream.record(false)?, ticket));
            return Ok(false);
        };
        if !event.is_done()? {
            return Ok(false);
        }
        self.mark_finished(*before);
        self.stream.record_into(event)?;
        *before = ticket;
        Ok(true)
    }

    /// Holds this stream's later work back until the event.
    pub fn wait(&self, event: &backend::Event) -> Result<()> {
        self.stream.wait(event)?;
        // A timing begins when its first work may start, and not while that waits for another stream.
        let (starts, ticket) = (lock(&self.starts), self.submitted());
        let mut unused = starts.iter().filter(|(_, before)| *before == ticket);
        unused.try_for_each(|(start, _)| self.stream.record_into(start))
    }

    /// Holds this stream's later work back until `other` has finished what it has now, and returns
    /// the last ticket that this covers.
    pub fn follow(&self, other: &Self) -> Result<u64> {
        let ticket = other.submitted();
        let baton = lock(&other.baton);
        other.stream.record_into(&baton)?;
        other.recall();
        self.wait(&baton)?;
        Ok(ticket)
    }

    /// Follows `other`, unless this stream's `clock` already covers the ticket.
    pub fn follow_to(&self, other: &Arc<Self>, ticket: u64, clock: &mut Clock) -> Result<()> {
        if !clock.covers(other, ticket) {
            clock.advance(other, self.follow(other)?);
        }
        Ok(())
    }
}

/// A point in a stream: its last ticket, and all else that has finished when it is reached.
#[derive(Clone)]
pub struct Point {
    pub track: Arc<Track>,
    pub ticket: u64,
    pub covered: Clock,
}

impl Point {
    /// `followed` is the stream's clock there.
    pub fn new(track: &Arc<Track>, ticket: u64, followed: &Clock) -> Self {
        let mut covered = followed.clone();
        covered.advance(track, ticket);
        Self {
            track: Arc::clone(track),
            ticket,
            covered,
        }
    }

    /// Whether this is the stream, and the ticket is before the point.
    pub fn is_after(&self, track: &Arc<Track>, ticket: u64) -> bool {
        Arc::ptr_eq(track, &self.track) && ticket <= self.ticket
    }
}

/// For each of some streams, the last ticket that is ordered before a point: a vector clock.
#[derive(Default)]
pub struct Clock(SmallVec<[(Arc<Track>, u64); 4]>);

impl Clone for Clock {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }

    /// It keeps the room that it has, which a derived one would not.
    fn clone_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }
}

impl Clock {
    /// Whether the ticket's work is sure to finish before this point.
    pub fn covers(&self, track: &Arc<Track>, ticket: u64) -> bool {
        track.has_finished(ticket)
            || self
                .0
                .iter()
                .any(|(known, last)| Arc::ptr_eq(known, track) && *last >= ticket)
    }

    pub fn advance(&mut self, track: &Arc<Track>, ticket: u64) {
        if !self.covers(track, ticket) {
            self.0
                .retain(|(known, last)| !Arc::ptr_eq(known, track) && !known.has_finished(*last));
            self.0.push((Arc::clone(track), ticket));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(track, ticket)| self.advance(track, *ticket));
    }

    /// Notes that the host has seen this point reached.
    pub fn mark_finished(&self) {
        self.0
            .iter()
            .for_each(|(track, ticket)| track.mark_finished(*ticket));
    }
}
