//! Runs host callbacks, and keeps their panics for the poison tracker.

use std::any::Any;
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::backend::no_cuda;
use crate::lock;

/// For each call of a callback that the tracker has not yet resolved, the message of its panic, if
/// it had one. A graph's replays are called and resolved in the same order.
pub type Outcomes = Arc<Mutex<VecDeque<Option<String>>>>;

/// Runs a callback on the driver's thread, which must neither unwind nor call CUDA. What the
/// callback drops is released on a thread of its own.
pub fn run_callback(outcomes: &Outcomes, callback: impl FnOnce()) {
    let (outcome, mut dropped) = no_cuda::run("a host callback", callback);
    lock(outcomes).push_back(outcome.as_ref().err().map(|panic| message(&**panic)));
    dropped.extend(outcome.err().map(|panic| Box::new(panic) as _));
    if !dropped.is_empty() {
        // If no thread can be started, the values leak.
        let mut dropped = ManuallyDrop::new(dropped);
        _ = thread::Builder::new().spawn(move || drop(mem::take(&mut *dropped)));
    }
}

fn message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("its payload is not text").to_owned()
}
