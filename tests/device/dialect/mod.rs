//! rust-cuda's dialect: the project in `tests/dialect`, and PTX with its layout from elsewhere.

mod cooperation;
mod layout;
mod libraries;

use anyhow::Result;
use fastrand::Rng;
use warpsmith::{Arg, Device, LaunchConfig, Module, Stream};
use warpsmith_fixtures_dialect::PTX;

pub fn cases() -> Vec<crate::Case> {
    let modules = [cooperation::cases, layout::cases, libraries::cases];
    modules.iter().flat_map(|cases| cases()).collect()
}

/// The project's one module, and a stream to run it in.
struct Project {
    module: Module,
    stream: Stream,
}

impl Project {
    fn load(device: &Device) -> Result<Self> {
        Ok(Self {
            module: device.load(PTX)?,
            stream: device.stream()?,
        })
    }

    /// # Safety
    ///
    /// The launch must be as the kernel's text asks.
    unsafe fn launch(&self, kernel: &str, config: LaunchConfig, args: &[Arg<'_>]) -> Result<()> {
        let function = self.module.function(kernel)?;
        // SAFETY: as the caller promises.
        Ok(unsafe { self.stream.launch_raw(&function, config, args) }?)
    }
}

/// A 1-D launch with a thread for each input, and some to spare.
fn covering(len: usize) -> LaunchConfig {
    LaunchConfig::new(len as u32 / 64 + 1, 64)
}

fn seeded() -> Result<Rng> {
    Ok(Rng::with_seed(warpsmith_testing::seed()?))
}
