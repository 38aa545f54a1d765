//! Kernels that test the float methods.

#![no_std]

pub mod approximations;
pub mod common;
pub mod fast;
pub mod halves;
pub mod methods;
pub mod quantized;
pub mod special;
