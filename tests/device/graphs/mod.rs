//! Recording, replaying and changing graphs.

mod capture;
mod dependents;
mod depth;
pub mod edges;
mod endurance;
mod loops;
mod nesting;
mod replay;
mod signals;
mod update;

use anyhow::Result;
use warpsmith::{Device, Recording};

pub fn cases() -> Vec<crate::Case> {
    let modules = [
        capture::cases,
        dependents::cases,
        depth::cases,
        edges::cases,
        endurance::cases,
        loops::cases,
        nesting::cases,
        replay::cases,
        signals::cases,
        update::cases,
    ];
    modules.iter().flat_map(|cases| cases()).collect()
}

/// A recording of what `record` records.
pub fn recorded<T>(
    device: &Device,
    record: impl FnOnce(&mut Recording) -> warpsmith::Result<T>,
) -> Result<(Recording, T)> {
    let mut recording = device.recording();
    let value = record(&mut recording)?;
    Ok((recording, value))
}
