//! Matrix products on the tensor cores.
//!
//! | For | Use |
//! |---|---|
//! | A product, with anything done to each element of its result | [`matmul`] |
//! | Attention, with your own scores and mask | [`attention`] |
//! | Any other work on tiles | [`pipeline`], which [`attention`] is written on |
//!
//! ```
//! # use warpsmith_std::prelude::*;
//! #[kernel]
//! pub fn linear_relu(x: Operand<bf16>, w: Operand<bf16>, bias: &[f32], y: OutProduct<bf16>) {
//!     tile::matmul(x, w.t()).zip_columns(bias, |sum, bias| (sum + bias).max(0.0)).store(y);
//! }
//! ```
//!
//! One source serves every GPU. Hopper gets TMA and `wgmma`, others from `sm_80` on get `cp.async` and `mma.sync`, and
//! `sm_75` gets ordinary arithmetic.

#![allow(unsafe_code)]
#![cfg_attr(
    not(target_os = "cuda"),
    allow(unused_imports, unused_variables, unused_mut, unused_unsafe)
)]

#[macro_use]
mod arch;

mod attention;
mod element;
mod epilogue;
mod fragment;
mod group;
mod matmul;
mod multiply;
mod operand;
mod output;
mod pipeline;
mod place;
mod product;
mod ring;
mod roles;
mod schedule;
mod softmax;
mod split;
mod stages;

pub use self::arch::has_wgmma;
pub use self::attention::{Attention, Pair, Query, attention};
pub use self::element::{Factor, Half, Stores, tf32};
pub use self::epilogue::{At, Epilogue, Stored};
pub use self::fragment::{Fragment, PerRow, RowSums};
pub use self::group::Group;
pub use self::matmul::{Matmul, Right, matmul};
pub(crate) use self::operand::Map;
pub use self::operand::{Operand, Source};
pub use self::output::OutProduct;
pub use self::pipeline::{Results, pipeline};
pub use self::place::Place;
pub use self::product::{Issue, Left, Plus, Product};
pub use self::ring::{Consumer, Landed, Producer, Ring, Rings};
pub use self::softmax::OnlineSoftmax;

/// The rows of every tile of an output.
pub const ROWS: usize = warpsmith_abi::products::TILE_ROWS;

/// Keeps other crates from implementing this module's traits, whose hidden methods its soundness rests on.
mod sealed {
    pub trait Sealed {}
}
