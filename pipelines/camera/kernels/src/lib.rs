//! One kernel that takes a RAW10 frame to a detector's input, and to a histogram.
//!
//! A block takes a tile of the frame through three steps in shared memory, so nothing between the
//! frame and the tensor touches device memory.

#![no_std]
#![forbid(unsafe_code)]

mod colour;
mod resize;
mod unpack;

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};
use warpsmith_std::prelude::*;

/// The width of a block's tile. Shrinking by 2, 3, 4, 6, 8 or 12 wastes none of it.
pub const TILE_WIDTH: usize = 192;
/// Its height.
pub const TILE_HEIGHT: usize = 24;
/// The pixels that are packed into five bytes. A tile starts at such a group.
pub const GROUP: usize = 4;
/// The longest side of the box that an output pixel averages. Its sums then fit 16 bits.
pub const LONGEST_BOX: usize = 16;
/// The levels of linear light.
pub const LEVELS: usize = 4096;
/// The histogram's bins.
pub const BINS: usize = 256;
/// The bits after the point, in the gains and the matrix.
pub const FRACTION: u32 = 10;

/// The groups in a row of a tile.
const ACROSS: usize = TILE_WIDTH / GROUP;
/// Each has a square of `GROUP` by `GROUP` pixels.
const THREADS: usize = ACROSS * TILE_HEIGHT / GROUP;
/// The gamma table, in 16-byte pieces.
const PIECES: usize = LEVELS / 16;

/// The sizes of a frame and of its tensor.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    /// The groups in a row of the frame.
    pub groups: u32,
    /// The rows of the frame.
    pub rows: u32,
    /// The bytes from one row to the next.
    pub stride: u32,
    /// The width of the tensor.
    pub width: u32,
    /// Its height.
    pub height: u32,
}

/// The values of one frame.
///
/// A tile's top left pixel has the *first* colour, which is red or blue. The other is the *last*.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Settings {
    /// The sizes.
    pub shape: Shape,
    /// The sample that stands for no light.
    pub black: u32,
    /// The greatest level after the gains.
    pub white: u32,
    /// From samples to levels, for the first colour, green and the last.
    pub gains: [u32; 3],
    /// Rows for red, green and blue, with columns in the order of the gains.
    pub matrix: [[i32; 3]; 3],
    /// What multiplies a byte of red, green and blue.
    pub scale: [f32; 3],
    /// What is then added.
    pub offset: [f32; 3],
}

/// A column or a row of tiles.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Strip {
    /// Where it starts in the frame. A row may start at -1, to put the first colour at its top.
    pub origin: i32,
    /// The first column or row of the tensor that it makes.
    pub first: u32,
    /// How many it makes.
    pub len: u32,
}

/// The pixels of a tile that one column or row of the tensor averages.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(4))]
pub struct Extent {
    /// The first, from the strip's origin.
    pub start: u16,
    /// How many.
    pub len: u16,
}

/// Writes planes of red, green and blue to `tensor`, and counts its pixels by their luma.
///
/// The grid has a block for each tile. `strips` and `extents` hold the columns and then the rows.
/// `gamma` has a byte for each level.
#[kernel(
    block = THREADS,
    min_blocks = 4,
    require(
        raw.len() as u64 * 4 >= settings.shape.rows as u64 * settings.shape.stride as u64,
        gamma.len() == PIECES,
        tensor.len() == 3 * settings.shape.width as usize * settings.shape.height as usize,
        counts.len() == BINS
    )
)]
pub fn develop(
    raw: &[u32],
    settings: Settings,
    gamma: &[u128],
    strips: &[Strip],
    extents: &[Extent],
    tensor: Global<f16>,
    counts: Tally<u32>,
) {
    let levels = shared![[u32; 2]; unpack::STAGED];
    let pixels = shared![u32; TILE_WIDTH * TILE_HEIGHT + resize::RUN];
    let (curve, bins) = (shared![u8; LEVELS], shared![u32; BINS]);
    let rank = thread::block_rank() as usize;
    let across = strips[thread::block_idx_x() as usize];
    let down = strips[(thread::grid_dim_x() + thread::block_idx_y()) as usize];

    if rank < PIECES {
        curve.cast().store(rank, gamma[rank]);
    }
    if rank < BINS {
        bins.store(rank, 0);
    }
    unpack::stage(raw, &settings, (down.origin, across.origin), levels);
    thread::sync_threads();
    colour::render(levels, &settings.matrix, curve, pixels);
    thread::sync_threads();
    resize::shrink(pixels, &settings, (down, across), extents, tensor, bins);
    thread::sync_threads();

    if rank < BINS {
        let count = bins.load(rank);
        if count != 0 {
            counts.atomic(rank).fetch_add(count, Relaxed);
        }
    }
}
