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

mod allocation;
mod argument;
mod backend;
mod buffer;
mod builtin;
mod callback;
mod confined;
mod device;
mod embedded;
mod entry;
mod error;
mod event;
mod future;
mod graph;
mod held;
mod info;
mod interop;
mod launch;
mod module;
mod operand;
mod operation;
mod partition;
mod pinned;
pub mod realtime;
mod report;
mod select;
mod shape;
mod signal;
mod stall;
mod statics;
mod stream;
mod timeline;
mod track;
mod transfer;
mod turns;
mod usage;
mod view;
mod workspace;

pub use argument::Arg;
pub use buffer::Buffer;
pub use device::Device;
pub use error::{Error, Fault, MemoryKind, Result};
pub use event::{Event, TimedEvent};
pub use future::Completion;
pub use graph::{Graph, GraphError, Node, Recording, Refusal, Update, node};
pub use info::{DeviceId, DeviceInfo};
pub use interop::{InteropError, dlpack};
pub use module::{Function, Module};
pub use partition::Partition;
pub use pinned::{Pinned, ReadGuard, WriteGuard};
pub use report::{Panic, SpoiledMemory};
pub use signal::{Signal, TimedSignal};
pub use stream::{Priority, Stream};
pub use timeline::{Interval, StreamTrace, Timeline, Trace, nvtx_range};
pub use view::{View, ViewMut};
pub use warpsmith_abi::{
    Call, Dim3, Kernel, Launch, LaunchConfig, MatrixView, MatrixViewMut, Readable, Unmet, Writable,
};

/// The emulator's settings, and the details of what it finds.
pub mod emulator {
    pub use crate::select::seed_from_env;
    pub use warpsmith_emulator::{
        Access, AccessKind, Config, Element, Extent, Fault, FaultKind, Race, Site, SourceLine,
        Space,
    };
}

/// The driver's errors.
pub mod driver {
    pub use warpsmith_driver::{Code, Error};
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
