//! Kernels that panic, print, recurse and use `core`'s atomics.

#![no_std]

pub mod atomics;
pub mod heap;
pub mod indices;
pub mod panics;
pub mod patches;
pub mod printing;
pub mod recursion;
pub mod statics;
