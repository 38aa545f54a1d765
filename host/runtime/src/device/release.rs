//! Releases what work on the device may still be using, without blocking the host.

#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;

use super::Shared;
use crate::backend::{Callback, no_cuda};
use crate::sync::{Outcomes, StreamProgress, run_callback};
use crate::{Device, Result, lock};

/// Past this much garbage, making more waits for the device so that it can be freed.
const GARBAGE_LIMIT: usize = 256 << 20;

/// Pinned memory or a module that the user has dropped. Releasing either waits for every kernel on
/// the GPU, so it is put off until none is running.
pub(super) struct Garbage {
    _resource: Box<dyn Send>,
    bytes: usize,
}

impl Device {
    /// Drops a value once these streams have finished what they have now, without blocking the host.
    pub(crate) fn drop_after(
        &self,
        pending: &[Arc<StreamProgress>],
        value: Arc<impl Send + Sync + 'static>,
    ) {
        let (reaper, kept) = (self.reaper(), Arc::clone(&value));
        let release: Callback =
            Box::new(move |_| run_callback(&Outcomes::default(), || drop(kept)));
        let queued = (pending.iter())
            .try_for_each(|progress| reaper.follow(progress).map(drop))
            // SAFETY: `run_callback` keeps what the call drops from calling CUDA.
            .and_then(|()| unsafe { reaper.stream.call(&mut Some(release)) });
        if queued.is_err()
            && pending
                .iter()
                .any(|progress| progress.synchronize().is_err())
        {
            // After a fault a callback may still be running, so to leak is the only safe thing left.
            mem::forget(value);
        }
    }

    /// Waits for every stream, and releases the garbage.
    pub(super) fn wait(&self) -> Result<()> {
        self.0
            .collect(|progress| progress.synchronize().map(|()| true))
    }

    /// Keeps something as [`Garbage`], which counts for so many bytes.
    pub(crate) fn discard(&self, resource: impl Send + 'static, bytes: usize) {
        let _resource = Box::new(resource);
        lock(&self.0.garbage).push(Garbage { _resource, bytes });
    }

    /// Releases the garbage if no stream is busy, so that nothing has to be waited for.
    pub(crate) fn tidy(&self) -> Result<()> {
        if lock(&self.0.garbage).is_empty() {
            Ok(())
        } else {
            self.0.collect(StreamProgress::is_idle)
        }
    }

    /// Called before anything that may become garbage is made, so that garbage stays bounded.
    pub(crate) fn make_room(&self) -> Result<()> {
        let bytes: usize = lock(&self.0.garbage)
            .iter()
            .map(|garbage| garbage.bytes)
            .sum();
        if bytes > GARBAGE_LIMIT {
            self.wait()
        } else {
            self.tidy()
        }
    }
}

impl Shared {
    /// Releases the garbage, and spare rings of panic records, if `is_idle` holds for every stream.
    fn collect(&self, is_idle: impl Fn(&StreamProgress) -> Result<bool>) -> Result<()> {
        no_cuda::check()?;
        // The garbage is taken first, so that all work which uses it is already in these streams.
        let garbage = mem::take(&mut *lock(&self.garbage));
        let streams = lock(&self.streams).clone();
        let all_idle = streams
            .iter()
            .try_fold(true, |all, progress| Ok(all && is_idle(progress)?));
        match all_idle {
            Ok(true) => self.poison.free_spare_rings(),
            _ => lock(&self.garbage).extend(garbage),
        }
        all_idle.map(drop)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // The fields hold modules, pinned memory and partitions, which no work may be using when
        // they are dropped. An error means a fault, which has ended all work.
        let streams = lock(&self.streams).clone();
        streams
            .iter()
            .for_each(|progress| _ = progress.synchronize());
        self.poison.close();
    }
}
