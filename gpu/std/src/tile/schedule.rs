//! Shares an output's tiles out among the blocks.

use core::num::NonZero;

use warpsmith_abi::products::MAX_EXTENT;
use warpsmith_abi::reflect::all_together;

use crate::{hint, thread};

/// The rows of tiles that go by together. The tiles at work are then about a square, which takes least of the cache.
const BAND: u32 = 16;

/// The work of a launch: for each matrix of a batch, each tile, and each part of its sums.
#[derive(Clone, Copy)]
pub struct Schedule {
    batch: [u32; 2],
    down: u32,
    across: u32,
    height: u32,
    width: u32,
    /// The tiles that come first, and are not split.
    whole: u32,
    splits: u32,
    /// The matrices that go by together.
    matrices: u32,
    count: u32,
}

/// One block's work at one time.
#[derive(Clone, Copy)]
pub struct Unit {
    pub batch: [u32; 2],
    pub row: u32,
    pub col: u32,
    /// Its tile's number among those that are split.
    pub tile: u32,
    /// Which part of the tile's sums it is, and of how many.
    pub split: u32,
    pub splits: u32,
}

/// The quotient and the remainder. The first load waits for several of these, and most are trivial.
#[inline(always)]
fn divide(number: u32, divisor: u32) -> (u32, u32) {
    match NonZero::new(divisor) {
        Some(divisor) if number >= divisor.get() => (number / divisor, number % divisor),
        _ => (0, number),
    }
}

/// The same for a divisor that is often a small power of two. One that is the same for every unit would keep
/// its logarithm and its mask in registers, which the producer lacks.
#[inline(always)]
fn divide_by_few(number: u32, divisor: u32) -> (u32, u32) {
    match NonZero::new(divisor) {
        Some(divisor) if divisor.is_power_of_two() => {
            (number >> divisor.ilog2(), number & (divisor.get() - 1))
        }
        _ => divide(number, divisor),
    }
}

/// How many blocks have work, at most.
#[inline(always)]
pub fn blocks() -> u32 {
    thread::block_count().clamp(1, MAX_EXTENT as u64) as u32
}

impl Schedule {
    /// For an output of this shape, in tiles whose sides are powers of two, or that are 192 wide.
    #[inline(always)]
    pub fn new([outer, inner, rows, cols]: [u32; 4], [height, width]: [u32; 2]) -> Self {
        let (down, across) = (
            (rows + height - 1) >> height.trailing_zeros(),
            match width {
                192 => cols.div_ceil(192),
                _ => (cols + width - 1) >> width.trailing_zeros(),
            },
        );
        // The runtime allows no more tiles than fit, and so it wraps only if a factor is zero.
        let count = [outer, inner, down, across]
            .into_iter()
            .fold(1, u32::wrapping_mul);
        Self {
            batch: [outer, inner],
            down,
            across,
            height,
            width,
            whole: 0,
            splits: 1,
            matrices: 1,
            count,
        }
    }

    /// The same, with the sums of all tiles but the first `whole` in so many parts.
    #[inline(always)]
    pub fn split(mut self, whole: u32, splits: u32) -> Self {
        self.count = whole + (self.count - whole) * splits;
        (self.whole, self.splits) = (whole, splits);
        self
    }

    /// The same, with each tile of so many matrices taken together. Their last rows then all come first, and more of them share the cache.
    #[inline(always)]
    pub fn in_groups(self, matrices: u32) -> Self {
        Self { matrices, ..self }
    }

    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Whether this block has any. Blocks with different schedules would write the same tiles, so the builder sees that all have one.
    #[inline(always)]
    pub fn has_work(&self) -> bool {
        all_together(self.height);
        all_together(self.width);
        all_together(self.whole);
        all_together(self.splits);
        all_together(self.matrices);
        thread::block_number() < self.count.into()
    }

    /// Calls `body` with each of this block's units, of which it [has](Self::has_work) at least one.
    ///
    /// The blocks take their turns forwards and backwards by turns, and the last rows come first. So the blocks get
    /// about equal work even if a tile's grows with its row, as in causal attention.
    #[inline(always)]
    pub fn for_each(&self, mut body: impl FnMut(Unit)) {
        let mut number = thread::block_number() as u32;
        let mut step = 2 * (blocks() - number) - 1;
        loop {
            body(self.unit(number));
            if step >= self.count - number {
                return;
            }
            (number, step) = (number + step, 2 * blocks() - step);
        }
    }

    #[inline(always)]
    fn unit(&self, number: u32) -> Unit {
        let (first, splits) = match number < self.whole {
            true => (0, 1),
            false => (self.whole, self.splits),
        };
        let (later, split) = divide_by_few(number - first, splits);
        let (tile, area) = (first + later, self.down * self.across);
        let (matrix, rest) = if self.batch[0] | self.batch[1] == 1 {
            (0, tile)
        } else if self.matrices <= 1 {
            divide(tile, area)
        } else {
            core::hint::cold_path();
            // Hidden, these take no registers from unit to unit.
            let [area, outer] = [area, self.batch[0]].map(hint::opaque);
            let (group, rest) = divide(tile, self.matrices * area);
            let before = group * self.matrices;
            let left = outer * self.batch[1] - before;
            let (rest, matrix) = divide(rest, self.matrices.min(left));
            (before + matrix, rest)
        };
        let (band, rest) = if self.down <= BAND {
            (0, rest)
        } else {
            divide(rest, BAND * self.across)
        };
        let (col, row) = divide_by_few(rest, BAND.min(self.down - band * BAND));
        // Where one band ends, the next finds its columns in the cache.
        let col = if band % 2 == 0 {
            col
        } else {
            self.across - 1 - col
        };
        Unit {
            batch: divide(matrix, self.batch[1]).into(),
            row: (self.down - 1 - (band * BAND + row)) * self.height,
            col: col * self.width,
            tile: later,
            split,
            splits,
        }
    }
}
