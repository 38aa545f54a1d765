//! Events that graphs record and wait for.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::graph::Waits;
use crate::operand::Access;
use crate::track::Point;
use crate::turns::Turn;
use crate::{Device, Error, Event, GraphError, Result, Stream, backend, confined, lock};

/// An event that a graph records at each replay, for other graphs and the host to wait for. Clones
/// refer to the same one.
///
/// See [`Recording::signal`](crate::Recording::signal) and [`Recording::wait`](crate::Recording::wait).
#[derive(Clone)]
pub struct Signal(Arc<Inner>);

/// A [`Signal`] that also notes when the device reached it.
#[derive(Clone, Debug)]
pub struct TimedSignal(Signal);

/// Names a signal without keeping it.
#[derive(Clone)]
pub(crate) struct WeakSignal(Weak<Inner>);

struct Inner {
    name: String,
    raw: Arc<backend::Event>,
    /// Whoever uses this or the raw event has a turn on the signal, so that they agree.
    state: Mutex<State>,
    /// A stream that only passes this signal on.
    relay: Mutex<Option<backend::Stream>>,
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
        let _turn = take_turn([signal], Access::Write)?;
        let stream = &self.track.stream;
        match self.partition() {
            None => stream.record_into(signal.raw())?,
            // Only a stream that has the whole device may record the signal's event.
            Some(_) => {
                let point = stream.record(false)?;
                signal.relay(&point, |relay| relay.record_into(signal.raw()))?;
                stream.wait(signal.raw())?;
            }
        }
        signal.note_given(Point::new(
            &self.track,
            self.track.submitted(),
            &state.clock,
        ));
        Ok(())
    }
}

impl Signal {
    fn new(device: &Device, name: &str, is_timed: bool) -> Result<Self> {
        Ok(Self(Arc::new(Inner {
            name: name.to_owned(),
            raw: Arc::new(device.backend().event(is_timed)?),
            state: Mutex::default(),
            relay: Mutex::default(),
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
        let _turn = take_turn([self], Access::Read)?;
        Ok(Event {
            point: self.last()?,
            raw: Arc::new(self.relay(self.raw(), |relay| relay.record(false))?),
            device: self.0.device.clone(),
        })
    }

    /// Has `record` use a stream that has the whole device, and waits for nothing but `event`.
    fn relay<T>(
        &self,
        event: &backend::Event,
        record: impl FnOnce(&backend::Stream) -> Result<T>,
    ) -> Result<T> {
        let relay = &mut *lock(&self.0.relay);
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

    pub(crate) fn note_given(&self, point: Point) {
        let state = &mut lock(&self.0.state);
        state.times_given += 1;
        state.last = Some(point);
    }

    pub(crate) fn times_given(&self) -> u64 {
        lock(&self.0.state).times_given
    }

    pub(crate) fn add_giver(&self, giver: &Arc<Waits>) {
        let givers = &mut lock(&self.0.state).givers;
        givers.retain(|giver| giver.strong_count() > 0);
        givers.push(Arc::downgrade(giver));
    }

    pub(crate) fn givers(&self) -> Vec<Arc<Waits>> {
        (lock(&self.0.state).givers.iter())
            .filter_map(Weak::upgrade)
            .collect()
    }

    pub(crate) fn downgrade(&self) -> WeakSignal {
        WeakSignal(Arc::downgrade(&self.0))
    }
}

impl TimedSignal {
    /// The time from the last giving of `start` to the last giving of this. It waits for both, and
    /// so does a replay that would give either meanwhile.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let device = &self.0.0.device;
        start.check_device(device)?;
        let _turn = take_turn([self, start], Access::Read)?;
        for signal in [start, self] {
            let event = Event {
                raw: Arc::clone(signal.raw()),
                point: signal.last()?,
                device: device.clone(),
            };
            event.synchronize()?;
        }
        self.raw().since(start.raw())?.ok_or(Error::EventOrder)
    }
}

fn take_turn<const N: usize>(signals: [&Signal; N], access: Access) -> Result<Turn<'_>> {
    confined::check()?;
    let mut wants = signals.map(|signal| (signal.key(), access)).to_vec();
    wants.sort_unstable();
    wants.dedup();
    let mut turn = signals[0].0.device.turns().begin();
    turn.take_all(wants.into())?;
    Ok(turn)
}

impl WeakSignal {
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub fn is(&self, signal: &Signal) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&signal.0)
    }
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
