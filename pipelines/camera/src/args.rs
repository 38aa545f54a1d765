//! The program's options.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;
use clap::builder::RangedU64ValueParser as Ranged;
use warpsmith_camera::{Exposure, Pattern, Sensor, Size};

/// Develops RAW10 Bayer frames for a detector. With no input it takes a test scene.
#[derive(Parser)]
#[command(name = "camera")]
pub struct Args {
    /// A PNG or a JPEG to mosaic
    #[arg(long, value_name = "FILE", conflicts_with_all = ["raw", "size"])]
    pub image: Option<PathBuf>,
    /// Frames in MIPI's RAW10 packing, one after another
    #[arg(long, value_name = "FILE", requires = "size")]
    pub raw: Option<PathBuf>,
    /// The size of a frame [default: 3840x2160, or 384x216 on the emulator]
    #[arg(long, value_name = "WxH")]
    pub size: Option<Size>,
    /// The bytes from one row to the next, if rows are padded
    #[arg(long, value_name = "BYTES")]
    stride: Option<usize>,
    /// The colours of the top left four pixels
    #[arg(long, default_value = "rggb", ignore_case = true)]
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
    pub exposure: Option<Exposure>,
    /// The size of the detector's input [default: a quarter of each side]
    #[arg(long, value_name = "WxH")]
    pub resize: Option<Size>,
    /// The frames to develop [default: all of a raw file's, or else 32, or 8 on the emulator]
    #[arg(long, value_name = "N", value_parser = Ranged::<usize>::new().range(1..=1 << 30))]
    pub frames: Option<usize>,
    /// The frames in flight
    #[arg(long, value_name = "N", default_value = "4", value_parser = Ranged::<usize>::new().range(1..=64))]
    pub depth: usize,
    /// Where to write a PNG of the last frame, as the detector sees it
    #[arg(long, value_name = "FILE", default_value = "camera.png")]
    pub output: PathBuf,
    /// Where to write the timeline, for Perfetto
    #[arg(long, value_name = "FILE", default_value = "camera.json")]
    pub timeline: PathBuf,
}

fn numbers<const N: usize>(text: &str) -> Result<[f64; N]> {
    let numbers = text.split(',').map(|number| number.trim().parse());
    let numbers = numbers.collect::<Result<Vec<f64>, _>>()?;
    (numbers.try_into()).map_err(|_| anyhow!("it takes {N} numbers with commas between"))
}

impl Args {
    /// Fails before any work is done, if an output has no folder or would replace another of the files.
    pub fn check_paths(&self) -> Result<()> {
        let input = self.image.as_ref().or(self.raw.as_ref());
        let mut taken =
            Vec::from_iter(input.and_then(|path| Some((path.canonicalize().ok()?, "input"))));
        for (option, path) in [("output", &self.output), ("timeline", &self.timeline)] {
            let name = path.display();
            let file = destination(path).with_context(|| format!("could not write {name}"))?;
            if let Some((_, other)) = taken.iter().find(|(other, _)| *other == file) {
                bail!("{name} is the {other}, so give --{option} another file");
            }
            // A device such as /dev/null can take both.
            if file.is_file() || !file.exists() {
                taken.push((file, option));
            }
        }
        Ok(())
    }

    pub fn sensor(&self, size: Size) -> Result<Sensor> {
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

/// The one name of the file that writing to `path` would make or replace.
fn destination(path: &Path) -> Result<PathBuf> {
    ensure!(!path.is_dir(), "it is a folder");
    path.canonicalize().or_else(|_| {
        let path = Path::new(".").join(path);
        let (folder, name) = path
            .parent()
            .zip(path.file_name())
            .context("it names no file")?;
        Ok(folder.canonicalize()?.join(name))
    })
}
