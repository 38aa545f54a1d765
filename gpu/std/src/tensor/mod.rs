//! The inputs and outputs of the owned tier.
//!
//! Each is a thin name for a [`Memory`], which says where an index lies, and a
//! [share](crate::layout), which says whose it is.

#![allow(unsafe_code)]

mod bricks;
mod buffers;
mod indices;
mod matrix;
mod memory;
mod ragged;
mod ranked;
mod rows;
mod tiles;

pub use bricks::{Brick, OutBricks};
pub use buffers::{In, InOut, Out, Slot, Values};
pub use indices::{IndexBox, IndexRange};
pub use matrix::Matrix;
pub(crate) use memory::Memory;
pub use ragged::{InRagged, Offset};
pub use ranked::{OutTensor, Tensor};
pub use rows::{InOutPerRow, InOutRows, InPerColumn, InPerRow, InRows, OutPerRow, OutRows};
pub use tiles::{InOutTiles, OutTiles, Tile};
