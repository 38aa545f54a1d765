//! Memory and streams that pass between this crate and other libraries, with no copy.

#![allow(unsafe_code)]

pub mod dlpack;
mod guest;
mod lend;
mod memory;
mod stream;

pub use self::guest::{Foreign, Guest, GuestBatch, GuestStream, LaunchPlan};
use crate::{Device, Error};

fn no_raw_streams(device: &Device) -> Error {
    (device.info().id).unsupported("it shares no streams with other libraries")
}
