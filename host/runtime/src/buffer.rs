//! Device memory.

#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;

use crate::allocation::Allocation;
use crate::transfer::written;
use crate::view::Span;
use crate::{Result, Stream};

/// An array in device memory, aligned to 256 bytes unless it was [adopted](Stream::adopt).
///
/// Dropping it does not wait. The memory returns to the device's pool once its work has finished.
pub struct Buffer<T> {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) span: Span<T>,
}

impl Stream {
    /// A buffer of `len` zeros. It does not wait.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.uninitialised::<T>(len)?;
        let to = written(&mut buffer);
        // SAFETY: this is the buffer's own range, and its use is ordered.
        self.transfer(&[to], |stream| unsafe { stream.zero(to.address, to.bytes) })?;
        Ok(buffer)
    }

    /// A buffer with a copy of `data`. It waits for the stream, as [`write`](Self::write) does.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.uninitialised(data.len())?;
        self.write(&mut buffer, data)?;
        Ok(buffer)
    }

    fn uninitialised<T>(&self, len: usize) -> Result<Buffer<T>> {
        let allocation = Allocation::on_device::<T>(self.device(), &self.track, len)?;
        Ok(Buffer {
            span: Span::new(allocation.address(), len),
            allocation,
        })
    }
}
