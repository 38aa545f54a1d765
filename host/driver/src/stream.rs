//! Streams.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use crate::context::{Owned, Shared};
use crate::sys::{self, Handle};
use crate::table::{Table, check};
use crate::{Code, Context, Event, GreenContext, Result, unless};

/// What a stream calls in its turn, with any fault that came before.
pub type Callback = Box<dyn FnOnce(Result<()>) + Send>;

/// A non-blocking stream. If it is dropped, its work still runs.
pub struct Stream {
    pub(crate) own: Owned,
    /// Its context's functions, and the handle that must be current. They are kept here so that
    /// a launch follows one pointer fewer. A green stream's handle is never current, as its launches
    /// must take a lock.
    pub(crate) table: &'static Table,
    pub(crate) current: Shared,
    /// Another library's stream that takes its work, until [`end_redirect`](Self::end_redirect).
    pub(crate) target: OnceLock<RwLock<Option<Shared>>>,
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
        let flags = sys::CU_STREAM_NON_BLOCKING;
        let _lock = green.map(|green| green.lock());
        // SAFETY: the call only writes its output.
        let own = unsafe {
            let create = |table: &Table, stream| match green {
                None => table.cuStreamCreateWithPriority(stream, flags, priority),
                Some(green) => {
                    table.cuGreenCtxStreamCreate(stream, green.owned.raw(), flags, priority)
                }
            };
            Owned::new(context, green, create, Table::cuStreamDestroy)?
        };
        Ok(Self {
            own,
            table: context.gpu.table,
            current: Shared(green.map_or(context.raw(), |_| ptr::dangling_mut())),
            target: OnceLock::new(),
        })
    }

    /// The `CUstream`.
    #[inline]
    pub fn raw(&self) -> Handle {
        self.with_raw(|stream| stream)
    }

    /// Runs other libraries' code that uses it, with its context current and its green context locked.
    pub fn enter<T>(&self, code: impl FnOnce() -> T) -> Result<T> {
        self.own.with(|_, _| Ok(code()))
    }

    /// Whether its work goes to another library's stream.
    pub fn is_redirected(&self) -> bool {
        self.raw() != self.own.raw()
    }

    /// Sends this stream's work to another library's stream, until
    /// [`end_redirect`](Self::end_redirect). Only a stream's first redirect has any effect.
    ///
    /// # Safety
    ///
    /// This stream must have had no work. The other must be of its context, and valid until then.
    pub unsafe fn redirect(&self, other: Handle) {
        _ = self.target.set(RwLock::new(Some(Shared(other))));
    }

    /// Ends a redirect. Later work follows all that the other stream has now, and that stream is
    /// not used again.
    pub fn end_redirect(&self) {
        let Some(target) = self.target.get() else {
            return;
        };
        let mut target = target.write().unwrap_or_else(PoisonError::into_inner);
        let Some(Shared(other)) = target.take() else {
            return;
        };
        let followed = self.event(false).and_then(|event| {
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

    /// Makes a call with the stream that takes its work. A redirect does not end meanwhile.
    #[inline(always)]
    pub(crate) fn with(&self, call: impl FnOnce(&Table, Handle) -> Result<()>) -> Result<()> {
        self.with_raw(|stream| self.own.with(|table, _| call(table, stream)))
    }

    #[inline(always)]
    fn with_raw<T>(&self, call: impl FnOnce(Handle) -> T) -> T {
        let target = self.target.get();
        let target = target.map(|lock| lock.read().unwrap_or_else(PoisonError::into_inner));
        let other = target.as_deref().copied().flatten();
        call(other.map_or(self.own.raw(), |stream| stream.0))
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
    /// If this fails, the call leaks: the error may be from earlier work, and so does not prove that
    /// the driver will not make it.
    ///
    /// # Safety
    ///
    /// It must not call CUDA.
    pub unsafe fn call(&self, call: Callback) -> Result<()> {
        unsafe extern "C" fn enter(_: Handle, status: Code, call: *mut c_void) {
            // SAFETY: the driver calls this once, with the box from below.
            let call = unsafe { Box::from_raw(call.cast::<Callback>()) };
            // With no description, as asking for one would call CUDA.
            call(check(None, "cuStreamAddCallback", status));
        }
        let data = Box::into_raw(Box::new(call)).cast();
        // SAFETY: the box is the driver's.
        self.with(|table, stream| unsafe { table.cuStreamAddCallback(stream, enter, data, 0) })
    }

    /// An event that this stream can record.
    pub fn event(&self, is_timed: bool) -> Result<Event> {
        Event::new(&self.own.context, self.own.green.as_ref(), is_timed)
    }

    /// Has an event of its own context stand for the work queued so far. Waits that are already queued
    /// keep what it stood for before.
    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        self.with(|table, stream| unsafe { table.cuEventRecord(event.raw(), stream) })
    }

    /// Holds later work back until the event's work has finished.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.with_raw(|stream| {
            // SAFETY: both handles are alive.
            self.own.with_other(&event.0, |table, _| unsafe {
                table.cuStreamWaitEvent(stream, event.raw(), 0)
            })
        })
    }

    /// Whether all queued work has finished.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the handle is alive.
        let query = self.with(|table, stream| unsafe { table.cuStreamQuery(stream) });
        Ok(unless(Code::NOT_READY, query)?.is_some())
    }

    /// Blocks until all queued work has finished. No other thread can end a redirect meanwhile.
    pub fn synchronize(&self) -> Result<()> {
        // An event's wait leaves a green context to other threads. If there can be no event, the
        // stream's own wait serves, so that only a fault fails this.
        if self.own.green.is_some()
            && let Ok(end) = self.event(false)
            && self.record(&end).is_ok()
        {
            return end.synchronize();
        }
        // SAFETY: the handle is alive.
        self.with(|table, stream| unsafe { table.cuStreamSynchronize(stream) })
    }
}
