//! What keeps another library's memory or stream valid.

use std::any::Any;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use crate::confined::Deferred;
use crate::stall::Stall;
use crate::track::Track;
use crate::{Device, lock};

/// A value of the user's. It is dropped where CUDA may be called, with the context current.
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

    /// Drops it once these streams have finished what they have now, without blocking the host.
    pub fn drop_after(self, mut pending: Vec<Arc<Track>>) {
        if !self.0.needs_drop || lock(&self.0.value).is_none() {
            return;
        }
        pending.retain(|track| !track.is_idle().unwrap_or(false));
        if !pending.is_empty() {
            (self.0.device.clone()).drop_after(&pending, self.0);
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Some(value) = lock(&self.value).take().filter(|_| self.needs_drop) {
            // It may call `cuMemFree`.
            let _stall = Stall::begin();
            // This may be in the middle of a change to a graph, which a panic would leave half made.
            let release = || self.device.backend().enter(|| drop(value));
            _ = catch_unwind(AssertUnwindSafe(release));
        }
    }
}
