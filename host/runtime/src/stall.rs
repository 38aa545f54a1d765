//! The driver's calls that wait for every kernel on a GPU, which a resident kernel must let through.
//!
//! All `Device`s of a GPU share its context, so this is for the whole process.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, Weak};

use crate::lock;
use crate::track::Tenant;

struct Stalls {
    count: usize,
    tenants: Vec<Weak<dyn Tenant>>,
}

static STALLS: Mutex<Stalls> = Mutex::new(Stalls {
    count: 0,
    tenants: Vec::new(),
});

/// Has every stall recall this tenant.
pub fn admit(tenant: Weak<dyn Tenant>) {
    let tenants = &mut lock(&STALLS).tenants;
    tenants.retain(|known| known.strong_count() > 0);
    tenants.push(tenant);
}

/// Whether such a call is under way, so that a kernel which starts now should not stay long.
pub fn is_under_way() -> bool {
    lock(&STALLS).count > 0
}

/// Lasts for as long as such a call may wait.
#[must_use]
pub struct Stall(());

impl Stall {
    pub fn begin() -> Self {
        let mut stalls = lock(&STALLS);
        stalls.count += 1;
        // The last handle of one may be dropped here, and so not under the lock.
        let tenants = Vec::from_iter(stalls.tenants.iter().filter_map(Weak::upgrade));
        drop(stalls);
        tenants.iter().for_each(|tenant| tenant.recall());
        Self(())
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        lock(&STALLS).count -= 1;
    }
}

/// A value whose drop may be such a call.
pub struct Stalling<T> {
    value: ManuallyDrop<T>,
    stalls: bool,
}

impl<T> Stalling<T> {
    pub fn new(value: T, stalls: bool) -> Self {
        Self {
            value: ManuallyDrop::new(value),
            stalls,
        }
    }
}

impl<T> Deref for Stalling<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Stalling<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for Stalling<T> {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        let _stall = self.stalls.then(Stall::begin);
        // SAFETY: the value is not used again.
        unsafe { ManuallyDrop::drop(&mut self.value) }
    }
}
