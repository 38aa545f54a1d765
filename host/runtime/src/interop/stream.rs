//! Other libraries' streams, as ours.

use std::ffi::c_void;
use std::sync::Arc;

use warpsmith_driver::{ForeignStream, sys};

use super::{InteropError, Owner};
use crate::track::Track;
use crate::{Device, Priority, Result, Stream, confined};

/// While it lasts, a track's work goes to another library's stream. Memory and events keep a track
/// for much longer, so it then goes on in a stream of our own.
pub struct Visit {
    track: Arc<Track>,
    _owner: Owner,
}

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
        confined::check()?;
        let context = (self.backend().context()).ok_or_else(|| super::no_raw_streams(self))?;
        let refuse = |reason| Err(InteropError::Stream { reason }.into());
        let raw = match raw {
            _ if raw.is_null() => sys::STREAM_LEGACY,
            _ if raw == sys::STREAM_PER_THREAD => {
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
        // SAFETY: ours is new, theirs is of its context, and the visit ends before the owner does.
        unsafe { stream.track.stream.visit(raw) };
        let visit = Visit {
            track: Arc::clone(&stream.track),
            _owner: owner,
        };
        stream.visit = Some(Arc::new(visit.into()));
        Ok(stream)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.track.stream.leave();
    }
}
