//! Events.

use std::time::Duration;

use warpsmith_driver as driver;
use warpsmith_emulator as emulator;

use super::{either, mismatch, output};
use crate::Result;
use crate::backend::no_cuda::{self, Deferred};

pub enum Event {
    Gpu(Deferred<driver::Event>),
    Emulator(emulator::Event),
}

impl Event {
    pub fn is_done(&self) -> Result<bool> {
        no_cuda::check()?;
        let is_done = either!(self, is_done());
        if output::may_print() && matches!(is_done, Ok(true)) {
            // Only a blocking call has the driver print.
            self.synchronize()?;
        }
        is_done
    }

    pub fn synchronize(&self) -> Result<()> {
        no_cuda::check()?;
        let result = either!(self, synchronize());
        output::flush();
        result
    }

    /// The time between two events that are timed and done, or `None` if `start` was the later.
    pub fn since(&self, start: &Self) -> Result<Option<Duration>> {
        match (self, start) {
            (Self::Gpu(end), Self::Gpu(start)) => Ok(Duration::try_from_secs_f64(
                f64::from(end.milliseconds_since(start)?) / 1e3,
            )
            .ok()),
            (Self::Emulator(end), Self::Emulator(start)) => Ok(end
                .time()
                .zip(start.time())
                .and_then(|(end, start)| end.checked_duration_since(start))),
            _ => Err(mismatch()),
        }
    }
}
