//! Other libraries' work in our streams, on our memory.

use std::ffi::c_void;
use std::panic;
use std::sync::Arc;

use crate::backend::no_cuda;
use crate::memory::{Allocation, Operand};
use crate::sync::Access;
use crate::{Arg, Error, Result, Stream};

impl Stream {
    /// Lets `calls` submit work to this stream's `CUstream`, with the device's context current. That
    /// is how cuBLAS and the like run between kernels. It does not wait.
    ///
    /// The work counts as a launch with `memory` for arguments, even if `calls` then fails or panics.
    /// It follows whatever it conflicts with, and later work, reads by the host and drops follow it.
    /// Memory that a panic is known to have spoiled is refused. If that shows only later, what the
    /// work writes is spoiled too.
    ///
    /// Meanwhile this crate's own calls fail with [`Error::Confined`], and its drops are put off.
    /// A partition is locked too, so `calls` must not wait for a thread that uses it.
    /// The emulator cannot do this.
    ///
    /// # Safety
    ///
    /// The work must use no memory of this crate's but `memory`, and write only what is given there
    /// as mutable. Whatever `calls` puts in other streams must follow this one, and be joined back
    /// to it. `calls` must not destroy the stream, or leave it capturing.
    pub unsafe fn lend<T, E: From<Error>>(
        &self,
        memory: &[Arg<'_>],
        calls: impl FnOnce(*mut c_void) -> Result<T, E>,
    ) -> Result<T, E> {
        let (device, mut ran) = (self.device(), None);
        no_cuda::check()?;
        let raw = self.raw().ok_or_else(|| super::no_raw_streams(device))?;
        let name = |index| format!("memory {index} of the loan");
        let operands = (memory.iter().enumerate()).filter_map(|(i, arg)| Some((i, arg.operand()?)));
        for (index, operand) in operands.clone() {
            let usage = &operand.allocation(device, || name(index))?.usage;
            if device.poison().is_open() && usage.pending(Access::Read).is_empty() {
                device.poison().check(operand)?;
            }
        }

        let run = || ran = Some(no_cuda::run("a loan of a stream", || calls(raw)));
        // What `calls` drops may need the stream, which is free again after this block.
        {
            let clock = &mut self.state()?.clock;
            let mut operation = self.begin(clock);
            for (index, operand) in operands.clone() {
                operation.claim(operand, || name(index))?;
            }
            let operands = operands.map(|(_, operand)| operand);
            operation.submit_using(operands, |stream| stream.enter(run))?;
        }
        let (outcome, dropped) = ran.expect("the calls ran, since nothing failed");
        drop(dropped);
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    /// Readies memory for work in this stream that the poison tracker will not hear of. So if a panic may
    /// bear on it, this waits to learn whether one has.
    pub(super) fn hand_over(
        &self,
        allocation: &Arc<Allocation>,
        operand: Operand<'_>,
    ) -> Result<()> {
        let poison = self.device().poison();
        if poison.is_open() {
            allocation.usage.synchronize(Access::Read)?;
            poison.check(operand)?;
        }
        self.transfer(&[operand], |_| Ok(()))
    }
}
