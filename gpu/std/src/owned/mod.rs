//! The owned tier, where every element of an output belongs to one thread.
//!
//! Three things rule out a data race. A [`Share`] maps each index to one thread, in the same way for
//! every buffer and every loop of a launch. An output can be used only once, as it is not `Copy`.
//! And the host lends an output to no other parameter.

#![allow(unsafe_code)]

mod adapters;
mod buffers;
mod chain;
mod elements;
mod grid;
mod keep;
mod look_back;
mod matrix;
mod places;
mod rows;
mod run;
mod scan;
mod sink;
mod spill;
mod sweep;
mod teams;
mod tiles;
mod total;
mod turns;

pub use adapters::{Indices, Map, Zip};
pub use buffers::{In, InOut, Out, Slot, Values};
pub use chain::{Chain, RowChain, ScanChain};
pub use elements::Elements;
pub use grid::Grid;
pub use keep::Kept;
pub use matrix::Matrix;
pub use rows::{InOutPerRow, InOutRows, InPerColumn, InPerRow, InRows, OutPerRow, OutRows};
pub use scan::Scan;
pub use teams::{Row, Rows};
pub use tiles::{OutTiles, Tile};
pub use total::{Reduction, Total};
