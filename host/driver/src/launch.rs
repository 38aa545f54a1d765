//! Launches of kernels.

use std::cell::Cell;
use std::hint;
use std::ptr::null_mut;

use crate::sys::{self, Handle};
use crate::table::{Table, output};
use crate::{Code, Function, Result, Stream};

thread_local! {
    /// The context that our last launch left current. Another library may have changed that since.
    static LEFT_CURRENT: Cell<Handle> = const { Cell::new(null_mut()) };
}

/// A kernel with its shape and its parameters.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "these are `cuLaunchKernel`'s arguments")]
pub struct Launch<'a> {
    pub function: &'a Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// Each at its offset.
    pub params: &'a [u8],
}

impl Stream {
    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// The parameters must be the function's, and running it with them must be sound.
    /// Its module and all memory that it uses must last until it has finished.
    #[inline(always)]
    pub unsafe fn launch(&self, launch: Launch<'_>) -> Result<()> {
        // Asking for the current context would add 3%. This call, unlike others, takes its context from
        // its stream, or else is refused. The legacy stream has none, so a visit always asks.
        if LEFT_CURRENT.get() == self.current.0 && self.visited.get().is_none() {
            // SAFETY: passed on from the caller.
            match unsafe { launch.submit(self.table, launch.function.raw(), self.own.raw()) } {
                Ok(()) => return Ok(()),
                Err(error) if error.code().is_some_and(Code::may_blame_the_context) => {}
                Err(error) => return Err(error),
            }
        }
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid, launch.block);
        let shape = [gx, gy, gz, bx, by, bz, launch.shared_bytes];
        // SAFETY: passed on from the caller.
        unsafe { self.launch_in_context(launch.function, shape, launch.params) }
    }

    /// It takes a launch in pieces, so that the quick way need not put one in memory.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[cold]
    unsafe fn launch_in_context(
        &self,
        function: &Function,
        shape: [u32; 7],
        params: &[u8],
    ) -> Result<()> {
        let [gx, gy, gz, bx, by, bz, shared_bytes] = shape;
        let (grid, block) = ([gx, gy, gz], [bx, by, bz]);
        let launch = Launch {
            function,
            grid,
            block,
            shared_bytes,
            params,
        };
        // A `CUfunction` is the primary context's, while a `CUkernel` takes its stream's context.
        let code = match self.own.green {
            None => function.raw(),
            Some(_) => function.kernel(),
        };
        // SAFETY: passed on from the caller.
        let outcome = self.with(|table, stream| unsafe { launch.submit(table, code, stream) });
        // SAFETY: the call only writes its output.
        let current = output(|context| unsafe { self.table.cuCtxGetCurrent(context) });
        LEFT_CURRENT.set(current.unwrap_or_default());
        outcome
    }
}

impl Launch<'_> {
    /// # Safety
    ///
    /// As for [`Stream::launch`], and the stream must be alive. `code` is a handle of the function's.
    #[inline(always)]
    unsafe fn submit(self, table: &Table, code: Handle, stream: Handle) -> Result<()> {
        let ([gx, gy, gz], [bx, by, bz]) = (self.grid, self.block);
        let shared = self.shared_bytes;
        let mut packed = Packed::new(self.params);
        let (each, all) = (null_mut(), packed.extra());
        // SAFETY: the driver copies the parameters before it returns. The rest is the caller's promise.
        unsafe { table.cuLaunchKernel(code, gx, gy, gz, bx, by, bz, shared, stream, each, all) }
    }
}

/// Parameters in one buffer, which is a little quicker than a pointer to each.
pub(crate) struct Packed {
    size: usize,
    extra: [usize; 5],
}

impl Packed {
    #[inline]
    pub fn new(params: &[u8]) -> Self {
        Self {
            size: params.len(),
            extra: [
                sys::LAUNCH_PARAM_BUFFER_POINTER,
                params.as_ptr().expose_provenance(),
                sys::LAUNCH_PARAM_BUFFER_SIZE,
                0,
                sys::LAUNCH_PARAM_END,
            ],
        }
    }

    /// The driver's `extra`, which is valid until this moves.
    #[inline]
    pub fn extra(&mut self) -> *mut usize {
        if self.size == 0 {
            hint::cold_path();
            return null_mut();
        }
        self.extra[3] = (&raw const self.size).expose_provenance();
        self.extra.as_mut_ptr()
    }
}
