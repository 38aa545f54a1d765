//! Scopes in which CUDA must not be called: the user's code in a host callback, a stream capture or
//! a loan of a stream.
//!
//! In such a scope, a call that would reach the device fails with [`Error::Confined`], and a drop
//! that would reach it is put off until the scope has ended.

use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{hint, mem, thread};

use crate::{Error, Result};

/// The values whose drops a scope put off.
pub type Dropped = Vec<Box<dyn Send>>;

thread_local! {
    static PLACE: Cell<Option<&'static str>> = const { Cell::new(None) };
    static DROPPED: RefCell<Dropped> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub fn is_active() -> bool {
    PLACE.get().is_some()
}

#[inline]
pub fn check() -> Result<()> {
    match PLACE.get() {
        None => Ok(()),
        Some(place) => {
            hint::cold_path();
            Err(Error::Confined { place })
        }
    }
}

/// Runs `code` in a scope that errors call `place`. Scopes do not nest.
pub fn run<T>(place: &'static str, code: impl FnOnce() -> T) -> (thread::Result<T>, Dropped) {
    PLACE.set(Some(place));
    let outcome = catch_unwind(AssertUnwindSafe(code));
    PLACE.set(None);
    (outcome, DROPPED.try_with(RefCell::take).unwrap_or_default())
}

/// Drops a value now, or inside a scope, once that scope has ended.
pub fn drop_when_free(value: impl Send + 'static) {
    if is_active() {
        let mut value = Some(value);
        _ = DROPPED.try_with(|dropped| dropped.borrow_mut().push(Box::new(value.take())));
        mem::forget(value);
    }
}

/// A value whose drop calls CUDA, and so goes through [`drop_when_free`].
pub struct Deferred<T: Send + 'static>(mem::ManuallyDrop<T>);

impl<T: Send> From<T> for Deferred<T> {
    fn from(value: T) -> Self {
        Self(mem::ManuallyDrop::new(value))
    }
}

impl<T: Send> Deref for Deferred<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send> DerefMut for Deferred<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Send> Drop for Deferred<T> {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        // SAFETY: the value is not used again.
        drop_when_free(unsafe { mem::ManuallyDrop::take(&mut self.0) });
    }
}
