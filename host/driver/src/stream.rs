//! Streams and events.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use crate::context::{Owned, Shared};
use crate::module::Packed;
use crate::sys::{self, Handle};
use crate::table::{Table, check};
use crate::{Code, Context, GreenContext, Launch, Result};

/// A non-blocking stream. If it is dropped, its work still runs.
pub struct Stream {
    own: Owned,
    /// Another library's stream that takes its work, until it [leaves](Self::leave).
    visited: OnceLock<RwLock<Option<Shared>>>,
    /// It must outlast the stream.
    _green: Option<Arc<GreenContext>>,
}

impl Stream {
    /// A stream of one of the context's [priorities](Context::priorities). The default is 0.
    ///
    /// Given one of its green contexts, the stream's kernels run there. Those of a graph do not.
    pub fn new(
        context: &Arc<Context>,
        green: Option<&Arc<GreenContext>>,
        priority: i32,
    ) -> Result<Self> {
        let flags = sys::STREAM_NON_BLOCKING;
        // SAFETY: the call only writes its output.
        unsafe {
            Owned::new(
                context,
                |table, stream| match green {
                    None => table.cuStreamCreateWithPriority(stream, flags, priority),
                    Some(green) => green.alone(|| {
                        table.cuGreenCtxStreamCreate(stream, green.owned.raw(), flags, priority)
                    }),
                },
                Table::cuStreamDestroy,
            )
        }
        .map(|own| Self {
            own,
            visited: OnceLock::new(),
            _green: green.cloned(),
        })
    }

    /// The `CUstream`.
    pub fn raw(&self) -> Handle {
        let visited = self.visited.get();
        let visited = visited.and_then(|lock| *lock.read().unwrap_or_else(PoisonError::into_inner));
        visited.map_or(self.own.raw(), |stream| stream.0)
    }

    /// Has its work go to another library's stream, until it [leaves](Self::leave). Only a stream's
    /// first visit has any effect.
    ///
    /// # Safety
    ///
    /// This stream must have had no work. The other must be of its context, and valid until then.
    pub unsafe fn visit(&self, other: Handle) {
        _ = self.visited.set(RwLock::new(Some(Shared(other))));
    }

    /// Ends a visit. Later work follows all that the other stream has now, and no call uses that again.
    pub fn leave(&self) {
        let Some(visited) = self.visited.get() else {
            return;
        };
        let mut visited = visited.write().unwrap_or_else(PoisonError::into_inner);
        let Some(Shared(other)) = visited.take() else {
            return;
        };
        let followed = Event::new(self.context(), false).and_then(|event| {
            // SAFETY: all three handles are alive.
            self.own.with(|table, own| unsafe {
                table.cuEventRecord(event.raw(), other)?;
                table.cuStreamWaitEvent(own, event.raw(), 0)
            })
        });
        if followed.is_err() {
            // SAFETY: the handle is alive. The wait fails only after a fault, which ends all work.
            _ = self
                .own
                .with(|table, _| unsafe { table.cuStreamSynchronize(other) });
        }
    }

    #[inline(always)]
    fn with(&self, mut call: impl FnMut(&Table, Handle) -> Result<()>) -> Result<()> {
        match self.visited.get() {
            None => self.own.with(call),
            Some(visited) => self.with_visited(visited, &mut call),
        }
    }

    /// A visit's launches make the context current, from which alone the legacy stream takes it.
    #[inline(always)]
    fn launch_with(&self, mut call: impl FnMut(&Table, Handle) -> Result<()>) -> Result<()> {
        match self.visited.get() {
            None => self.own.launch_with(call),
            Some(visited) => self.with_visited(visited, &mut call),
        }
    }

