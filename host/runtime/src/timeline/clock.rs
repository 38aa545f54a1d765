//! Puts events on one clock.
//!
//! The driver gives only the time between two events, as an `f32` of milliseconds, which after 16
//! seconds no longer tells microseconds apart. So times from one base serve only to sort the
//! events, and the clock is the sum of the short steps between neighbours.

use std::time::Duration;

use crate::{Error, Result};

/// Each moment's time since the earliest. A moment is an event, plus some nanoseconds.
/// `since(end, start)` is `None` if `start` is the later.
pub fn times<E>(
    moments: &[(E, i128)],
    since: impl Fn(&E, &E) -> Result<Option<Duration>>,
) -> Result<Vec<Duration>> {
    let nanos = |from: usize, to: usize| -> Result<i128> {
        let (from, to) = (&moments[from].0, &moments[to].0);
        Ok(match since(to, from)? {
            Some(ahead) => ahead.as_nanos() as i128,
            None => -(since(from, to)?.ok_or(Error::EventOrder)?.as_nanos() as i128),
        })
    };
    let rough = (0..moments.len()).map(|event| Ok((nanos(0, event)?, event)));
    let mut rough = rough.collect::<Result<Vec<_>>>()?;
    rough.sort_unstable();

    let mut times = vec![0; moments.len()];
    for &[(_, from), (_, to)] in rough.array_windows() {
        times[to] = times[from] + nanos(from, to)?;
    }
    (times.iter_mut().zip(moments)).for_each(|(time, (_, offset))| *time += offset);
    let earliest = times.iter().min().copied().unwrap_or(0);
    let since_earliest = |time: i128| Duration::from_nanos_u128(time.abs_diff(earliest));
    Ok(times.into_iter().map(since_earliest).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Events are nanoseconds, and their differences are rounded as the driver rounds them.
    fn through_f32(events: &[i64]) -> Vec<i64> {
        let since = |end: &i64, start: &i64| {
            let milliseconds = ((end - start) as f64 / 1e6) as f32;
            Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).ok())
        };
        let moments = Vec::from_iter(events.iter().map(|&event| (event, 0)));
        let times = times(&moments, since).unwrap().into_iter();
        times.map(|time| time.as_nanos() as i64).collect()
    }

    #[test]
    fn the_first_event_need_not_be_the_earliest() {
        assert_eq!(through_f32(&[700, 900, 100, 700]), [600, 800, 0, 600]);
        assert_eq!(through_f32(&[]), []);
    }

    #[test]
    fn events_an_hour_in_keep_their_microseconds() {
        // At an hour an `f32` of milliseconds has steps of 250 µs, so these look alike from the first.
        const HOUR: i64 = 3_600_000_000_000;
        let late = [40_032, 1024, 0, 9_000_512, 2048];
        let events: Vec<_> = [0].into_iter().chain(late.map(|at| HOUR + at)).collect();
        let times = through_f32(&events);
        assert!((times[3] - HOUR).abs() <= 125_000);
        for (time, at) in times[1..].iter().zip(late) {
            assert!((time - times[3] - at).abs() <= 1, "{times:?}");
        }
    }
}
