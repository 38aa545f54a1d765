//! Kernels in rust-cuda's dialect. As there, the crate has no `no_std` line and no build script.
//!
//! Unless it says otherwise, a kernel takes a 1-D launch with at least a thread for each input, and
//! each pointer must have an element for each input.

#![allow(
    clippy::missing_safety_doc,
    clippy::too_many_arguments,
    unsafe_op_in_unsafe_fn
)]
#![cfg_attr(target_os = "cuda", feature(asm_experimental_arch))]

extern crate alloc;

pub mod arguments;
pub mod atomics;
pub mod geometry;
pub mod hashes;
pub mod heap;
pub mod lanes;
pub mod spaces;
