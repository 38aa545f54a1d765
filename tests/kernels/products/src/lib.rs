//! Kernels on the tensor cores.

#![no_std]
#![forbid(unsafe_code)]

pub mod attention;
pub mod chains;
pub mod pipelines;
