//! Device memory.

use std::sync::Arc;

use crate::memory::{Allocation, Span};

/// An array in device memory, aligned to 256 bytes unless it was [adopted](crate::Stream::adopt).
///
/// Dropping it does not wait. The memory returns to the device's pool once its work has finished.
#[doc(
    alias = "CUdeviceptr",
    alias = "DeviceBuffer",
    alias = "stream-ordered"
)]
pub struct Buffer<T> {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) span: Span<T>,
}

impl<T> Buffer<T> {
    /// All `len` elements of an allocation.
    pub(crate) fn new(allocation: Arc<Allocation>, len: usize) -> Self {
        Self {
            span: Span::new(allocation.address(), len),
            allocation,
        }
    }
}
