//! What a kernel and its launcher agree on.
//!
//! Kernel crates and the runtime both depend on this crate, and never on each other.
//!
//! It is internal, and may change in any release. Only what `warpsmith` and `warpsmith-std` export
//! and document is promised.

#![no_std]

#[cfg(not(target_os = "cuda"))]
mod call;
#[cfg(not(target_os = "cuda"))]
mod config;
pub mod facts;
mod form;
pub mod frames;
pub mod heap;
#[cfg(not(target_os = "cuda"))]
mod kernel;
#[cfg(not(target_os = "cuda"))]
mod matrix;
pub mod model;
#[cfg(not(target_os = "cuda"))]
mod packer;
mod param;
mod plan;
pub mod reflect;
#[cfg(not(target_os = "cuda"))]
mod region;
pub mod report;

pub use form::{BULK_LOAD, Form, LONG_INPUT};
pub use param::{Param, ParamKind, digest, fingerprint};
pub use plan::{
    Bounds, MAX_BLOCK, MAX_HELD, MAX_STATIC_SHARED, MAX_TILE, MIN_TEAM, Plan, WARP, WIDE_ACCESS,
    Work, lanes_of, most, workspace_bytes,
};
#[cfg(not(target_os = "cuda"))]
pub use {
    call::{Argument, BufferArg, Call, Elements, INLINE_BYTES, Launch, Shape, Unmet},
    config::{Dim3, LaunchConfig},
    kernel::{ARCHITECTURES, DEPENDENT_LAUNCH, DEPENDENT_PROLOGUE, Kernel, Static, ptx_extension},
    matrix::{MatrixView, MatrixViewMut},
    packer::Packer,
    region::{Readable, Region, Writable},
};
