//! What keeps another library's memory or stream valid.

use std::any::Any;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use crate::backend::implicit_sync::ImplicitSync;
use crate::backend::no_cuda::Deferred;
use crate::sync::StreamProgress;
use crate::{Device, lock};

/// The user's value that keeps adopted memory, or an adopted stream, valid. It is dropped where
/// CUDA may be called, with the context current.
pub struct Owner(Arc<Deferred<Kept>>);

struct Kept {
    value: Mutex<Option<Box<dyn Any + Send>>>,
    needs_drop: bool,
    device: Device,
}

impl Owner {
    pub fn new<O: Send + 'static>(device: &Device, value: O) -> Self {
        let kept = Kept {
            value: Mutex::new(Some(Box::new(value))),
            needs_drop: mem::needs_drop::<O>(),
            device: device.clone(),
        };
        Self(Arc::new(kept.into()))
    }

    pub fn is<O: 'static>(&self) -> bool {
        (lock(&self.0.value).as_deref()).is_some_and(|value| value.is::<O>())
    }

    pub fn take<O: 'static>(&self) -> Option<O> {
        let value = lock(&self.0.value).take_if(|value| (**value).is::<O>())?;
        value.downcast().ok().map(|value| *value)
    }

    /// Drops the value once these streams have finished what they have now, without blocking the
    /// host.
    pub fn drop_after(self, mut pending: Vec<Arc<StreamProgress>>) {
        if !self.0.needs_drop || lock(&self.0.value).is_none() {
            return;
        }
        pending.retain(|progress| !progress.is_idle().unwrap_or(false));
        if !pending.is_empty() {
            (self.0.device.clone()).drop_after(&pending, self.0);
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let value = lock(&self.value).take();
        if let Some(value) = value.filter(|_| self.needs_drop) {
            // The value's drop may call `cuMemFree`, which waits for every kernel.
            let _sync = ImplicitSync::begin();
            // The drop may come in the middle of a change to a graph, which unwinding would leave
            // half made.
            let release = || self.device.backend().enter(|| drop(value));
            _ = catch_unwind(AssertUnwindSafe(release));
        }
    }
}
