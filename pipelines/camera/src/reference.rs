//! The pipeline on the CPU, a whole image and one stage at a time. It shares the calibration with
//! the kernel, and none of its code.

use anyhow::{Result, ensure};
use half::f16;

use crate::{BINS, DEVIATION, Exposure, MEAN, Picture, Sensor, Size, srgb};

/// The resized picture: the end of the integer stages.
pub fn develop(sensor: &Sensor, frame: &[u8], exposure: Exposure, output: Size) -> Picture {
    let levels = levels(sensor, frame, exposure);
    let gamma = Vec::from_iter((0..4096).map(|level| srgb::encode(f64::from(level) / 4095.0)));
    let matrix = sensor.fixed_matrix();
    let full = Picture::from_fn(sensor.size, |row, col| {
        let colours = demosaic(sensor, &levels, row, col);
        matrix.map(|weights| {
            let sum: i64 = (0..3).map(|i| i64::from(weights[i]) * colours[i]).sum();
            gamma[((sum + 2048) / 4096).clamp(0, 4095) as usize]
        })
    });
    resize(&full, output)
}

/// Holds a frame's results to the picture: its bytes and its counts exactly, and its floats to
/// within their rounding.
pub fn check(picture: &Picture, tensor: &[f16], counts: &[u32]) -> Result<()> {
    let (size, mut histogram) = (picture.size, [0; BINS]);
    let (len, expected) = (tensor.len(), 3 * size.area());
    ensure!(
        len == expected,
        "the tensor has {len} elements, not {expected}"
    );
    for (index, pixel) in picture.pixels.iter().enumerate() {
        for colour in 0..3 {
            let value = (f64::from(pixel[colour]) / 255.0 - f64::from(MEAN[colour]))
                / f64::from(DEVIATION[colour]);
            let found = tensor[colour * size.area() + index].to_f64();
            // The next byte's value is over ten times as far.
            ensure!(
                (found - value).abs() <= value.abs() / 2048.0 + 1e-6,
                "plane {colour} has {found} at row {}, column {}, not {value}",
                index / size.width,
                index % size.width
            );
        }
        let [red, green, blue] = pixel.map(usize::from);
        histogram[(54 * red + 183 * green + 19 * blue + 128) / 256] += 1;
    }
    ensure!(
        counts == histogram,
        "the histogram is {counts:?}, not {histogram:?}"
    );
    Ok(())
}

fn levels(sensor: &Sensor, frame: &[u8], exposure: Exposure) -> Vec<u16> {
    let (gains, white) = (sensor.gains(exposure), sensor.white(exposure));
    let mut levels = Vec::with_capacity(sensor.size.area());
    for (row, bytes) in frame.chunks(sensor.row_bytes()).enumerate() {
        for col in 0..sensor.size.width {
            let group = &bytes[col / 4 * 5..];
            let low = u32::from(group[4]) / 4_u32.pow(col as u32 % 4) % 4;
            let light = (4 * u32::from(group[col % 4]) + low).saturating_sub(sensor.black);
            let gain = gains[sensor.pattern.colour(row, col)];
            let level = (u64::from(light) * u64::from(gain) + 512) / 1024;
            levels.push(level.min(white.into()) as u16);
        }
    }
    levels
}

/// Four times each colour: the pixel's own, or else the mean of its neighbours that have it.
fn demosaic(sensor: &Sensor, levels: &[u16], row: usize, col: usize) -> [i64; 3] {
    let Size { width, height } = sensor.size;
    let around = |at: usize, len: usize| {
        [
            at.abs_diff(1),
            at,
            if at + 1 < len { at + 1 } else { at - 1 },
        ]
    };
    let (mut sums, mut counts) = ([0; 3], [0; 3]);
    for y in around(row, height) {
        for x in around(col, width) {
            let colour = sensor.pattern.colour(y, x);
            sums[colour] += i64::from(levels[y * width + x]);
            counts[colour] += 1;
        }
    }
    let own = sensor.pattern.colour(row, col);
    (sums[own], counts[own]) = (levels[row * width + col].into(), 1);
    [0, 1, 2].map(|colour| 4 * sums[colour] / counts[colour])
}

fn resize(full: &Picture, output: Size) -> Picture {
    let touched = |at: usize, from: usize, to: usize| {
        let edge = |at: usize| (at * from) as f64 / to as f64;
        edge(at).floor() as usize..edge(at + 1).ceil() as usize
    };
    let Size { width, height } = full.size;
    Picture::from_fn(output, |row, col| {
        let (mut sums, mut count) = ([0.0; 3], 0.0);
        for y in touched(row, height, output.height) {
            for pixel in &full.pixels[y * width..][touched(col, width, output.width)] {
                sums = [0, 1, 2].map(|colour| sums[colour] + f64::from(pixel[colour]));
                count += 1.0;
            }
        }
        sums.map(|sum| (sum / count).round() as u8)
    })
}
