//! A matrix that is written by tile.

use core::marker::PhantomData;

use bytemuck::Pod;
use warpsmith_abi::Form;

use super::Memory;
use crate::layout::Stripe;
use crate::layout::tile::{Window, own_tiles, tiles_along, visit};
use crate::model::{self, Level, Walk};
use crate::owned::elements::by_position;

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
#[doc(alias = "blocked", alias = "CTA tile")]
#[derive(Debug)]
#[must_use = "the matrix keeps its old values unless its tiles are filled"]
pub struct OutTiles<
    'launch,
    T,
    const ROWS: usize,
    const COLS: usize,
    const ALIGN: usize = 1,
    const IN_PLACE: bool = false,
> {
    memory: Memory<'launch, T>,
    shape: (usize, usize),
    across: usize,
    numbers: Stripe,
    walk: Walk,
    borrow: PhantomData<&'launch mut [T]>,
}

/// A matrix, changed in place by tile. It is an [`OutTiles`] whose tiles also have [`update`](Tile::update).
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn add_outer_product(a: InOutTiles<f32, 32, 32>, x: &[f32], y: &[f32]) {
///     for tile in a {
///         let (top, left) = tile.origin();
///         tile.update(|row, col, a| a + x[top + row] * y[left + col]);
///     }
/// }
/// ```
pub type InOutTiles<'launch, T, const ROWS: usize, const COLS: usize, const ALIGN: usize = 1> =
    OutTiles<'launch, T, ROWS, COLS, ALIGN, true>;

impl<'launch, T, const ROWS: usize, const COLS: usize, const ALIGN: usize, const IN_PLACE: bool>
    OutTiles<'launch, T, ROWS, COLS, ALIGN, IN_PLACE>
{
    /// # Safety
    ///
    /// The matrix must have this shape, and be lent to this parameter alone in a launch of this form.
    #[inline(always)]
    pub(crate) unsafe fn new(
        memory: Memory<'launch, T>,
        rows: usize,
        cols: usize,
        form: Form,
    ) -> Self {
        let across = tiles_along(cols, COLS, form);
        Self {
            memory,
            shape: (rows, cols),
            across,
            numbers: own_tiles(tiles_along(rows, ROWS, form) * across, form),
            walk: Walk::new(Level::Tiles),
            borrow: PhantomData,
        }
    }

    /// The same tiles, for a loop that knows them to be only this block's part, and may carry any state
    /// from one to the next. See [`Chain::own_part`](crate::Chain::own_part).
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

impl<'launch, T, const ROWS: usize, const COLS: usize, const ALIGN: usize, const IN_PLACE: bool>
    Iterator for OutTiles<'launch, T, ROWS, COLS, ALIGN, IN_PLACE>
{
    type Item = Tile<'launch, T, ROWS, COLS, ALIGN, IN_PLACE>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let origin = if model::is_on() {
            let number = self.walk.step()?;
            (number >> 32, number & u32::MAX as usize)
        } else {
            let (number, across) = (self.numbers.next()?, self.across);
            (number.checked_div(across)? * ROWS, number % across * COLS)
        };
        Some(Tile {
            memory: self.memory,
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
pub struct Tile<
    'launch,
    T,
    const ROWS: usize,
    const COLS: usize,
    const ALIGN: usize = 1,
    const IN_PLACE: bool = false,
> {
    memory: Memory<'launch, T>,
    shape: (usize, usize),
    origin: (usize, usize),
    borrow: PhantomData<&'launch mut [T]>,
}

impl<T: Pod, const ROWS: usize, const COLS: usize, const ALIGN: usize, const IN_PLACE: bool>
    Tile<'_, T, ROWS, COLS, ALIGN, IN_PLACE>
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
        self.write(
            #[inline(always)]
            |row, col, _| f(row, col),
        );
    }

    /// As [`fill`](Self::fill), where `f` is also given the element's address.
    #[inline(always)]
    fn write(self, mut f: impl FnMut(usize, usize, *mut T) -> T) {
        const {
            assert!(
                ALIGN.is_power_of_two() && ALIGN <= COLS,
                "`ALIGN` is a power of two, up to the tile's width"
            )
        };
        let pointer = self.memory.first;
        visit::<ROWS, COLS>(
            Window {
                shape: self.shape,
                strides: self.memory.strides(),
                origin: self.origin,
                halo: (0, 0),
            },
            (ALIGN, pointer.addr() / size_of::<T>()),
            Walk::new(Level::Places),
            |row, col, index| {
                if let Some(index) = index {
                    // SAFETY: it is inside the matrix, the tile is this block's, and the element this thread's.
                    unsafe {
                        let element = pointer.add(index);
                        model::element(element, Level::Places).write(f(row, col, element));
                    }
                }
            },
        );
    }
}

impl<T: Pod, const ROWS: usize, const COLS: usize, const ALIGN: usize>
    Tile<'_, T, ROWS, COLS, ALIGN, true>
{
    /// Replaces each element `x` that [`fill`](Self::fill) would write with `f(row, col, x)`.
    #[inline(always)]
    pub fn update(self, mut f: impl FnMut(usize, usize, T) -> T) {
        if model::is_on() {
            warpsmith_abi::model::in_place(self.memory.first.cast());
        }
        // SAFETY: the element is inside the matrix, and is this thread's.
        self.write(
            #[inline(always)]
            |row, col, element| f(row, col, unsafe { element.read() }),
        );
    }
}
