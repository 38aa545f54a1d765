//! What the code written by `#[kernel]` calls. None of it is for direct use.

#![allow(unsafe_code)]

#[macro_use]
mod table;

mod context;
mod description;
mod entry;
mod exported;
mod frames;
mod memory;
mod optional;
#[cfg(not(target_os = "cuda"))]
mod pack;
mod param;
mod pointer;
mod products;
mod ragged;

pub use context::{Context, bound_words, extent, trap};
pub use description::{Description, count, flatten, names, names_len};
pub use optional::{Bool, Optional};
#[cfg(not(target_os = "cuda"))]
pub use pack::{Arg, Pack, is_same_argument};
pub use param::{
    Borrowed, Checked, Fields, Param, RawValue, Record, describe, is_param, unpack_part,
};
pub use pointer::RawPointer;
pub use warpsmith_abi as abi;
#[cfg(all(feature = "export", not(target_os = "cuda")))]
pub use warpsmith_export as export;

pub use crate::{
    __entry as entry, __if_exported as if_exported, __origin as origin, __signature as signature,
};
