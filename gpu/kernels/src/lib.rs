//! The stock kernels, written as any user of warpsmith would write them.

#![no_std]
#![forbid(unsafe_code)]

mod elementwise;
mod histogram;
mod products;
mod reductions;
mod rows;
mod tiles;

pub use elementwise::*;
pub use histogram::*;
pub use products::*;
pub use reductions::*;
pub use rows::*;
pub use tiles::*;
