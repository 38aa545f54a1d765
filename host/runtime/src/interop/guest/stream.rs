//! Launches, copies and fills in another runtime's stream.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use warpsmith_abi::BufferArg;

use super::{Guest, Shared, State, check_untracked, workspaces};
use crate::backend::{self, Memory, Visit, no_cuda};
use crate::launch::builtin::Pattern;
use crate::launch::name_of;
use crate::memory::{ALIGN, Allocation, Operand};
use crate::stream::queue::Sealed;
use crate::stream::transfer::{Copying, side};
use crate::sync::Effect;
use crate::{
    Arg, Buffer, Device, Function, Launch, LaunchConfig, MemoryKind, Queue, ReadableTensor, Result,
    WritableTensor,
};

/// Another runtime's stream, for as long as one of its operators runs. It is a [`Queue`], whose
/// arguments are [`Foreign`](crate::Foreign) memory and its own scratch.
pub struct GuestStream<'a> {
    guest: &'a Shared,
    /// The emulator has only the guest's own.
    borrowed: Option<backend::Stream>,
    /// What [`Queue::scratch`] has given.
    scratch: Vec<Arc<Allocation>>,
    /// The pool's memory that its work uses.
    to_free: Vec<Memory>,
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
            scratch: Vec::new(),
            to_free: Vec::new(),
            in_its_thread: PhantomData,
            leaving: None,
        })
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
        let guest = self.guest;
        let stream = self.borrowed.as_ref().unwrap_or(&guest.own);
        no_cuda::check()?;
        let _visit = Visit::begin();
        // From here on, any panic may be this thread's.
        guest.notices.read_here();
        if guest.summary.is_set() && !stream.is_capturing()? {
            guest.synchronize()?;
        }
        // The emulator's one stream is order enough.
        let takes_turns = !call.kernel().statics().is_empty() && self.borrowed.is_some();
        if takes_turns && stream.is_capturing()? {
            let reason = "a guest cannot capture a kernel that uses a mutable static, as nothing would order its replays";
            return Err(guest.device.info().id.unsupported(reason));
        }
        let (mut state, _relaxed) = guest.enter()?;
        let State {
            launcher,
            workspaces,
            statics_used,
            ..
        } = &mut *state;
        let kept = self.to_free.len();
        let workspace =
            &mut |bytes| workspaces.take(&guest.device, stream, bytes, &mut self.to_free);
        let launch = launcher.prepare(guest, call, &self.scratch, workspace)?;
        if takes_turns && let Some(earlier) = statics_used {
            stream.wait(earlier)?;
        }
        // SAFETY: a `Launch` is sound to run. Its foreign memory is ordered and kept by the host, as was promised,
        // and its scratch and workspace are this stream's. The guest keeps its module and its slot.
        unsafe {
            for tally in launch.tallies.iter().filter(|tally| !tally.is_empty()) {
                stream.zero(tally.start, (tally.end - tally.start) as usize)?;
            }
            for copy in launch.copies {
                copy.launch(stream)?;
            }
            (launch.entry).launch(stream, *launch.config, launch.params.get(), false)?;
            if takes_turns {
                *statics_used = Some(stream.record(false)?);
            }
            (self.to_free.drain(kept..)).try_for_each(|memory| stream.free(memory))
        }
    }

    /// Blocks until the stream's work has finished, and then [checks](Guest::check) for a panic.
    #[doc(alias = "cuStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        let _visit = Visit::begin();
        self.backend().synchronize()?;
        self.guest.check()
    }

    /// Refuses one of a call's buffers as a launch would, unless it is the host's memory or this stream's scratch.
    pub(crate) fn check_foreign(&self, call: &Launch<'_>, buffer: &BufferArg<'_>) -> Result<()> {
        let operand = Operand::of_argument(call, buffer, Effect::Reads);
        check_untracked(&operand, &self.scratch, || name_of(operand.argument))
    }

    pub(crate) fn backend(&self) -> &backend::Stream {
        self.borrowed.as_ref().unwrap_or(&self.guest.own)
    }

    /// Has `work` submit a copy or a fill, unless it has no bytes.
    fn transfer(&self, operands: &[Operand<'_>], work: impl FnOnce() -> Result<()>) -> Result<()> {
        let _entered = self.guest.enter()?;
        for operand in operands {
            check_untracked(operand, &self.scratch, || side(operand))?;
        }
        match operands[0].bytes {
            0 => Ok(()),
            _ => work(),
        }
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
        // SAFETY: both sides have these elements, the borrows keep them apart, and the host orders their use.
        self.transfer(&[to, from], || unsafe {
            match copy.needs_kernel::<T>() {
                true => copy.kernel::<T>(self.device())?.launch(self.backend()),
                false => self.backend().copy(to.address, from.address, to.bytes),
            }
        })
    }

    fn fill<T: Pod>(&mut self, to: &mut (impl WritableTensor<T> + ?Sized), value: T) -> Result<()> {
        let to = &(*to).strided();
        let to = Operand::of_tensor::<T>(to, Effect::Overwrites);
        self.transfer(&[to], || {
            let kernel = self.device().fill(&to, Pattern::of(&value))?;
            // SAFETY: the kernel writes just these elements, and the host orders their use.
            unsafe { kernel.launch(self.backend()) }
        })
    }

    /// It is allocated in stream order, and freed so when this is dropped. No other queue takes it.
    fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        const { assert!(align_of::<T>() <= ALIGN) };
        let (device, _entered) = (&self.guest.device, self.guest.enter()?);
        let bytes = len.checked_mul(size_of::<T>());
        let bytes = bytes.ok_or_else(|| MemoryKind::Device.exhausted::<T>(len))?;
        let mut address = ALIGN as u64;
        if bytes > 0 {
            let memory = workspaces::allocate(device, self.backend(), bytes)?;
            address = self.to_free.push_mut(memory).address();
            // SAFETY: the memory is new, and this long.
            unsafe { self.backend().zero(address, bytes)? };
        }
        let allocation = Allocation::of_guest(device, address, bytes);
        self.scratch.push(Arc::clone(&allocation));
        Ok(Buffer::new(allocation, len))
    }
}

impl Drop for GuestStream<'_> {
    fn drop(&mut self) {
        self.leaving = Some(Visit::begin());
        // Where CUDA may not be called, the memory leaks: the stream could be gone by the time that it may.
        if self.to_free.is_empty() || no_cuda::is_active() {
            return;
        }
        let _relaxed = self.guest.device.backend().relax_capture();
        for memory in std::mem::take(&mut self.to_free) {
            // SAFETY: only this stream's work has used it, and no other queue takes a buffer of it.
            _ = unsafe { self.backend().free(memory) };
        }
    }
}

impl fmt::Debug for GuestStream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("GuestStream").field(&self.backend().raw())).finish()
    }
}
