//! Submits launches.

#![allow(unsafe_code)]

use warpsmith_abi::{DEPENDENT_LAUNCH, Work};

use super::State;
use crate::launch::{Operands, Prepared, name_of};
use crate::sync::{Clock, LockSet};
use crate::{Arg, Function, Launch, LaunchConfig, Result, Stream, backend};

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
            last_product,
            notes,
        } = &mut *self.state()?;
        let workspace = &mut |bytes| workspace.take(self, bytes);
        let launch = preparer.prepare(self.device(), call, workspace)?;
        notes.note(&launch);
        // A product that starts early fills every free multiprocessor while it waits. Behind any other kind of kernel, that
        // could starve the work which that kernel is waiting for.
        let is_product = call.kernel().plan().work == Work::Products;
        let is_dependent = is_product
            && *last_product == Some(self.progress.submitted())
            && !launch.config.has_attributes()
            && self.device().0.architecture >= DEPENDENT_LAUNCH;
        // SAFETY: a `Launch` is sound to run, and only this stream uses its workspace. A product waits for the
        // kernel ahead of it on each architecture that has dependent launch.
        unsafe { self.submit_launch(launch, clock, lock_set, is_dependent)? };
        *last_product = is_product.then(|| self.progress.submitted());
        Ok(())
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
        state.notes.note(&launch);
        // SAFETY: passed on from the caller.
        unsafe { self.submit_launch(launch, &mut state.clock, &mut state.lock_set, false) }
    }

    /// # Safety
    ///
    /// The launch must be sound to run once its operands are ordered and kept alive. If it `is_dependent`, it must run
    /// `griddepcontrol.wait` before it touches them or ends.
    #[inline(always)]
    unsafe fn submit_launch<'a>(
        &self,
        mut launch: Prepared<'a, impl Operands<'a>>,
        clock: &mut Clock,
        lock_set: &mut LockSet,
        is_dependent: bool,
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
        operation.submit(|stream| unsafe { launch.submit(stream, is_dependent) })
    }
}

impl<O> Prepared<'_, O> {
    /// The address and the bytes of each tally that has any.
    #[inline(always)]
    pub(crate) fn tallies_to_zero(&self) -> impl Iterator<Item = (u64, usize)> {
        let tallies = self.tallies.iter().filter(|tally| !tally.is_empty());
        tallies.map(|tally| (tally.start, (tally.end - tally.start) as usize))
    }

    /// Submits the kernel, and what must come before it.
    ///
    /// # Safety
    ///
    /// It must have any handle, and be sound to run at this point of the stream.
    #[inline(always)]
    pub(crate) unsafe fn submit(&self, stream: &backend::Stream, is_dependent: bool) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            for (to, bytes) in self.tallies_to_zero() {
                stream.zero(to, bytes)?;
            }
            for copy in self.copies {
                copy.launch(stream)?;
            }
            (self.entry).launch(stream, *self.config, self.params.get(), is_dependent)
        }
    }
}
