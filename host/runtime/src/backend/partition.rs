//! Parts of a device's multiprocessors.

use std::ops::Range;
use std::sync::Arc;

use warpsmith_driver::{self as driver, GreenContext};
use warpsmith_emulator::MULTIPROCESSORS;

use super::Device;
use crate::Result;
use crate::backend::implicit_sync::ImplicitSync;

/// The emulator's SMs are split off in groups of this many, as an H100's are.
const EMULATED_GROUP: u32 = 8;

/// One side of a split, on which nothing can run yet.
pub enum Multiprocessors {
    Gpu(driver::Multiprocessors),
    Emulator(Range<u32>),
}

/// No work may be running in it when it, and its streams and graphs, are dropped.
pub struct Partition {
    pub sms: Multiprocessors,
    /// Only a GPU has one.
    green: Option<Arc<GreenContext>>,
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
        let Some(context) = self.context() else {
            let end = count.next_multiple_of(EMULATED_GROUP);
            let both = [0..end, end..MULTIPROCESSORS].map(Multiprocessors::Emulator);
            return Ok((end <= MULTIPROCESSORS).then_some(both));
        };
        let _sync = ImplicitSync::begin();
        Ok((context.split(count)?).map(|both| both.map(Multiprocessors::Gpu)))
    }

    pub fn partition(&self, sms: Multiprocessors) -> Result<Partition> {
        let mut green = None;
        if let (Self::Gpu { context, .. }, Multiprocessors::Gpu(sms)) = (self, &sms) {
            let _sync = ImplicitSync::begin();
            green = Some(GreenContext::new(context, sms)?);
        }
        Ok(Partition { sms, green })
    }
}

/// The green context of a GPU's partition.
pub(super) fn green(partition: Option<&Partition>) -> Option<&Arc<GreenContext>> {
    partition?.green.as_ref()
}

/// The SMs of an emulator's partition, or all of them.
pub(super) fn emulated(partition: Option<&Partition>) -> Range<u32> {
    match partition.map(|partition| &partition.sms) {
        Some(Multiprocessors::Emulator(sms)) => sms.clone(),
        _ => 0..MULTIPROCESSORS,
    }
}
