//! What the driver knows of other libraries' memory and streams.

use std::ops::Range;
use std::ptr::{from_mut, null_mut};

use crate::sys::{self, Handle};
use crate::table::output;
use crate::{Context, Result};

/// An allocation of device memory.
pub struct ForeignMemory {
    /// The number of its GPU.
    pub gpu: i32,
    /// Whether another context has it. That from a pool, or mapped by hand, has none.
    pub is_in_another_context: bool,
    /// All its addresses.
    pub addresses: Range<u64>,
}

/// What a stream is like.
pub enum ForeignStream {
    /// It is in the context that was asked, with this priority.
    Usable(i32),
    /// Its work is being captured.
    Capturing,
    /// Another context has it, which may be a green one.
    InAnotherContext,
}

impl Context {
    /// Runs other libraries' code with this context current.
    pub fn enter<T>(&self, code: impl FnOnce() -> T) -> Result<T> {
        self.with(|_| Ok(code()))
    }

    /// The allocation of device memory that holds an address, if any does.
    pub fn memory_at(&self, address: u64) -> Result<Option<ForeignMemory>> {
        let mut context: Handle = null_mut();
        let (mut kind, mut gpu, mut start, mut bytes) = (0_u32, 0_i32, 0_u64, 0_usize);
        let questions = [
            (sys::CU_POINTER_ATTRIBUTE_CONTEXT, place(&mut context)),
            (sys::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, place(&mut kind)),
            (sys::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, place(&mut gpu)),
            (
                sys::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                place(&mut start),
            ),
            (sys::CU_POINTER_ATTRIBUTE_RANGE_SIZE, place(&mut bytes)),
        ];
        let (attributes, values) = (questions.map(|pair| pair.0), questions.map(|pair| pair.1));
        // SAFETY: each value has its attribute's type, and the call takes any address.
        self.with(|table| unsafe {
            let count = questions.len() as u32;
            table.cuPointerGetAttributes(count, attributes.as_ptr(), values.as_ptr(), address)
        })?;
        Ok((kind == sys::CU_MEMORYTYPE_DEVICE).then(|| ForeignMemory {
            gpu,
            is_in_another_context: !context.is_null() && context != self.raw(),
            addresses: start..start.saturating_add(bytes as u64),
        }))
    }

    /// Asks about a stream. A default stream is this context's.
    ///
    /// # Safety
    ///
    /// It must be a valid `CUstream`.
    pub unsafe fn stream_at(&self, stream: Handle) -> Result<ForeignStream> {
        // SAFETY: as the caller promises, and the calls only write their outputs.
        self.with(|table| unsafe {
            // First, since other questions could spoil a capture.
            let status = output(|status| table.cuStreamIsCapturing(stream, status))?;
            Ok(if status != sys::CU_STREAM_CAPTURE_STATUS_NONE {
                ForeignStream::Capturing
            } else if output(|context| table.cuStreamGetCtx(stream, context))? != self.raw() {
                ForeignStream::InAnotherContext
            } else {
                ForeignStream::Usable(output(|level| table.cuStreamGetPriority(stream, level))?)
            })
        })
    }
}

/// Where the driver is to write an answer.
fn place<T>(answer: &mut T) -> Handle {
    from_mut(answer).cast()
}
