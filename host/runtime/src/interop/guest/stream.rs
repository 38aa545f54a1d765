//! Launches, copies and fills in another runtime's stream.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::batch::Step;
use super::scratch::{Scratch, Site};
use super::{Guest, Shared, State, check_arguments, check_untracked};
use crate::backend::{self, Visit, no_cuda};
use crate::launch::builtin::Pattern;
use crate::launch::kernel::Kernel;
use crate::memory::{ALIGN, Allocation, Operand};
use crate::stream::queue::Sealed;
use crate::stream::transfer::{Copying, side};
use crate::sync::Effect;
use crate::{
    Arg, Buffer, Device, Error, Function, Launch, LaunchConfig, MemoryKind, Queue, Readable,
    ReadableTensor, Result, WritableTensor,
};

/// Another runtime's stream, for as long as one of its operators runs. It is a [`Queue`], whose
/// arguments are [`Foreign`](crate::Foreign) memory and its own scratch.
pub struct GuestStream<'a> {
    pub(super) guest: &'a Shared,
    /// The emulator has only the guest's own.
    borrowed: Option<backend::Stream>,
    pub(super) scratch: Scratch<'a>,
    /// The work that a batch is holding back.
    pub(super) steps: Vec<Step>,
    /// The per-thread default stream is another in each thread.
    in_its_thread: PhantomData<*const ()>,
    /// It is set on drop, and is last so that it covers the other fields' drops.
    leaving: Option<Visit>,
}

impl Guest {
    /// Borrows a `CUstream`, which may be a default one and may be capturing. It costs next to nothing, so
    /// do it for each operator. The emulator has one stream, which is null.
    ///
    /// A replay that another thread begins while a panic is being reported may panic in the same kernel. That
    /// report covers it, though it may still be running when the report returns.
    ///
    /// # Safety
    ///
    /// The stream must be of the GPU's primary context, and outlast the result. No capture of it may begin or
    /// end meanwhile. A graph that captures its work must not be replayed once the guest is dropped.
    ///
    /// A guest orders only its own streams' launches of kernels that use a mutable `static`. The caller must order
    /// them with any launch that shares the static, where either may write it: a plan's, a
    /// [`Stream`](crate::Stream)'s or another guest's.
    pub unsafe fn stream(&self, raw: *mut c_void) -> Result<GuestStream<'_>> {
        no_cuda::check()?;
        if !self.device().is_gpu() && !raw.is_null() {
            return Err(crate::interop::no_raw_streams(self.device()));
        }
        let _visit = Visit::begin();
        Ok(GuestStream {
            guest: &self.0,
            // SAFETY: passed on from the caller.
            borrowed: unsafe { self.device().backend().borrow_stream(raw)? },
            scratch: Scratch::default(),
            steps: Vec::new(),
            in_its_thread: PhantomData,
            leaving: None,
        })
    }
}

impl<'a> GuestStream<'a> {
    /// Takes scratch and workspaces from the host instead of the device's pool, unless the guest keeps them for
    /// the stream. A captured graph then has no memory nodes.
    ///
    /// `allocate` is given a number of bytes. Their address must be a multiple of 256, and if it gives none the pool
    /// serves after all. It may use the guest.
    ///
    /// # Safety
    ///
    /// Each address must be of so many bytes of the device's memory. Nothing else may use them until this is
    /// dropped, nor then until its work has finished, in each replay too. An allocator that follows this stream's
    /// order and knows of its capture, as PyTorch's does, may take them back at the drop.
    pub unsafe fn with_allocator(
        mut self,
        allocate: &'a mut (dyn FnMut(usize) -> Option<u64> + 'a),
    ) -> Self {
        self.scratch.allocator = Some(allocate);
        self
    }

    /// Takes all scratch and workspaces from [the allocator](Self::with_allocator), even in a stream's first call. Work
    /// that it does not serve fails with [`Error::OutOfMemory`].
    pub fn never_allocate(mut self) -> Self {
        self.scratch.never_allocates = true;
        self
    }
}

