//! Memory that a device can reach.

#![allow(unsafe_code)]

use core::any::Any;

use crate::{Layout, LayoutError};

/// A run of elements in memory that the runtime owns.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    /// The runtime's record of the allocation.
    pub owner: &'a (dyn Any + Send + Sync),
    /// The device address of the first element.
    pub address: u64,
    /// The number of elements.
    pub len: usize,
}

/// Elements with a layout, in memory that the runtime owns.
#[derive(Clone, Copy, Debug)]
pub struct Strided<'a> {
    /// All from the first element to the last, gaps included.
    pub region: Region<'a>,
    /// Where the elements lie in the region.
    pub layout: Layout,
    /// Whether the elements may be repeated to [fit](Self::fit) a larger shape.
    pub broadcasts: bool,
}

impl<'a> From<Region<'a>> for Strided<'a> {
    #[inline]
    fn from(region: Region<'a>) -> Self {
        Self {
            region,
            layout: Layout::vector(region.len),
            broadcasts: false,
        }
    }
}

impl Strided<'_> {
    /// Whether it is one run of elements, as a buffer is. That fits any shape with as many.
    #[inline]
    pub fn is_flat(&self) -> bool {
        !self.broadcasts && self.layout.rank() == 1 && self.layout.is_dense()
    }

    /// The layout whose shape the others must [fit](Self::fit): the first with a shape of its own,
    /// or else the first flat one. If all broadcast, it is the first of the largest.
    pub fn common_shape<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<Layout>
    where
        Self: 'a,
    {
        let chosen = all.into_iter().min_by_key(|one| {
            let size = (one.layout.rank(), one.layout.len());
            let size = one.broadcasts.then_some(core::cmp::Reverse(size));
            (size, one.is_flat())
        });
        chosen.map(|one| one.layout)
    }

    /// Its layout in the shape of a launch or a copy.
    pub fn fit(&self, shape: &[usize]) -> Result<Layout, LayoutError> {
        if self.broadcasts {
            return self.layout.broadcast_to(shape);
        }
        let dense = Layout::dense(shape)?;
        match self.layout.shape() == shape {
            true => Ok(self.layout),
            false if self.is_flat() && self.layout.len() == dense.len() => Ok(dense),
            false => Err(LayoutError::Mismatch {
                shape: self.layout.extents(),
                wanted: dense.extents(),
            }),
        }
    }
}

/// Keeps the traits of device memory to warpsmith's own crates, as `warpsmith` does not export it.
#[doc(hidden)]
pub trait Sealed {}

/// Elements that a device may read, in any layout: a tensor view, or anything [`Readable`].
///
/// It is sealed: only warpsmith implements it.
///
/// # Safety
///
/// The layout must span just the region. Each of its elements must be as [`Readable`] requires.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not device memory with elements of type `{T}`",
    note = "pass a reference to a `Buffer<{T}>`, a `Pinned<{T}>` or a view of one"
)]
pub unsafe trait ReadableTensor<T>: Sealed {
    /// Where the elements lie.
    #[doc(hidden)]
    fn strided(&self) -> Strided<'_>;
}

/// Elements that a device may write, in any layout: a mutable tensor view, or anything [`Writable`].
///
/// # Safety
///
/// The layout must neither [overlap](Layout::may_overlap) nor broadcast, and nothing else may be
/// able to reach its elements while `self` is mutably borrowed. Others may reach its gaps.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not writable device memory with elements of type `{T}`",
    note = "pass `&mut` of a `Buffer<{T}>`, a `Pinned<{T}>` or a mutable view of one"
)]
pub unsafe trait WritableTensor<T>: ReadableTensor<T> {}

/// Adjacent elements that a device may read: a buffer, pinned memory, or a view of either.
///
/// It is sealed: only warpsmith implements it.
///
/// # Safety
///
/// The region must hold `len` initialised, aligned values of `T` inside its owner, `T` must be
/// valid for any bits, and nothing may be able to write them while `self` is borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not device memory with elements of type `{T}`",
    note = "pass a reference to a `Buffer<{T}>`, a `Pinned<{T}>` or a view of one"
)]
pub unsafe trait Readable<T>: ReadableTensor<T> {
    /// Where the elements lie.
    #[doc(hidden)]
    fn region(&self) -> Region<'_>;
}

/// Adjacent elements that a device may write: a buffer, pinned memory, or a mutable view of either.
///
/// # Safety
///
/// Nothing else may be able to reach the elements while `self` is mutably borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not writable device memory with elements of type `{T}`",
    note = "pass `&mut` of a `Buffer<{T}>`, a `Pinned<{T}>` or a `ViewMut` of one"
)]
pub unsafe trait Writable<T>: Readable<T> + WritableTensor<T> {}

macro_rules! references {
    ($($reference:ty),*) => {$(
        impl<M: Sealed + ?Sized> Sealed for $reference {}

        // SAFETY: a reference reaches the same elements under the same borrow.
        unsafe impl<T, M: ReadableTensor<T> + ?Sized> ReadableTensor<T> for $reference {
            fn strided(&self) -> Strided<'_> {
                (**self).strided()
            }
        }

        // SAFETY: as above.
        unsafe impl<T, M: Readable<T> + ?Sized> Readable<T> for $reference {
            fn region(&self) -> Region<'_> {
                (**self).region()
            }
        }
    )*};
}

references!(&M, &mut M);

// SAFETY: borrowing the reference mutably borrows its target mutably.
unsafe impl<T, M: WritableTensor<T> + ?Sized> WritableTensor<T> for &mut M {}

// SAFETY: as above.
unsafe impl<T, M: Writable<T> + ?Sized> Writable<T> for &mut M {}

// For `#[kernel(require(..))]`, where an argument has one of these types.
macro_rules! lengths {
    ($($memory:ident),*) => {$(
        #[allow(clippy::len_without_is_empty)]
        impl<T> dyn $memory<T> + '_ {
            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.strided().layout.len()
            }
        }
    )*};
}

lengths!(Readable, Writable, ReadableTensor, WritableTensor);
