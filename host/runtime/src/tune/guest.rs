//! Tunes on another runtime's memory.

#![allow(unsafe_code)]

use std::any::Any;

use super::{Options, Report, tune};
use crate::backend::{Visit, no_cuda};
use crate::memory::{Allocation, Owner};
use crate::{Call, GuestStream, Launch, Queue, Result, TuneError};

impl GuestStream<'_> {
    /// As [`Stream::tune`](crate::Stream::tune). It first waits for the stream, which must not be capturing.
    pub fn tune(&mut self, call: Call<'_>, options: Options) -> Result<Report> {
        no_cuda::check()?;
        let (call, device, _visit) = (Launch::from(call), self.device(), Visit::begin());
        if self.backend().is_capturing()? {
            let (kernel, reason) = (call.kernel().name(), "its stream is being captured");
            return Err(TuneError::Untunable { kernel, reason }.into());
        }
        let _relaxed = device.backend().relax_capture()?;
        self.synchronize()?;
        self.check_arguments(&call)?;
        let mut adopted = Vec::new();
        for buffer in call.buffers() {
            let owner = Owner::new(device, ());
            adopted.push(Allocation::adopted(
                device,
                buffer.address,
                buffer.bytes,
                owner,
            ));
        }
        let places = (adopted.iter()).map(|it| (it as &(dyn Any + Send + Sync), it.address()));
        // SAFETY: it is the same memory. The host has ordered it for work in this stream, which has finished, and
        // tuning leaves no work behind.
        let report = tune(device.stream()?, &unsafe { call.moved(places) }, &options);
        // The host has its own allocator, which cannot use what the pool keeps of the copies.
        // Those were freed before tuning's last wait. To wait for the whole device would spoil another thread's capture.
        let trimmed = device.backend().trim();
        report.and_then(|report| trimmed.map(|()| report))
    }
}
