//! Other libraries' tensors, as buffers.

use std::ops::Deref;

use bytemuck::Pod;
use warpsmith_abi::Region;

use super::sys::{self, DataType};
use super::{Element, Tensor};
use crate::{Buffer, InteropError, Readable, Result, Stream};

/// A buffer that cannot be written.
pub struct ReadOnly<T>(Buffer<T>);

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
        let (id, layout) = (self.device().info().id, &tensor.layout);
        if !tensor.device.suits(id) {
            let [its, ours] = [tensor.device, sys::Device::from(id)].map(|at| at.to_string());
            return Err(InteropError::Device { its, ours }.into());
        }
        if !tensor.holds::<T>() {
            let [its, asked] = [tensor.dtype, DataType::of::<T>()].map(|of| of.to_string());
            return Err(InteropError::Element { its, asked }.into());
        }
        if !layout.is_contiguous() {
            let (shape, strides) = (layout.shape.clone(), layout.strides.clone());
            return Err(InteropError::Strides { shape, strides }.into());
        }
        let reason = "its offset is past the last address";
        let address = (tensor.data as u64).checked_add(tensor.byte_offset);
        let address = address.ok_or(InteropError::Malformed { reason })?;
        // SAFETY: the tensor keeps these elements, and the rest is the caller's promise.
        unsafe { self.adopt(address, layout.len(), tensor) }.map(ReadOnly)
    }
}

impl<T> Deref for ReadOnly<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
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
