//! Kernels that overlap in two streams, and copies that overlap a kernel, with their timelines.
//!
//! Given a file's name, it writes the last timeline there, for Perfetto to open.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use warpsmith::{Device, Pinned, Stream, Trace};
use warpsmith_kernels as kernels;

const CHUNKS: usize = 16;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("Device: {device}");
    let streams = [device.stream()?, device.stream()?, device.stream()?];
    let [first, second, _] = &streams;
    let mut input = device.pinned(if device.is_gpu() { 1 << 24 } else { 1 << 16 })?;
    for (i, x) in input.write()?.iter_mut().enumerate() {
        *x = i as f32;
    }

    // A kernel's first launch compiles it, which is not what we want to see.
    add_twice(&input, [first; 2])?;
    pipeline(&input, [first; 3])?;

    // An interval also counts the time for which its work was queued. So the proof of overlap is a
    // shorter span than in one stream.
    let (alone, trace) = (
        add_twice(&input, [first; 2])?,
        add_twice(&input, [first, second])?,
    );
    println!(
        "\nTwo additions take {:.1?} in one stream. In two:",
        alone.span()
    );
    println!("{trace}");

    let (alone, trace) = (
        pipeline(&input, [first; 3])?,
        pipeline(&input, streams.each_ref())?,
    );
    println!(
        "\nUp, a kernel and down take {:.1?} in one stream. In three:",
        alone.span()
    );
    println!("{trace}");

    if let Some(path) = env::args_os().nth(1) {
        fs::write(&path, trace.to_chrome_trace())
            .with_context(|| format!("could not write {}", path.display()))?;
    }
    Ok(())
}

/// Both additions read the same inputs, so neither waits for the other.
fn add_twice(input: &Pinned<f32>, streams: [&Stream; 2]) -> Result<Trace> {
    let (stream, input) = (streams[0], input.read()?);
    let (a, b) = (stream.upload(&input)?, stream.upload(&input)?);
    let mut sums = [stream.zeros(a.len())?, stream.zeros(a.len())?];
    stream.synchronize()?;

    let timeline = stream.device().timeline();
    for (stream, sum) in streams.into_iter().zip(&mut sums) {
        // The usual grid would fill the GPU, and leave no room for the other kernel.
        let add = kernels::vector_add(&a, &b, sum).grid(8);
        timeline.interval(stream, "add", || stream.launch(add))?;
    }
    for sum in &sums {
        let expected = input.iter().map(|x| x + x);
        ensure!(expected.eq(stream.download(sum)?), "the sums are wrong");
    }
    Ok(timeline.trace()?)
}

/// Each stage waits for the one before it, but only where they touch the same chunk.
fn pipeline(input: &Pinned<f32>, [up, compute, down]: [&Stream; 3]) -> Result<Trace> {
    let (device, len) = (up.device(), input.len());
    let (mut data, mut output) = (up.zeros(len)?, device.pinned(len)?);
    let timeline = device.timeline();
    for (stream, name) in [(up, "upload"), (compute, "kernel"), (down, "download")] {
        timeline.label(stream, name)?;
    }

    for chunk in 0..CHUNKS {
        let part = chunk * len / CHUNKS..(chunk + 1) * len / CHUNKS;
        let (from, mut to) = (input.view(part.clone())?, output.view_mut(part.clone())?);
        let (name, mut data) = (format!("chunk {chunk}"), data.view_mut(part)?);
        timeline.interval(up, &name, || up.copy(&mut data, &from))?;
        timeline.interval(compute, &name, || {
            compute.launch(kernels::increment(&mut data, 1.0))
        })?;
        timeline.interval(down, &name, || down.copy(&mut to, &data))?;
    }
    let (input, output) = (input.read()?, output.read()?);
    let is_right = input.iter().zip(&*output).all(|(x, y)| x + 1.0 == *y);
    ensure!(is_right, "the pipeline's output is wrong");
    Ok(timeline.trace()?)
}
