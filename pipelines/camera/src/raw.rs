//! RAW10 frames, from a file or from a picture.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::sensor::FULL;
use crate::{Picture, Sensor, srgb};

/// A file of frames, one after another with no header.
#[derive(Debug)]
pub struct RawFile {
    file: File,
    path: PathBuf,
    frames: usize,
}

impl RawFile {
    /// It fails unless the file holds one or more whole frames.
    pub fn open(path: &Path, sensor: &Sensor) -> Result<Self> {
        sensor.check()?;
        let name = path.display();
        let file = File::open(path).with_context(|| format!("could not open {name}"))?;
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "{name} is not a plain file");
        let (len, frame) = (usize::try_from(metadata.len())?, sensor.frame_bytes());
        ensure!(
            len != 0 && len.is_multiple_of(frame),
            "{name} has {len} bytes, but a {} frame takes {frame}, so frame {} is {} bytes short",
            sensor.size,
            len / frame,
            frame - len % frame
        );
        Ok(Self {
            file,
            path: path.to_owned(),
            frames: len / frame,
        })
    }

    /// How many frames it has.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// Fills `frame` with the one of that number. After the last comes the first again.
    pub fn read(&self, number: usize, frame: &mut [u8]) -> Result<()> {
        let (mut file, number) = (&self.file, number % self.frames);
        file.seek(SeekFrom::Start((number * frame.len()) as u64))
            .and_then(|_| file.read_exact(frame))
            .with_context(|| format!("could not read frame {number} of {}", self.path.display()))
    }
}

/// The frame that the sensor would take of a picture, which an exposure of 1 gives back.
pub fn mosaic(sensor: &Sensor, picture: &Picture) -> Result<Vec<u8>> {
    sensor.check()?;
    let (size, wanted) = (picture.size, sensor.size);
    ensure!(size == wanted, "the picture is {size}, not {wanted}");
    let unmix = inverse(sensor.matrix).context("the colour matrix has no inverse")?;
    let light = Vec::from_iter((0..=255).map(srgb::decode));
    let sample = |row: usize, col: usize| {
        let (colour, pixel) = (
            sensor.pattern.colour(row, col),
            picture.pixels[row * size.width + col],
        );
        let terms = (0..3).map(|i| unmix[colour][i] * light[usize::from(pixel[i])]);
        let sensed = (terms.sum::<f64>() / sensor.balance[colour]).clamp(0.0, 1.0);
        sensor.black + (sensed * f64::from(FULL - sensor.black)).round() as u32
    };

    let mut frame = vec![0; sensor.frame_bytes()];
    for (row, bytes) in frame.chunks_mut(sensor.row_bytes()).enumerate() {
        for col in 0..size.width {
            let (sample, group) = (sample(row, col), &mut bytes[col / 4 * 5..]);
            group[col % 4] = (sample >> 2) as u8;
            group[4] |= (sample as u8 & 3) << (2 * (col % 4));
        }
    }
    Ok(frame)
}

fn inverse(matrix: [[f64; 3]; 3]) -> Option<[[f64; 3]; 3]> {
    let at = |row: usize, col: usize| matrix[row % 3][col % 3];
    let cofactor = |row: usize, col: usize| {
        at(row + 1, col + 1) * at(row + 2, col + 2) - at(row + 1, col + 2) * at(row + 2, col + 1)
    };
    let determinant: f64 = (0..3).map(|col| at(0, col) * cofactor(0, col)).sum();
    (determinant.abs() > 1e-9)
        .then(|| [0, 1, 2].map(|row| [0, 1, 2].map(|col| cofactor(col, row) / determinant)))
}
