//! What a case is written with: its data, and the calls of its two sides.

mod races;

use std::cell::Cell;
use std::ffi::CString;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use warpsmith::{Call, Kernel, Stream};

pub use self::races::Prepared;
use crate::cases::Case;
use crate::data::{Data, Input, Stock};
use crate::expected::Element;
use crate::peers::{Args, Peers};

pub struct Rig<'a> {
    pub case: &'a Case,
    pub stream: &'a Stream,
    stock: &'a Stock<'a>,
    peers: &'a Peers,
    /// Where the emulator itself is timed: the case's size, and the time of its latest launch.
    timing: Option<(usize, &'a Cell<Duration>)>,
}

impl<'a> Rig<'a> {
    pub fn new(case: &'a Case, stream: &'a Stream, stock: &'a Stock<'a>, peers: &'a Peers) -> Self {
        Self {
            case,
            stream,
            stock,
            peers,
            timing: None,
        }
    }

    /// A rig that runs `case` at this size, and leaves the time of its last launch, which is ours, in `time`.
    pub fn timing(&self, case: &'a Case, size: usize, time: &'a Cell<Duration>) -> Self {
        Self {
            case,
            timing: Some((size, time)),
            ..*self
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
        match self.timing {
            Some((size, _)) => size,
            None if self.is_gpu() => size,
            None => size.min(small + size % 4),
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
        match self.timing {
            None => Ok(self.stream.launch(call)?),
            Some((_, time)) => self.launch_and_time(call, time),
        }
    }

    #[cold]
    fn launch_and_time(&self, call: Call<'_>, time: &Cell<Duration>) -> Result<()> {
        self.stream.synchronize()?;
        let start = Instant::now();
        self.stream.launch(call)?;
        self.stream.synchronize()?;
        time.set(start.elapsed());
        Ok(())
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

    /// The error of a product's PyTorch peer, once that has been checked.
    pub fn peer_error(&self) -> Result<f64> {
        (self
            .peers
            .torch(self.case)
            .context("the case has no PyTorch")?)
        .error()
    }

    pub fn has_peer(&self) -> Result<bool> {
        Ok(!self.case.peer.is_cuda() || self.peers.library(self.case, self.stream)?.is_some())
    }
}
