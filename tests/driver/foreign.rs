//! Another library, on the stand-in.

use std::ffi::c_void;

use warpsmith::{Buffer, Device, Result, Stream};

use crate::fake::control;

/// What is odd about one of its objects.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Odd {
    Plain,
    Legacy,
    Capturing,
    InAnotherContext,
    OnAnotherGpu,
}

/// A stream or memory of its own. The stand-in ends the process if it is dropped too soon, in a
/// callback, in a capture or with no context.
#[derive(Debug)]
pub struct Theirs(pub u64);

impl Theirs {
    pub fn stream(odd: Odd) -> Self {
        Self(control::<extern "C" fn(Odd) -> u64>("fake_foreign_stream")(
            odd,
        ))
    }

    /// Four words.
    pub fn memory(odd: Odd) -> Self {
        Self(control::<extern "C" fn(usize, Odd) -> u64>(
            "fake_foreign_memory",
        )(16, odd))
    }

    pub fn raw(&self) -> *mut c_void {
        self.0 as _
    }

    pub fn into_stream(self, device: &Device) -> Result<Stream> {
        // SAFETY: it lasts until it is dropped.
        unsafe { device.adopt_stream(self.raw(), self) }
    }

    pub fn into_buffer(self, stream: &Stream) -> Result<Buffer<u32>> {
        // SAFETY: it lasts until it is dropped, and the stand-in runs no work.
        unsafe { stream.adopt(self.0, 4, self) }
    }
}

impl Drop for Theirs {
    fn drop(&mut self) {
        control::<extern "C" fn(u64)>("fake_foreign_release")(self.0);
    }
}

/// Queues its work on some memory.
pub fn work(stream: *mut c_void, address: u64) {
    control::<extern "C" fn(*mut c_void, u64)>("fake_foreign_work")(stream, address);
}

/// Whether each use of an allocation has followed all the earlier ones.
pub fn is_in_order(address: u64) -> bool {
    control::<extern "C" fn(u64) -> bool>("fake_is_in_order")(address)
}
