//! What a kernel on the tensor cores and its launcher agree on.
//!
//! The runtime knows nothing of a kernel's tiles. Every operand is copied in *boxes* of one size, so its tensor map
//! follows from its view alone. The kernel gets a block on each multiprocessor, and shares its tiles out by itself.

#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};

/// The threads in a block: a warpgroup for the producer, and two of consumers.
pub const BLOCK: u32 = 384;
/// The rows of a block's tile of the output.
pub const TILE_ROWS: usize = 128;
/// The columns of the narrowest tile. Any other is a number of such *panels*.
pub const PANEL: usize = 64;
/// The bytes in a row of a box, which are those of its swizzle.
pub const BOX_ROW_BYTES: usize = 128;
/// The rows of a box that is loaded.
pub const LOAD_ROWS: usize = 64;
/// The rows of a box that is stored, which are a warp's.
pub const STORE_ROWS: usize = 16;
/// The greatest extent of an axis, and the most of the narrowest tiles. Sums of two then fit 31 bits and a sign.
pub const MAX_EXTENT: usize = 1 << 30;
/// The most operands and outputs of one kernel.
pub const MAX_MAPS: usize = 8;
/// The size of a tensor map.
pub const MAP_BYTES: usize = 128;
/// The size of a parameter's two. The second is an operand's for a last box of fewer rows, and has just those: Hopper is slow
/// to fill rows with zeros.
pub const MAPS_BYTES: usize = 2 * MAP_BYTES;
/// The bytes of zeroed workspace for each tile whose sums are split: a counter for each warpgroup.
pub const COUNTER_BYTES: usize = 8;

/// What follows the address and the span in the record of an operand or an output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiled {
    /// What the grid follows from: an output's number of narrowest tiles, or an operand's most steps along either axis.
    pub work: u64,
    /// Two axes of the batch, rows and columns. A lower rank begins with ones.
    pub shape: [u32; 4],
    /// For an output, what a tuner has chosen, which the runtime fills in. The first load waits for it, so it lies beside the shape.
    pub tiling: Tiling,
    /// In elements. An axis of extent 1 has 0.
    pub strides: [u64; 4],
    /// Whether an operand's adjacent elements run down its columns. The runtime fills this in, and all that follows.
    pub is_by_columns: u32,
    /// Whether an output's rows are aligned, and are whole wide accesses.
    pub is_wide: u32,
    /// For an output, the address of [zeroed counters](COUNTER_BYTES), if its sums may be split.
    pub counters: u64,
    /// The address of room for those parts of its sums.
    pub partials: u64,
}

/// How an output is shared out. The runtime gives only tiles that the kernel has code for, and the workspace for their parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Tiling {
    /// For a product, the rows of a tile: [`TILE_ROWS`], or on Hopper [`LOAD_ROWS`].
    pub rows: u32,
    /// Its [panels](PANEL), or 0 for the kernel to pick its tile and its split. Their boxes [must fit](most_boxes), and
    /// elements of one byte have no tile of three.
    pub panels: u32,
    /// How many tiles come first, and are not split. It is at most all of them.
    pub whole: u32,
    /// Into how many parts the sums of each later tile are split.
    pub splits: u32,
    /// For a pipeline, the matrices of a batch that go by together. It is at most all of them.
    pub matrices: u32,
    /// It fills the last word.
    pub unused: u32,
}

impl Tiling {
    /// What a launch has unless a tuner has chosen.
    pub const OWN: Self = Self {
        rows: 0,
        panels: 0,
        whole: 0,
        splits: 0,
        matrices: 1,
        unused: 0,
    };
}

// SAFETY: it is `repr(C)`, and is integers that fill whole 64-bit words.
unsafe impl Zeroable for Tiled {}
// SAFETY: as above.
unsafe impl Pod for Tiled {}

impl Tiled {
    /// Where it lies in its record.
    pub const OFFSET: usize = 16;

    /// For a view of two to four axes, with elements of `size` bytes. It is `None` for one that is too large.
    #[inline]
    pub fn new(shape: &[usize], strides: &[usize], size: usize, is_output: bool) -> Option<Self> {
        let mut tiled = Self::zeroed();
        tiled.shape = [1; 4];
        for (axis, (&extent, &stride)) in (4 - shape.len()..).zip(shape.iter().zip(strides)) {
            tiled.shape[axis] = (extent <= MAX_EXTENT).then_some(extent as u32)?;
            tiled.strides[axis] = if extent > 1 { stride as u64 } else { 0 };
        }
        let [outer, inner, rows, cols] = tiled.shape.map(u64::from);
        tiled.work = match is_output {
            true => (outer * inner)
                .saturating_mul(rows.div_ceil(TILE_ROWS as u64) * cols.div_ceil(PANEL as u64)),
            false => (rows.max(cols) * size as u64).div_ceil(BOX_ROW_BYTES as u64),
        };
        (tiled.work <= MAX_EXTENT as u64).then_some(tiled)
    }

    /// The same, in which the compiler can see the axes that a view of this rank lacks.
    #[inline(always)]
    #[must_use]
    pub fn of_rank(mut self, rank: usize) -> Self {
        for axis in 0..4 - rank {
            (self.shape[axis], self.strides[axis]) = (1, 0);
        }
        self
    }
}

/// The most boxes of the right sides in a product's stage, for which a GPU has registers. A product has 1 or 2 `sides`.
#[inline(always)]
pub fn most_boxes(has_wgmma: bool, has_mbarrier: bool, sides: u32) -> u32 {
    match (has_wgmma, has_mbarrier) {
        (true, _) => 4,
        (_, true) => 2,
        _ => sides,
    }
}

/// Into how many parts each sum is split, for an output of so many of the narrowest tiles and sums of so many boxes' rows.
///
/// It does not depend on the device, so neither do the results. More steps never give fewer parts.
#[inline(always)]
pub fn splits(tiles: u32, steps: u32) -> u32 {
    /// About the multiprocessors of a large GPU.
    const BLOCKS: u32 = 128;
    /// Fewer take less time than passing their sum on does.
    const LEAST_STEPS: u32 = 16;
    /// One block adds all the parts of a tile.
    const MOST: u32 = 8;
    match tiles > BLOCKS / 2 || steps < 2 * LEAST_STEPS {
        true => 1,
        false => (BLOCKS / tiles.max(1))
            .min(steps / LEAST_STEPS)
            .clamp(1, MOST),
    }
}
