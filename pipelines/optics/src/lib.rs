//! An adaptive-optics control loop, and a simulated telescope to close it on.
//!
//! [`controller`] is all that a real instrument would need. The rest simulates and checks.

#![forbid(unsafe_code)]

mod background;
pub mod controller;
mod mirror;
pub mod reference;
mod sensor;
mod size;
mod telemetry;
mod telescope;
mod trial;

pub use background::keep_busy;
pub use size::Size;
pub use telemetry::beside_telemetry;
pub use telescope::Telescope;
pub use trial::{Log, STILL_FRAMES, Trial};
pub use warpsmith_optics_kernels::{Calibration, PIXELS};
