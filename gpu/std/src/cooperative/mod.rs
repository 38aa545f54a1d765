//! The cooperative tier's memory, which any thread may write.
//!
//! A race here gives wrong numbers, and nothing worse. Elements are valid for any bits, no reference
//! to one is ever made, and every access is assembly, so LLVM never sees a race or an undefined value.

#![allow(unsafe_code)]

mod atomic;
mod cells;
mod chains;
mod place;

pub use atomic::{Atomic, AtomicValue, Scope};
pub use cells::{Global, Shared, Tally};
pub use chains::Loads;
pub(crate) use place::Place;
#[cfg(target_os = "cuda")]
pub(crate) use place::global_address;
