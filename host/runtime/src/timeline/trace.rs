//! What a timeline measured.

use std::cmp::Reverse;
use std::time::Duration;

use rangemap::RangeSet;

use crate::Explanation;

/// The times of a [`Timeline`](crate::Timeline)'s intervals, counted from the start of the earliest.
///
/// It displays as a chart with a row for each stream. `{:100}` gives that 100 columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub(super) device: String,
    pub(super) streams: Vec<StreamTrace>,
}

/// One stream of a [`Trace`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamTrace {
    name: String,
    intervals: Vec<Interval>,
}

/// When a stream was running some work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interval {
    /// The name that it was given.
    pub name: String,
    /// When the work could start.
    pub start: Duration,
    /// When it had finished.
    pub end: Duration,
    /// How each kernel was launched that its stream was given meanwhile. A graph's are in [its DOT](crate::Graph::to_dot).
    pub launches: Vec<Explanation>,
}

impl Trace {
    /// The streams, in the order of their first use.
    pub fn streams(&self) -> &[StreamTrace] {
        &self.streams
    }

    /// The time from the first start to the last end.
    pub fn span(&self) -> Duration {
        let intervals = self.streams.iter().flat_map(StreamTrace::intervals);
        let ends = intervals.map(|interval| interval.end);
        ends.max().unwrap_or_default()
    }

    /// The time for which two or more streams were busy at once.
    pub fn overlap(&self) -> Duration {
        let runs = self.streams.iter().flat_map(StreamTrace::runs);
        let mut changes: Vec<_> = runs
            .flat_map(|run| [(run.start, 1), (run.end, -1)])
            .collect();
        changes.sort_unstable();
        let (mut busy, mut overlap) = (0_isize, Duration::ZERO);
        for &[(from, change), (to, _)] in changes.array_windows() {
            busy += change;
            if busy >= 2 {
                overlap += to - from;
            }
        }
        overlap
    }
}

impl StreamTrace {
    pub(super) fn new(name: String, mut intervals: Vec<Interval>) -> Self {
        intervals.sort_by_key(|interval| (interval.start, Reverse(interval.end)));
        Self { name, intervals }
    }

    /// Its [label](crate::Timeline::label).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its intervals by their starts, each before those that it holds.
    pub fn intervals(&self) -> &[Interval] {
        &self.intervals
    }

    /// The time that lies in any of its intervals.
    pub fn busy(&self) -> Duration {
        self.runs().iter().map(|run| run.end - run.start).sum()
    }

    /// The stretches in which it was busy, in order and apart.
    pub(super) fn runs(&self) -> RangeSet<Duration> {
        let ranges = self.intervals.iter().map(|each| each.start..each.end);
        ranges.filter(|range| !range.is_empty()).collect()
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Each stream's name, and its intervals in microseconds.
    pub fn trace(streams: &[(&str, &[(u64, u64)])]) -> Trace {
        let streams = streams.iter().map(|(name, intervals)| {
            let intervals = intervals.iter().map(|&(start, end)| Interval {
                name: format!("{start} to {end}"),
                start: Duration::from_micros(start),
                end: Duration::from_micros(end),
                launches: Vec::new(),
            });
            StreamTrace::new((*name).to_owned(), intervals.collect())
        });
        Trace {
            device: String::new(),
            streams: streams.collect(),
        }
    }

    #[test]
    fn overlap_counts_each_moment_once_and_only_between_streams() {
        let trace = trace(&[
            ("nested and crossed", &[(2, 5), (0, 10), (8, 12), (30, 31)]),
            ("b", &[(6, 20), (25, 25)]),
            ("c", &[(9, 14), (20, 30)]),
        ]);
        let busy = trace
            .streams()
            .iter()
            .map(|stream| stream.busy().as_micros());
        assert_eq!(Vec::from_iter(busy), [13, 14, 15]);
        assert_eq!(trace.overlap().as_micros(), 14 - 6);
        assert_eq!(trace.span().as_micros(), 31);
    }
}
