//! Parts of a device's multiprocessors.

use std::ops::Range;
use std::sync::Arc;

use warpsmith_driver::{self as driver, GreenContext};
use warpsmith_emulator::MULTIPROCESSORS;

use super::{Device, mismatch};
use crate::Result;
use crate::stall::Stall;

/// The emulator's SMs are split off in groups of this many, as an H100's are.
const EMULATED_GROUP: u32 = 8;

/// One side of a split, on which nothing can run yet.
pub enum Multiprocessors {
    Gpu(driver::Multiprocessors),
    Emulator(Range<u32>),
}

/// No work may be running in it when it, and its streams and graphs, are dropped.
pub struct Partition {
    handle: Handle,
    pub sm_count: u32,
}

enum Handle {
    Gpu(Arc<GreenContext>),
    Emulator(Range<u32>),
}

impl Multiprocessors {
    pub fn count(&self) -> u32 {
        match self {
            Self::Gpu(sms) => sms.count(),
            Self::Emulator(sms) => sms.len() as u32,
        }
    }
}

impl Device {
    pub fn has_partitions(&self) -> bool {
        !matches!(self, Self::Gpu { context, .. } if !context.has_green_contexts())
    }

    /// As [`driver::Context::split`].
    pub fn split(&self, count: u32) -> Result<Option<[Multiprocessors; 2]>> {
        Ok(match self {
            Self::Gpu { context, .. } => {
                let _stall = Stall::begin();
                context
                    .split(count)?
                    .map(|both| both.map(Multiprocessors::Gpu))
            }
            Self::Emulator(_) => {
                let end = count.next_multiple_of(EMULATED_GROUP);
                (end <= MULTIPROCESSORS)
                    .then(|| [0..end, end..MULTIPROCESSORS].map(Multiprocessors::Emulator))
            }
        })
    }

    pub fn partition(&self, sms: Multiprocessors) -> Result<Partition> {
        let sm_count = sms.count();
        let handle = match (self, sms) {
            (Self::Gpu { context, .. }, Multiprocessors::Gpu(sms)) => {
                let _stall = Stall::begin();
                Handle::Gpu(GreenContext::new(context, &sms)?)
            }
            (Self::Emulator(_), Multiprocessors::Emulator(sms)) => Handle::Emulator(sms),
            _ => return Err(mismatch()),
        };
        Ok(Partition { handle, sm_count })
    }
}

/// The green context of a GPU's partition.
pub(super) fn green(partition: Option<&Partition>) -> Result<Option<&Arc<GreenContext>>> {
    match partition.map(|partition| &partition.handle) {
        None => Ok(None),
        Some(Handle::Gpu(green)) => Ok(Some(green)),
        Some(Handle::Emulator(_)) => Err(mismatch()),
    }
}

/// The SMs of an emulator's partition, or all of them.
pub(super) fn emulated(partition: Option<&Partition>) -> Result<Range<u32>> {
    match partition.map(|partition| &partition.handle) {
        None => Ok(0..MULTIPROCESSORS),
        Some(Handle::Emulator(sms)) => Ok(sms.clone()),
        Some(Handle::Gpu(_)) => Err(mismatch()),
    }
}