    #[cold]
    fn with_visited(
        &self,
        visited: &RwLock<Option<Shared>>,
        call: &mut dyn FnMut(&Table, Handle) -> Result<()>,
    ) -> Result<()> {
        let visited = visited.read().unwrap_or_else(PoisonError::into_inner);
        (self.own).with(|table, own| call(table, visited.map_or(own, |stream| stream.0)))
    }

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// The parameters must be the function's, and running it with them must be sound.
    /// Its module and all memory that it uses must last until it has finished.
    #[inline(always)]
    pub unsafe fn launch(&self, launch: Launch<'_>) -> Result<()> {
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid, launch.block);
        let mut packed = Packed::new(launch.params);
        // SAFETY: the driver copies the parameters before it returns. The rest is the caller's promise.
        self.launch_with(
            #[inline(always)]
            |table, stream| unsafe {
                table.cuLaunchKernel(
                    launch.function.raw(),
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    launch.shared_bytes,
                    stream,
                    null_mut(),
                    packed.extra(),
                )
            },
        )
    }

    /// Queues a copy between any two kinds of memory.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid, and free of conflicting use, until the copy has finished.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: as the caller promises.
        self.with(|table, stream| unsafe { table.cuMemcpyAsync(to, from, bytes, stream) })
    }

    /// Queues a fill.
    ///
    /// # Safety
    ///
    /// The range must be valid, and free of other use, until the fill has finished.
    pub unsafe fn fill(&self, to: u64, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: as the caller promises.
        self.with(|table, stream| unsafe { table.cuMemsetD8Async(to, byte, bytes, stream) })
    }

    /// Queues the return of memory to its pool.
    ///
    /// # Safety
    ///
    /// The address must come from a pool, and every use of it must be ordered before this point.
    pub unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: as the caller promises.
        self.with(|table, stream| unsafe { table.cuMemFreeAsync(address, stream) })
    }

    /// Queues a call on a thread of the driver's, which holds later work back. It is made after a
    /// fault too, with the error.
    ///
    /// # Safety
    ///
    /// It must not call CUDA.
    pub unsafe fn call(&self, call: Box<dyn FnOnce(Result<()>) + Send>) -> Result<()> {
        type Slot = Mutex<Option<Box<dyn FnOnce(Result<()>) + Send>>>;
        fn take(slot: &Slot) -> Option<Box<dyn FnOnce(Result<()>) + Send>> {
            slot.lock().ok()?.take()
        }
        unsafe extern "C" fn enter(_: Handle, status: Code, slot: *mut c_void) {
            // SAFETY: the driver calls this once, with the reference from below.
            let slot = unsafe { Arc::from_raw(slot.cast::<Slot>()) };
            if let Some(call) = take(&slot) {
                // With no description, as asking for one would call CUDA.
                call(check(None, "cuStreamAddCallback", status));
            }
        }
        let slot = Arc::new(Mutex::new(Some(call)));
        let data = Arc::into_raw(Arc::clone(&slot)).cast_mut().cast();
        // SAFETY: the reference is the driver's. An error may be from earlier work, and so does not
        // prove that the driver will not use it: the empty slot then leaks.
        self.with(|table, stream| unsafe { table.cuStreamAddCallback(stream, enter, data, 0) })
            .inspect_err(|_| drop(take(&slot)))
    }

    /// Has the event stand for the work queued so far. Waits that are already queued keep what it
    /// stood for before.
    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        self.with(|table, stream| unsafe { table.cuEventRecord(event.raw(), stream) })
    }

    /// Holds later work back until the event's work has finished.
    pub fn wait(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        self.with(|table, stream| unsafe { table.cuStreamWaitEvent(stream, event.0.raw(), 0) })
    }

    /// The context that it is in.
    pub fn context(&self) -> &Arc<Context> {
        &self.own.context
    }

    /// Whether all queued work has finished.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the handle is alive.
        readiness(self.with(|table, stream| unsafe { table.cuStreamQuery(stream) }))
    }

    /// Blocks until all queued work has finished.
    pub fn synchronize(&self) -> Result<()> {
        // A wait for the stream itself would keep other threads from ending a visit.
        if self.visited.get().is_some()
            && let Ok(end) = Event::new(self.context(), false)
            && self.record(&end).is_ok()
        {
            return end.synchronize();
        }
        // SAFETY: the handle is alive.
        self.with(|table, stream| unsafe { table.cuStreamSynchronize(stream) })
    }
}

/// An event. Until it is recorded it stands for no work, and so looks finished.
pub struct Event(Owned);

impl Event {
    /// An event that may also note when the device reaches it.
    pub fn new(context: &Arc<Context>, is_timed: bool) -> Result<Self> {
        let flags = if is_timed {
            0
        } else {
            sys::EVENT_DISABLE_TIMING
        };
        // SAFETY: the call only writes its output.
        unsafe {
            Owned::new(
                context,
                |table, event| table.cuEventCreate(event, flags),
                Table::cuEventDestroy,
            )
        }
        .map(Self)
    }

    pub(crate) fn raw(&self) -> Handle {
        self.0.raw()
    }

    /// Whether its work has finished.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the handle is alive.
        readiness(
            self.0
                .with(|table, event| unsafe { table.cuEventQuery(event) }),
        )
    }

    /// Blocks until its work has finished.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        self.0
            .with(|table, event| unsafe { table.cuEventSynchronize(event) })
    }

    /// The milliseconds from `start` to this event. Both must be timed, and done.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        // SAFETY: both handles are alive, and the call only writes its output.
        self.0
            .get(|table, end, time| unsafe { table.cuEventElapsedTime(time, start.0.raw(), end) })
    }
}

fn readiness(query: Result<()>) -> Result<bool> {
    match query {
        Err(error) if error.code() == Some(Code::NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}
