//! What a kernel and its launcher agree on.
//!
//! Kernel crates and the runtime both depend on this crate, and never on each other. Programs reach
//! its types through the `warpsmith` crate.

#![no_std]

#[cfg(not(target_os = "cuda"))]
mod call;
#[cfg(not(target_os = "cuda"))]
mod config;
pub mod frames;
#[cfg(not(target_os = "cuda"))]
mod kernel;
#[cfg(not(target_os = "cuda"))]
mod matrix;
#[cfg(not(target_os = "cuda"))]
mod packer;
mod param;
mod plan;
pub mod reflect;
#[cfg(not(target_os = "cuda"))]
mod region;
pub mod report;

pub use param::{Param, ParamKind, digest, fingerprint};
pub use plan::{
    Bounds, FLAT_SUFFIX, MAX_BLOCK, MAX_HELD, MAX_STATIC_SHARED, MAX_TILE, MIN_TEAM, Plan, WARP,
    WIDE_ACCESS, Work, lanes_of, most, workspace_bytes,
};
#[cfg(not(target_os = "cuda"))]
pub use {
    call::{Argument, BufferArg, Call, Elements, INLINE_BYTES, Launch, Shape, Unmet},
    config::{Dim3, LaunchConfig},
    kernel::{ARCHITECTURES, DEPENDENT_LAUNCH, DEPENDENT_PROLOGUE, Kernel, ptx_extension},
    matrix::{MatrixView, MatrixViewMut},
    packer::Packer,
    region::{Readable, Region, Writable},
};
