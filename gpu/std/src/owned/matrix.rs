//! A matrix that is read anywhere.

use core::ops::Index;

use bytemuck::Pod;

use super::places::{Window, visit};
use crate::model::{Level, Walk};

/// A matrix of any shape that any thread may read. `matrix[(row, col)]` is an element.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'launch, T> {
    elements: &'launch [T],
    shape: (usize, usize),
}

impl<'launch, T: Pod> Matrix<'launch, T> {
    /// # Safety
    ///
    /// The matrix must have this shape, and be lent to this launch to read.
    #[inline(always)]
    pub(crate) unsafe fn new(pointer: *const T, rows: usize, cols: usize) -> Self {
        // SAFETY: as the caller promises.
        let elements = unsafe { core::slice::from_raw_parts(pointer, rows * cols) };
        Self {
            elements,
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
    #[inline(always)]
    pub fn as_slice(&self) -> &'launch [T] {
        self.elements
    }

    /// An element, or `None` outside the matrix.
    #[inline(always)]
    pub fn get(&self, row: usize, col: usize) -> Option<&'launch T> {
        let is_inside = row < self.rows() && col < self.cols();
        // SAFETY: it is inside.
        is_inside.then(|| unsafe { self.elements.get_unchecked(row * self.cols() + col) })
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
        let (corner, shape) = (self.elements.as_ptr(), self.shape);
        visit::<ROWS, COLS>(
            Window {
                shape,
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
        match self.get(row, col) {
            Some(element) => element,
            None => panic!("the row or the column is outside the matrix"),
        }
    }
}
