//! Other libraries' streams, as ours.

use std::ffi::c_void;
use std::sync::Arc;

use warpsmith_driver::{ForeignStream, sys};

use crate::backend::no_cuda;
use crate::memory::Owner;
use crate::stream::AdoptedStream;
use crate::{Device, InteropError, Priority, Result, Stream};

impl Device {
    /// Another library's `CUstream` as a stream, which is never destroyed by this crate. Null and 1
    /// are the legacy default stream.
    ///
    /// `owner` is whatever keeps it valid. It is dropped with the result, or with the last tensor that
    /// was [exported](Stream::export) to that, and the `CUstream` is not used again. That does not wait.
    ///
    /// The library may go on submitting to it, and our waits for the stream cover that work too. But
    /// its use of our memory is tracked only inside [`Stream::lend`].
    ///
    /// It refuses the per-thread default stream, and one that is not in the GPU's primary context or
    /// is being captured. The emulator cannot do this.
    ///
    /// # Safety
    ///
    /// Until `owner` is dropped, the stream must be valid and must not be captured. For the legacy
    /// stream, no blocking stream may be either.
    pub unsafe fn adopt_stream(
        &self,
        raw: *mut c_void,
        owner: impl Send + 'static,
    ) -> Result<Stream> {
        let owner = Owner::new(self, owner);
        no_cuda::check()?;
        let context = (self.backend().context()).ok_or_else(|| super::no_raw_streams(self))?;
        let refuse = |reason| Err(InteropError::Stream { reason }.into());
        let raw = match raw {
            _ if raw.is_null() => sys::CU_STREAM_LEGACY,
            _ if raw == sys::CU_STREAM_PER_THREAD => {
                return refuse(
                    "the per-thread default stream is another in each thread. Adopt the legacy one, which is ordered with them all",
                );
            }
            _ if raw.addr() == usize::MAX => {
                return refuse("-1 is DLPack's request for no ordering, which any stream meets");
            }
            _ => raw,
        };
        // SAFETY: the caller promises that it is valid.
        let priority = match unsafe { context.stream_at(raw) }? {
            ForeignStream::Usable(priority) => priority,
            ForeignStream::Capturing => return refuse("it is being captured"),
            ForeignStream::InAnotherContext => {
                return refuse("it is of another GPU, or in a context other than the primary one");
            }
        };
        let mut stream = self.stream_with(Priority::Level(priority))?;
        // SAFETY: ours is new, theirs is of its context, and the redirect ends before the owner does.
        unsafe { stream.progress.stream.redirect(raw) };
        let adopted = AdoptedStream {
            progress: Arc::clone(&stream.progress),
            _owner: owner,
        };
        stream.adopted = Some(Arc::new(adopted.into()));
        Ok(stream)
    }
}
