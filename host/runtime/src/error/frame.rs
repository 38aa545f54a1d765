//! Why a frame loop refused something.

use std::time::Duration;

/// Why a frame loop refused something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum FrameError {
    #[error("a loop can have from 1 to {most} frames in flight, not {in_flight}")]
    Depth { in_flight: usize, most: usize },

    #[error("a loop needs at least one stream")]
    NoStream,

    #[error("all {in_flight} of the loop's frames are in flight: receive one first")]
    Full { in_flight: usize },

    #[error("no frame is in flight: submit one first")]
    Empty,

    #[error("{in_flight} earlier frames are still in flight: receive them first")]
    Busy { in_flight: usize },

    #[error("a frame's input has {expected} elements, not {given}")]
    InputLength { expected: usize, given: usize },

    #[error("a schedule's {what} must be more than zero")]
    Schedule { what: &'static str },

    #[error("a watchdog must be at least {least:?}, not {watchdog:?}")]
    Watchdog { watchdog: Duration, least: Duration },

    #[error(
        "a resident kernel keeps a frame in shared memory, which has {most} bytes, but this one needs {bytes}: use `FrameLoop::replayed`"
    )]
    TooLarge { bytes: u128, most: u32 },

    #[error("kernel `{kernel}` takes `Frames`, so only `FrameLoop::resident` can launch it")]
    OnlyResident { kernel: &'static str },

    #[error("kernel `{kernel}` cannot be resident: it does not take this loop's `Frames`")]
    NotResident { kernel: &'static str },

    #[error("kernel `{kernel}` is resident, so its grid must be one block")]
    OneBlock { kernel: &'static str },

    #[error(
        "resident kernel `{kernel}` has ended: a thread did not call `serve`, or another wait has reported its panic"
    )]
    Ended { kernel: &'static str },
}
