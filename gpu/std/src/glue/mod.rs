//! What the code written by `#[kernel]` calls. None of it is for direct use.

#![allow(unsafe_code)]

mod context;
mod entry;
mod frames;
mod memory;
#[cfg(not(target_os = "cuda"))]
mod pack;
mod param;
mod pointer;

pub use context::{Context, bound_words, extent};
#[cfg(not(target_os = "cuda"))]
pub use pack::{Arg, Pack};
pub use param::{Borrowed, Checked, Param, RawValue, describe, is_param};
pub use pointer::RawPointer;
pub use warpsmith_abi as abi;

pub use crate::{__entry as entry, __origin as origin};
