//! Tensor cores, asynchronous copies and clusters.

mod copies;
mod launches;
mod pipelines;
mod products;
mod recorded;

pub use self::recorded::all_ptx;

pub fn cases() -> Vec<crate::Case> {
    let modules = [launches::cases, pipelines::cases, recorded::cases];
    modules.iter().flat_map(|cases| cases()).collect()
}

/// `wgmma` runs on no other GPU.
fn needs_hopper(device: &warpsmith::Device) -> anyhow::Result<()> {
    match device.info().compute_capability {
        Some(capability) if capability != (9, 0) => Err(crate::Skipped("it needs sm_90").into()),
        _ => Ok(()),
    }
}
