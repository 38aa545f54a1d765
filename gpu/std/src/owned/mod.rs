//! The owned tier, where every element of an output belongs to one thread.
//!
//! Three things rule out a data race. A [`Share`](crate::layout::run::Share) maps each index to one thread, in the same way for
//! every buffer and every loop of a launch. An output can be used only once, as it is not `Copy`.
//! And the host lends an output to no other parameter.

#![allow(unsafe_code)]

mod adapters;
pub(crate) mod advice;
pub(crate) mod chain;
pub(crate) mod elements;
mod keep;
mod look_back;
mod row_scan;
mod running;
mod scan;
pub(crate) mod sink;
mod slice;
mod spill;
mod total;

pub use adapters::{Indices, Map, Take, Zip};
pub use chain::{Chain, RowChain, ScanChain};
pub use elements::Elements;
pub use keep::Kept;
pub use scan::Scan;
pub use slice::{IntoChain, Sliced, SlicedRows};
pub use total::{Reduction, Total};
