//! Memory seen as a tensor: borrowed elements with a shape and strides.

#![allow(unsafe_code)]

use core::any::type_name;
use core::marker::PhantomData;
use core::ops::RangeBounds;
use core::{array, fmt};

use crate::{Layout, LayoutError, MAX_RANK, ReadableTensor, Region, Strided, WritableTensor};

type Result<T> = core::result::Result<T, LayoutError>;

/// Elements to read, as a tensor with `N` axes. No method copies them.
#[doc(alias = "strided", alias = "pitched")]
pub struct TensorView<'a, T, const N: usize> {
    strided: Strided<'a>,
    borrow: PhantomData<&'a [T]>,
}

/// Elements to write, as a tensor with `N` axes. No two indices share an element.
///
/// A method that makes another view consumes this one. Call [`view_mut`](Self::view_mut) first to
/// keep it.
pub struct TensorViewMut<'a, T, const N: usize> {
    strided: Strided<'a>,
    borrow: PhantomData<&'a mut [T]>,
}

/// Elements to read, as rows and columns.
pub type MatrixView<'a, T> = TensorView<'a, T, 2>;

/// Elements to write, as rows and columns.
pub type MatrixViewMut<'a, T> = TensorViewMut<'a, T, 2>;

macro_rules! views {
    ($($view:ident, writes: $writes:literal;)*) => {$(
        impl<'a, T, const N: usize> $view<'a, T, N> {
            /// A dense shape must have all the region's elements. With strides, it must lie within them.
            ///
            /// # Safety
            ///
            /// The region must be that of a `Readable<T>` that is borrowed for `'a`. For a mutable
            /// view, it must be that of a `Writable<T>` that is borrowed mutably.
            #[doc(hidden)]
            #[inline]
            pub unsafe fn over(
                region: Region<'a>,
                shape: [usize; N],
                strides: Option<[usize; N]>,
            ) -> Result<Self> {
                let whole = Strided::from(region);
                let Some(strides) = strides else {
                    // Unlike `reshape`, this is inlined: each launch of a dense matrix comes here.
                    let layout = Layout::dense(&shape)?;
                    if layout.len() != region.len {
                        let (from, to) = (whole.layout.extents(), layout.extents());
                        return Err(LayoutError::Length { from, to });
                    }
                    return Ok(Self::part_of(whole, (0, layout)));
                };
                let layout = Layout::new(&shape, &strides)?;
                if layout.span() > region.len {
                    return Err(LayoutError::OutOfBounds { layout, len: region.len });
                }
                if $writes && layout.may_overlap() {
                    return Err(LayoutError::Overlap(layout));
                }
                Ok(Self::part_of(whole, (0, layout)))
            }

            /// From `offset` on, `layout` must name only elements of `whole`. It has `N` axes, unless
            /// it is from [`as_matrix`](Self::as_matrix).
            #[inline]
            fn part_of(whole: Strided<'a>, (offset, layout): (usize, Layout)) -> Self {
                const { assert!(1 <= N && N <= MAX_RANK, "a tensor has 1 to 6 axes") };
                let region = Region {
                    address: whole.region.address + (offset * size_of::<T>()) as u64,
                    len: layout.span(),
                    ..whole.region
                };
                Self { strided: Strided { region, layout, ..whole }, borrow: PhantomData }
            }

            /// The layout, unless it is a matrix's whose rows have no one stride.
            fn layout(&self) -> Result<Layout> {
                let layout = self.strided.layout;
                match layout.rank() == N {
                    true => Ok(layout),
                    false => Err(LayoutError::UnevenRows(layout.extents())),
                }
            }

            /// The extent of each axis.
            #[inline]
            pub fn shape(&self) -> [usize; N] {
                let shape = self.strided.layout.shape();
                let (folded, others) = shape.split_at(shape.len() + 1 - N);
                array::from_fn(|axis| match axis {
                    0 => folded.iter().product(),
                    _ => others[axis - 1],
                })
            }

            /// How many elements lie from one index to the next, along each axis. It fails only for
            /// [a matrix of unevenly spaced rows](Self::as_matrix).
            pub fn strides(&self) -> Result<[usize; N]> {
                let layout = self.layout()?;
                Ok(array::from_fn(|axis| layout.strides()[axis]))
            }

            /// The number of elements: the product of the shape.
            #[inline]
            pub fn len(&self) -> usize {
                self.strided.layout.len()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Whether the elements are adjacent, with the last axis the fastest.
            #[doc(alias = "is_contiguous")]
            #[inline]
            pub fn is_dense(&self) -> bool {
                self.strided.layout.is_dense()
            }

            /// The device's address of the first element, for other CUDA libraries.
            pub fn address(&self) -> u64 {
                self.strided.region.address
            }

            /// A range along one axis.
            #[doc(alias = "narrow")]
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                Ok(Self::part_of(self.strided, self.layout()?.slice(axis, range)?))
            }

            /// Every `step`th index along one axis, from the first.
            pub fn step_by(self, axis: usize, step: usize) -> Result<Self> {
                Ok(Self::part_of(self.strided, (0, self.layout()?.step_by(axis, step)?)))
            }

            /// The indices before `mid` along one axis, and those from `mid` on.
            pub fn split_at(self, axis: usize, mid: usize) -> Result<(Self, Self)> {
                let layout = self.layout()?;
                let parts = [layout.slice(axis, ..mid)?, layout.slice(axis, mid..)?];
                Ok(parts.map(|part| Self::part_of(self.strided, part)).into())
            }

            /// The same elements, where axis `n` is what axis `order[n]` was.
            pub fn permute(self, order: [usize; N]) -> Result<Self> {
                Ok(Self::part_of(self.strided, (0, self.layout()?.permute(&order)?)))
            }

            /// The same elements in the same order, in another shape. It fails where only a copy
            /// could give that, as when a transposed matrix is flattened.
            pub fn reshape<const M: usize>(self, shape: [usize; M]) -> Result<$view<'a, T, M>> {
                Ok($view::part_of(self.strided, (0, self.strided.layout.reshape(&shape)?)))
            }

            /// A batch as one matrix, for a kernel that takes one: the last axis is the columns, and
            /// each index of the others is a row.
            ///
            /// The rows need not be evenly spaced. If they are not, the matrix cannot be sliced,
            /// permuted or the like, so do that first.
            pub fn as_matrix(self) -> $view<'a, T, 2> {
                let (layout, shape) = (self.strided.layout, self.shape());
                let even = layout.reshape(&[shape[..N - 1].iter().product(), shape[N - 1]]);
                $view::part_of(self.strided, (0, even.unwrap_or(layout)))
            }

            #[doc(hidden)]
            #[inline]
            pub fn into_strided(self) -> Strided<'a> {
                self.strided
            }
        }

        impl<T> $view<'_, T, 2> {
            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.shape()[0]
            }

            /// The number of elements in a row.
            pub fn cols(&self) -> usize {
                self.shape()[1]
            }

            /// The transpose.
            #[doc(alias = "transpose")]
            pub fn t(self) -> Result<Self> {
                self.permute([1, 0])
            }
        }

        select!($view: 2 3 4 5 6);

        impl<T, const N: usize> crate::Sealed for $view<'_, T, N> {}

        // SAFETY: `over` has checked that the layout stays in a readable region, and each method
        // keeps to some of the elements that it had.
        unsafe impl<T, const N: usize> ReadableTensor<T> for $view<'_, T, N> {
            #[inline]
            fn strided(&self) -> Strided<'_> {
                self.strided
            }
        }

        impl<T, const N: usize> fmt::Debug for $view<'_, T, N> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (element, layout) = (type_name::<T>(), self.strided.layout);
                write!(f, "{}({element}; {layout:?})", stringify!($view))
            }
        }
    )*};
}

