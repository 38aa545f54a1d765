//! Chains of indices, with no buffer behind them.

use warpsmith_abi::Divisor;

use crate::layout::run::{Run, Share};
use crate::owned::chain::Source;
use crate::unroll::unroll;
use crate::{Grid, Indices};

/// A range of numbers, shared out as the elements of an [`In`](crate::In) are. The host passes
/// `start..end`, and the grid follows from that.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn sum_of_squares(numbers: IndexRange, total: Total<u64>) {
///     numbers.map(|n| (n * n) as u64).reduce(Sum, total);
/// }
/// ```
#[doc(alias = "iota", alias = "counting_iterator", alias = "arange")]
#[derive(Clone, Copy, Debug)]
pub struct IndexRange {
    start: usize,
    indices: Indices,
}

/// Each index of a box with `N` axes, in row-major order. The host passes the extents, and the grid
/// follows from them.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn points_in_ball(points: IndexBox<3>, radius: usize, count: Total<u64>) {
///     let is_inside = |[z, y, x]: [usize; 3]| x * x + y * y + z * z < radius * radius;
///     points.map(|point| u64::from(is_inside(point))).reduce(Sum, count);
/// }
/// ```
#[doc(alias = "ndrange", alias = "meshgrid")]
#[derive(Clone, Copy, Debug)]
pub struct IndexBox<const N: usize> {
    extents: [Divisor<u64>; N],
    indices: Indices,
}

impl IndexRange {
    /// The range's length must have narrowed `share`.
    #[inline(always)]
    pub(crate) fn new(start: usize, share: Grid) -> Self {
        Self {
            start,
            indices: Indices::new(share),
        }
    }

    /// The length of the whole range, not of this thread's share.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.share().len()
    }

    /// Whether the whole range is empty.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    fn get(&self, index: usize) -> usize {
        self.start + index
    }
}

impl<const N: usize> IndexBox<N> {
    /// The product of the extents must have narrowed `share`.
    #[inline(always)]
    pub(crate) fn new(extents: [Divisor<u64>; N], share: Grid) -> Self {
        Self {
            extents,
            indices: Indices::new(share),
        }
    }

    /// The extent of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        self.extents.map(|extent| extent.get() as usize)
    }

    #[inline(always)]
    fn get(&self, index: usize) -> [usize; N] {
        let (mut coordinates, mut rest) = ([0; N], index as u64);
        unroll(N - 1, |done| {
            let axis = N - 1 - done;
            let quotient = self.extents[axis].quotient(rest);
            let coordinate = rest.wrapping_sub(quotient.wrapping_mul(self.extents[axis].get()));
            (rest, coordinates[axis]) = (quotient, coordinate as usize);
        });
        coordinates[0] = rest as usize;
        coordinates
    }
}

macro_rules! sources {
    ($([$($generics:tt)*] $indices:ty => $value:ty;)*) => {$(
        impl<$($generics)*> Source for $indices {
            type Share = Grid;
            type Value = $value;
            type Loaded<const M: usize> = ();

            #[inline(always)]
            fn share(&self) -> Grid {
                self.indices.share()
            }

            #[inline(always)]
            unsafe fn load<const M: usize>(&self, _: Run<M>) {}

            #[inline(always)]
            unsafe fn value<const M: usize>(&self, (): &(), run: Run<M>, at: usize) -> $value {
                self.get(run.index(at))
            }
        }
    )*};
}

sources! {
    [] IndexRange => usize;
    [const N: usize] IndexBox<N> => [usize; N];
}
