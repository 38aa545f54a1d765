//! Float methods, narrow elements and the hardware's approximations.

mod approximations;
mod common;
mod fast;
mod halves;
mod methods;
mod native;
mod quantized;
mod real;
mod reference;
mod special;

use anyhow::{Context, Result};
use warpsmith::{Device, Stream, emulator};

/// Runs a check on a GPU, or on an emulator of each architecture that gets code of its own.
fn on_each_architecture(device: &Device, check: impl Fn(&Stream) -> Result<()>) -> Result<()> {
    if device.is_gpu() {
        return check(&device.stream()?);
    }
    [75, 80, 90].into_iter().try_for_each(|sm| {
        let device = Device::emulator_with(emulator::Config::default().architecture(sm))?;
        check(&device.stream()?).with_context(|| format!("on sm_{sm}"))
    })
}

pub fn cases() -> Vec<crate::Case> {
    let modules = [
        approximations::cases,
        common::cases,
        fast::cases,
        halves::cases,
        methods::cases,
        native::cases,
        quantized::cases,
        special::cases,
    ];
    modules.iter().flat_map(|cases| cases()).collect()
}