// Stable Rust cannot write `N - 1` in a type, so each rank has its own `select`.
macro_rules! select {
    ($view:ident: $($rank:literal)*) => {$(
        impl<'a, T> $view<'a, T, $rank> {
            /// One index along an axis, without that axis.
            pub fn select(self, axis: usize, index: usize) -> Result<$view<'a, T, { $rank - 1 }>> {
                Ok($view::part_of(self.strided, self.layout()?.select(axis, index)?))
            }
        }
    )*};
}

views! {
    TensorView, writes: false;
    TensorViewMut, writes: true;
}

impl<'a, T, const N: usize> TensorView<'a, T, N> {
    /// Lets a launch or a copy repeat the elements to fit the shape of its other tensors, as
    /// [`broadcast_to`](Self::broadcast_to) would.
    pub fn broadcast(mut self) -> Self {
        self.strided.broadcasts = true;
        self
    }

    /// Repeats the elements along new first axes, and along those of extent 1, as NumPy does.
    #[doc(alias = "expand")]
    pub fn broadcast_to<const M: usize>(self, shape: [usize; M]) -> Result<TensorView<'a, T, M>> {
        let layout = self.layout()?.broadcast_to(&shape)?;
        Ok(TensorView::part_of(self.strided, (0, layout)))
    }
}

impl<T, const N: usize> TensorViewMut<'_, T, N> {
    /// The same elements, to read.
    pub fn view(&self) -> TensorView<'_, T, N> {
        TensorView::part_of(self.strided, (0, self.strided.layout))
    }

    /// The same elements, borrowed for a shorter time.
    #[doc(alias = "reborrow")]
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T, N> {
        TensorViewMut::part_of(self.strided, (0, self.strided.layout))
    }
}

impl<T, const N: usize> Clone for TensorView<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for TensorView<'_, T, N> {}

// SAFETY: `over` has checked that no two indices share an element, and no method makes them. So the
// halves of `split_at` are disjoint. Every other view of this one consumes or borrows it.
unsafe impl<T, const N: usize> WritableTensor<T> for TensorViewMut<'_, T, N> {}
