//! From a tile of sRGB to its part of the tensor: the resize, the histogram and normalising.

use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::math::Float;
use warpsmith_std::prelude::*;

use crate::{BINS, Extent, Settings, Strip, THREADS, TILE_HEIGHT, TILE_WIDTH};

/// The pixels of a box's row that are loaded at once.
pub const RUN: usize = 4;

/// Writes the tile's part of each plane, and counts its pixels in `bins`.
#[inline(always)]
pub fn shrink(
    pixels: Shared<u32>,
    settings: &Settings,
    (down, across): (Strip, Strip),
    extents: &[Extent],
    tensor: Global<f16>,
    bins: Shared<u32>,
) {
    let (width, height) = (settings.shape.width, settings.shape.height);
    let mut index = thread::block_rank();
    while index < down.len * across.len {
        let (row, col) = (
            down.first + index / across.len,
            across.first + index % across.len,
        );
        let (rows, cols) = (extents[(width + row) as usize], extents[col as usize]);
        let bytes = average(pixels, rows, cols);
        unroll(3, |plane| {
            let value =
                (bytes[plane] as f32).mul_add(settings.scale[plane], settings.offset[plane]);
            let at = (plane as u32 * height + row) * width + col;
            tensor.store(at as usize, f16::narrow(value));
        });
        bins.atomic(luma(bytes) % BINS).fetch_add(1, Relaxed);
        index += THREADS as u32;
    }
}

/// The rounded mean of a box.
#[inline(always)]
fn average(pixels: Shared<u32>, rows: Extent, cols: Extent) -> [u32; 3] {
    let (width, height) = (u32::from(cols.len), u32::from(rows.len));
    let start = u32::from(rows.start) * TILE_WIDTH as u32 + u32::from(cols.start);
    // Red and blue are summed side by side. Green is what the sum of whole pixels has beyond them.
    let (mut outer, mut whole) = (0_u32, 0_u32);
    let mut done = 0;
    while done < width {
        let mut at = start + done;
        for _ in 0..height {
            // With `RUN` spare elements after the tile, this bound stands for each load's own test.
            let first = at.min((TILE_WIDTH * TILE_HEIGHT) as u32) as usize;
            unroll(RUN, |i| {
                let pixel = match done + (i as u32) < width {
                    true => pixels.load(first + i),
                    false => 0,
                };
                outer += pixel & 0x00ff_00ff;
                whole += pixel;
            });
            at += TILE_WIDTH as u32;
        }
        done += RUN as u32;
    }
    let area = (width * height).max(1);
    let mean = |sum: u32| (sum + area / 2) / area;
    [
        mean(outer & 0xffff),
        mean((whole - outer) >> 8),
        mean(outer >> 16),
    ]
}

/// By BT.709's weights.
#[inline(always)]
fn luma([red, green, blue]: [u32; 3]) -> usize {
    ((54 * red + 183 * green + 19 * blue + 128) >> 8) as usize
}
