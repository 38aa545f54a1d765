//! The ends of intervals. A signal's event is recorded again at each replay, so its time is read at
//! once, as a distance from an anchor that is given only once.

use std::time::{Duration, Instant};

use super::clock;
use crate::{Device, Error, Result, Stream, TimedEvent, TimedSignal};

/// Within this of its anchor, an `f32` of milliseconds keeps a moment's microseconds.
const ANCHOR_LIFE: Duration = Duration::from_secs(1);

pub enum Moment {
    Event(TimedEvent),
    /// The anchor's time, plus these nanoseconds.
    Near(TimedSignal, i128),
}

impl Moment {
    /// The moment at which `start` was last given, and the moment `length` later.
    pub fn pair(anchor: TimedSignal, start: &TimedSignal, length: Duration) -> Result<[Self; 2]> {
        let offset = match start.since(&anchor) {
            Err(Error::EventOrder) => -nanos(anchor.since(start)?),
            other => nanos(other?),
        };
        Ok([offset, offset + nanos(length)].map(|offset| Self::Near(anchor.clone(), offset)))
    }
}

#[derive(Default)]
pub struct Anchors {
    /// The stream that gives the anchors. It has no other work, so an anchor waits for none.
    stream: Option<Stream>,
    last: Option<(Instant, TimedSignal)>,
}

impl Anchors {
    pub fn recent(&mut self, device: &Device) -> Result<TimedSignal> {
        if let Some((given, anchor)) = &self.last
            && given.elapsed() < ANCHOR_LIFE
        {
            return Ok(anchor.clone());
        }
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(device.stream()?),
        };
        let anchor = device.timed_signal("timeline")?;
        stream.signal(&anchor)?;
        self.last = Some((Instant::now(), anchor.clone()));
        Ok(anchor)
    }
}

/// Waits for the moments, and gives their times from the earliest.
pub fn times(moments: &[&Moment]) -> Result<Vec<Duration>> {
    let places = moments.iter().map(|moment| match moment {
        Moment::Event(event) => event.synchronize().map(|()| (&event.raw, 0)),
        Moment::Near(anchor, offset) => Ok((anchor.raw(), *offset)),
    });
    let places = places.collect::<Result<Vec<_>>>()?;
    clock::times(&places, |end, start| end.since(start))
}

fn nanos(time: Duration) -> i128 {
    time.as_nanos().cast_signed()
}
