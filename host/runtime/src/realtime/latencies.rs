//! How long frames took, as numbers and as a picture.

use std::fmt::{self, Write};
use std::time::Duration;

use histogram::Histogram;

/// A longer time counts as this in the percentiles.
const LONGEST: u64 = 3_600_000_000_000;
/// A time is kept to one part in two to this power.
const PRECISION: u8 = 10;
const BAR: usize = 40;

/// Times, kept to three digits. Recording one allocates nothing.
#[derive(Clone)]
pub struct Latencies {
    nanoseconds: Histogram,
    max: Duration,
}

/// What became of a schedule's frames.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// How many there were.
    pub frames: u64,
    /// How many of them were late.
    pub misses: u64,
    /// How many of the late ones never reached the device.
    pub dropped: u64,
    /// For each, the time from when it was due until the host saw the device's result, even if it was
    /// given up. A frame that never reached the device counts until the next result that came.
    pub latencies: Latencies,
}

impl Default for Latencies {
    fn default() -> Self {
        Self {
            nanoseconds: Histogram::new(PRECISION, LONGEST.ilog2() as u8 + 1)
                .expect("the bounds are valid"),
            max: Duration::ZERO,
        }
    }
}

impl Latencies {
    /// Adds a time.
    pub fn record(&mut self, time: Duration) {
        // It refuses only what is beyond its range.
        _ = (self.nanoseconds).increment(time.as_nanos().min(LONGEST.into()) as u64);
        self.max = self.max.max(time);
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.nanoseconds.as_slice().iter().sum()
    }

    /// The time that this percentage of them did not exceed. It is zero if there are none.
    pub fn percentile(&self, percent: f64) -> Duration {
        let bucket = (self.nanoseconds).quantile_bucket((percent / 100.0).clamp(0.0, 1.0));
        let nanoseconds = bucket.ok().flatten().map_or(0, |bucket| bucket.end());
        Duration::from_nanos(nanoseconds).min(self.max)
    }

    /// The longest, exactly.
    pub fn max(&self) -> Duration {
        self.max
    }

    /// A row of text for each range of times, from the shortest that occurs to the longest. The bars
    /// grow with the logarithm of their counts, so that a single slow frame shows.
    pub fn histogram(&self) -> String {
        let steps = |decade| [10, 15, 20, 30, 50, 70].map(|step| step * 10_u64.pow(decade));
        let edges = Vec::from_iter([0].into_iter().chain((0..12).flat_map(steps)));
        let mut counts = vec![0; edges.len()];
        for bucket in &self.nanoseconds {
            let row = edges.partition_point(|&edge| edge <= bucket.end()) - 1;
            counts[row] += bucket.count();
        }
        let height = |count: u64| (count as f64).ln_1p();
        let tallest = height(counts.iter().copied().max().unwrap_or(0));
        let first = counts.iter().position(|&count| count > 0).unwrap_or(0);
        let end = (counts.iter().rposition(|&count| count > 0)).map_or(0, |last| last + 1);
        let mut text = String::new();
        for (&edge, &count) in edges.iter().zip(&counts).take(end).skip(first) {
            let bar = "#".repeat((BAR as f64 * height(count) / tallest).ceil() as usize);
            let edge = format!("{:?}", Duration::from_nanos(edge));
            _ = writeln!(text, "from {edge:>6} |{bar:BAR$}| {count}");
        }
        text
    }
}

impl fmt::Display for Latencies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for percent in [50.0, 99.0, 99.9] {
            write!(f, "p{percent} {:.1?}, ", self.percentile(percent))?;
        }
        write!(f, "max {:.1?}", self.max)
    }
}

impl fmt::Debug for Latencies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Latencies({self})")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} frames late; {}",
            self.misses, self.frames, self.latencies
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(times: impl IntoIterator<Item = u64>) -> Latencies {
        let mut latencies = Latencies::default();
        (times.into_iter()).for_each(|time| latencies.record(Duration::from_nanos(time)));
        latencies
    }

    #[test]
    fn percentiles_are_right_to_three_digits() {
        let latencies = of((1..=10_000).map(|step| step * 100));
        for (percent, expected) in [(50.0, 500e-6), (99.0, 990e-6), (99.9, 999e-6)] {
            let error = latencies.percentile(percent).as_secs_f64() / expected - 1.0;
            assert!((0.0..=1.2e-3).contains(&error), "p{percent}: {error}");
        }
        assert_eq!(latencies.max(), Duration::from_millis(1));
    }

    #[test]
    fn one_slow_frame_shows_in_the_histogram() {
        let text = of([3_900; 9_999].into_iter().chain([12_000])).histogram();
        let rows: Vec<_> = text.lines().map(str::trim_end).collect();
        let row = |edge: &str, bar: usize, count| {
            format!("from {edge:>6} |{:40}| {count}", "#".repeat(bar))
        };
        assert_eq!(
            rows,
            [
                row("3µs", 40, 9999),
                row("5µs", 0, 0),
                row("7µs", 0, 0),
                row("10µs", 4, 1)
            ]
        );
    }

    #[test]
    fn no_time_and_the_longest_are_both_kept() {
        assert_eq!(of([]).histogram(), "");
        assert_eq!(of([]).percentile(99.0), Duration::ZERO);
        let extremes = of([0, u64::MAX]);
        assert_eq!(
            (extremes.count(), extremes.max()),
            (2, Duration::from_nanos(u64::MAX))
        );
        assert!(extremes.histogram().ends_with("| 1\n"));
    }
}
