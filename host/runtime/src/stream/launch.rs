//! Submits launches.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use super::State;
use crate::launch::{Operands, Prepared, name_of};
use crate::memory::Allocation;
use crate::sync::{Clock, LockSet};
use crate::{Arg, Function, Launch, LaunchConfig, Result, Stream};

/// How much of a workspace is zeroed at a time. Zeroing costs a microsecond, which many launches then share.
const BATCH: usize = 256 << 10;

impl Stream {
    /// Submits a kernel. It does not wait, except that a kernel's first launch on a device compiles
    /// it, and may wait for running kernels.
    #[doc(alias = "cuLaunchKernel")]
    #[inline(always)]
    pub fn launch<'a>(&self, call: impl Into<Launch<'a>>) -> Result<()> {
        self.launch_call(&call.into())
    }

    fn launch_call(&self, call: &Launch<'_>) -> Result<()> {
        let State {
            clock,
            preparer,
            workspace,
            lock_set,
        } = &mut *self.state()?;
        let workspace = &mut |bytes| workspace.take(self, bytes);
        let launch = preparer.prepare(self.device(), call, workspace)?;
        // SAFETY: a `Launch` is sound to run, and only this stream uses its workspace.
        unsafe { self.submit_launch(launch, clock, lock_set) }
    }

    /// Submits a kernel of a [`Module`](crate::Module). It does not wait.
    ///
    /// The arguments are checked against the PTX parameter list: their number, their sizes, and
    /// whether each is a float. Their memory is ordered and kept alive as in any launch.
    ///
    /// # Safety
    ///
    /// In this configuration and with these arguments, the kernel must stay within the memory that it
    /// is given, write only what is given as mutable, and have no data race.
    #[doc(alias = "cuLaunchKernel")]
    pub unsafe fn launch_raw(
        &self,
        function: &Function,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<()> {
        let state = &mut *self.state()?;
        let launch = (state.preparer).prepare_raw(self.device(), function, &config, args)?;
        // SAFETY: passed on from the caller.
        unsafe { self.submit_launch(launch, &mut state.clock, &mut state.lock_set) }
    }

    /// # Safety
    ///
    /// The launch must be sound to run once its operands are ordered and kept alive.
    #[inline(always)]
    unsafe fn submit_launch<'a>(
        &self,
        mut launch: Prepared<'a, impl Operands<'a>>,
        clock: &mut Clock,
        lock_set: &mut LockSet,
    ) -> Result<()> {
        let (entry, operands) = (launch.entry, &launch.operands);
        let mut operation = self.begin(clock);
        if launch.origin.has_statics() {
            operation.claim_unborrowed(operands.clone(), lock_set)?;
        } else {
            for operand in operands.clone() {
                operation.claim(operand, move || name_of(operand.argument))?;
            }
        }
        let source = launch.origin.failure_source(entry, operands.clone());
        if source.is_some() || operation.must_track() {
            let handle = operation.track(operands.clone(), source)?;
            if let Some((at, handle)) = entry.handle_at.zip(handle) {
                launch.params.set_handle(at, handle);
            }
        }
        // SAFETY: the claims order and keep the operands, the poison tracker keeps the handle's slot,
        // and the device keeps the module until it is idle. The rest is the caller's promise.
        operation.submit(|stream| unsafe {
            for tally in launch.tallies.iter().filter(|tally| !tally.is_empty()) {
                stream.zero(tally.start, (tally.end - tally.start) as usize)?;
            }
            entry.launch(stream, *launch.config, launch.params.get())
        })
    }
}

/// Where the blocks of a reduction or scan leave their results, and long kept rows spill. One stream's
/// launches share it, and only that stream ever uses it.
#[derive(Default)]
pub struct Workspace {
    allocation: Option<Arc<Allocation>>,
    /// The addresses that no launch has been given since they were zeroed.
    clean: Range<u64>,
}

impl Workspace {
    /// The address of this many zeros, for the next work in `stream`, which must be the workspace's own.
    fn take(&mut self, stream: &Stream, bytes: usize) -> Result<u64> {
        if self.clean.end - self.clean.start < bytes as u64 {
            self.zero(stream, bytes.max(BATCH))?;
        }
        let address = self.clean.start;
        self.clean.start += bytes as u64;
        Ok(address)
    }

    fn zero(&mut self, stream: &Stream, bytes: usize) -> Result<()> {
        self.clean = 0..0;
        let address = match &self.allocation {
            Some(allocation) if allocation.bytes >= bytes => allocation.address(),
            _ => {
                let allocation =
                    Allocation::on_device::<u8>(stream.device(), &stream.progress, bytes)?;
                // The old allocation is freed in this stream, and so after its last use.
                self.allocation.insert(allocation).address()
            }
        };
        // SAFETY: the allocation has this many bytes, and only earlier work of this stream has used them.
        unsafe { stream.progress.stream.zero(address, bytes) }?;
        self.clean = address..address + bytes as u64;
        Ok(())
    }
}
