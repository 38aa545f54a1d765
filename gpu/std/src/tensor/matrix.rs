//! A matrix that is read anywhere.

use core::ops::Index;

use bytemuck::Pod;

use super::Memory;
use crate::__report::{outside, outside_first_axis};
use crate::layout::tile::{Window, visit};
use crate::model::{Level, Walk};
use crate::{Grid, Row};

/// A matrix of any shape that any thread may read. `matrix[(row, col)]` is an element.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'launch, T> {
    pub(crate) memory: Memory<'launch, T>,
    shape: (usize, usize),
}

// SAFETY: it only reads, as a `&[T]` does.
unsafe impl<T: Sync> Sync for Matrix<'_, T> {}

impl<'launch, T: Pod> Matrix<'launch, T> {
    /// # Safety
    ///
    /// The matrix must have this shape, and be lent to this launch to read.
    #[inline(always)]
    pub(crate) unsafe fn new(memory: Memory<'launch, T>, rows: usize, cols: usize) -> Self {
        Self {
            memory,
            shape: (rows, cols),
        }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.shape.0
    }

    /// The number of elements in a row.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.shape.1
    }

    /// All elements, one row after another.
    ///
    /// # Panics
    ///
    /// If the host passed a view whose elements are not adjacent.
    #[inline(always)]
    #[track_caller]
    pub fn as_slice(&self) -> &'launch [T] {
        // SAFETY: as `new` was promised.
        unsafe { self.memory.as_slice::<Grid>(self.rows() * self.cols()) }
    }

    /// One row, which can be [zipped with a chain](crate::Chain::zip).
    ///
    /// # Panics
    ///
    /// If there is no such row, or the host passed a view in which a row's elements are not adjacent.
    #[inline(always)]
    #[track_caller]
    pub fn row(&self, row: usize) -> &'launch [T] {
        if row >= self.rows() {
            outside_first_axis([self.rows(), self.cols()], row);
        }
        // SAFETY: the row is inside, and as `new` was promised.
        unsafe {
            self.memory
                .row(row, self.cols())
                .as_slice::<Row>(self.cols())
        }
    }

    /// An element, or `None` outside the matrix.
    #[inline(always)]
    pub fn get(&self, row: usize, col: usize) -> Option<&'launch T> {
        // SAFETY: it is an element's address.
        self.address(row, col).map(|element| unsafe { &*element })
    }

    /// An `Option` of a reference would cost the caller a test for null.
    #[inline(always)]
    fn address(&self, row: usize, col: usize) -> Option<*mut T> {
        let step = self.memory.strides().map_or(1, |strides| strides.step);
        let is_inside = row < self.rows() && col < self.cols();
        // SAFETY: it is inside.
        is_inside.then(|| unsafe { self.memory.row(row, self.cols()).first.add(col * step) })
    }

    /// Reads a tile with the whole block. This thread calls `f(row, col, value)` for its part, where
    /// `row` and `col` count from `origin`. Beyond the matrix the value is `outside`.
    ///
    /// It suits staging a tile in shared memory.
    #[inline(always)]
    pub fn read_tile<const ROWS: usize, const COLS: usize>(
        &self,
        origin: (usize, usize),
        outside: T,
        f: impl FnMut(usize, usize, T),
    ) {
        self.read_tile_with_halo::<ROWS, COLS>(origin, (0, 0), outside, f);
    }

    /// [`read_tile`](Self::read_tile), for a tile that starts `halo` rows and columns before `origin`,
    /// and so perhaps before the matrix. `ROWS`, `COLS`, `row` and `col` all include the halo.
    #[inline(always)]
    pub fn read_tile_with_halo<const ROWS: usize, const COLS: usize>(
        &self,
        origin: (usize, usize),
        halo: (usize, usize),
        outside: T,
        mut f: impl FnMut(usize, usize, T),
    ) {
        let (corner, shape) = (self.memory.first, self.shape);
        visit::<ROWS, COLS>(
            Window {
                shape,
                strides: self.memory.strides(),
                origin,
                halo,
            },
            (1, 0),
            Walk::new(Level::Places).own(),
            |row, col, index| {
                // SAFETY: the index is inside the matrix.
                let value = index.map_or(outside, |index| unsafe { corner.add(index).read() });
                f(row, col, value);
            },
        );
    }
}

impl<T: Pod> Index<(usize, usize)> for Matrix<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, (row, col): (usize, usize)) -> &T {
        match self.address(row, col) {
            // SAFETY: it is an element's address.
            Some(element) => unsafe { &*element },
            None => outside([self.rows(), self.cols()], [row, col]),
        }
    }
}
