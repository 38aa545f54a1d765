//! Events that graphs record and wait for.

use std::fmt;
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::operand::Access;
use crate::track::Point;
use crate::turns::{Hold, Turn};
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

struct Inner {
    name: String,
    raw: Arc<backend::Event>,
    /// Whoever uses this or the raw event has a turn on the signal, so that they agree.
    state: Mutex<State>,
    /// A stream that only waits for this signal.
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
        self.track.stream.record_into(signal.raw())?;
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
        let (point, device) = (self.last()?, &self.0.device);
        let relay = &mut *lock(&self.0.relay);
        let relay = match relay {
            Some(relay) => relay,
            None => relay.insert(device.backend().stream(0)?),
        };
        relay.wait(self.raw())?;
        Ok(Event {
            raw: Arc::new(relay.record(false)?),
            point,
            device: device.clone(),
        })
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

    fn times_given(&self) -> u64 {
        lock(&self.0.state).times_given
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
    turn.take(Hold::Unborrowed(wants.into()))?;
    Ok(turn)
}

/// The signals that a graph waits for, each with the times that it had been given at the last replay.
#[derive(Default)]
pub(crate) struct Waits(Vec<(Signal, AtomicU64)>);

impl Waits {
    /// For a graph that had the waits `before` an update.
    pub fn new<'a>(
        before: &Self,
        waited: impl Iterator<Item = &'a Signal>,
        given: impl Iterator<Item = &'a Signal>,
    ) -> Arc<Self> {
        let waits = waited.map(|signal| {
            let known = before.0.iter().find(|(old, _)| old.key() == signal.key());
            let seen = known.map_or(0, |(_, seen)| seen.load(Relaxed));
            (signal.clone(), AtomicU64::new(seen))
        });
        let waits = Arc::new(Self(waits.collect()));
        for signal in given {
            let givers = &mut lock(&signal.0.state).givers;
            givers.retain(|giver| giver.strong_count() > 0);
            givers.push(Arc::downgrade(&waits));
        }
        waits
    }

    pub fn signals(&self) -> impl Iterator<Item = &Signal> {
        self.0.iter().map(|(signal, _)| signal)
    }

    /// Those that have not been given since the last replay. The driver would not wait for them.
    fn unmet(&self) -> impl Iterator<Item = &Signal> {
        let waits = self.0.iter();
        let unmet = waits.filter(|(signal, seen)| signal.times_given() == seen.load(Relaxed));
        unmet.map(|(signal, _)| signal)
    }

    /// Fails unless the graph can be replayed now.
    pub fn check(self: &Arc<Self>) -> Result<(), GraphError> {
        let Some(awaited) = self.unmet().next() else {
            return Ok(());
        };
        // Follows what each giver is held up by in its turn, to see whether that leads back here.
        let (mut open, mut visited) = (vec![awaited.clone()], Vec::new());
        while let Some(signal) = open.pop() {
            let givers = lock(&signal.0.state).givers.clone();
            for giver in givers.iter().filter_map(Weak::upgrade) {
                if Arc::ptr_eq(&giver, self) {
                    return Err(GraphError::Handshake {
                        awaited: awaited.name().to_owned(),
                        given: signal.name().to_owned(),
                    });
                }
                if !visited.iter().any(|known| Arc::ptr_eq(known, &giver)) {
                    open.extend(giver.unmet().cloned());
                    visited.push(giver);
                }
            }
        }
        let signal = awaited.name().to_owned();
        Err(GraphError::WaitBeforeSignal { signal })
    }

    pub fn note_replay(&self) {
        (self.0.iter()).for_each(|(signal, seen)| seen.store(signal.times_given(), Relaxed));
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