impl GuestStream<'_> {
    /// Submits a kernel, with the checks and the entry points of [`Stream::launch`](crate::Stream::launch).
    /// It does not wait, except that a kernel's first launch compiles it.
    ///
    /// If an earlier kernel is known to have panicked, it fails with that instead, as [`Guest::check`] does.
    /// Under capture it leaves that to a later call.
    ///
    /// Kernels that use a mutable `static` run one at a time, whatever their streams. Nothing could order a replay
    /// so, and their capture is refused.
    #[inline(always)]
    pub fn launch<'a>(&mut self, call: impl Into<Launch<'a>>) -> Result<()> {
        self.launch_call(&call.into())
    }

    fn launch_call(&mut self, call: &Launch<'_>) -> Result<()> {
        no_cuda::check()?;
        let _visit = Visit::begin();
        if !self.scratch.is_batched {
            self.raise_known_panic()?;
        }
        let takes_turns = self.takes_turns(!call.kernel().statics().is_empty())?;
        while let Err(error) = self.try_launch(call, takes_turns) {
            self.ask_host(error)?;
        }
        Ok(())
    }

    #[inline]
    fn try_launch(&mut self, call: &Launch<'_>, takes_turns: bool) -> Result<()> {
        let (guest, device) = (self.guest, &self.guest.device);
        let stream = self.borrowed.as_ref().unwrap_or(&guest.own);
        let (mut state, _entered) = guest.enter()?;
        let State {
            launcher,
            workspaces,
            turns,
            ..
        } = &mut *state;
        check_arguments(call, |buffer| self.scratch.has(buffer))?;
        let mut dirty = None;
        let workspace = &mut |bytes| {
            let site = Site {
                device,
                stream,
                workspaces,
            };
            let (parts, bytes) = self.scratch.workspace(site, bytes)?;
            let to = parts.zeroed;
            dirty = (bytes > 0).then_some(Step::Zero { to, bytes });
            Ok(parts)
        };
        let launch = launcher.prepare(guest, call, workspace)?;
        if self.scratch.is_batched {
            let tallies = launch.tallies_to_zero();
            self.steps.extend(dirty);
            (self.steps).extend(tallies.map(|(to, bytes)| Step::Zero { to, bytes }));
            (self.steps).extend(launch.copies.iter().cloned().map(Step::Kernel));
            self.steps.push(Step::Kernel(Kernel {
                params: launch.params.get().into(),
                origin: launch.origin,
                entry: launch.entry.clone(),
                config: *launch.config,
            }));
            return Ok(());
        }
        // SAFETY: a `Launch` is sound to run. Its foreign memory is ordered and kept by the host, as was promised,
        // and its scratch and workspace are this stream's. The guest keeps its module and its slot.
        turns.take(takes_turns, stream, || unsafe {
            dirty.map_or(Ok(()), |step| step.submit(stream))?;
            launch.submit(stream, false)
        })
    }

    #[inline]
    pub(super) fn raise_known_panic(&self) -> Result<()> {
        let _visit = Visit::begin();
        match self.guest.summary.is_set() && !self.backend().is_capturing()? {
            true => self.guest.synchronize(),
            false => Ok(()),
        }
    }

    /// Whether work must follow other streams' uses of statics. The emulator's one stream is order enough.
    #[inline]
    pub(super) fn takes_turns(&self, has_statics: bool) -> Result<bool> {
        let (_visit, takes_turns) = (Visit::begin(), has_statics && self.borrowed.is_some());
        if takes_turns && self.backend().is_capturing()? {
            let reason = "a guest cannot capture a kernel that uses a mutable static, as nothing would order its replays";
            return Err(self.device().info().id.unsupported(reason));
        }
        Ok(takes_turns)
    }

    /// Blocks until the stream's work has finished, and then [checks](Guest::check) for a panic.
    #[doc(alias = "cuStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        let _visit = Visit::begin();
        self.backend().synchronize()?;
        self.guest.check()
    }

    /// Refuses the memory that a launch would.
    pub(crate) fn check_arguments(&self, call: &Launch<'_>) -> Result<()> {
        check_arguments(call, |buffer| self.scratch.has(buffer))
    }

    pub(crate) fn backend(&self) -> &backend::Stream {
        self.borrowed.as_ref().unwrap_or(&self.guest.own)
    }

    /// Submits a copy or a fill or holds it back, unless it has no bytes.
    ///
    /// # Safety
    ///
    /// The step must use just these operands, as they say.
    unsafe fn transfer(
        &mut self,
        operands: &[Operand<'_>],
        step: impl FnOnce(&Device) -> Result<Step>,
    ) -> Result<()> {
        let _entered = self.guest.enter()?;
        for operand in operands {
            check_untracked(operand.owner, |it| self.scratch.has(it), || side(operand))?;
        }
        if operands[0].bytes == 0 {
            return Ok(());
        }
        let step = step(&self.guest.device)?;
        if !self.scratch.is_batched {
            // SAFETY: the operands are this stream's scratch, or memory whose use the host orders.
            return unsafe { step.submit(self.backend()) };
        }
        self.steps.push(step);
        Ok(())
    }

    /// If work has failed only for want of a block, gets one. Otherwise it gives the error back.
    #[cold]
    fn ask_host(&mut self, error: Error) -> Result<()> {
        let Some(bytes) = self.scratch.wanted.take() else {
            return Err(error);
        };
        let (device, _visit) = (&self.guest.device, Visit::begin());
        let _relaxed = device.backend().relax_capture()?;
        let stream = self.borrowed.as_ref().unwrap_or(&self.guest.own);
        self.scratch.add(device, stream, bytes)
    }

    /// Runs `work` on its memory, under the guest's lock.
    fn at_site<T>(&mut self, work: impl FnOnce(&mut Scratch<'_>, Site<'_>) -> T) -> Result<T> {
        let (mut state, _entered) = self.guest.enter()?;
        let site = Site {
            device: &self.guest.device,
            stream: self.borrowed.as_ref().unwrap_or(&self.guest.own),
            workspaces: &mut state.workspaces,
        };
        Ok(work(&mut self.scratch, site))
    }
}

