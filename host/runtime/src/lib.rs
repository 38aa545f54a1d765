//! Run CUDA kernels written in safe Rust, on a GPU or on an emulator.
//!
//! ```
//! use warpsmith::Device;
//! use warpsmith_kernels as kernels;
//!
//! let device = Device::auto()?;
//! let stream = device.stream()?;
//! let a = stream.upload(&[1.0, 2.0, 3.0])?;
//! let b = stream.upload(&[10.0, 20.0, 30.0])?;
//! let mut sum = stream.zeros(3)?;
//!
//! stream.launch(kernels::vector_add(&a, &b, &mut sum))?;
//! assert_eq!(stream.download(&sum)?, [11.0, 22.0, 33.0]);
//! # Ok::<(), warpsmith::Error>(())
//! ```
//!
//! A launch returns at once, yet a borrow ends with the call that it was passed to. That is safe
//! because every allocation remembers the work that uses it. Later work in any stream, a read by
//! the host, and the allocation's own release all wait for exactly what they conflict with.

mod backend;
mod device;
mod error;
mod graph;
mod interop;
mod launch;
mod memory;
pub mod realtime;
mod stream;
mod sync;
mod timeline;
pub mod tune;

pub use device::{Device, DeviceInfo, Partition};
pub use error::{
    DeviceId, Error, Fault, GraphError, InteropError, MemoryKind, Panic, Refusal, Result,
    SpoiledMemory, TuneError,
};
pub use graph::{Graph, Node, Recording, Signal, TimedSignal, Update, node};
pub use interop::{Foreign, Guest, GuestBatch, GuestStream, LaunchPlan, dlpack};
pub use launch::{Arg, Explanation, Function, Module, Swizzle};
pub use memory::{Buffer, Pinned, ReadGuard, View, ViewMut, WriteGuard};
pub use stream::{Completion, Event, Priority, Queue, Stream, TimedEvent};
// For `warpsmith-python`, which has a queue of its own, and arguments that no borrow checker has seen.
#[doc(hidden)]
pub use stream::queue::Sealed as __SealedQueue;
#[doc(hidden)]
pub use sync::ByteSet as __ByteSet;
pub use timeline::{Interval, StreamTrace, Timeline, Trace, nvtx_range};
pub use warpsmith_abi::{
    Call, Dim3, Extents, Kernel, Launch, LaunchConfig, LayoutError, MatrixView, MatrixViewMut,
    Readable, ReadableTensor, TensorView, TensorViewMut, Unmet, ViewError, Writable,
    WritableTensor,
};

/// The emulator's settings, and the details of what it finds.
pub mod emulator {
    pub use crate::device::{seed_from_env, threads_from_env};
    pub use warpsmith_emulator::{
        Access, AccessKind, Atomics, Config, Counts, Divergence, Element, Extent, Fault, FaultKind,
        Finding, FindingKind, Line, Profile, Race, Site, SourceLine, Space, Traffic,
    };
}

/// The driver's errors.
pub mod driver {
    pub use warpsmith_driver::{Code, Error};
}

/// Takes a leaf lock: see [`sync`] for the order of the others. A poisoned lock is taken all the
/// same, since none guards anything that a panic could leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
