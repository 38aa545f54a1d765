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

    /// Reads a PNG or a JPEG, and ignores any transparency.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || match &*fs::read(path)? {
            bytes @ [0x89, b'P', b'N', b'G', ..] => Self::from_png(bytes),
            bytes @ [0xff, 0xd8, ..] => Self::from_jpeg(bytes),
            _ => bail!("it is neither a PNG nor a JPEG"),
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

    /// From grey or colour, with or without alpha.
    fn from_samples(size: Size, samples: &[u8]) -> Self {
        let pixels = samples.chunks(samples.len() / size.area());
        let pixels = pixels.map(|pixel| pixel.first_chunk().copied().unwrap_or([pixel[0]; 3]));
        let pixels = pixels.collect();
        Self { size, pixels }
    }
}
