//! What a kernel and its launcher agree on.
//!
//! Kernel crates and the runtime both depend on this crate, and never on each other.
//!
//! It is internal, and may change in any release. Only what `warpsmith` and `warpsmith-std` export
//! and document is promised.

#![no_std]
#![cfg_attr(target_os = "cuda", feature(asm_experimental_arch))]

#[cfg(not(target_os = "cuda"))]
extern crate alloc;

#[cfg(not(target_os = "cuda"))]
mod call;
#[cfg(not(target_os = "cuda"))]
mod candidates;
#[cfg(not(target_os = "cuda"))]
pub mod compiled;
#[cfg(not(target_os = "cuda"))]
mod config;
pub mod facts;
mod form;
mod fp8;
pub mod frames;
pub mod heap;
#[cfg(not(target_os = "cuda"))]
mod kernel;
mod layout;
pub mod model;
#[cfg(not(target_os = "cuda"))]
mod packer;
mod param;
mod plan;
pub mod products;
pub mod reflect;
#[cfg(not(target_os = "cuda"))]
mod region;
pub mod report;
mod slots;
mod strides;
#[cfg(not(target_os = "cuda"))]
mod target;
#[cfg(not(target_os = "cuda"))]
mod tensor;
#[cfg(not(target_os = "cuda"))]
mod views;

pub use form::{Form, LONG_INPUT, STREAMING_LOAD};
pub use fp8::{e4m3, e5m2};
pub use layout::{Extents, Layout, LayoutError, MAX_RANK, range_within};
pub use param::{Access, Param, Sharing, Space, digest, fingerprint, param_bytes};
pub use plan::{
    Bounds, MAX_BLOCK, MAX_HELD, MAX_STATIC_SHARED, MAX_TILE, MIN_TEAM, Plan, SEGMENT_ITEMS,
    TILE_BLOCK, WARP, WIDE_ACCESS, Work, most, vector_width_of, workspace_bytes,
};
pub use slots::{Axes, Slot, Slots};
pub use strides::{Divisor, MAX_NESTED_RUNS, Strides};
#[cfg(not(target_os = "cuda"))]
pub use {
    call::{Argument, BufferArg, Call, Elements, Launch, Unmet},
    candidates::MAX_CANDIDATES,
    compiled::Static,
    config::{Dim3, LaunchConfig},
    kernel::Kernel,
    packer::Packer,
    region::{Readable, ReadableTensor, Region, Sealed, Strided, Writable, WritableTensor},
    target::{DEPENDENT_LAUNCH, DEPENDENT_PROLOGUE, FeatureSet, TARGET_SYMBOL, Target},
    tensor::{MatrixView, MatrixViewMut, TensorView, TensorViewMut},
    views::{Striding, ViewError},
};
