//! Loops in which the host writes a frame, kernels run, and the host reads the result.
//!
//! ```
//! use warpsmith::realtime::{FrameLoop, Layout};
//! # let device = warpsmith::Device::auto()?;
//!
//! let stream = device.stream()?;
//! let offsets = stream.upload(&[0.5, 0.25])?;
//! let mut frames = FrameLoop::replayed([stream], Layout::new(2, 2), |graph, slot| {
//!     graph.launch(warpsmith_kernels::vector_add(slot.input, &offsets, slot.output))
//! })?;
//! assert_eq!(*frames.exchange(&[1.0, 2.0])?, [1.5, 2.25]);
//! # Ok::<(), warpsmith::Error>(())
//! ```
//!
//! CUDA promises no deadline. [`FrameLoop::pace`] measures how often one is missed, and lets the
//! program decide what happens then.

mod clock;
mod engine;
mod frames;
mod latencies;
mod ledger;
mod mailbox;
mod outcome;
mod paced;
mod replayed;
mod resident;
mod schedule;
mod words;

pub use crate::error::FrameError;
pub use clock::ManualClock;
pub use engine::Engine;
pub use frames::{Frame, FrameLoop, Layout};
pub use latencies::{Latencies, Report};
pub use outcome::{Late, Outcome};
pub use paced::Paced;
pub use replayed::{Replayed, Slot};
pub use resident::Resident;
pub use schedule::Schedule;
pub use warpsmith_abi::frames::Port;
