//! Green contexts: a primary context, with only some of its multiprocessors.

use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::context::{Owned, Shared};
use crate::sys::{self, CUdevResource, Handle};
use crate::table::{Table, output};
use crate::{Code, Context, Result, unless};

/// Some of a GPU's multiprocessors.
pub struct Multiprocessors(CUdevResource);

impl Multiprocessors {
    /// How many they are.
    pub fn count(&self) -> u32 {
        // SAFETY: the resource is from a split of multiprocessors, for which the driver fills this in.
        unsafe { self.0.__bindgen_anon_1.sm.smCount }
    }
}

impl Context {
    /// Whether the driver has green contexts, and streams in them.
    pub fn has_green_contexts(&self) -> bool {
        self.gpu.table.has_green_contexts()
    }

    /// Splits off at least `count` of the multiprocessors, and gives those and the others. It gives
    /// `None` if the GPU has no such group. `count` must not exceed them all.
    pub fn split(&self, count: u32) -> Result<Option<[Multiprocessors; 2]>> {
        let ([mut all, mut group, mut rest], mut groups) = (Default::default(), 1);
        // SAFETY: the calls only write their outputs, and there is room for the one group.
        let outcome = self.with(|table| unsafe {
            table.cuDeviceGetDevResource(self.gpu.id, &mut all, sys::CU_DEV_RESOURCE_TYPE_SM)?;
            table.cuDevSmResourceSplitByCount(&mut group, &mut groups, &all, &mut rest, 0, count)
        });
        let is_split = unless(Code::INVALID_RESOURCE_CONFIGURATION, outcome)?.is_some();
        Ok((is_split && groups == 1).then(|| [group, rest].map(Multiprocessors)))
    }
}

/// A green context. Its streams, events and graphs keep it, and its work must be over when it is dropped.
pub struct GreenContext {
    pub(crate) owned: Owned,
    /// The same, as a `CUcontext`.
    converted: Shared,
    /// The driver has no lock for it, so each call that reaches it or its objects holds this one.
    in_use: Mutex<()>,
}

impl GreenContext {
    /// A context on multiprocessors from a [split](Context::split) of this primary one.
    pub fn new(
        context: &Arc<Context>,
        Multiprocessors(sms): &Multiprocessors,
    ) -> Result<Arc<Self>> {
        let (mut sms, flags) = (*sms, sys::CU_GREEN_CTX_DEFAULT_STREAM);
        // SAFETY: each call only writes its output. A description has no function that destroys it.
        let owned = unsafe {
            let create = |table: &Table, green| {
                let description = output(|to| table.cuDevResourceGenerateDesc(to, &mut sms, 1))?;
                table.cuGreenCtxCreate(green, description, context.gpu.id, flags)
            };
            Owned::new(context, None, create, Table::cuGreenCtxDestroy)?
        };
        // SAFETY: the handle is alive, and the call only writes its output.
        let converted = owned
            .with(|table, green| output(|to| unsafe { table.cuCtxFromGreenCtx(to, green) }))?;
        Ok(Arc::new(Self {
            owned,
            converted: Shared(converted),
            in_use: Mutex::new(()),
        }))
    }

    /// Keeps other threads from using it. No call may wait for the device meanwhile.
    #[inline(never)]
    pub(crate) fn lock(&self) -> MutexGuard<'_, ()> {
        self.in_use.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes calls with it current, and gives them its `CUcontext`. The primary context must be
    /// current, and is so again afterwards.
    ///
    /// # Safety
    ///
    /// The caller must hold its [`lock`](Self::lock).
    #[inline(never)]
    pub(crate) unsafe fn within<T>(&self, calls: impl FnOnce(Handle) -> Result<T>) -> Result<T> {
        let primary = &self.owned.context;
        // SAFETY: both contexts are alive, and no other thread has this one current.
        unsafe {
            primary.gpu.table.cuCtxSetCurrent(self.converted.0)?;
            let result = calls(self.converted.0);
            _ = primary.gpu.table.cuCtxSetCurrent(primary.raw());
            result
        }
    }
}

/// Locks up to two green contexts, in an order that is the same in every thread.
pub(crate) fn lock_both(mut greens: [Option<&GreenContext>; 2]) -> [Option<MutexGuard<'_, ()>>; 2] {
    let address = |green: &Option<&GreenContext>| green.map(ptr::from_ref);
    greens.sort_unstable_by_key(address);
    if address(&greens[0]) == address(&greens[1]) {
        greens[0] = None;
    }
    greens.map(|green| green.map(GreenContext::lock))
}
