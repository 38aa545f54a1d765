//! Launches a typed call.

#![allow(unsafe_code)]

use std::hint;

use smallvec::SmallVec;
use warpsmith_abi::BufferArg;

use crate::embedded::KernelCache;
use crate::held::Held;
use crate::operand::{Ours, Parameter};
use crate::report::{Notes, Source};
use crate::stream::State;
use crate::workspace::Completed;
use crate::{Device, Kernel, Launch, Result, Stream, confined, shape, workspace};

impl Device {
    /// Compiles and loads a kernel now, which its first launch would otherwise do. Loading may wait
    /// for running kernels, so do it before one starts that waits for later work.
    ///
    /// [`Call::kernel`](crate::Call::kernel) gives the argument.
    pub fn preload(&self, kernel: &'static Kernel) -> Result<()> {
        confined::check()?;
        self.fills()?;
        self.statics_of(kernel)?;
        KernelCache::default().get(self, kernel).map(drop)
    }
}

impl Stream {
    /// Submits a kernel. It does not wait, except that a kernel's first launch on a device compiles
    /// it, and may wait for running kernels.
    #[inline(always)]
    pub fn launch<'a>(&self, call: impl Into<Launch<'a>>) -> Result<()> {
        // In the caller, where the kernel and the types are constants, these checks are nearly free.
        let launch = &call.into();
        match shape::plain_threads(launch).zip(Ours::new(launch.buffers())) {
            Some((threads, buffers)) => self.launch_plain(launch, threads, buffers),
            None => self.launch_any(launch),
        }
    }

    /// A short way for the commonest launch. Each instruction counts, since the driver's call leaves
    /// both our code and our data out of the nearest caches.
    fn launch_plain(&self, launch: &Launch<'_>, threads: u64, buffers: Ours<'_>) -> Result<()> {
        let state = &mut *self.state()?;
        if let Some(entries) = state.kernels.find(launch.kernel())
            && let Some((form, config)) = shape::choose_plain(launch, threads, entries)
            && let entry = entries.get(form)
            && entry.handle_at.is_none()
            && let Some(ticket) = self.claim_alone(buffers)
        {
            // SAFETY: a `Launch` is sound to run, an entry point gets only launches of its form, the
            // claims order and keep the memory, and the device keeps the module.
            let outcome = unsafe { entry.launch(&self.track.stream, config, launch.bytes()) };
            self.track.mark_submitted(ticket);
            outcome?;
            return Ok(());
        }
        hint::cold_path();
        self.launch_in(state, launch)
    }

    fn launch_any(&self, launch: &Launch<'_>) -> Result<()> {
        self.launch_in(&mut *self.state()?, launch)
    }

    #[inline(never)]
    fn launch_in(&self, state: &mut State, launch: &Launch<'_>) -> Result<()> {
        let kernel = launch.kernel();
        let entries = state.kernels.get(self.device(), kernel)?;
        let (form, config) = shape::choose(launch, entries)?;
        let entry = entries.get(form);
        let statics = self.device().statics_of(kernel)?;
        let mut operation = self.begin(&mut state.clock);
        if statics.is_empty() {
            for buffer in launch.buffers() {
                operation.claim(buffer.into(), || name(kernel, buffer))?;
            }
        } else {
            operation.claim_with_statics(self.device(), launch, &statics)?;
        }
        let workspace = (state.workspace).take(self, workspace::size(launch, entry, config))?;
        let Completed {
            mut params,
            tallies,
        } = Completed::new(launch, entry, config, workspace);
        let source = (entry.handle_at).map(|_| Source::of(launch));
        if source.is_some() || operation.must_note() {
            let operands = launch
                .buffers()
                .iter()
                .map(|buffer| entries.operand(buffer))
                .chain(statics.iter().map(Held::operand));
            let mut handles = SmallVec::<[u64; 1]>::new();
            operation.note(Notes::of(operands, source), &mut handles)?;
            if let Some((at, handle)) = entry.handle_at.zip(handles.first()) {
                params[at..].copy_from_slice(&handle.to_le_bytes());
            }
        }
        // SAFETY: as above, with the entry point and shape that were chosen for it. Only this stream
        // uses the workspace, and the journal keeps a handle's slot while it is in use.
        operation.submit(|stream| unsafe {
            for &(address, bytes) in tallies.iter().filter(|(_, bytes)| *bytes > 0) {
                stream.zero(address, bytes)?;
            }
            entry.launch(stream, config, &params)
        })
    }
}

/// What errors call an argument.
pub fn name(kernel: &'static Kernel, buffer: &BufferArg<'_>) -> String {
    let (kernel, param) = Parameter(kernel, buffer.param).names();
    format!("argument `{param}` of kernel `{kernel}`")
}
