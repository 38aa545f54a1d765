//! A camera pipeline: RAW10 Bayer frames in, and a detector's `f16` input out. See `docs/camera.md`.

#![forbid(unsafe_code)]

mod exposure;
mod picture;
mod pipeline;
mod rates;
mod raw;
pub mod reference;
mod ring;
mod scene;
mod sensor;
mod size;
mod srgb;
mod tiling;

pub use exposure::Exposure;
pub use picture::Picture;
pub use pipeline::{BINS, Pipeline};
pub use rates::Rates;
pub use raw::{RawFile, mosaic};
pub use ring::{Developed, Ring};
pub use scene::scene;
pub use sensor::{Pattern, Sensor};
pub use size::Size;

/// What is taken from red, green and blue, on a scale of 0 to 1. It is ImageNet's.
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
/// What they are then divided by.
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
