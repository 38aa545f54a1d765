//! Tensors whose kernel sees their axes.

use core::marker::PhantomData;
use core::ops::Index;

use bytemuck::Pod;

use crate::__report::{outside, outside_first_axis};
use crate::unroll::{unroll, unrolled};
use crate::{Chain, IndexBox, Out};

/// A tensor with `N` axes and any strides, which any thread may read. `tensor[[i, j, k]]` is an element.
#[doc(alias = "mdspan", alias = "strided", alias = "ndarray")]
#[derive(Clone, Copy, Debug)]
pub struct Tensor<'launch, T, const N: usize> {
    pub(crate) first: *const T,
    shape: [usize; N],
    pub(crate) strides: [usize; N],
    borrow: PhantomData<&'launch [T]>,
}

// SAFETY: it only reads, as a `&[T]` does.
unsafe impl<T: Sync, const N: usize> Sync for Tensor<'_, T, N> {}

impl<'launch, T: Pod, const N: usize> Tensor<'launch, T, N> {
    /// # Safety
    ///
    /// The element at each index of the shape must be lent to this launch to read.
    #[inline(always)]
    pub(crate) unsafe fn new(first: *const T, [shape, strides]: [[usize; N]; 2]) -> Self {
        Self {
            first,
            shape,
            strides,
            borrow: PhantomData,
        }
    }

    /// The extent of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// An element, or `None` outside the tensor.
    #[inline(always)]
    pub fn get(&self, index: [usize; N]) -> Option<&'launch T> {
        // SAFETY: it is an element's address. The hint spares a test for null where the `Option` is taken apart.
        self.address(index).map(|element| unsafe {
            core::hint::assert_unchecked(!element.is_null());
            &*element
        })
    }

    /// An `Option` of a reference would cost the caller a test for null.
    #[inline(always)]
    fn address(&self, index: [usize; N]) -> Option<*const T> {
        let (mut is_inside, mut offset) = (true, 0_usize);
        unroll(N, |axis| {
            is_inside &= index[axis] < self.shape[axis];
            offset = offset.wrapping_add(index[axis].wrapping_mul(self.strides[axis]));
        });
        // SAFETY: it is inside.
        is_inside.then(|| unsafe { self.first.add(offset) })
    }
}

impl<'launch, T: Pod> Tensor<'launch, T, 1> {
    /// Its elements, which can be [zipped with a chain](Chain::zip).
    ///
    /// # Panics
    ///
    /// If they are not adjacent.
    #[inline(always)]
    #[track_caller]
    pub fn as_slice(&self) -> &'launch [T] {
        let ([len], [stride]) = (self.shape, self.strides);
        assert!(
            stride == 1 || len <= 1,
            "`as_slice` needs adjacent elements, and this tensor's are not: index it"
        );
        // An empty tensor's address may be anywhere.
        if len == 0 {
            return &[];
        }
        // SAFETY: as `new` was promised, and they are adjacent.
        unsafe { core::slice::from_raw_parts(self.first, len) }
    }
}

// Stable Rust cannot write `N - 1` in a type, so each rank has its own `at`.
macro_rules! at {
    ($($rank:literal)*) => {$(
        impl<'launch, T: Pod> Tensor<'launch, T, $rank> {
            /// One index along the first axis, without that axis.
            ///
            /// # Panics
            ///
            /// If the index is outside the axis.
            #[inline(always)]
            #[track_caller]
            pub fn at(&self, index: usize) -> Tensor<'launch, T, { $rank - 1 }> {
                if index >= self.shape[0] {
                    outside_first_axis(self.shape, index);
                }
                let axes = [unrolled(|axis| self.shape[axis + 1]), unrolled(|axis| self.strides[axis + 1])];
                // SAFETY: its elements are some of this tensor's.
                unsafe { Tensor::new(self.first.wrapping_add(index * self.strides[0]), axes) }
            }
        }
    )*};
}

at!(2 3 4 5 6);

impl<T: Pod, const N: usize> Index<[usize; N]> for Tensor<'_, T, N> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        match self.address(index) {
            // SAFETY: it is an element's address.
            Some(element) => unsafe { &*element },
            None => outside(self.shape, index),
        }
    }
}

/// An [`Out`] that knows the index of each element along its `N` axes.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn downsample(images: Tensor<u8, 3>, out: OutTensor<u8, 3>) {
///     out.fill(|[image, y, x]| images[[image, 2 * y, 2 * x]]);
/// }
/// ```
#[derive(Debug)]
#[must_use = "the tensor keeps its old values unless it is filled"]
pub struct OutTensor<'launch, T, const N: usize> {
    pub(crate) indices: IndexBox<N>,
    pub(crate) out: Out<'launch, T>,
}

impl<'launch, T: Pod, const N: usize> OutTensor<'launch, T, N> {
    /// The extent of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        self.indices.shape()
    }

    /// Writes `f(index)` to each element.
    #[inline(always)]
    pub fn fill(self, f: impl Fn([usize; N]) -> T) {
        self.indices.map(f).store(self.out);
    }

    /// Parts it into a chain of its indices and an output, for zipping with other chains.
    #[inline(always)]
    pub fn split(self) -> (IndexBox<N>, Out<'launch, T>) {
        (self.indices, self.out)
    }
}
