//! Implicit synchronization: the driver's calls that wait for every kernel on a GPU, such as
//! loading a module or freeing pinned memory. A persistent kernel would block them, so it is asked
//! to exit first.
//!
//! All `Device`s of a GPU share its context, so this state is the whole process's.

use std::sync::{Mutex, Weak};

use crate::lock;

/// A kernel that runs until it is asked to end.
pub trait PersistentKernel: Send + Sync {
    /// Tells the kernel to exit once it has done the work that it has been given. This must not
    /// wait or call CUDA.
    fn request_exit(&self);
}

struct ImplicitSyncs {
    count: usize,
    kernels: Vec<Weak<dyn PersistentKernel>>,
}

static IMPLICIT_SYNCS: Mutex<ImplicitSyncs> = Mutex::new(ImplicitSyncs {
    count: 0,
    kernels: Vec::new(),
});

/// Has every implicit synchronization from now on ask this kernel to exit.
pub fn register(kernel: Weak<dyn PersistentKernel>) {
    let kernels = &mut lock(&IMPLICIT_SYNCS).kernels;
    kernels.retain(|known| known.strong_count() > 0);
    kernels.push(kernel);
}

/// Whether an implicit synchronization is under way. A persistent kernel that starts now has missed
/// the request to exit, so it should not run for long.
pub fn is_under_way() -> bool {
    lock(&IMPLICIT_SYNCS).count > 0
}

/// Held around a call of the driver that may wait for every kernel.
#[must_use]
pub struct ImplicitSync(());

impl ImplicitSync {
    pub fn begin() -> Self {
        let mut syncs = lock(&IMPLICIT_SYNCS);
        syncs.count += 1;
        // The upgraded handles may be their kernels' last, so they are dropped outside the lock.
        let kernels = Vec::from_iter(syncs.kernels.iter().filter_map(Weak::upgrade));
        drop(syncs);
        kernels.iter().for_each(|kernel| kernel.request_exit());
        Self(())
    }
}

impl Drop for ImplicitSync {
    fn drop(&mut self) {
        lock(&IMPLICIT_SYNCS).count -= 1;
    }
}

/// A value whose drop may wait for every kernel, if `syncs` is set.
pub struct SyncOnDrop<T> {
    pub value: T,
    syncs: bool,
    /// Begun by the drop. As the last field, it ends after `value` has gone.
    under_way: Option<ImplicitSync>,
}

impl<T> SyncOnDrop<T> {
    pub fn new(value: T, syncs: bool) -> Self {
        Self {
            value,
            syncs,
            under_way: None,
        }
    }
}

impl<T> Drop for SyncOnDrop<T> {
    fn drop(&mut self) {
        self.under_way = self.syncs.then(ImplicitSync::begin);
    }
}
