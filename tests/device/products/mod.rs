//! Safe kernels on the tensor cores, against references in `f64`.

mod attention;
mod chains;
mod graphs;
mod pipelines;
mod scattered;
mod tuned;

use anyhow::{Context, Result};
use warpsmith::{Device, emulator};

use crate::Case;

pub fn cases() -> Vec<Case> {
    let modules = [
        attention::cases,
        chains::cases,
        graphs::cases,
        pipelines::cases,
        tuned::cases,
    ];
    modules.iter().flat_map(|cases| cases()).collect()
}

/// Runs a test on the device. In place of the emulator it also takes one for each other back end, with `sm_86`'s small shared memory.
fn on_each_back_end(device: &Device, test: impl Fn(&Device, u32) -> Result<()>) -> Result<()> {
    test(device, 90)?;
    let older: &[u32] = if device.is_gpu() { &[] } else { &[86, 75] };
    older.iter().try_for_each(|&sm| {
        let device = Device::emulator_with(emulator::Config::default().architecture(sm))?;
        test(&device, sm).with_context(|| format!("on sm_{sm}"))
    })
}
