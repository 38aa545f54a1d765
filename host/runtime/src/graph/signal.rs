//! Events that graphs record and wait for.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::Waits;
use crate::backend::{self, no_cuda};
use crate::sync::{Access, OrderedMutex, Point, SubmissionGuard, rank, sort_locks};
use crate::{Device, Error, Event, GraphError, Result, Stream, lock};

/// An event that a graph records at each replay, for other graphs and the host to wait for. Clones
/// refer to the same one.
///
/// See [`Recording::signal`](crate::Recording::signal) and [`Recording::wait`](crate::Recording::wait).
#[doc(alias = "event record node", alias = "event wait node")]
#[derive(Clone)]
pub struct Signal(Arc<Inner>);

/// A [`Signal`] that also notes when the device reached it.
#[derive(Clone, Debug)]
pub struct TimedSignal(Signal);

struct Inner {
    name: String,
    raw: Arc<backend::Event>,
    /// Whoever uses this or the raw event holds a submission lock on the signal, so that the two
    /// agree.
    state: Mutex<State>,
    /// A stream that only passes this signal on.
    relay: OrderedMutex<Option<backend::Stream>, { rank::RELAY }>,
    device: Device,
}

#[derive(Default)]
struct State {
    last: Option<Point>,
    times_given: u64,
    /// What each graph that gives it waits for.
    givers: Vec<Weak<Waits>>,
}

impl Device {
    /// A signal that has not been given. Errors and DOT call it by its name.
    pub fn signal(&self, name: &str) -> Result<Signal> {
        Signal::new(self, name, false)
    }

    /// The same, with a time.
    pub fn timed_signal(&self, name: &str) -> Result<TimedSignal> {
        Signal::new(self, name, true).map(TimedSignal)
    }
}

impl Stream {
    /// Gives a signal after the work submitted so far. That starts a chain of graphs in which each
    /// waits for the step before it.
    pub fn signal(&self, signal: &Signal) -> Result<()> {
        signal.check_device(self.device())?;
        let state = self.state()?;
        let _locks = lock_signals([signal], Access::Write)?;
        let (stream, event) = (&self.progress.stream, signal.raw());
        match self.partition() {
            None => stream.record_into(event)?,
            // Only a stream that has the whole device may record the signal's event.
            Some(_) => {
                let point = stream.record(false)?;
                signal.relay(&point, |relay| relay.record_into(event))?;
                stream.wait(event)?;
            }
        }
        signal.mark_given(self.point(&state));
        Ok(())
    }
}

impl Signal {
    fn new(device: &Device, name: &str, is_timed: bool) -> Result<Self> {
        Ok(Self(Arc::new(Inner {
            name: name.to_owned(),
            raw: Arc::new(device.backend().event(is_timed)?),
            state: Mutex::default(),
            relay: OrderedMutex::default(),
            device: device.clone(),
        })))
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// An event for the last time that a replay or a stream was told to give it. Later replays do
    /// not change that event. It fails if there has been no such time.
    pub fn event(&self) -> Result<Event> {
        let _locks = lock_signals([self], Access::Read)?;
        let mut event = self.last_event()?;
        event.raw = Arc::new(self.relay(self.raw(), |relay| relay.record(false))?);
        Ok(event)
    }

    /// The raw event, which keeps its meaning only while the caller has the signal locked.
    fn last_event(&self) -> Result<Event> {
        Ok(Event {
            point: self.last()?,
            raw: Arc::clone(self.raw()),
            device: self.0.device.clone(),
        })
    }

    /// Has `record` use a stream that has the whole device, and waits for nothing but `event`.
    fn relay<T>(
        &self,
        event: &backend::Event,
        record: impl FnOnce(&backend::Stream) -> Result<T>,
    ) -> Result<T> {
        let relay = &mut *self.0.relay.lock();
        // One that still waits for an earlier giving would hold this one back.
        let relay = match relay.take() {
            Some(old) if old.is_idle()? => relay.insert(old),
            _ => relay.insert(self.0.device.backend().stream()?),
        };
        relay.wait(event)?;
        record(relay)
    }

    pub(crate) fn check_device(&self, device: &Device) -> Result<()> {
        device.check_owns(&self.0.device, format_args!("signal `{}`", self.name()))
    }

    pub(crate) fn key(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn raw(&self) -> &Arc<backend::Event> {
        &self.0.raw
    }

    /// The point that the raw event stands for.
    pub(crate) fn last(&self) -> Result<Point> {
        let last = lock(&self.0.state).last.clone();
        last.ok_or_else(|| {
            let signal = self.name().to_owned();
            GraphError::NeverSignalled { signal }.into()
        })
    }

    pub(crate) fn mark_given(&self, point: Point) {
        let state = &mut lock(&self.0.state);
        state.times_given += 1;
        state.last = Some(point);
    }

    pub(crate) fn times_given(&self) -> u64 {
        lock(&self.0.state).times_given
    }

    pub(super) fn add_giver(&self, giver: &Arc<Waits>) {
        let givers = &mut lock(&self.0.state).givers;
        givers.retain(|giver| giver.strong_count() > 0);
        givers.push(Arc::downgrade(giver));
    }

    pub(super) fn givers(&self) -> Vec<Arc<Waits>> {
        let givers = &lock(&self.0.state).givers;
        givers.iter().filter_map(Weak::upgrade).collect()
    }
}

impl TimedSignal {
    /// The time from the last giving of `start` to the last giving of this. It waits for both, and
    /// so does a replay that would give either meanwhile.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        start.check_device(&self.0.0.device)?;
        let _locks = lock_signals([self, start], Access::Read)?;
        start.last_event()?.synchronize()?;
        self.last_event()?.synchronize()?;
        self.raw().since(start.raw())?.ok_or(Error::EventOrder)
    }
}

fn lock_signals<const N: usize>(
    signals: [&Signal; N],
    access: Access,
) -> Result<SubmissionGuard<'_>> {
    no_cuda::check()?;
    let mut lock_set = signals.map(|signal| (signal.key(), access)).to_vec();
    sort_locks(&mut lock_set);
    let mut locks = signals[0].0.device.submission_locks().begin();
    locks.take_all(lock_set.into())?;
    Ok(locks)
}

impl Deref for TimedSignal {
    type Target = Signal;

    fn deref(&self) -> &Signal {
        &self.0
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.name()).finish()
    }
}
