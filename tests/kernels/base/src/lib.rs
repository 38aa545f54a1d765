//! Kernels that exist to be tested.

#![no_std]
#![cfg_attr(
    target_os = "cuda",
    feature(
        asm_experimental_arch,
        core_float_math,
        link_llvm_intrinsics,
        stdarch_nvptx
    ),
    allow(internal_features)
)]

pub mod barriers;
pub mod frames;
pub mod lower;
pub mod mixing;
pub mod owned;
pub mod parameters;
pub mod raw;
pub mod routines;
pub mod small;
pub mod steps;
pub mod target;
