//! How far each stream has got, and how one stream waits for another.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::{Clock, OrderedMutex, rank};
use crate::backend::implicit_sync::PersistentKernel;
use crate::backend::{self, no_cuda};
use crate::{Result, lock};

/// The number of an operation in its stream, counting from 1. Index 0 is no work, and counts as
/// finished. A stream and an index name a piece of work without a call of the driver.
pub type SubmissionIndex = u64;

/// A stream, with how much of its work has been submitted and how much has finished. Memory and
/// events share it, so it outlives the user's handle for as long as anything must wait for it.
pub struct StreamProgress {
    pub stream: backend::Stream,
    submitted: AtomicU64,
    finished: AtomicU64,
    /// The event that [`poll`](Self::poll) watches, and the last submission before it.
    milestone: Mutex<Option<(backend::Event, SubmissionIndex)>>,
    /// The starts of open timings, each with the last submission before it.
    pub starts: Mutex<Vec<(Arc<backend::Event>, SubmissionIndex)>>,
    /// The event that other streams wait for, to [follow](Self::follow) this one. One is enough, as
    /// recording it again does not change a wait that is already queued.
    follow_event: OrderedMutex<backend::Event, { rank::FOLLOW_EVENT }>,
    /// The persistent kernel that runs here, if any. Whatever waits for the stream asks it to exit.
    pub persistent_kernel: OnceLock<Weak<dyn PersistentKernel>>,
}

impl StreamProgress {
    pub fn new(device: &backend::Device, stream: backend::Stream) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            follow_event: OrderedMutex::new(device.event_for(&stream)?),
            stream,
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            milestone: Mutex::default(),
            starts: Mutex::default(),
            persistent_kernel: OnceLock::new(),
        }))
    }

    /// The last submission whose work is in the stream.
    #[inline]
    pub fn submitted(&self) -> SubmissionIndex {
        self.submitted.load(Acquire)
    }

    #[inline]
    pub fn mark_submitted(&self, submission: SubmissionIndex) {
        self.submitted.store(submission, Release);
    }

    /// Whether the host has seen this submission's work finish.
    #[inline]
    pub fn has_finished(&self, submission: SubmissionIndex) -> bool {
        self.finished.load(Acquire) >= submission
    }

    pub fn mark_finished(&self, submission: SubmissionIndex) {
        self.finished.fetch_max(submission, AcqRel);
    }

    pub fn synchronize(&self) -> Result<()> {
        let submission = self.submitted();
        no_cuda::check()?;
        // Waiting for the stream itself could run on into a persistent kernel's next launch, and
        // would keep other threads from ending a redirect. An event avoids both. If none can be
        // made, the stream is waited for after all, so that only a fault fails this.
        let needs_event = self.persistent_kernel.get().is_some() || self.stream.is_redirected();
        let end = needs_event.then(|| self.stream.record(false));
        self.request_exit();
        match end {
            Some(Ok(end)) => end.synchronize()?,
            _ => self.stream.synchronize()?,
        }
        self.mark_finished(submission);
        Ok(())
    }

    /// Call this after recording the event to wait for, so that every launch before that event
    /// exits.
    fn request_exit(&self) {
        if let Some(kernel) = self.persistent_kernel.get().and_then(Weak::upgrade) {
            kernel.request_exit();
        }
    }

    /// Whether all submitted work has finished. It asks the device only if that is not yet known.
    pub fn is_idle(&self) -> Result<bool> {
        let submission = self.submitted();
        if !self.has_finished(submission) && self.stream.is_idle()? {
            self.mark_finished(submission);
        }
        Ok(self.has_finished(submission))
    }

    /// Advances `finished` without waiting, even in a stream that is never idle. Returns whether
    /// the milestone had been reached.
    pub fn poll(&self) -> Result<bool> {
        let mut milestone = lock(&self.milestone);
        let submission = self.submitted();
        let Some((event, before)) = &mut *milestone else {
            *milestone = Some((self.stream.record(false)?, submission));
            return Ok(false);
        };
        if !event.is_done()? {
            return Ok(false);
        }
        self.mark_finished(*before);
        self.stream.record_into(event)?;
        *before = submission;
        Ok(true)
    }

    /// Holds this stream's later work back until the event.
    pub fn wait(&self, event: &backend::Event) -> Result<()> {
        self.stream.wait(event)?;
        // A timing begins when its first work may start, and not while that waits for another stream.
        let (starts, submission) = (lock(&self.starts), self.submitted());
        let mut unused = starts.iter().filter(|(_, before)| *before == submission);
        unused.try_for_each(|(start, _)| self.stream.record_into(start))
    }

    /// Holds this stream's later work back until `other` has finished what it has now, and returns
    /// the last submission that this covers.
    pub fn follow(&self, other: &Self) -> Result<SubmissionIndex> {
        let submission = other.submitted();
        let follow_event = other.follow_event.lock();
        other.stream.record_into(&follow_event)?;
        other.request_exit();
        self.wait(&follow_event)?;
        Ok(submission)
    }

    /// Follows `other`, unless this stream's `clock` already covers the submission.
    pub fn follow_to(
        &self,
        other: &Arc<Self>,
        submission: SubmissionIndex,
        clock: &mut Clock,
    ) -> Result<()> {
        if !clock.covers(other, submission) {
            clock.advance(other, self.follow(other)?);
        }
        Ok(())
    }
}
