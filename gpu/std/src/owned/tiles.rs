//! A matrix that is written by tile.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::elements::by_position;
use super::places::{Window, visit};
use crate::model::{self, Level, Walk};
use crate::thread;

/// A matrix, written in tiles of `ROWS` by `COLS`. It iterates over this block's tiles.
///
/// With `ALIGN` set, each row's columns are turned round among the threads, so that a warp's stores
/// start at an address that is a multiple of `ALIGN` elements. That is quicker if rows are not aligned.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn checkerboard(out: OutTiles<u8, 32, 32>) {
///     for tile in out {
///         let (top, left) = tile.origin();
///         tile.fill(|row, col| ((top + row) / 8 + (left + col) / 8) as u8 % 2);
///     }
/// }
/// ```
#[derive(Debug)]
#[must_use = "the matrix keeps its old values unless its tiles are filled"]
pub struct OutTiles<'launch, T, const ROWS: usize, const COLS: usize, const ALIGN: usize = 1> {
    pointer: *mut T,
    shape: (usize, usize),
    next: usize,
    walk: Walk,
    borrow: PhantomData<&'launch mut [T]>,
}

impl<T, const ROWS: usize, const COLS: usize, const ALIGN: usize>
    OutTiles<'_, T, ROWS, COLS, ALIGN>
{
    /// # Safety
    ///
    /// The matrix must have this shape, and be lent to this parameter alone.
    #[inline(always)]
    pub(crate) unsafe fn new(pointer: *mut T, rows: usize, cols: usize) -> Self {
        Self {
            pointer,
            shape: (rows, cols),
            next: thread::block_number() as usize,
            walk: Walk::new(Level::Tiles),
            borrow: PhantomData,
        }
    }

    /// The same tiles, for a loop that knows them to be only this block's part, and may carry any state
    /// from one to the next. See [`Chain::own_part`](super::Chain::own_part).
    #[inline(always)]
    pub fn own_part(mut self) -> Self {
        self.walk = self.walk.own();
        self
    }

    /// The number of rows in the whole matrix.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.shape.0
    }

    /// The number of elements in a row of the whole matrix.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.shape.1
    }
}

impl<'launch, T, const ROWS: usize, const COLS: usize, const ALIGN: usize> Iterator
    for OutTiles<'launch, T, ROWS, COLS, ALIGN>
{
    type Item = Tile<'launch, T, ROWS, COLS, ALIGN>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let origin = if model::is_on() {
            let number = self.walk.step()?;
            (number >> 32, number & u32::MAX as usize)
        } else {
            let (number, across) = (self.next, self.cols().div_ceil(COLS));
            if number >= self.rows().div_ceil(ROWS) * across {
                return None;
            }
            self.next += thread::block_count() as usize;
            let down = number.checked_div(across)?;
            (down * ROWS, (number - down * across) * COLS)
        };
        Some(Tile {
            pointer: self.pointer,
            shape: self.shape,
            origin,
            borrow: PhantomData,
        })
    }

    by_position!();
}

/// This thread's part of one tile of an [`OutTiles`].
#[derive(Debug)]
#[must_use = "a tile keeps its old values unless it is filled"]
pub struct Tile<'launch, T, const ROWS: usize, const COLS: usize, const ALIGN: usize = 1> {
    pointer: *mut T,
    shape: (usize, usize),
    origin: (usize, usize),
    borrow: PhantomData<&'launch mut [T]>,
}

impl<T: Pod, const ROWS: usize, const COLS: usize, const ALIGN: usize>
    Tile<'_, T, ROWS, COLS, ALIGN>
{
    /// The row and the column of its first element.
    #[inline(always)]
    pub fn origin(&self) -> (usize, usize) {
        self.origin
    }

    /// Writes `f(row, col)` to each element of this thread's that lies inside the matrix. Both count
    /// from the origin. The thread at `(x, y)` gets the rows that are `y` modulo the block's height,
    /// and, unless `ALIGN` is set, the columns that are `x` modulo its width.
    #[inline(always)]
    pub fn fill(self, mut f: impl FnMut(usize, usize) -> T) {
        const {
            assert!(
                ALIGN.is_power_of_two() && ALIGN <= COLS,
                "`ALIGN` is a power of two, up to the tile's width"
            )
        };
        let Self {
            pointer,
            shape,
            origin,
            ..
        } = self;

        visit::<ROWS, COLS>(
            Window {
                shape,
                origin,
                halo: (0, 0),
            },
            (ALIGN, pointer.addr() / size_of::<T>()),
            Walk::new(Level::Places),
            |row, col, index| {
                if let Some(index) = index {
                    // SAFETY: it is inside the matrix, the tile is this block's, and the element this thread's.
                    unsafe { model::element(pointer.add(index), Level::Places).write(f(row, col)) };
                }
            },
        );
    }
}
