//! The raw tier's tools, under rust-cuda's names. The crate's root exports each where rust-cuda has it.

#![allow(unsafe_code)]

pub mod atomic;
pub mod misc;
pub mod shared;
pub(crate) mod warp;

/// Where rust-cuda keeps [`GpuFloat`](crate::GpuFloat).
pub mod float {
    pub use crate::GpuFloat;
}
