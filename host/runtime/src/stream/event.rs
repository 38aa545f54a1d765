//! Points in a stream, to wait for and to time.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, hint, thread};

use crate::stream::{State, future};
use crate::sync::Point;
use crate::{Device, Error, Result, Stream, backend, lock};

/// A wait with a timeout spins for this long, as a sleep may take as much again.
const SPIN: Duration = Duration::from_micros(200);

/// The work that a stream had when [`Stream::record`] was called. Recording is the only way to get
/// an event, so none stands for nothing. It can also be awaited.
#[doc(alias = "CUevent", alias = "cudaEvent_t")]
pub struct Event {
    pub(crate) raw: Arc<backend::Event>,
    pub(crate) point: Point,
    pub(crate) device: Device,
}

/// An [`Event`] that also notes when the device reached it.
#[derive(Debug)]
pub struct TimedEvent(Event);

impl Stream {
    /// An event for the work submitted so far.
    #[doc(alias = "cuEventRecord")]
    pub fn record(&self) -> Result<Event> {
        self.record_in(&*self.state()?, false)
    }

    /// An event for the work submitted so far, with a time.
    pub fn record_timed(&self) -> Result<TimedEvent> {
        self.record_in(&*self.state()?, true).map(TimedEvent)
    }

    pub(crate) fn record_in(&self, state: &State, is_timed: bool) -> Result<Event> {
        Ok(Event {
            raw: Arc::new(self.progress.stream.record(is_timed)?),
            point: self.point(state),
            device: self.device().clone(),
        })
    }

    /// The point after the work submitted so far.
    pub(crate) fn point(&self, state: &State) -> Point {
        Point::new(&self.progress, self.progress.submitted(), &state.clock)
    }

    /// Holds this stream's later work back until the event's has finished. The host does not wait.
    #[doc(alias = "cuStreamWaitEvent")]
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.device().check_owns(&event.device, "the event")?;
        let mut state = self.state()?;
        self.progress.wait(&event.raw)?;
        state.clock.merge(&event.point.covered);
        Ok(())
    }

    /// The device's time for the work that `submit` puts in this stream. It waits for that work.
    /// The clock starts once the first of it no longer waits for other streams.
    ///
    /// The first launch of a kernel includes compiling it, so launch it once beforehand.
    pub fn time<E: From<Error>>(
        &self,
        submit: impl FnOnce() -> Result<(), E>,
    ) -> Result<Duration, E> {
        let ([start, end], ()) = self.bracket(submit)?;
        Ok(end.since(&start)?)
    }

    /// The events at the start and the end of the work that `submit` puts in this stream.
    pub(crate) fn bracket<T, E: From<Error>>(
        &self,
        submit: impl FnOnce() -> Result<T, E>,
    ) -> Result<([TimedEvent; 2], T), E> {
        /// While this lasts, `StreamProgress::wait` records the start again, after each wait that
        /// comes before the timed work.
        struct Open<'a>(&'a Event);

        impl Drop for Open<'_> {
            fn drop(&mut self) {
                let Event { raw, point, .. } = self.0;
                lock(&point.progress.starts).retain(|(start, _)| !Arc::ptr_eq(start, raw));
            }
        }

        let start = self.record_timed()?;
        lock(&self.progress.starts).push((Arc::clone(&start.raw), start.point.submission));
        let open = Open(&start);
        let value = submit()?;
        drop(open);
        Ok(([start, self.record_timed()?], value))
    }
}

impl Event {
    /// Whether the work has finished. Once it has, this reports a panic as a wait does.
    #[doc(alias = "cuEventQuery")]
    pub fn is_done(&self) -> Result<bool> {
        let is_done = self.raw.is_done()?;
        if is_done {
            self.finish()?;
        }
        Ok(is_done)
    }

    /// Blocks until the work has finished. It reports a panic as [`Stream::synchronize`] does.
    #[doc(alias = "cuEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.raw.synchronize()?;
        self.finish()
    }

    /// As [`synchronize`](Self::synchronize), but it gives up with [`Error::Timeout`]. The work
    /// then goes on, and keeps its memory.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        wait_until(timeout, || self.is_done())
    }

    fn finish(&self) -> Result<()> {
        self.point.covered.mark_finished();
        (self.device.poison()).report(&self.point.progress, self.point.submission)
    }
}

/// CUDA's waits take no timeout, so this asks until it is time to give up.
pub(crate) fn wait_until(
    timeout: Duration,
    mut is_done: impl FnMut() -> Result<bool>,
) -> Result<()> {
    let start = Instant::now();
    loop {
        // The clock is read before the work is asked about, so that a thread which was descheduled
        // between the two does not time out on finished work.
        let waited = start.elapsed();
        match timeout.checked_sub(waited) {
            _ if is_done()? => return Ok(()),
            None => return Err(Error::Timeout { timeout }),
            Some(left) if waited < SPIN || left < SPIN => hint::spin_loop(),
            Some(left) => thread::sleep(future::pause(waited).min(left - SPIN)),
        }
    }
}

impl TimedEvent {
    /// The time from `start` to this event, to about half a microsecond on a GPU. It waits for both.
    #[doc(alias = "cuEventElapsedTime")]
    pub fn since(&self, start: &Self) -> Result<Duration> {
        self.device.check_owns(&start.device, "the event")?;
        start.synchronize()?;
        self.synchronize()?;
        self.raw.since(&start.raw)?.ok_or(Error::EventOrder)
    }
}

impl Deref for TimedEvent {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.0
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("device", &self.device.info().id)
            .finish_non_exhaustive()
    }
}
