//! Latencies that two sides take turns to measure.
//!
//! A figure is the median of the rounds' percentiles, so that one burst of noise on the host does not
//! decide it.

use std::time::Duration;

use warpsmith::realtime::Latencies;

use crate::race::Median;

pub const ROUNDS: usize = 15;

/// Ours, and then the peer's.
pub struct Rounds {
    percent: f64,
    sides: [(Latencies, Vec<Duration>); 2],
}

impl Rounds {
    pub fn new(percent: f64) -> Self {
        Self {
            percent,
            sides: Default::default(),
        }
    }

    /// The side of each turn, in alternating order.
    pub fn turns(rounds: usize) -> impl Iterator<Item = usize> {
        [0, 1, 1, 0].into_iter().cycle().take(2 * rounds)
    }

    /// The first twentieth of a round is dropped.
    pub fn add(&mut self, side: usize, times: &[Duration]) {
        let ((all, percentiles), mut round) = (&mut self.sides[side], Latencies::default());
        for &time in &times[times.len() / 20..] {
            all.record(time);
            round.record(time);
        }
        percentiles.push(round.percentile(self.percent));
    }

    /// It prints the percentiles of all rounds together, too.
    pub fn medians(self, has_peer: bool) -> Vec<Median> {
        let sides = ["ours", "peer"].into_iter().zip(self.sides);
        let sides = sides.take(1 + usize::from(has_peer));
        Vec::from_iter(sides.map(|(name, (all, mut percentiles))| {
            println!("{name}, all rounds: {all}");
            percentiles.sort();
            Median {
                us: percentiles[percentiles.len() / 2].as_secs_f64() * 1e6,
                is_late: false,
            }
        }))
    }
}

/// Times as the peers give them.
pub fn from_micros(times: &[f32]) -> Vec<Duration> {
    Vec::from_iter(times.iter().map(|us| Duration::from_secs_f32(us / 1e6)))
}
