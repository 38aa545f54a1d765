//! Other libraries' code, memory and streams.

use std::ffi::c_void;

use warpsmith_driver::Context;

use super::{Device, Stream};
use crate::Result;

impl Device {
    /// A GPU's context, which knows of other libraries' objects.
    pub fn context(&self) -> Option<&Context> {
        match self {
            Self::Gpu { context, .. } => Some(context),
            Self::Emulator(_) => None,
        }
    }

    /// Runs code with a GPU's context current.
    pub fn enter<T>(&self, code: impl FnOnce() -> T) -> Result<T> {
        match self.context() {
            Some(context) => Ok(context.enter(code)?),
            None => Ok(code()),
        }
    }
}

impl Stream {
    /// Runs code that uses a GPU's stream, with the context current and any green context locked.
    pub fn enter<T>(&self, code: impl FnOnce() -> T) -> Result<T> {
        match self {
            Self::Gpu(stream) => Ok(stream.enter(code)?),
            Self::Emulator(..) => Ok(code()),
        }
    }

    /// Sends this stream's work to another library's `CUstream`, until
    /// [`end_redirect`](Self::end_redirect).
    ///
    /// # Safety
    ///
    /// As for [`warpsmith_driver::Stream::redirect`].
    pub unsafe fn redirect(&self, other: *mut c_void) {
        if let Self::Gpu(stream) = self {
            // SAFETY: passed on from the caller.
            unsafe { stream.redirect(other) }
        }
    }

    pub fn is_redirected(&self) -> bool {
        matches!(self, Self::Gpu(stream) if stream.is_redirected())
    }

    pub fn end_redirect(&self) {
        if let Self::Gpu(stream) = self {
            stream.end_redirect();
        }
    }
}
