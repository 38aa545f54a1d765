//! Times candidates in turn, so that a drift of the clocks falls on all alike, and drops the slow ones as it goes.

use std::time::Duration;

use crate::Result;

/// How many rounds each heat has, and how many times the best time a candidate may have to be in it.
const HEATS: [(usize, f64); 3] = [(1, f64::INFINITY), (4, 1.25), (16, 1.04)];
/// A lap of short launches has enough of them for about this long, so that the events' own time hides no difference.
const LAP: Duration = Duration::from_millis(1);
const MOST_LAUNCHES: u32 = 16;
/// After the first heat, no round starts once the laps have taken this long.
const PATIENCE: Duration = Duration::from_secs(2);
/// The default stays unless another takes less than this share of its time. A smaller gain is noise.
const LEAST_GAIN: f64 = 0.99;

/// Each runner's time, and the winner. Runner 0 is the default, and `lap` gives the mean time of so many launches of one.
pub fn race(
    runners: usize,
    mut lap: impl FnMut(usize, u32) -> Result<Duration>,
) -> Result<(Vec<Duration>, usize)> {
    let launches = (LAP.div_duration_f64(lap(0, 1)?) as u32).clamp(1, MOST_LAUNCHES);
    let (mut times, mut spent) = (vec![Duration::ZERO; runners], Duration::ZERO);
    let mut left = Vec::from_iter(0..runners);
    for (rounds, reach) in HEATS {
        let best = (left.iter().map(|&runner| times[runner]).min()).unwrap_or_default();
        left.retain(|&it| {
            it == 0 || times[it] == best || times[it].div_duration_f64(best) <= reach
        });
        // Only this heat's laps count: the GPU is hotter than it was in the last.
        let mut laps = vec![Vec::new(); runners];
        for _ in 0..rounds {
            if spent > PATIENCE {
                break;
            }
            for &runner in &left {
                spent += *laps[runner].push_mut(lap(runner, launches)?) * launches;
            }
            left.reverse();
        }
        for (time, mut laps) in times.iter_mut().zip(laps) {
            laps.sort();
            *time = laps.get(laps.len() / 2).map_or(*time, |median| *median);
        }
    }
    let quickest = (left.into_iter().min_by_key(|&runner| times[runner])).unwrap_or(0);
    let gains = times[quickest] < times[0].mul_f64(LEAST_GAIN);
    Ok((times, if gains { quickest } else { 0 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner and each runner's number of laps, given its microseconds in each of those.
    fn winner(runners: usize, micros: impl Fn(usize, usize) -> u64) -> (usize, Vec<usize>) {
        let mut laps = vec![0; runners];
        let lap = |runner: usize, _| {
            laps[runner] += 1;
            Ok(Duration::from_micros(micros(runner, laps[runner])))
        };
        (race(runners, lap).expect("no lap fails").1, laps)
    }

    #[test]
    fn the_quickest_wins_and_slow_ones_drop_out() {
        let (best, laps) = winner(4, |runner, _| [1000, 900, 800, 2000][runner]);
        assert_eq!((best, &laps[1..]), (2, &[5, 21, 1][..]));
    }

    #[test]
    fn a_lucky_lap_or_a_tiny_gain_does_not_beat_the_default() {
        let lucky = |runner, lap| {
            if (runner, lap) == (1, 1) {
                500
            } else {
                1000 + 100 * runner as u64
            }
        };
        assert_eq!(winner(2, lucky).0, 0);
        assert_eq!(winner(2, |runner, _| [1000, 995][runner]).0, 0);
        assert_eq!(winner(2, |_, _| 0).0, 0);
    }

    #[test]
    fn long_kernels_get_one_round() {
        let (best, laps) = winner(2, |runner, _| [3_000_000, 2_000_000][runner]);
        assert_eq!((best, laps), (1, vec![2, 1]));
    }
}
