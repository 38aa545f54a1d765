//! What the tests of streams and graphs share.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use warpsmith::{Arg, Buffer, Call, Device, Function, Readable, Stream, Writable, emulator};
use warpsmith_fixtures::owned;

pub const SCALE: &str = include_str!("ptx/scale.ptx");
pub const LEN: usize = 64;
/// Bounds a wait that only a bug makes long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Asserts that a call failed with an error of this pattern, and gives the error.
macro_rules! fails {
    ($result:expr, $pattern:pat) => {
        match $result {
            Err(error @ $pattern) => error,
            other => panic!("expected {}, and got {other:?}", stringify!($pattern)),
        }
    };
}
pub(crate) use fails;

/// Runs a scenario on a GPU, or on emulators that order independent work in many ways.
pub fn on_each_schedule(
    device: &Device,
    scenario: impl Fn(&Device, [Stream; 3]) -> Result<()>,
) -> Result<()> {
    let seeded = |seed| Device::emulator_with(emulator::Config::default().seed(seed));
    for round in 0..if device.is_gpu() { 3 } else { 24 } {
        let device = if device.is_gpu() {
            device.clone()
        } else {
            seeded(round)?
        };
        scenario(&device, streams(&device)?)?;
    }
    Ok(())
}

pub fn streams(device: &Device) -> Result<[Stream; 3]> {
    Ok([device.stream()?, device.stream()?, device.stream()?])
}

/// A copy that reads its input late: on a GPU, long after the host has submitted what follows.
pub fn slow_copy<'a>(
    device: &Device,
    from: &'a dyn Readable<u32>,
    to: &'a mut dyn Writable<u32>,
) -> Call<'a> {
    owned::slow_copy(if device.is_gpu() { 200_000 } else { 200 }, from, to)
}

pub fn holding(stream: &Stream, value: u32) -> Result<Buffer<u32>> {
    Ok(stream.upload(&[value; LEN])?)
}

/// The value that all elements have.
pub fn value_of(stream: &Stream, memory: &impl Readable<u32>) -> Result<u32> {
    let all = stream.download(memory)?;
    assert!(all.iter().all(|value| *value == all[0]), "{all:?}");
    Ok(all[0])
}

/// A kernel of another compiler's: `scale(factor: f32, input, len: u32, out)`.
pub fn scale(device: &Device) -> warpsmith::Result<Function> {
    device.load(SCALE)?.function("scale")
}

/// Its arguments, for three elements.
pub fn scaling<'a>(factor: f32, input: &'a Buffer<f32>, out: &'a mut Buffer<f32>) -> [Arg<'a>; 4] {
    [
        Arg::value(factor),
        Arg::pointer(input),
        Arg::value(3_u32),
        Arg::pointer_mut(out),
    ]
}

/// Holds work back until it is dropped. A GPU's streams share a few hardware queues and one thread
/// for callbacks, so a test that shuts one needs a process to itself.
pub struct Gate(#[expect(dead_code, reason = "dropping it is the message")] Sender<()>);

impl Gate {
    /// A gate, and the callback that waits at it.
    pub fn new() -> (Self, impl FnMut() + Send) {
        let (sender, receiver) = mpsc::channel();
        (Self(sender), move || {
            _ = receiver.recv_timeout(2 * PATIENCE)
        })
    }

    pub fn shut(stream: &Stream) -> Result<Self> {
        let (gate, mut wait) = Self::new();
        stream.call(move |_| wait())?;
        Ok(gate)
    }
}

fn resident_bytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    Ok(line
        .context("no VmRSS")?
        .trim_end_matches("kB")
        .trim()
        .parse::<u64>()?
        << 10)
}

/// Runs `step` that often on a GPU, after a tenth as many to warm up, and returns how often in all.
///
/// The emulator shares its process with other tests, so there only the device's memory counts.
/// Queues keep the room of their longest backlog, so `step` must keep the backlog short.
pub fn assert_flat(
    device: &Device,
    times: u32,
    mut step: impl FnMut(u32) -> Result<()>,
) -> Result<u32> {
    let times = if device.is_gpu() { times } else { 500 };
    let mut run = |count| {
        (0..count).try_for_each(&mut step)?;
        device.synchronize()?;
        anyhow::Ok([resident_bytes()?, device.memory_in_use()?])
    };
    let (before, after) = (run(times / 10)?, run(times)?);
    let allowed = match device.is_gpu() {
        true => [before[0] + (2 << 20), before[1]],
        false => [u64::MAX, before[1] + (16 << 10)],
    };
    ensure!(
        after[0] <= allowed[0] && after[1] <= allowed[1],
        "in {times} steps on {device}, host and device bytes grew from {before:?} to {after:?}"
    );
    Ok(times + times / 10)
}
