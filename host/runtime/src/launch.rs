//! Launches a typed call.

#![allow(unsafe_code)]

use smallvec::SmallVec;
use warpsmith_abi::BufferArg;

use crate::embedded::{Entries, KernelCache};
use crate::entry::Entry;
use crate::operand::Operand;
use crate::operation::Operation;
use crate::report::{Notes, Source};
use crate::stream::State;
use crate::track::Clock;
use crate::workspace::{Completed, Workspace};
use crate::{Device, Kernel, Launch, LaunchConfig, Result, Stream, confined, shape, workspace};

impl Device {
    /// Compiles and loads a kernel now, which its first launch would otherwise do. Loading may wait
    /// for running kernels, so do it before one starts that waits for later work.
    ///
    /// [`Call::kernel`](crate::Call::kernel) gives the argument.
    pub fn preload(&self, kernel: &'static Kernel) -> Result<()> {
        confined::check()?;
        self.fills()?;
        KernelCache::default().get(self, kernel).map(drop)
    }
}

impl Stream {
    /// Submits a kernel. It does not wait, except that a kernel's first launch on a device compiles
    /// it, and may wait for running kernels.
    #[inline]
    pub fn launch<'a>(&self, call: impl Into<Launch<'a>>) -> Result<()> {
        self.launch_typed(&call.into())
    }

    fn launch_typed(&self, launch: &Launch<'_>) -> Result<()> {
        let kernel = launch.kernel();
        let State {
            clock,
            kernels,
            workspace,
        } = &mut *self.state()?;
        let entries = kernels.get(self.device(), kernel)?;
        let Some((entry, config)) = shape::choose_plain(launch, entries) else {
            return self.launch_any(clock, workspace, launch, entries);
        };
        let mut operation = self.begin(clock);
        claim(&mut operation, launch)?;
        if entry.handle_at.is_some() || operation.must_note() {
            // SAFETY: the claims are made, and the entry point and shape were chosen for it.
            return unsafe { self.complete(&mut operation, workspace, launch, entry, config) };
        }
        // SAFETY: a `Launch` is sound to run, the flat entry point gets only flat launches, the
        // claims order and keep the memory, and the device keeps the module.
        operation.submit(
            #[inline(always)]
            |stream| unsafe { entry.launch(stream, config, launch.bytes()) },
        )
    }

    #[inline(never)]
    fn launch_any(
        &self,
        clock: &mut Clock,
        workspace: &mut Workspace,
        launch: &Launch<'_>,
        entries: &Entries,
    ) -> Result<()> {
        let (entry, config) = shape::choose_any(launch, entries)?;
        let mut operation = self.begin(clock);
        claim(&mut operation, launch)?;
        // SAFETY: the claims are made, and the entry point and shape were chosen for it.
        unsafe { self.complete(&mut operation, workspace, launch, entry, config) }
    }

    /// Submits a launch that may need more than its arguments, or that a panic may bear on.
    ///
    /// # Safety
    ///
    /// The operation must have claimed the arguments, the entry point and shape must be those
    /// chosen for the launch, and the workspace must be this stream's.
    #[inline(never)]
    unsafe fn complete(
        &self,
        operation: &mut Operation<'_>,
        workspace: &mut Workspace,
        launch: &Launch<'_>,
        entry: &Entry,
        config: LaunchConfig,
    ) -> Result<()> {
        let workspace = workspace.reserve(self, workspace::size(launch, config))?;
        let Completed { mut params, zeroed } = Completed::new(launch, entry, config, workspace);
        let source = (entry.handle_at).map(|_| Source::Kernel(launch.kernel().name()));
        if source.is_some() || operation.must_note() {
            let operands = launch.buffers().iter().map(Operand::from);
            let mut handles = SmallVec::<[u64; 1]>::new();
            operation.note(Notes::of(operands, source), &mut handles)?;
            if let Some((at, handle)) = entry.handle_at.zip(handles.first()) {
                params[at..].copy_from_slice(&handle.to_le_bytes());
            }
        }
        // SAFETY: passed on from the caller. Only this stream uses the workspace, and the journal
        // keeps a handle's slot while it is in use.
        operation.submit(|stream| unsafe {
            for &(address, bytes) in zeroed.iter().filter(|(_, bytes)| *bytes > 0) {
                stream.zero(address, bytes)?;
            }
            entry.launch(stream, config, &params)
        })
    }
}

#[inline(always)]
fn claim(operation: &mut Operation<'_>, launch: &Launch<'_>) -> Result<()> {
    for buffer in launch.buffers() {
        operation.claim(buffer.into(), || name(launch.kernel(), buffer))?;
    }
    Ok(())
}

/// What errors call an argument.
pub fn name(kernel: &Kernel, buffer: &BufferArg<'_>) -> String {
    let param = kernel.params()[buffer.param as usize].name;
    format!("argument `{param}` of kernel `{}`", kernel.name())
}
