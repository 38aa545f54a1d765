//! Pictures in sRGB, and their files.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail};
use half::f16;
use zune_jpeg::JpegDecoder;

use crate::{DEVIATION, MEAN, Size};

/// Bytes of red, green and blue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    /// Its size.
    pub size: Size,
    /// One row after another.
    pub pixels: Vec<[u8; 3]>,
}

impl Picture {
    /// Each pixel is `pixel(row, col)`.
    pub fn from_fn(size: Size, mut pixel: impl FnMut(usize, usize) -> [u8; 3]) -> Self {
        let pixels = (0..size.area()).map(|index| pixel(index / size.width, index % size.width));
        let pixels = pixels.collect();
        Self { size, pixels }
    }

    /// What the detector sees. An `f16` is fine enough to give each byte back exactly.
    pub fn from_tensor(size: Size, tensor: &[f16]) -> Self {
        Self::from_fn(size, |row, col| {
            [0, 1, 2].map(|colour| {
                let value = tensor[(colour * size.height + row) * size.width + col].to_f32();
                (255.0 * (value * DEVIATION[colour] + MEAN[colour])).round() as u8
            })
        })
    }

    /// Reads a PNG or a JPEG, the way up that a viewer shows it. It ignores any transparency.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let bytes = fs::read(path)?;
            let stored = match &*bytes {
                [0x89, b'P', b'N', b'G', ..] => Self::from_png(&bytes)?,
                [0xff, 0xd8, ..] => Self::from_jpeg(&bytes)?,
                _ => bail!("it is neither a PNG nor a JPEG"),
            };
            Ok(match orientation(&bytes) {
                Some(orientation @ 2..=8) => stored.upright(orientation),
                _ => stored,
            })
        };
        read().with_context(|| format!("could not read {}", path.display()))
    }

    /// Writes a PNG.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        let (width, height) = (self.size.width as u32, self.size.height as u32);
        let mut encoder = png::Encoder::new(&mut bytes, width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        fs::write(path, bytes).with_context(|| format!("could not write {}", path.display()))
    }

    fn from_png(bytes: &[u8]) -> Result<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader = decoder.read_info()?;
        let (width, height) = reader.info().size();
        Size::new(width as usize, height as usize).check("the picture")?;
        let mut samples = vec![0; reader.output_buffer_size().context("it is too large")?];
        let frame = reader.next_frame(&mut samples)?;
        let size = Size::new(frame.width as usize, frame.height as usize);
        Ok(Self::from_samples(size, &samples[..frame.buffer_size()]))
    }

    fn from_jpeg(bytes: &[u8]) -> Result<Self> {
        // Otherwise the rest of a short file would be grey.
        let options =
            zune_jpeg::zune_core::options::DecoderOptions::default().set_strict_mode(true);
        let mut decoder = JpegDecoder::new_with_options(Cursor::new(bytes), options);
        let samples = decoder.decode()?;
        let (width, height) = decoder.dimensions().context("it has no size")?;
        let size = Size::new(width, height);
        size.check("the picture")?;
        Ok(Self::from_samples(size, &samples))
    }

    /// From 5 on, Exif's orientations store a picture's columns as rows.
    fn upright(&self, orientation: u32) -> Self {
        let (Size { width, height }, is_turned) = (self.size, orientation >= 5);
        let size = if is_turned {
            Size::new(height, width)
        } else {
            self.size
        };
        Self::from_fn(size, |row, col| {
            let (y, x) = if is_turned { (col, row) } else { (row, col) };
            let y = if matches!(orientation, 3 | 4 | 6 | 7) {
                height - 1 - y
            } else {
                y
            };
            let x = if matches!(orientation, 2 | 3 | 7 | 8) {
                width - 1 - x
            } else {
                x
            };
            self.pixels[y * width + x]
        })
    }

    /// From grey or colour, with or without alpha.
    fn from_samples(size: Size, samples: &[u8]) -> Self {
        let pixels = samples.chunks(samples.len() / size.area());
        let pixels = pixels.map(|pixel| pixel.first_chunk().copied().unwrap_or([pixel[0]; 3]));
        let pixels = pixels.collect();
        Self { size, pixels }
    }
}

/// A file's Exif orientation. Cameras often leave some other field broken, which does not matter here.
fn orientation(file: &[u8]) -> Option<u32> {
    let exif = exif::Reader::new()
        .continue_on_error(true)
        .read_from_container(&mut Cursor::new(file));
    let exif = exif
        .or_else(|error| error.distill_partial_result(drop))
        .ok()?;
    exif.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?
        .value
        .get_uint(0)
}
