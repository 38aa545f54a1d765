//! The heavier routines of `core` and `alloc`. An input is a sequence's length, its pattern and a seed.

mod collections;
mod rearranging;
mod searches;
mod sequence;
mod sorts;
mod strings;

pub use collections::collections;
pub use rearranging::rearranging;
pub use searches::searches;
pub use sequence::PATTERNS;
pub use sorts::{hostile_sorts, selections, stable_sorts, unstable_sorts};
pub use strings::strings;
