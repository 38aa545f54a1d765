//! The ways to check and time a case's two sides.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use warpsmith::Buffer;

use super::Rig;
use crate::expected::{Element, Expected};
use crate::race::{self, Lap, Median, Pace};
use crate::report::Outcome;

const ON_DEVICE: Duration = Duration::from_millis(200);
/// The host's clock is far noisier than the device's.
const ON_HOST: Duration = Duration::from_millis(1500);

/// One side's work, on the output that it is given.
pub trait Work<T>: FnMut(&mut Buffer<T>) -> Result<()> {}

impl<T, F: FnMut(&mut Buffer<T>) -> Result<()>> Work<T> for F {}

/// One side's work, on memory of its own.
pub trait Prepared: FnMut() -> Result<()> {}

impl<F: FnMut() -> Result<()>> Prepared for F {}

impl Rig<'_> {
    /// Checks both sides, then times them by events. Each moves `bytes`.
    pub fn race<T: Element>(
        &self,
        bytes: usize,
        expected: Expected<'_, T>,
        mut ours: impl Work<T>,
        mut peer: impl Work<T>,
    ) -> Result<Outcome> {
        let mut outcome = Outcome {
            bytes,
            ..Outcome::default()
        };
        let has_peer = outcome.note(self.check_peer(&expected, &mut peer)) == Some(true);
        let mut out = self.check_ours(&expected, &mut ours)?;
        let medians = self.by_events(1 + usize::from(has_peer), |side, pace| match side {
            0 => pace.lap(self.stream, || ours(&mut out)),
            _ => pace.lap(self.stream, || peer(&mut out)),
        })?;
        Ok(outcome.timed(&medians, &[self.case.peer.label()]))
    }

    /// As [`race`](Self::race), against a peer that needs only the driver and has another kind of output.
    pub fn race_unlike<T: Element, U: Element>(
        &self,
        bytes: usize,
        expected: Expected<'_, T>,
        ours: impl Work<T>,
        of_peer: Expected<'_, U>,
        mut peer: impl Work<U>,
    ) -> Result<Outcome> {
        let mut peers_out = of_peer.check(self.stream, &mut peer).context("the peer")?;
        // The peer keeps to its own output, and ignores the one that the race gives it.
        let untouched = Expected::rows(1, 1, |_, _| Ok(()));
        self.race(bytes, expected.but_of_the_peer(untouched), ours, |_| {
            peer(&mut peers_out)
        })
    }

    /// As [`race`](Self::race), against each form of the case's PyTorch function.
    pub fn race_torch<T: Element>(
        &self,
        bytes: usize,
        expected: Expected<'_, T>,
        mut ours: impl Work<T>,
    ) -> Result<Outcome> {
        let mut outcome = Outcome {
            bytes,
            ..Outcome::default()
        };
        let torch = self.peers.torch(self.case);
        let forms = torch
            .and_then(|torch| outcome.note(torch.check()))
            .unwrap_or_default();
        let mut out = self.check_ours(&expected, &mut ours)?;
        let medians = self.by_events(1 + forms.len(), |side, pace| match (side, torch) {
            (1.., Some(torch)) => torch.lap(side - 1, pace),
            _ => pace.lap(self.stream, || ours(&mut out)),
        })?;
        Ok(outcome.timed(&medians, &forms))
    }

    /// Times both sides by the host's clock. Each sets itself up, checks its result, and returns its
    /// work, which it does `times` times a call.
    pub fn race_on_host<Ours: Prepared, Peer: Prepared>(
        &self,
        times: usize,
        ours: impl FnOnce() -> Result<Ours>,
        peer: impl FnOnce() -> Result<Peer>,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        let peer = self.has_peer().and_then(|has| has.then(peer).transpose());
        let mut peer = outcome.note(peer).flatten();
        let mut ours = ours().context("warpsmith")?;
        let sides = 1 + usize::from(peer.is_some());
        let medians = self.by_clock(sides, times, |side| match (side, &mut peer) {
            (1.., Some(peer)) => peer(),
            _ => ours(),
        });
        self.stream.synchronize()?;
        Ok(outcome.timed(&medians, &[self.case.peer.label()]))
    }

    /// Of several kinds of work, the one that is furthest behind its peer. It prints them all.
    pub fn worst<K>(
        &self,
        kinds: impl IntoIterator<Item = (&'static str, K)>,
        run: impl Fn(K) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (mut worst, mut failures) = (Outcome::default(), Vec::new());
        for (name, kind) in kinds {
            let mut outcome = run(kind).context(name)?;
            failures.append(&mut outcome.failures);
            if let Some((ratio, us)) = outcome.ratio().zip(outcome.ours_us) {
                println!("{}, {name}: {ratio:.3}, at {us:.2} µs", self.case.name);
            }
            if (outcome.ratio(), outcome.ours_us) > (worst.ratio(), worst.ours_us) {
                worst = outcome;
            }
        }
        Ok(Outcome { failures, ..worst })
    }

    fn check_ours<T: Element>(
        &self,
        expected: &Expected<'_, T>,
        ours: impl Work<T>,
    ) -> Result<Buffer<T>> {
        expected.check(self.stream, ours).context("warpsmith")
    }

    /// Returns whether the peer is installed.
    pub fn check_peer<T: Element>(
        &self,
        expected: &Expected<'_, T>,
        peer: impl Work<T>,
    ) -> Result<bool> {
        if !self.has_peer()? {
            return Ok(false);
        }
        expected.of_peer().check(self.stream, peer).map(|_| true)
    }

    /// Each call of `work` finds the stream idle, and does a side's work `times` times.
    fn by_clock(
        &self,
        sides: usize,
        times: usize,
        mut work: impl FnMut(usize) -> Result<()>,
    ) -> Vec<Median> {
        if !self.is_gpu() {
            return Vec::new();
        }
        race::race(&self.case.name, sides, ON_HOST, |side| {
            self.stream.synchronize()?;
            let start = Instant::now();
            work(side)?;
            Ok(Lap {
                time: start.elapsed() / u32::try_from(times)?,
                is_late: false,
            })
        })
    }

    fn by_events(
        &self,
        sides: usize,
        mut lap: impl FnMut(usize, Pace) -> Result<Lap>,
    ) -> Result<Vec<Median>> {
        if !self.is_gpu() {
            return Ok(Vec::new());
        }
        let mut trial = Pace::SINGLE;
        let pace = Pace::for_launches_of(trial.time(|pace| lap(0, pace))?.time);
        let mut paces = vec![pace; sides];
        Ok(race::race(&self.case.name, sides, ON_DEVICE, |side| {
            paces[side].time(|pace| lap(side, pace))
        }))
    }
}
