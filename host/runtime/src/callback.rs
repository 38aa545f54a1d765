//! Functions of the host's that run in a stream's order.

#![allow(unsafe_code)]

use std::any::Any;
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::backend::Callback;
use crate::report::{Notes, Source};
use crate::track::Track;
use crate::{Device, Result, Stream, confined, lock};

/// How each call of a callback ended that the journal has not yet judged: with a panic's message,
/// or with none. A graph's replays are called and judged in one order.
pub type Outcomes = Arc<Mutex<VecDeque<Option<String>>>>;

impl Stream {
    /// Calls `callback` on another thread once the work submitted so far has finished. Later work
    /// waits for it.
    ///
    /// It is given what [`synchronize`](Self::synchronize) would return, and a later wait still
    /// reports that. It cannot use a device: such calls fail with [`Error::Confined`], and what it
    /// drops is released afterwards. It must not wait for later work. If it panics, a wait fails
    /// with [`Error::CallbackPanic`].
    ///
    /// [`Error::Confined`]: crate::Error::Confined
    /// [`Error::CallbackPanic`]: crate::Error::CallbackPanic
    pub fn call(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        // A refused callback is dropped last, when its own drop can take any lock.
        let mut call: Option<Callback>;
        let clock = &mut self.state()?.clock;
        let mut operation = self.begin(clock);
        let outcomes = Outcomes::default();
        let source = Source::Callback(Arc::clone(&outcomes));
        operation.note(Notes::of([], Some(source)), &mut Vec::new())?;

        let (track, last) = (Arc::clone(&self.track), operation.ticket - 1);
        let (followed, journal) = (operation.clock.clone(), Arc::clone(self.device().journal()));
        call = Some(Box::new(move |status| {
            run(&outcomes, move || {
                callback(status.and_then(|()| {
                    followed.mark_finished();
                    track.mark_finished(last);
                    journal.peek(&track, last)
                }));
            });
        }));
        // SAFETY: all that the call does, and drops, is confined.
        operation.submit(|stream| unsafe { stream.call(&mut call) })
    }
}

impl Device {
    /// Drops a value once these streams have finished what they have now, without blocking the host.
    pub(crate) fn drop_after(
        &self,
        pending: &[Arc<Track>],
        value: Arc<impl Send + Sync + 'static>,
    ) {
        let (reaper, kept) = (self.reaper(), Arc::clone(&value));
        let release: Callback = Box::new(move |_| run(&Outcomes::default(), || drop(kept)));
        let queued = (pending.iter())
            .try_for_each(|track| reaper.follow(track).map(drop))
            // SAFETY: all that the call drops is confined.
            .and_then(|()| unsafe { reaper.stream.call(&mut Some(release)) });
        if queued.is_err() && pending.iter().any(|track| track.synchronize().is_err()) {
            // After a fault a callback may still be running, so to leak is the only safe thing left.
            mem::forget(value);
        }
    }
}

/// Runs a callback on the device's thread, which it must not unwind or call CUDA from.
pub fn run(outcomes: &Outcomes, callback: impl FnOnce()) {
    let (outcome, mut dropped) = confined::run("a host callback", callback);
    lock(outcomes).push_back(outcome.as_ref().err().map(|panic| message(&**panic)));
    dropped.extend(outcome.err().map(|panic| Box::new(panic) as _));
    if !dropped.is_empty() {
        // If there is no thread to be had, they leak.
        let mut dropped = ManuallyDrop::new(dropped);
        _ = thread::Builder::new().spawn(move || drop(mem::take(&mut *dropped)));
    }
}

fn message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("its payload is not text").to_owned()
}
