//! Runs frames through the camera pipeline, and writes a picture and a timeline.

#![forbid(unsafe_code)]

mod args;

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use warpsmith::Device;
use warpsmith_camera::{Picture, Pipeline, Rates, RawFile, Ring, Size, mosaic, reference, scene};

use crate::args::Args;

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &Args) -> Result<()> {
    args.check_paths()?;
    let device = Device::auto()?;
    println!("Device: {device}");
    let (usual, still, timed) = match device.is_gpu() {
        true => (Size::new(3840, 2160), 32, 500),
        false => (Size::new(384, 216), 8, 2),
    };
    let picture = args.image.as_deref().map(Picture::read).transpose()?;
    let size = (picture.as_ref().map(|picture| picture.size)).or(args.size);
    let size = size.unwrap_or(usual);
    let sensor = args.sensor(size)?;
    let output = (args.resize).unwrap_or(Size::new(size.width / 4, size.height.div_ceil(4)));
    let pipeline = Pipeline::new(&device.stream()?, sensor, output)?;

    let file = args.raw.as_ref().map(|path| RawFile::open(path, &sensor));
    let file = file.transpose()?;
    let count = (args.frames).unwrap_or(file.as_ref().map_or(still, RawFile::frames));
    let last = match &file {
        Some(file) => {
            let mut frame = vec![0; sensor.frame_bytes()];
            file.read(count - 1, &mut frame).map(|()| frame)?
        }
        None => mosaic(&sensor, &picture.unwrap_or_else(|| scene(size)))?,
    };
    let frames = if count == 1 { "frame" } else { "frames" };
    println!(
        "{count} {frames} of {size} to {output}, {} in flight",
        args.depth
    );

    let timeline = device.timeline();
    let mut ring = Ring::new(
        &device,
        &pipeline,
        args.depth,
        args.exposure,
        Some(&timeline),
    )?;
    let write = |number, slot: &mut [u8]| {
        match &file {
            Some(file) => file.read(number, slot)?,
            // A still picture stays in each slot.
            None if number < args.depth => slot.copy_from_slice(&last),
            None => {}
        }
        Ok(())
    };
    ring.run(count, write, |number, frame| {
        if number + 1 == count {
            Picture::from_tensor(output, &frame.tensor).write(&args.output)?;
            let expected = reference::develop(&sensor, &last, frame.exposure, output);
            reference::check(&expected, &frame.tensor, &frame.counts)
                .context("the last frame differs from the CPU's")?;
            let gain = frame.exposure.gain();
            println!("The last has an exposure of {gain:.2}, and matches the CPU's");
        }
        Ok(())
    })?;
    if args.exposure.is_none() && count <= args.depth {
        println!("No histogram came back in time to set that: give more --frames than --depth");
    }
    let trace = timeline.trace()?;
    fs::write(&args.timeline, trace.to_chrome_trace())
        .with_context(|| format!("could not write {}", args.timeline.display()))?;
    println!("\n{trace}\n");
    println!(
        "Wrote {} and {}\n",
        args.output.display(),
        args.timeline.display()
    );

    report(
        &Rates::measure(&device, &pipeline, args.depth, &last, timed)?,
        timed,
    );
    if !device.is_gpu() {
        println!("The emulator's times say nothing of a GPU's.");
    }
    Ok(())
}

fn report(rates: &Rates, frames: usize) {
    let title = format!("Over {frames} frames");
    println!("{title:<28} {:>10} {:>10}", "frames/s", "µs each");
    for (name, rate) in [
        ("Upload alone", rates.upload),
        ("Kernel alone", rates.develop),
        ("Download alone", rates.download),
        ("Ring", rates.sustained),
        ("Ring, copying each frame in", rates.copied),
    ] {
        println!("{name:<28} {rate:>10.1} {:>10.1}", 1e6 / rate);
    }
    println!(
        "Sustained {:.1} frames a second: {:.1}% of the {:.0} that the bus allows",
        rates.sustained,
        100.0 * rates.sustained / rates.limit(),
        rates.limit()
    );
}
