//! Other libraries' tensors, as buffers and tensor views.

use std::ops::Deref;

use bytemuck::Pod;
use warpsmith_abi::{Layout, LayoutError, Region, Sealed, Strided};

use super::sys::{self, DataType};
use super::{Element, Tensor};
use crate::{
    Buffer, InteropError, Readable, ReadableTensor, Result, Stream, TensorView, TensorViewMut,
};

/// A buffer that cannot be written.
pub struct ReadOnly<T>(Buffer<T>);

/// Another library's tensor of `N` axes, with its strides. It lends only views, since the gaps
/// between its elements may belong to others.
#[derive(Debug)]
pub struct Imported<T: Pod, const N: usize> {
    span: Buffer<T>,
    shape: [usize; N],
    strides: [usize; N],
    is_read_only: bool,
}

impl Stream {
    /// A contiguous tensor's elements as a buffer. It [adopts](Self::adopt) them, with the tensor as
    /// their owner, so its deleter is called only after their last use has finished.
    ///
    /// # Safety
    ///
    /// As for [`adopt`](Self::adopt). Python's `__dlpack__` makes the elements ready in the stream
    /// that it is given, so give it this one's [`raw`](Self::raw) handle.
    pub unsafe fn import<T: Element>(&self, tensor: Tensor) -> Result<Buffer<T>> {
        if tensor.is_read_only() {
            let remedy = "take it with `import_read_only`";
            return Err(InteropError::ReadOnly { remedy }.into());
        }
        // SAFETY: passed on from the caller.
        unsafe { self.import_read_only(tensor) }.map(|elements| elements.0)
    }

    /// As [`import`](Self::import), for elements that are only read. It takes a read-only tensor too.
    ///
    /// # Safety
    ///
    /// As for [`import`](Self::import), but others may go on reading the elements.
    pub unsafe fn import_read_only<T: Element>(&self, tensor: Tensor) -> Result<ReadOnly<T>> {
        let layout = &tensor.layout;
        if !layout.is_contiguous() {
            let (shape, strides) = (layout.shape.clone(), layout.strides.clone());
            return Err(InteropError::Strides { shape, strides }.into());
        }
        // SAFETY: a contiguous tensor spans just its elements, and the rest is the caller's promise.
        unsafe { self.adopt_tensor(layout.len(), tensor) }.map(ReadOnly)
    }

    /// As [`import`](Self::import), for a tensor of `N` axes with any strides but negative ones. It
    /// takes a read-only tensor too.
    ///
    /// # Safety
    ///
    /// As for [`import`](Self::import), which covers the elements and not the gaps between them.
    /// Unless you call [`Imported::view_mut`], others may go on reading the elements.
    pub unsafe fn import_strided<T: Element, const N: usize>(
        &self,
        tensor: Tensor,
    ) -> Result<Imported<T, N>> {
        let (all, its_strides) = (tensor.shape(), &tensor.layout.strides);
        let (rank, wanted) = (all.len(), N);
        let shape: [usize; N] =
            (all.try_into()).or(Err(LayoutError::WrongRank { rank, wanted }))?;
        let mut strides = [0; N];
        // A stride that is never taken may be anything, and libraries differ there.
        for axis in (0..N).filter(|&axis| shape[axis] > 1 && !shape.contains(&0)) {
            strides[axis] = its_strides[axis].try_into().map_err(|_| {
                let strides = its_strides.clone();
                InteropError::NegativeStride { strides }
            })?;
        }
        let span = Layout::new(&shape, &strides)?.span();
        Ok(Imported {
            shape,
            strides,
            is_read_only: tensor.is_read_only(),
            // SAFETY: the buffer is used only through views of the elements, which the caller vouches for.
            span: unsafe { self.adopt_tensor(span, tensor) }?,
        })
    }

    /// Adopts `len` elements from a tensor's first, once its device and its type are checked.
    ///
    /// # Safety
    ///
    /// As for [`adopt`](Self::adopt).
    unsafe fn adopt_tensor<T: Element>(&self, len: usize, tensor: Tensor) -> Result<Buffer<T>> {
        let id = self.device().info().id;
        if !tensor.device.suits(id) {
            let [its, ours] = [tensor.device, sys::Device::from(id)].map(|at| at.to_string());
            return Err(InteropError::Device { its, ours }.into());
        }
        if !tensor.holds::<T>() {
            let [its, asked] = [tensor.dtype, DataType::of::<T>()].map(|of| of.to_string());
            return Err(InteropError::Element { its, asked }.into());
        }
        let reason = "its offset is past the last address";
        let address = (tensor.data as u64).checked_add(tensor.byte_offset);
        let address = address.ok_or(InteropError::Malformed { reason })?;
        // SAFETY: the tensor keeps these elements, and the rest is the caller's promise.
        unsafe { self.adopt(address, len, tensor) }
    }
}

impl<T: Pod, const N: usize> Imported<T, N> {
    /// The elements, to read.
    pub fn view(&self) -> TensorView<'_, T, N> {
        let view = self.span.tensor_with_strides(self.shape, self.strides);
        view.expect("the buffer is the span of this layout")
    }

    /// The elements, to write. It fails if the tensor is read-only, or its elements overlap.
    pub fn view_mut(&mut self) -> Result<TensorViewMut<'_, T, N>> {
        if self.is_read_only {
            let remedy = "read it through `view`";
            return Err(InteropError::ReadOnly { remedy }.into());
        }
        (self.span).tensor_with_strides_mut(self.shape, self.strides)
    }
}

impl<T> Deref for ReadOnly<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

impl<T> Sealed for ReadOnly<T> {}

// SAFETY: it is a buffer.
unsafe impl<T: Pod> ReadableTensor<T> for ReadOnly<T> {
    fn strided(&self) -> Strided<'_> {
        self.0.strided()
    }
}

// SAFETY: it is a buffer.
unsafe impl<T: Pod> Readable<T> for ReadOnly<T> {
    fn region(&self) -> Region<'_> {
        self.0.region()
    }
}

impl<T: Pod> std::fmt::Debug for ReadOnly<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ReadOnly").field(&self.0).finish()
    }
}
