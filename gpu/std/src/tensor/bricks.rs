//! A tensor of three axes that is written by brick.

use core::marker::PhantomData;

use bytemuck::Pod;
use warpsmith_abi::Form;

use crate::layout::Stripe;
use crate::layout::tile::{Window, own_tiles, visit};
use crate::model::{self, Level, Walk};
use crate::owned::elements::by_position;

/// A tensor of three axes, written in bricks of `PLANES` by `ROWS` by `COLS`. It iterates over this block's bricks.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// /// Sums each three neighbours along the first axis, and reads each element once.
/// #[kernel(require(x.shape()[0] == out.shape()[0] + 2))]
/// pub fn sums_of_three(x: Tensor<f32, 3>, out: OutBricks<f32, 16, 8, 32>) {
///     for brick in out {
///         let [front, top, left] = brick.origin();
///         brick.march(|row, col| {
///             let at = move |plane| x[[front + plane, top + row, left + col]];
///             let mut window = [0.0, at(0), at(1)];
///             move |plane| {
///                 window = [window[1], window[2], at(plane + 2)];
///                 window[0] + window[1] + window[2]
///             }
///         });
///     }
/// }
/// ```
#[doc(alias = "3-D tiles", alias = "2.5-D blocking")]
#[derive(Debug)]
#[must_use = "the tensor keeps its old values unless its bricks are filled"]
pub struct OutBricks<'launch, T, const PLANES: usize, const ROWS: usize, const COLS: usize> {
    tensor: Elements<'launch, T>,
    numbers: Stripe,
    walk: Walk,
}

/// This thread's part of one brick of an [`OutBricks`].
#[derive(Debug)]
#[must_use = "a brick keeps its old values unless it is filled"]
pub struct Brick<'launch, T, const PLANES: usize, const ROWS: usize, const COLS: usize> {
    tensor: Elements<'launch, T>,
    origin: [usize; 3],
}

#[derive(Debug)]
struct Elements<'launch, T> {
    first: *mut T,
    shape: [usize; 3],
    strides: [usize; 3],
    borrow: PhantomData<&'launch mut [T]>,
}

impl<T, const PLANES: usize, const ROWS: usize, const COLS: usize>
    OutBricks<'_, T, PLANES, ROWS, COLS>
{
    /// # Safety
    ///
    /// Each index of the shape must have an element of its own, lent to this parameter alone in a launch of this form.
    #[inline(always)]
    pub(crate) unsafe fn new(first: *mut T, [shape, strides]: [[usize; 3]; 2], form: Form) -> Self {
        Self {
            tensor: Elements {
                first,
                shape,
                strides,
                borrow: PhantomData,
            },
            numbers: own_tiles(Self::bricks_in(shape), form),
            walk: Walk::new(Level::Tiles),
        }
    }

    #[inline(always)]
    pub(crate) fn bricks_in([planes, rows, cols]: [usize; 3]) -> usize {
        // The other extents of an empty tensor may be of any size.
        (planes.div_ceil(PLANES).wrapping_mul(rows.div_ceil(ROWS)))
            .wrapping_mul(cols.div_ceil(COLS))
    }

    /// The same bricks, for a loop that knows them to be only this block's part, and may carry any state
    /// from one to the next. See [`Chain::own_part`](crate::Chain::own_part).
    #[inline(always)]
    pub fn own_part(mut self) -> Self {
        self.walk = self.walk.own();
        self
    }

    /// The extent of each axis of the whole tensor.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 3] {
        self.tensor.shape
    }
}

impl<'launch, T, const PLANES: usize, const ROWS: usize, const COLS: usize> Iterator
    for OutBricks<'launch, T, PLANES, ROWS, COLS>
{
    type Item = Brick<'launch, T, PLANES, ROWS, COLS>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let origin = if model::is_on() {
            let number = self.walk.step()?;
            [42, 21, 0].map(|shift| (number >> shift) % (1 << 21))
        } else {
            let (number, [_, rows, cols]) = (self.numbers.next()?, self.shape());
            let (across, down) = (cols.div_ceil(COLS), rows.div_ceil(ROWS));
            let line = number.checked_div(across)?;
            let layer = line.checked_div(down)?;
            let (row, col) = (line - layer * down, number - line * across);
            [layer * PLANES, row * ROWS, col * COLS]
        };
        let tensor = Elements { ..self.tensor };
        Some(Brick { tensor, origin })
    }

    by_position!();
}

impl<T: Pod, const PLANES: usize, const ROWS: usize, const COLS: usize>
    Brick<'_, T, PLANES, ROWS, COLS>
{
    /// The index of its first element.
    #[inline(always)]
    pub fn origin(&self) -> [usize; 3] {
        self.origin
    }

    /// Writes `f(plane, row, col)` to each element of this thread's that lies inside the tensor. All three count
    /// from the origin. A thread has the rows and columns that it would of [a tile](crate::Tile::fill), in every plane.
    #[inline(always)]
    pub fn fill(self, f: impl Fn(usize, usize, usize) -> T) {
        let f = &f;
        self.march(
            #[inline(always)]
            |row, col| {
                #[inline(always)]
                move |plane| f(plane, row, col)
            },
        );
    }

    /// As [`fill`](Self::fill), for values that follow from those of the planes before. `start(row, col)` gives a
    /// function, which one thread then calls with each plane in order, from 0.
    #[inline(always)]
    pub fn march<F: FnMut(usize) -> T>(self, mut start: impl FnMut(usize, usize) -> F) {
        let (
            Elements {
                first,
                shape,
                strides,
                ..
            },
            [front, top, left],
        ) = (self.tensor, self.origin);
        let planes = (shape[0] - front).min(PLANES) as u32;
        let window = Window {
            shape: (shape[1], shape[2]),
            strides: None,
            origin: (top, left),
            halo: (0, 0),
        };
        visit::<ROWS, COLS>(
            window,
            (1, 0),
            Walk::new(Level::Places),
            |row, col, inside| {
                if inside.is_none() {
                    return;
                }
                let offset =
                    front * strides[0] + (top + row) * strides[1] + (left + col) * strides[2];
                let (mut element, mut next, mut plane) =
                    (first.wrapping_add(offset), start(row, col), 0);
                // A brick has a plane, and the test comes last so that the builder sees that each thread writes.
                loop {
                    let value = next(plane as usize);
                    // SAFETY: it is inside the tensor, the brick is this block's, and the element this thread's.
                    unsafe { model::element(element, Level::Places).write(value) };
                    (element, plane) = (element.wrapping_add(strides[0]), plane + 1);
                    if plane >= planes {
                        break;
                    }
                }
            },
        );
    }
}
