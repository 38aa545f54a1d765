//! A project in rust-cuda's dialect. Only a line of each manifest says warpsmith.

pub use kernels::arguments::Pair;
pub use kernels::geometry::Particle;

/// All the kernels.
pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
