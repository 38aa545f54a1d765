//! A loop that calibrates a sensor's 4 KiB frames, in either engine.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use warpsmith::Stream;
use warpsmith::realtime::{Engine, FrameLoop, Late, Layout, Paced, Report, Schedule};
use warpsmith_example_kernels::{calibrated, sensor, sensor_frames};

const PIXELS: usize = 1024;
const DARK: f32 = 3.5;

/// Each engine's name, and what runs it in a stream for some frames.
#[allow(clippy::type_complexity)]
pub const ENGINES: [(&str, fn(Stream, u64) -> Result<Report>); 2] =
    [("graph", replayed), ("resident", resident)];

/// The period and the deadline. The emulator is far slower.
pub fn timing(is_gpu: bool) -> [Duration; 2] {
    if is_gpu { [100, 50] } else { [5000, 5000] }.map(Duration::from_micros)
}

fn replayed(stream: Stream, count: u64) -> Result<Report> {
    let (is_gpu, dark) = (stream.device().is_gpu(), stream.upload(&[DARK; PIXELS])?);
    // The kernel reads and writes the slot in place, so nothing is copied.
    let mut frames = FrameLoop::replayed([stream], Layout::new(PIXELS, PIXELS), |graph, slot| {
        graph.launch(sensor(slot.input, &dark, 1.0, slot.output))
    })?;
    run(&mut frames, is_gpu, count, |paced, gain| {
        paced.update(|graph, slot, node| {
            graph.set(*node, sensor(slot.input, &dark, gain, slot.output))
        })
    })
}

fn resident(stream: Stream, count: u64) -> Result<Report> {
    let (is_gpu, dark) = (stream.device().is_gpu(), stream.upload(&[DARK; PIXELS])?);
    let layout = Layout::new(PIXELS, PIXELS);
    let mut frames = FrameLoop::resident(stream, layout, 1.0, |port| sensor_frames(port, &dark))?;
    run(&mut frames, is_gpu, count, |paced, gain| {
        paced.set(gain);
        Ok(())
    })
}

/// Every frame has a gain of its own, and is checked. The CPU makes those that are late.
fn run<E: Engine<Input = f32, Output = f32>>(
    frames: &mut FrameLoop<E>,
    is_gpu: bool,
    count: u64,
    mut set_gain: impl FnMut(&mut Paced<'_, E>, f32) -> warpsmith::Result<()>,
) -> Result<Report> {
    let reading = |frame: u64, pixel: usize| {
        f32::from((frame as u16).wrapping_mul(31).wrapping_add(pixel as u16) % 4096)
    };
    let read_sensor = |frame, raw: &mut [f32]| {
        (raw.iter_mut().enumerate()).for_each(|(pixel, raw)| *raw = reading(frame, pixel));
    };
    // The first frames find every cache cold.
    for _ in 0..if is_gpu { 100 } else { 1 } {
        frames.exchange(&[0.0; PIXELS])?;
    }

    let [period, deadline] = timing(is_gpu);
    let mut paced = frames.pace(Schedule::every(period).deadline(deadline).frames(count))?;
    for number in 0..count {
        let gain = 1.0 + (number % 16) as f32 / 8.0;
        set_gain(&mut paced, gain)?;
        let mut on_the_cpu = |raw: &[f32], out: &mut [f32]| {
            (out.iter_mut().zip(raw)).for_each(|(out, raw)| *out = calibrated(*raw, DARK, gain));
        };
        let outcome = paced.next(read_sensor, Late::Fallback(&mut on_the_cpu))?;
        let frame = outcome.as_ref().and_then(|outcome| outcome.frame());
        let expected = (0..PIXELS).map(|pixel| calibrated(reading(number, pixel), DARK, gain));
        let is_right = expected.eq(frame.context("a frame is missing")?.iter().copied());
        ensure!(is_right, "frame {number} is wrong");
    }
    Ok(paced.finish()?)
}
