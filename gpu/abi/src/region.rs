//! Memory that a device can reach.

#![allow(unsafe_code)]

use core::any::Any;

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

/// Elements that a device may read: a buffer, pinned memory, or a view of either.
///
/// Only the runtime implements it.
///
/// # Safety
///
/// The region must hold `len` initialised, aligned values of `T` inside its owner, `T` must be
/// valid for any bits, and nothing may be able to write them while `self` is borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not device memory with elements of type `{T}`",
    note = "pass a reference to a `Buffer<{T}>`, a `Pinned<{T}>` or a view of one"
)]
pub unsafe trait Readable<T> {
    /// Where the elements lie.
    #[doc(hidden)]
    fn region(&self) -> Region<'_>;
}

/// Elements that a device may write: a buffer, pinned memory, or a mutable view of either.
///
/// # Safety
///
/// Nothing else may be able to reach the elements while `self` is mutably borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not writable device memory with elements of type `{T}`",
    note = "pass `&mut` of a `Buffer<{T}>`, a `Pinned<{T}>` or a `ViewMut` of one"
)]
pub unsafe trait Writable<T>: Readable<T> {}

// SAFETY: a reference reaches the same elements under the same borrow.
unsafe impl<T, M: Readable<T> + ?Sized> Readable<T> for &M {
    fn region(&self) -> Region<'_> {
        (**self).region()
    }
}

// SAFETY: a reference reaches the same elements under the same borrow.
unsafe impl<T, M: Readable<T> + ?Sized> Readable<T> for &mut M {
    fn region(&self) -> Region<'_> {
        (**self).region()
    }
}

// SAFETY: borrowing the reference mutably borrows its target mutably.
unsafe impl<T, M: Writable<T> + ?Sized> Writable<T> for &mut M {}

// For `#[kernel(require(..))]`, where an argument has one of these types.
macro_rules! lengths {
    ($($memory:ident),*) => {$(
        #[allow(clippy::len_without_is_empty)]
        impl<T> dyn $memory<T> + '_ {
            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.region().len
            }
        }
    )*};
}

lengths!(Readable, Writable);
