//! A trace in the Trace Event Format.

use std::time::Duration;

use miniserde::{Serialize, json};

use super::{Interval, Trace};

/// The device is the process, and its streams are threads.
const PROCESS: u32 = 1;

#[derive(Serialize)]
struct File<'a> {
    #[serde(rename = "traceEvents")]
    events: Vec<Box<dyn Serialize + 'a>>,
}

#[derive(Serialize)]
struct Complete<'a> {
    ph: &'a str,
    pid: u32,
    tid: u64,
    name: &'a str,
    ts: f64,
    dur: f64,
    args: Launches,
}

#[derive(Serialize)]
struct Launches {
    launches: Vec<String>,
}

#[derive(Serialize)]
struct Metadata<'a> {
    ph: &'a str,
    pid: u32,
    tid: u64,
    name: &'a str,
    args: Name<'a>,
}

#[derive(Serialize)]
struct Name<'a> {
    name: &'a str,
}

impl Trace {
    /// The trace as JSON in Chrome's Trace Event Format, which Perfetto opens.
    pub fn to_chrome_trace(&self) -> String {
        let mut events = vec![metadata("process_name", 0, &self.device)];
        let rows = self.streams.iter().flat_map(|stream| {
            let rows = rows(stream.intervals()).into_iter();
            rows.map(|row| (stream.name(), row))
        });
        for (tid, (name, row)) in (1..).zip(rows) {
            events.push(metadata("thread_name", tid, name));
            for Interval {
                name,
                start,
                end,
                launches,
            } in row
            {
                events.push(Box::new(Complete {
                    ph: "X",
                    pid: PROCESS,
                    tid,
                    name,
                    ts: microseconds(*start),
                    dur: microseconds(*end - *start),
                    args: Launches {
                        launches: launches.iter().map(ToString::to_string).collect(),
                    },
                }));
            }
        }
        json::to_string(&File { events })
    }
}

fn metadata<'a>(kind: &'a str, tid: u64, name: &'a str) -> Box<dyn Serialize + 'a> {
    Box::new(Metadata {
        ph: "M",
        pid: PROCESS,
        tid,
        name: kind,
        args: Name { name },
    })
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

/// The format wants a thread's intervals to nest. Host threads that share a stream can make some
/// that cross, and those go in further rows.
fn rows(intervals: &[Interval]) -> Vec<Vec<&Interval>> {
    // Each with the ends of the intervals that are open in it, the innermost last.
    let mut rows = vec![(Vec::new(), Vec::new())];
    for interval in intervals {
        let fitting = rows.iter_mut().position(|(_, open)| {
            while open.pop_if(|end| *end <= interval.start).is_some() {}
            open.last().is_none_or(|end| interval.end <= *end)
        });
        let (row, open) = match fitting {
            Some(index) => &mut rows[index],
            None => rows.push_mut(Default::default()),
        };
        row.push(interval);
        open.push(interval.end);
    }
    rows.into_iter().map(|(row, _)| row).collect()
}

#[cfg(test)]
mod tests {
    use super::super::trace::tests::trace;
    use super::*;

    #[test]
    fn only_an_interval_that_crosses_another_gets_a_row_of_its_own() {
        let trace = trace(&[("", &[(0, 10), (0, 4), (4, 10), (8, 12), (10, 15)])]);
        let names: Vec<Vec<_>> = (rows(trace.streams()[0].intervals()).iter())
            .map(|row| row.iter().map(|interval| &interval.name[..]).collect())
            .collect();
        let first = vec!["0 to 10", "0 to 4", "4 to 10", "10 to 15"];
        assert_eq!(names, [first, vec!["8 to 12"]]);
    }
}
