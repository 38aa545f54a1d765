//! The device library: write CUDA kernels in safe Rust.
//!
//! ```
//! use warpsmith_std::prelude::*;
//!
//! #[kernel]
//! pub fn saxpy(a: f32, x: In<f32>, y: InOut<f32>) {
//!     y.update_with(x, |y, x| a * x + y);
//! }
//! ```
//!
//! | Tier | Parameters and tools | Promise |
//! |---|---|---|
//! | Owned | [`In`], [`Out`], [`InOut`], [`InRows`], [`OutRows`], [`OutTiles`], [`Total`], [`Scan`], `&[T]`, [`Matrix`], plain values; [`Chain`] | No data race is possible |
//! | Cooperative | [`Shared`], [`Global`], [`Tally`], [`Atomic`]; [`warp`], [`team`], [`block`] | No undefined behaviour. A race gives wrong numbers |
//! | Raw | `unsafe fn` with slices and pointers; [`thread`], [`warp`], [`atomic`], [`macro@address_space`], under rust-cuda's names | The author's word |
//!
//! The crate's build script calls `warpsmith_builder::embed()`, which compiles the kernels to PTX.

#![no_std]
#![cfg_attr(
    target_os = "cuda",
    feature(
        allow_internal_unstable,
        asm_experimental_arch,
        core_float_math,
        link_llvm_intrinsics,
        repr_simd,
        stdarch_nvptx
    ),
    allow(internal_features)
)]

extern crate alloc;

#[doc(hidden)]
#[path = "glue/mod.rs"]
pub mod __glue;
#[doc(hidden)]
#[path = "report/mod.rs"]
pub mod __report;
pub mod atomic;
pub mod block;
mod cooperative;
mod frames;
mod hint;
pub mod math;
pub mod mem;
pub mod misc;
mod model;
pub mod op;
mod owned;
pub mod shared;
pub mod team;
pub mod thread;
mod unroll;
pub mod warp;
mod words;

pub use core::{assert_eq, assert_ne};

pub use bytemuck;
pub use cooperative::{Atomic, AtomicValue, Global, Scope, Shared, Tally};
pub use frames::Frames;
pub use glam;
pub use half::{self, bf16, f16};
pub use math::{FloatExt, GpuFloat};
pub use owned::{
    Chain, Elements, Grid, In, InOut, InOutPerRow, InOutRows, InPerColumn, InPerRow, InRows,
    Indices, Kept, Map, Matrix, Out, OutPerRow, OutRows, OutTiles, Reduction, Row, RowChain, Rows,
    Scan, ScanChain, Slot, Tile, Total, Values, Zip,
};
pub use unroll::unroll;
pub use warpsmith_macros::{address_space, externally_visible, gpu_only, kernel};

/// Where rust-cuda keeps [`GpuFloat`].
pub mod float {
    pub use crate::GpuFloat;
}

/// What nearly every kernel crate imports.
pub mod prelude {
    pub use alloc::borrow::ToOwned;
    pub use alloc::boxed::Box;
    pub use alloc::rc::Rc;
    pub use alloc::string::{String, ToString};
    pub use alloc::vec::Vec;
    pub use alloc::{format, vec};
    pub use core::{assert_eq, assert_ne};

    pub use crate::op::{ArgMax, ArgMin, Fold, Found, Max, Min, Product, Sum};
    pub use crate::{
        Chain, FloatExt, Frames, Global, GpuFloat, In, InOut, InOutPerRow, InOutRows, InPerColumn,
        InPerRow, InRows, Matrix, Out, OutPerRow, OutRows, OutTiles, Row, RowChain, Scan,
        ScanChain, Shared, Tally, Total, bf16, block, f16, kernel, shared, team, thread, unroll,
        warp,
    };
    // On the host they would clash with `std`'s. There, `#[kernel]` imports them for its own body.
    #[cfg(target_os = "cuda")]
    pub use crate::{print, println};
}
