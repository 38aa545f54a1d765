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
    /// The last giving of `start`, and the moment `length` later.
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
    /// It does nothing else, so an anchor waits for no work.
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
    let events: Vec<_> = places.iter().map(|&(event, _)| event).collect();
    let times = clock::times(&events, |end, start| end.since(start))?;
    let times = (times.into_iter().zip(places)).map(|(time, (_, offset))| nanos(time) + offset);
    let times = Vec::from_iter(times);
    let earliest = times.iter().copied().min().unwrap_or_default();
    let from_earliest = |time: i128| Duration::from_nanos((time - earliest) as u64);
    Ok(times.into_iter().map(from_earliest).collect())
}

fn nanos(time: Duration) -> i128 {
    time.as_nanos().cast_signed()
}
