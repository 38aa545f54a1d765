//! Panics in kernels: how they reach the host, and what they spoil.

mod failures;
mod journal;
mod notes;
mod panic;
pub mod ptx;
mod slots;
mod spoiled;

pub use journal::Journal;
pub use notes::{Notes, Source};
pub use panic::{Panic, SpoiledMemory};
pub use spoiled::Stain;