impl Sealed for GuestStream<'_> {}

impl Queue for GuestStream<'_> {
    fn device(&self) -> &Device {
        &self.guest.device
    }

    #[inline]
    fn launch<'a>(&mut self, call: impl Into<Launch<'a>>) -> Result<()> {
        GuestStream::launch(self, call)
    }

    unsafe fn launch_raw(&mut self, _: &Function, _: LaunchConfig, _: &[Arg<'_>]) -> Result<()> {
        let reason = "a guest launches only embedded kernels: give other PTX to its host";
        Err(self.device().info().id.unsupported(reason))
    }

    fn copy<T: Pod>(
        &mut self,
        to: &mut (impl WritableTensor<T> + ?Sized),
        from: &(impl ReadableTensor<T> + ?Sized),
    ) -> Result<()> {
        let copy = Copying::new((*to).strided(), from.strided())?;
        let [to, from] = copy.operands::<T>();
        let step = |device: &Device| match copy.needs_kernel::<T>() {
            true => copy.kernel::<T>(device).map(Step::Kernel),
            false => Ok(Step::Copy {
                to: to.address,
                from: from.address,
                bytes: to.bytes,
            }),
        };
        // SAFETY: both sides have these elements, and the borrows keep them apart.
        unsafe { self.transfer(&[to, from], step) }
    }

    fn fill<T: Pod>(&mut self, to: &mut (impl WritableTensor<T> + ?Sized), value: T) -> Result<()> {
        let to = &(*to).strided();
        let to = Operand::of_tensor::<T>(to, Effect::Overwrites);
        let step = |device: &Device| device.fill(&to, Pattern::of(&value)).map(Step::Kernel);
        // SAFETY: the kernel writes just these elements.
        unsafe { self.transfer(&[to], step) }
    }

    /// No other queue takes it. Its memory serves again once it is dropped, or this is.
    fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        const { assert!(align_of::<T>() <= ALIGN) };
        let bytes = match len.checked_mul(size_of::<T>()) {
            None => return Err(MemoryKind::Device.exhausted::<T>(len)),
            Some(0) => return Ok(Buffer::new(Allocation::empty(self.device()), len)),
            Some(bytes) => bytes,
        };
        let allocation = loop {
            match self.at_site(|scratch, site| scratch.buffer(site, bytes))? {
                Ok(allocation) => break allocation,
                Err(error) => self.ask_host(error)?,
            }
        };
        let buffer = Buffer::new(allocation, len);
        let whole = Operand::of::<T>(buffer.region(), Effect::Overwrites);
        let to = whole.address;
        // SAFETY: those are the buffer's bytes.
        unsafe { self.transfer(&[whole], |_| Ok(Step::Zero { to, bytes }))? };
        Ok(buffer)
    }
}

impl Drop for GuestStream<'_> {
    #[inline]
    fn drop(&mut self) {
        self.leaving = Some(Visit::begin());
        if self.scratch.is_owing() {
            // SAFETY: this submits no more, and no other queue takes a buffer of its scratch.
            // Where CUDA may not be called, the memory leaks: the stream could be gone by the time that it may.
            _ = self.at_site(|scratch, site| unsafe { scratch.give_back(site) });
        }
    }
}

impl fmt::Debug for GuestStream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("GuestStream").field(&self.backend().raw())).finish()
    }
}
