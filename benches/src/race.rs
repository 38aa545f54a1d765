//! Times warpsmith and its peers in turn, under criterion.

use std::time::Duration;

use anyhow::Result;
use criterion::{Criterion, SamplingMode};
use warpsmith::Stream;
use warpsmith_fixtures::frames::occupy;

/// The shortest hold and the longest, in cycles: about 0.5 ms and 70 ms.
const HOLDS: [u32; 2] = [1 << 20, 1 << 27];

/// One turn on the device: a kernel that spins for `hold` cycles, `batch` launches to warm up, an
/// event, `batch` launches, an event.
#[derive(Clone, Copy)]
pub struct Pace {
    pub hold: u32,
    pub batch: u32,
}

#[derive(Clone, Copy)]
pub struct Lap {
    pub time: Duration,
    /// The device reached the first event before the host had submitted the second, so it may
    /// have waited for the host.
    pub is_late: bool,
}

impl Pace {
    pub const SINGLE: Self = Self { hold: 0, batch: 1 };

    /// Short launches are timed in batches, so that the events' own microseconds do not hide a difference.
    pub fn for_launches_of(time: Duration) -> Self {
        let is_short = time < Duration::from_micros(150);
        Self {
            hold: 0,
            batch: if is_short { 16 } else { 1 },
        }
    }

    /// `pytorch.py` has the twin of this.
    pub fn lap(self, stream: &Stream, mut work: impl FnMut() -> Result<()>) -> Result<Lap> {
        if self.hold > 0 {
            stream.launch(occupy(self.hold).grid(1))?;
        }
        (0..self.batch).try_for_each(|_| work())?;
        let start = stream.record_timed()?;
        (0..self.batch).try_for_each(|_| work())?;
        let end = stream.record_timed()?;
        let is_late = start.is_done()?;
        let time = end.since(&start)?;
        Ok(Lap { time, is_late })
    }

    /// The time of one launch. A late lap is run again behind a longer hold, which later laps keep.
    pub fn time(&mut self, mut lap: impl FnMut(Self) -> Result<Lap>) -> Result<Lap> {
        let [shortest, longest] = HOLDS;
        loop {
            let Lap { time, is_late } = lap(*self)?;
            if !is_late || self.hold == longest {
                let time = time / self.batch;
                return Ok(Lap { time, is_late });
            }
            self.hold = (2 * self.hold).clamp(shortest, longest);
        }
    }
}

pub struct Median {
    pub us: f64,
    /// Most of the laps were late.
    pub is_late: bool,
}

/// Runs sides `0..sides` in turn, and returns their medians. Criterion samples side 0, which is ours.
///
/// Every iteration runs them all, in alternating order, so a drift in the clocks or in the host's
/// load falls on all alike.
pub fn race(
    case: &str,
    sides: usize,
    duration: Duration,
    mut turn: impl FnMut(usize) -> Result<Lap>,
) -> Vec<Median> {
    let mut laps = vec![Vec::new(); sides];
    let mut order: Vec<_> = (0..sides).collect();
    let mut iteration = || {
        order.reverse();
        for &side in &order {
            laps[side].push(turn(side).expect("the same work passed its check"));
        }
        laps[0].last().expect("it has just run").time
    };
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(duration / 8)
        .measurement_time(duration);
    criterion
        .benchmark_group(case)
        .sampling_mode(SamplingMode::Flat)
        .bench_function("warpsmith", |bencher| {
            bencher.iter_custom(|iterations| (0..iterations).map(|_| iteration()).sum());
        });
    laps.into_iter().map(median).collect()
}

fn median(mut laps: Vec<Lap>) -> Median {
    laps.sort_by_key(|lap| lap.time);
    Median {
        us: laps[laps.len() / 2].time.as_secs_f64() * 1e6,
        is_late: laps.iter().filter(|lap| lap.is_late).count() > laps.len() / 2,
    }
}
