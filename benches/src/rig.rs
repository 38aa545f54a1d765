//! What a case is written with: its data, its two sides, and the ways to time them.

use std::ffi::CString;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use warpsmith::{Buffer, Call, Kernel, Stream};

use crate::cases::Case;
use crate::data::{Data, Input, Stock};
use crate::expected::{Element, Expected};
use crate::peers::{Args, Peers};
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

pub struct Rig<'a> {
    pub case: &'a Case,
    pub stream: &'a Stream,
    stock: &'a Stock<'a>,
    peers: &'a Peers,
}

impl<'a> Rig<'a> {
    pub fn new(case: &'a Case, stream: &'a Stream, stock: &'a Stock<'a>, peers: &'a Peers) -> Self {
        Self {
            case,
            stream,
            stock,
            peers,
        }
    }

    fn is_gpu(&self) -> bool {
        self.stream.device().is_gpu()
    }

    /// `len` on a GPU, and a length that is quick to check on the emulator.
    pub fn len(&self, len: usize) -> usize {
        self.size(len, 20_000)
    }

    /// `size` on a GPU. On the emulator it is about `small`, and as ragged.
    pub fn size(&self, size: usize, small: usize) -> usize {
        if self.is_gpu() {
            size
        } else {
            size.min(small + size % 4)
        }
    }

    /// Random values from -1 to 1, which the cases share.
    pub fn a(&self, len: usize) -> Result<Input<'a, f32>> {
        self.stock.first(0, len)
    }

    /// Others like [`a`](Self::a).
    pub fn b(&self, len: usize) -> Result<Input<'a, f32>> {
        self.stock.first(1, len)
    }

    /// Random values for this case alone.
    pub fn random<T: Element>(
        &self,
        len: usize,
        seed: u64,
        value: impl Fn(&mut Rng) -> T + Sync,
    ) -> Result<Data<T>> {
        Data::random(self.stream, len, seed, value)
    }

    #[inline]
    pub fn launch(&self, call: Call<'_>) -> Result<()> {
        Ok(self.stream.launch(call)?)
    }

    /// The module that this GPU takes for a kernel, for a peer to load.
    pub fn ptx_of(&self, kernel: &Kernel) -> Result<CString> {
        let (major, minor) =
            (self.stream.device().info().compute_capability).context("the peers need a GPU")?;
        let ptx = kernel.ptx_for(10 * major + minor);
        Ok(CString::new(
            ptx.context("the stock kernels are embedded")?,
        )?)
    }

    /// Calls a `PEER` function of the case's CUDA C++, with the stream and then `args`.
    pub fn cuda(&self, function: &str, args: impl Args) -> Result<()> {
        let library = self.peers.library(self.case, self.stream)?;
        library
            .context("the case has no CUDA C++")?
            .call(function, self.stream, args)
    }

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

    /// As [`race`](Self::race), by the host's clock. Each side does its work `times` times a call.
    pub fn race_on_host<T: Element>(
        &self,
        times: usize,
        expected: Expected<'_, T>,
        mut ours: impl Work<T>,
        mut peer: impl Work<T>,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        let has_peer = outcome.note(self.check_peer(&expected, &mut peer)) == Some(true);
        let mut out = self.check_ours(&expected, &mut ours)?;
        let medians = self.by_clock(1 + usize::from(has_peer), times, |side| match side {
            0 => ours(&mut out),
            _ => peer(&mut out),
        });
        Ok(outcome.timed(&medians, &[self.case.peer.label()]))
    }

    /// As [`race_on_host`](Self::race_on_host), for work that is tied to its memory. Each side sets
    /// itself up, checks its result, and returns its work.
    pub fn race_prepared<Ours: Prepared, Peer: Prepared>(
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

    /// Times our side on the emulator. Criterion alone reports it, since the table is of GPUs.
    pub fn race_alone<T: Element>(
        &self,
        expected: Expected<'_, T>,
        mut ours: impl Work<T>,
    ) -> Result<Outcome> {
        let mut out = self.check_ours(&expected, &mut ours)?;
        let pace = Pace { lead: 0, batch: 1 };
        race::race(&self.case.name, 1, ON_HOST, |_| {
            pace.lap(self.stream, || ours(&mut out))
        });
        Ok(Outcome::default())
    }

    fn check_ours<T: Element>(
        &self,
        expected: &Expected<'_, T>,
        ours: impl Work<T>,
    ) -> Result<Buffer<T>> {
        expected.check(self.stream, ours).context("warpsmith")
    }

    /// Returns whether the peer is installed.
    fn check_peer<T: Element>(
        &self,
        expected: &Expected<'_, T>,
        peer: impl Work<T>,
    ) -> Result<bool> {
        if !self.has_peer()? {
            return Ok(false);
        }
        expected.of_peer().check(self.stream, peer).map(|_| true)
    }

    pub fn has_peer(&self) -> Result<bool> {
        Ok(!self.case.peer.is_cuda() || self.peers.library(self.case, self.stream)?.is_some())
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
        let batch = race::batch_for(race::on_device(1, |pace| lap(0, pace))?.time);
        Ok(race::race(&self.case.name, sides, ON_DEVICE, |side| {
            race::on_device(batch, |pace| lap(side, pace))
        }))
    }
}
