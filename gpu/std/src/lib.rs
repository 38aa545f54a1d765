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
//! | Owned | [`In`], [`Out`], [`InOut`], [`InRows`], [`OutRows`], [`InRagged`], [`OutTiles`], [`OutBricks`], [`Total`], [`Scan`], `&[T]`, [`Matrix`], [`Tensor`], [`IndexRange`], values; [`Chain`] | No data race is possible |
//! | Tensor cores | [`tile::Operand`], [`tile::OutProduct`]; [`tile::matmul`], [`tile::attention`], [`tile::pipeline`] | No data race, and no hang |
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
        core_intrinsics,
        f16,
        link_llvm_intrinsics,
        repr_simd,
        stdarch_nvptx
    ),
    allow(internal_features)
)]

extern crate alloc;

#[macro_use]
mod asm_or;

#[doc(hidden)]
#[path = "glue/mod.rs"]
pub mod __glue;
#[doc(hidden)]
#[path = "report/mod.rs"]
pub mod __report;
pub mod block;
mod compat;
mod cooperative;
mod frames;
mod hint;
mod layout;
pub mod math;
pub mod mem;
mod model;
pub mod op;
mod owned;
mod sealed;
pub mod team;
mod tensor;
pub mod thread;
pub mod tile;
mod unroll;
pub mod warp;
mod words;

pub use core::{assert_eq, assert_ne};

pub use bytemuck;
pub use compat::{atomic, float, misc, shared};
pub use cooperative::{Atomic, AtomicValue, Global, Loads, Scope, Shared, Tally};
pub use frames::Frames;
pub use glam;
pub use half::{self, bf16, f16};
pub use layout::{Grid, Row, Rows, Segment};
pub use math::{FloatExt, GpuFloat};
#[cfg(feature = "num-complex")]
pub use num_complex;
pub use owned::{
    Chain, Elements, Indices, IntoChain, Kept, Map, Reduction, RowChain, Scan, ScanChain, Sliced,
    SlicedRows, Take, Total, Zip,
};
pub use tensor::{
    Brick, In, InOut, InOutPerRow, InOutRows, InOutTiles, InPerColumn, InPerRow, InRagged, InRows,
    IndexBox, IndexRange, Matrix, Offset, Out, OutBricks, OutPerRow, OutRows, OutTensor, OutTiles,
    Slot, Tensor, Tile, Values,
};
pub use unroll::unroll;
pub use warpsmith_abi::{e4m3, e5m2};
pub use warpsmith_macros::{KernelParam, address_space, externally_visible, gpu_only, kernel};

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
    #[doc(hidden)]
    pub use crate::owned::advice::{NotARow as _, NotAnIterator as _};
    pub use crate::tile::{self, Operand, OutProduct, tf32};
    pub use crate::{
        Chain, FloatExt, Frames, Global, GpuFloat, In, InOut, InOutPerRow, InOutRows, InOutTiles,
        InPerColumn, InPerRow, InRagged, InRows, IndexBox, IndexRange, KernelParam, Matrix, Out,
        OutBricks, OutPerRow, OutRows, OutTensor, OutTiles, Row, RowChain, Scan, ScanChain,
        Segment, Shared, Tally, Tensor, Total, bf16, block, e4m3, e5m2, f16, kernel, shared, team,
        thread, unroll, warp,
    };
    // On the host they would clash with `std`'s. There, `#[kernel]` imports them for its own body.
    #[cfg(target_os = "cuda")]
    pub use crate::{print, println};
}
