//! Runs frames through the camera pipeline, and writes a picture and a timeline.

#![forbid(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use clap::builder::RangedU64ValueParser as Ranged;
use warpsmith::Device;
use warpsmith_camera::{
    Exposure, Pattern, Picture, Pipeline, Rates, RawFile, Ring, Sensor, Size, mosaic, reference,
    scene,
};

/// Develops RAW10 Bayer frames for a detector. With no input it takes a test scene.
#[derive(Parser)]
#[command(name = "camera")]
struct Args {
    /// A PNG or a JPEG to mosaic
    #[arg(long, value_name = "FILE", conflicts_with_all = ["raw", "size"])]
    image: Option<PathBuf>,
    /// Frames in MIPI's RAW10 packing, one after another
    #[arg(long, value_name = "FILE", requires = "size")]
    raw: Option<PathBuf>,
    /// The size of a frame [default: 3840x2160, or 384x216 on the emulator]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// The bytes from one row to the next, if rows are padded
    #[arg(long, value_name = "BYTES")]
    stride: Option<usize>,
    /// The colours of the top left four pixels
    #[arg(long, default_value = "rggb")]
    pattern: Pattern,
    /// The sample that stands for no light [default: 64]
    #[arg(long, value_name = "SAMPLE")]
    black: Option<u32>,
    /// The white balance [default: 1.9,1,1.6]
    #[arg(long, value_name = "R,G,B", value_parser = numbers::<3>)]
    balance: Option<[f64; 3]>,
    /// The colour matrix: nine numbers with commas between, row by row
    #[arg(long, value_name = "NUMBERS", value_parser = numbers::<9>, allow_hyphen_values = true)]
    matrix: Option<[f64; 9]>,
    /// A fixed gain, in place of automatic exposure
    #[arg(long, value_name = "GAIN")]
    exposure: Option<Exposure>,
    /// The size of the detector's input [default: a quarter of each side]
    #[arg(long, value_name = "WxH")]
    resize: Option<Size>,
    /// The frames to develop [default: all of a raw file's, or else 32, or 8 on the emulator]
    #[arg(long, value_name = "N", value_parser = Ranged::<usize>::new().range(1..=1 << 30))]
    frames: Option<usize>,
    /// The frames in flight
    #[arg(long, value_name = "N", default_value = "4", value_parser = Ranged::<usize>::new().range(1..=64))]
    depth: usize,
    /// Where to write the last frame, as the detector sees it
    #[arg(long, value_name = "FILE", default_value = "camera.png")]
    output: PathBuf,
    /// Where to write the timeline, for Perfetto
    #[arg(long, value_name = "FILE", default_value = "camera.json")]
    timeline: PathBuf,
}

fn numbers<const N: usize>(text: &str) -> Result<[f64; N]> {
    let numbers = text.split(',').map(|number| number.trim().parse());
    let numbers = numbers.collect::<Result<Vec<f64>, _>>()?;
    (numbers.try_into()).map_err(|_| anyhow!("it takes {N} numbers with commas between"))
}

impl Args {
    fn check_paths(&self) -> Result<()> {
        let input = self.image.as_ref().or(self.raw.as_ref());
        let input = input.and_then(|path| path.canonicalize().ok());
        for (option, path) in [("--output", &self.output), ("--timeline", &self.timeline)] {
            ensure!(
                input.is_none() || path.canonicalize().ok() != input,
                "{} is the input, so give {option} another file",
                path.display()
            );
        }
        Ok(())
    }

    fn sensor(&self, size: Size) -> Result<Sensor> {
        let usual = Sensor::new(size);
        let sensor = Sensor {
            size,
            stride: self.stride,
            pattern: self.pattern,
            black: self.black.unwrap_or(usual.black),
            balance: self.balance.unwrap_or(usual.balance),
            matrix: self.matrix.map_or(usual.matrix, bytemuck::cast),
        };
        sensor.check().map(|()| sensor)
    }
}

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
    println!(
        "{count} frames of {size} to {output}, {} in flight",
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
    let trace = timeline.trace()?;
    write_text(&args.timeline, &trace.to_chrome_trace())?;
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

fn write_text(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("could not write {}", path.display()))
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
        "Sustained {:.0} frames a second: {:.1}% of the {:.0} that the bus allows",
        rates.sustained,
        100.0 * rates.sustained / rates.limit(),
        rates.limit()
    );
}
