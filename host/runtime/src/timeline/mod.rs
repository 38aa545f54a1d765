//! Intervals of several streams on one clock, and NVTX ranges.

mod chart;
mod chrome;
mod clock;
mod moment;
mod nvtx;
mod trace;

use std::fmt;
use std::sync::{Arc, Mutex};

use self::moment::{Anchors, Moment};
pub use self::nvtx::nvtx_range;
pub use self::trace::{Interval, StreamTrace, Trace};
use crate::sync::{OrderedMutex, StreamProgress, rank};
use crate::{Device, Error, Explanation, Result, Stream, TimedSignal, lock};

/// Notes when the device runs named pieces of work, in any of its streams and from any thread.
///
/// ```
/// # use warpsmith_kernels as kernels;
/// # let device = warpsmith::Device::auto()?;
/// let timeline = device.timeline();
/// for stream in [device.stream()?, device.stream()?] {
///     let mut data = stream.zeros::<f32>(1000)?;
///     timeline.interval(&stream, "add", || stream.launch(kernels::increment(&mut data, 1.0)))?;
/// }
/// let trace = timeline.trace()?;
/// assert!(trace.overlap() <= trace.span());
/// println!("{trace}");
/// # Ok::<(), warpsmith::Error>(())
/// ```
///
/// It keeps two events for each interval until it is dropped.
pub struct Timeline {
    streams: Mutex<Vec<Row>>,
    anchors: OrderedMutex<Anchors, { rank::ANCHORS }>,
    device: Device,
}

/// One row of the trace: the intervals of a stream, or those that [`Timeline::between`] was given
/// under one name.
#[derive(Clone)]
struct Row {
    progress: Option<Arc<StreamProgress>>,
    name: String,
    intervals: Vec<Arc<Noted>>,
}

/// An interval whose times are not yet known.
struct Noted {
    name: String,
    ends: [Moment; 2],
    launches: Vec<Explanation>,
}

impl Device {
    /// A timeline with no intervals.
    pub fn timeline(&self) -> Timeline {
        Timeline {
            streams: Mutex::default(),
            anchors: OrderedMutex::default(),
            device: self.clone(),
        }
    }
}

impl Timeline {
    /// Names a stream. Otherwise they are `stream 0`, `stream 1` and so on, by first use.
    pub fn label(&self, stream: &Stream, name: &str) -> Result<()> {
        self.device.check_owns(stream.device(), "the stream")?;
        self.with_row(stream, |known| name.clone_into(&mut known.name));
        Ok(())
    }

    /// Notes the work that `submit` puts in this stream as an interval, unless it fails. It does
    /// not wait. Intervals may nest, and each is an [NVTX range](nvtx_range) too.
    ///
    /// An interval starts once the stream's earlier work has finished, and the first of its own no
    /// longer waits for other streams. A kernel's first launch includes compiling it.
    pub fn interval<T, E: From<Error>>(
        &self,
        stream: &Stream,
        name: impl fmt::Display,
        submit: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.device.check_owns(stream.device(), "the stream")?;
        let name = name.to_string();
        let submit = || stream.noting_launches(submit);
        let (events, (launches, value)) = nvtx_range(&name, || stream.bracket(submit))?;
        self.with_row(stream, |known| {
            let ends = events.map(Moment::Event);
            known.intervals.push(Arc::new(Noted {
                name,
                ends,
                launches,
            }))
        });
        Ok(value)
    }

    /// Notes the time between two signals, as each was last given, as an interval. That shows what
    /// happened inside a graph. It waits for both, so call it once that replay has ended, and
    /// before the next is submitted.
    ///
    /// Intervals with the same `row` stand together in the trace, as a stream's do.
    pub fn between(
        &self,
        row: &str,
        name: impl fmt::Display,
        start: &TimedSignal,
        end: &TimedSignal,
    ) -> Result<()> {
        start.check_device(&self.device)?;
        let length = end.since(start)?;
        let anchor = self.anchors.lock().recent(&self.device)?;
        let interval = Arc::new(Noted {
            name: name.to_string(),
            ends: Moment::pair(anchor, start, length)?,
            launches: Vec::new(),
        });
        let streams = &mut *lock(&self.streams);
        match (streams.iter_mut()).find(|known| known.progress.is_none() && known.name == row) {
            Some(known) => known.intervals.push(interval),
            None => streams.push(Row {
                progress: None,
                name: row.to_owned(),
                intervals: vec![interval],
            }),
        }
        Ok(())
    }

    /// Waits for the intervals so far, and gives their times. It reports a panic in their work as
    /// [`Stream::synchronize`] does, and can then be called again.
    pub fn trace(&self) -> Result<Trace> {
        let streams = lock(&self.streams).clone();
        let intervals = streams.iter().flat_map(|known| &known.intervals);
        let moments: Vec<_> = intervals.flat_map(|interval| &interval.ends).collect();
        let times = moment::times(&moments)?;

        let mut times = times.as_chunks().0.iter();
        let streams = streams.iter().map(|known| {
            let intervals = known.intervals.iter().zip(&mut times);
            let intervals = intervals.map(|(interval, &[start, end])| Interval {
                name: interval.name.clone(),
                launches: interval.launches.clone(),
                start,
                end: end.max(start),
            });
            StreamTrace::new(known.name.clone(), intervals.collect())
        });
        Ok(Trace {
            device: self.device.to_string(),
            streams: streams.collect(),
        })
    }

    fn with_row(&self, stream: &Stream, change: impl FnOnce(&mut Row)) {
        let streams = &mut *lock(&self.streams);
        let is_it = |known: &Row| {
            (known.progress.as_ref())
                .is_some_and(|progress| Arc::ptr_eq(progress, &stream.progress))
        };
        change(match streams.iter().position(is_it) {
            Some(index) => &mut streams[index],
            None => {
                let number = streams
                    .iter()
                    .filter(|known| known.progress.is_some())
                    .count();
                streams.push_mut(Row {
                    progress: Some(Arc::clone(&stream.progress)),
                    name: format!("stream {number}"),
                    intervals: Vec::new(),
                })
            }
        });
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline")
            .field("device", &self.device.info().id)
            .finish_non_exhaustive()
    }
}
