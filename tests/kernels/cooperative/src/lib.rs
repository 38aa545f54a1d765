//! Kernels that test reductions, rows, tiles and the cooperative tier.

#![no_std]
#![forbid(unsafe_code)]

pub mod bricks;
pub mod checked;
pub mod collectives;
pub mod drafts;
pub mod fusion;
pub mod generics;
pub mod kept;
pub mod matrices;
pub mod memory;
pub mod parts;
pub mod ragged;
pub mod strided;
pub mod views;
