//! Which tiles a block takes, and which places of a tile a thread takes.
//!
//! The thread at `(x, y)` of its block takes every row that is `y` modulo the block's height, and
//! every column that is `x` modulo its width. A warp's accesses then coalesce at any alignment.

use warpsmith_abi::{Form, MAX_TILE, Strides};

use super::{Stripe, ThreadLayout};
use crate::hint::opaque;
use crate::model::{self, Walk};
use crate::{thread, unroll};

/// The numbers of this block's tiles, in row-major order.
#[inline(always)]
pub fn own_tiles(count: usize, form: Form) -> Stripe {
    let blocks = (!form.is_aligned()).then(|| thread::block_count() as usize);
    Stripe::new(count, thread::block_number() as usize, blocks)
}

/// The tiles along one axis. It may be any number if another axis is empty.
#[inline(always)]
pub fn tiles_along(len: usize, tile: usize, form: Form) -> usize {
    let count = len.wrapping_add(tile - 1) / tile;
    // A grid has a block for each, so 32 bits hold it.
    if form.is_aligned() {
        count as u32 as usize
    } else {
        count
    }
}

/// Where a tile lies in a matrix.
#[derive(Clone, Copy)]
pub struct Window<'launch> {
    /// The matrix's rows and columns.
    pub shape: (usize, usize),
    pub strides: Option<&'launch Strides>,
    pub origin: (usize, usize),
    /// How far before the origin the tile starts.
    pub halo: (usize, usize),
}

/// Calls `f` with each of this thread's places in a tile, and where it lies in the matrix if it is inside.
///
/// Each row's places are turned round, so that the first thread's fall where that offset plus `skew` is
/// a multiple of `align`. That is a power of two up to `COLS`.
#[inline(always)]
pub fn visit<const ROWS: usize, const COLS: usize>(
    window: Window<'_>,
    (align, skew): (usize, usize),
    walk: Walk,
    mut f: impl FnMut(usize, usize, Option<usize>),
) {
    const {
        assert!(
            ROWS > 0 && COLS > 0 && ROWS <= MAX_TILE && COLS <= MAX_TILE,
            "a tile has from 1 to 65,536 rows and columns"
        )
    };
    let Window {
        shape: (rows, cols),
        strides,
        origin,
        halo,
    } = window;
    if model::is_on() {
        while let Some(place) = walk.step() {
            let (row, col) = ((place >> 32) % ROWS, place % COLS);
            f(row, col, Some((origin.0 + row) * cols + origin.1 + col));
        }
        return;
    }
    let (width, height) = (
        thread::block_dim_x(),
        thread::block_dim_y() * thread::block_dim_z(),
    );
    let (x, y) = (
        thread::thread_idx_x(),
        thread::thread_idx_z() * thread::block_dim_y() + thread::thread_idx_y(),
    );
    let (x, y, width, height) = (x as usize, y as usize, width as usize, height as usize);
    // SAFETY: a block has a thread.
    unsafe { core::hint::assert_unchecked(width != 0 && height != 0) };
    let (top, left) = (origin.0.wrapping_sub(halo.0), origin.1.wrapping_sub(halo.1));
    let first = top
        .wrapping_add(y)
        .wrapping_mul(cols)
        .wrapping_add(left)
        .wrapping_add(x);
    let step = strides.map_or(1, |strides| strides.step);
    let vertical = ThreadLayout::striped(ROWS, height);
    let horizontal = ThreadLayout::striped(COLS, width);

    let mut each = |inside: Option<[Span; 2]>| {
        unroll(vertical.items, |i| {
            let down = vertical.offset(i);
            let start = match strides {
                None => first.wrapping_add(down.wrapping_mul(cols)),
                Some(strides) => (strides.run(top.wrapping_add(y + down)))
                    .wrapping_add(left.wrapping_add(x).wrapping_mul(step)),
            };
            let shift = (align > 1)
                .then(|| start.wrapping_sub(x.wrapping_mul(step)).wrapping_add(skew) & (align - 1));
            unroll(horizontal.items, |j| {
                let across = horizontal.offset(j);
                if y + down < ROWS && x + across < COLS {
                    let (col, across) = match shift {
                        None => (x + across, across),
                        // Only the first few places can come round to the end.
                        Some(shift) if across >= align => (x + across - shift, across - shift),
                        Some(shift) => {
                            let col = ((x + across + COLS - shift) as u32 % COLS as u32) as usize;
                            (col, col.wrapping_sub(x))
                        }
                    };
                    let is_inside = inside
                        .is_none_or(|[rows, cols]| rows.contains(down) && cols.contains(across));
                    f(
                        y + down,
                        col,
                        is_inside.then_some(start.wrapping_add(across.wrapping_mul(step))),
                    );
                }
            });
        });
    };
    // Most tiles are whole, and need no test for each element.
    let is_whole = |len: usize, origin: usize, halo: usize, tile: usize| {
        origin >= halo
            && (origin - halo)
                .checked_add(tile)
                .is_some_and(|end| end <= len)
    };
    if is_whole(rows, origin.0, halo.0, ROWS) && is_whole(cols, origin.1, halo.1, COLS) {
        each(None);
    } else {
        each(Some([
            Span::new(rows, origin.0, halo.0, ROWS, y),
            Span::new(cols, origin.1, halo.1, COLS, x),
        ]));
    }
}

/// Along one axis of a tile, the places that lie inside the matrix. They count from this thread's
/// first, so that each test is against a constant.
#[derive(Clone, Copy)]
struct Span {
    /// None without a halo, which saves a test.
    first: Option<i32>,
    end: i32,
}

impl Span {
    #[inline(always)]
    fn new(len: usize, origin: usize, halo: usize, tile: usize, own: usize) -> Self {
        let first = halo.saturating_sub(origin).min(tile);
        let end = first
            + len
                .saturating_sub(origin.saturating_sub(halo))
                .min(tile - first);
        let from_own = |place: usize| opaque(place as u32).cast_signed() - own as i32;
        Self {
            first: (halo != 0).then(|| from_own(first)),
            end: from_own(end),
        }
    }

    /// The distance may have wrapped below zero.
    #[inline(always)]
    fn contains(self, distance: usize) -> bool {
        self.first.is_none_or(|first| first <= distance as i32) & ((distance as i32) < self.end)
    }
}
