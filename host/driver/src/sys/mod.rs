//! The driver's constants and structs, under the names of `cuda.h`.
//!
//! `cargo xtask bindings` generates them from CUDA 13.0's header, and lists the names that it takes.
//! The oldest driver that serves is 12.4's, so a newer field or constant needs a check of the version.

use std::ffi::c_void;
use std::ptr::without_provenance_mut;

#[allow(
    missing_docs,
    nonstandard_style,
    clippy::undocumented_unsafe_blocks,
    reason = "NVIDIA's Driver API reference describes each name"
)]
mod generated;

pub use self::generated::*;

/// Any of the driver's opaque handles.
pub type Handle = *mut c_void;

// The header has these two as casts, which bindgen does not evaluate.
/// The legacy default stream.
pub const CU_STREAM_LEGACY: Handle = without_provenance_mut(1);
/// The calling thread's default stream.
pub const CU_STREAM_PER_THREAD: Handle = without_provenance_mut(2);
