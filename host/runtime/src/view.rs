//! Borrowed ranges of buffers and pinned memory.

#![allow(unsafe_code)]

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;
use warpsmith_abi::Region;

use crate::allocation::Allocation;
use crate::{Buffer, Device, Error, MatrixView, MatrixViewMut, Pinned, Readable, Result, Writable};

/// Some elements of an allocation.
pub(crate) struct Span<T> {
    pub address: u64,
    pub len: usize,
    element: PhantomData<T>,
}

impl<T> Span<T> {
    pub fn new(address: u64, len: usize) -> Self {
        Self {
            address,
            len,
            element: PhantomData,
        }
    }

    fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
        // In 128 bits, as a bound of `usize::MAX` may be followed by one more.
        let after = |bound: &usize| *bound as u128 + 1;
        let start = match range.start_bound() {
            Bound::Included(start) => *start as u128,
            Bound::Excluded(before) => after(before),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => after(last),
            Bound::Excluded(end) => *end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            return Err(Error::OutOfRange {
                start,
                end,
                len: self.len,
            });
        }
        Ok(Self::new(
            self.address + start as u64 * size_of::<T>() as u64,
            (end - start) as usize,
        ))
    }

    fn cast<U>(self) -> Result<Span<U>> {
        let (to, size, align) = (type_name::<U>(), size_of::<U>(), align_of::<U>());
        let bytes = self.len * size_of::<T>();
        if bytes.checked_rem(size) != Some(0) {
            return Err(Error::CastSize { bytes, to, size });
        }
        match (self.address % align as u64) as usize {
            0 => Ok(Span::new(self.address, bytes / size)),
            excess => Err(Error::CastAlignment { to, align, excess }),
        }
    }
}

impl<T> Clone for Span<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Span<T> {}

/// A range of elements to read, as `&[T]` is on the host. It may start at any element.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    allocation: &'a Arc<Allocation>,
    span: Span<T>,
}

/// A range of elements to write, as `&mut [T]` is on the host. It may start at any element.
pub struct ViewMut<'a, T> {
    allocation: &'a Arc<Allocation>,
    span: Span<T>,
}

macro_rules! readable {
    ($($name:ident $(<$life:lifetime>)?, whose views last $views:lifetime;)*) => {$(
        impl<$($life,)? T: Pod> $name<$($life,)? T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.span.len
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The device that can reach the elements.
            pub fn device(&self) -> &Device {
                &self.allocation.device
            }

            /// The device's address of the first element, for other CUDA libraries. See
            /// [`Stream::lend`](crate::Stream::lend).
            pub fn address(&self) -> u64 {
                self.span.address
            }

            /// A range of the elements, to read.
            pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<$views, T>> {
                Ok(View { allocation: &self.allocation, span: self.span.part(range)? })
            }

            /// The same bytes as elements of another type, to read. It fails unless they make a whole
            /// number of those, and start at a multiple of their alignment.
            pub fn cast<U: Pod>(&self) -> Result<View<$views, U>> {
                Ok(View { allocation: &self.allocation, span: self.span.cast()? })
            }

            /// The elements as a matrix to read, with one row after another.
            pub fn matrix(&self, rows: usize, cols: usize) -> Result<MatrixView<'_, T>> {
                let len = self.len();
                MatrixView::new(self, rows, cols).ok_or(Error::NotAMatrix { len, rows, cols })
            }
        }

        // SAFETY: the span is aligned and lies in the allocation, which was initialised when it was
        // made. Writing needs `&mut` of this, or of what it borrows.
        unsafe impl<$($life,)? T: Pod> Readable<T> for $name<$($life,)? T> {
            #[inline]
            fn region(&self) -> Region<'_> {
                let owner: &Arc<Allocation> = &self.allocation;
                Region { owner, address: self.span.address, len: self.span.len }
            }
        }

        impl<$($life,)? T: Pod> fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (element, device) = (type_name::<T>(), self.device().info().id);
                write!(f, "{}([{element}; {}] on {device})", stringify!($name), self.len())
            }
        }
    )*};
}

macro_rules! writable {
    ($($memory:ty),*) => {$(
        impl<T: Pod> $memory {
            /// A range of the elements, to write.
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
                Ok(ViewMut { allocation: &self.allocation, span: self.span.part(range)? })
            }

            /// As [`cast`](Self::cast), to write.
            pub fn cast_mut<U: Pod>(&mut self) -> Result<ViewMut<'_, U>> {
                Ok(ViewMut { allocation: &self.allocation, span: self.span.cast()? })
            }

            /// The elements as a matrix to write, with one row after another.
            pub fn matrix_mut(&mut self, rows: usize, cols: usize) -> Result<MatrixViewMut<'_, T>> {
                let len = self.len();
                MatrixViewMut::new(self, rows, cols).ok_or(Error::NotAMatrix { len, rows, cols })
            }

            /// The elements before `mid`, and those from `mid` on.
            pub fn split_at_mut(&mut self, mid: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
                let [front, back] = [self.span.part(..mid)?, self.span.part(mid..)?]
                    .map(|span| ViewMut { allocation: &self.allocation, span });
                Ok((front, back))
            }
        }

        // SAFETY: this is not `Clone`, and every view of it borrows it.
        unsafe impl<T: Pod> Writable<T> for $memory {}
    )*};
}

readable! {
    Buffer, whose views last '_;
    Pinned, whose views last '_;
    View<'a>, whose views last 'a;
    ViewMut<'a>, whose views last '_;
}

writable!(Buffer<T>, Pinned<T>, ViewMut<'_, T>);
