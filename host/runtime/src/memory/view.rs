//! Borrowed ranges of buffers and pinned memory.

#![allow(unsafe_code)]

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;
use warpsmith_abi::{Region, Sealed, Strided, range_within};

use crate::memory::Allocation;
use crate::{Buffer, Device, Error, MatrixView, MatrixViewMut, Pinned, Readable, Result, Writable};
use crate::{ReadableTensor, TensorView, TensorViewMut, WritableTensor};

/// Some elements of an allocation.
#[derive(Clone, Copy)]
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

    #[inline]
    fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let len = self.len;
        let range = range_within(range, len).map_err(|[start, end]| Error::OutOfRange {
            start,
            end,
            len,
        })?;
        let offset = range.start * size_of::<T>();
        Ok(Self::new(self.address + offset as u64, range.len()))
    }

    #[inline]
    fn region(self, owner: &Arc<Allocation>) -> Region<'_> {
        let Self { address, len, .. } = self;
        Region {
            owner,
            address,
            len,
        }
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

/// Gives dense memory its views as a tensor to read. `$region` is its [`Readable::region`], for as long as they last.
macro_rules! readable_tensors {
    ($name:ident $(<$life:lifetime>)?, whose views last $views:lifetime, |$this:ident| $region:expr) => {
        impl<$($life,)? T: Pod> $name<$($life,)? T> {
            /// The elements as a tensor to read, with the last axis the fastest. The shape must have
            /// just as many.
            #[inline]
            pub fn tensor<const N: usize>(&$this, shape: [usize; N]) -> Result<TensorView<$views, T, N>> {
                // SAFETY: this is the region of `self`, which stays readable for as long as its views last.
                Ok(unsafe { TensorView::over($region, shape, None) }?)
            }

            /// Some of the elements as a tensor to read. A stride counts elements.
            #[doc(alias = "as_strided", alias = "pitch")]
            pub fn tensor_with_strides<const N: usize>(
                &$this,
                shape: [usize; N],
                strides: [usize; N],
            ) -> Result<TensorView<$views, T, N>> {
                // SAFETY: as in `tensor`.
                Ok(unsafe { TensorView::over($region, shape, Some(strides)) }?)
            }

            /// The elements as a matrix to read, with one row after another.
            #[inline]
            pub fn matrix(&$this, rows: usize, cols: usize) -> Result<MatrixView<$views, T>> {
                let len = $region.len;
                $this.tensor([rows, cols]).map_err(|_| Error::NotAMatrix { len, rows, cols })
            }
        }

        impl<$($life,)? T> Sealed for $name<$($life,)? T> {}

        // SAFETY: a dense layout spans just its region.
        unsafe impl<$($life,)? T: Pod> ReadableTensor<T> for $name<$($life,)? T> {
            #[inline]
            fn strided(&self) -> Strided<'_> {
                self.region().into()
            }
        }
    };
}
pub(crate) use readable_tensors;

/// The same to write, for memory that is [`Writable`].
macro_rules! writable_tensors {
    ($memory:ty) => {
        impl<T: Pod> $memory {
            /// As [`tensor`](Self::tensor), to write.
            #[inline]
            pub fn tensor_mut<const N: usize>(
                &mut self,
                shape: [usize; N],
            ) -> Result<TensorViewMut<'_, T, N>> {
                // SAFETY: this is the region of `self`, which the view borrows mutably.
                Ok(unsafe { TensorViewMut::over((*self).region(), shape, None) }?)
            }

            /// As [`tensor_with_strides`](Self::tensor_with_strides), to write. It fails unless each
            /// axis steps over all that the axes of smaller strides span, so that no elements overlap.
            pub fn tensor_with_strides_mut<const N: usize>(
                &mut self,
                shape: [usize; N],
                strides: [usize; N],
            ) -> Result<TensorViewMut<'_, T, N>> {
                // SAFETY: as in `tensor_mut`.
                Ok(unsafe { TensorViewMut::over((*self).region(), shape, Some(strides)) }?)
            }

            /// The elements as a matrix to write, with one row after another.
            #[inline]
            pub fn matrix_mut(&mut self, rows: usize, cols: usize) -> Result<MatrixViewMut<'_, T>> {
                let len = (*self).region().len;
                self.tensor_mut([rows, cols])
                    .map_err(|_| Error::NotAMatrix { len, rows, cols })
            }
        }
    };
}
pub(crate) use writable_tensors;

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
            #[inline]
            pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<$views, T>> {
                Ok(View { allocation: &self.allocation, span: self.span.part(range)? })
            }

            /// The same bytes as elements of another type, to read. It fails unless they make a whole
            /// number of those, and start at a multiple of their alignment.
            pub fn cast<U: Pod>(&self) -> Result<View<$views, U>> {
                Ok(View { allocation: &self.allocation, span: self.span.cast()? })
            }
        }

        readable_tensors!($name $(<$life>)?, whose views last $views, |self| self.span.region(&self.allocation));

        // SAFETY: the span is aligned and lies in the allocation, which was initialised when it was
        // made. Writing needs `&mut` of this, or of what it borrows.
        unsafe impl<$($life,)? T: Pod> Readable<T> for $name<$($life,)? T> {
            #[inline]
            fn region(&self) -> Region<'_> {
                self.span.region(&self.allocation)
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
            #[inline]
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
                Ok(ViewMut { allocation: &self.allocation, span: self.span.part(range)? })
            }

            /// As [`cast`](Self::cast), to write.
            pub fn cast_mut<U: Pod>(&mut self) -> Result<ViewMut<'_, U>> {
                Ok(ViewMut { allocation: &self.allocation, span: self.span.cast()? })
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

        // SAFETY: as above, and a dense layout does not overlap.
        unsafe impl<T: Pod> WritableTensor<T> for $memory {}

        writable_tensors!($memory);
    )*};
}

readable! {
    Buffer, whose views last '_;
    Pinned, whose views last '_;
    View<'a>, whose views last 'a;
    ViewMut<'a>, whose views last '_;
}

writable!(Buffer<T>, Pinned<T>, ViewMut<'_, T>);
