//! Which threads are to be told of a guest's panics.
//!
//! A record does not say whose launch or replay wrote it, and the first thread to look empties it. So that
//! thread issues a numbered notice, and each of the others keeps the number of the last one that it has read.
//! The guest sees nothing of a replay, so a notice is for every thread that was alive then.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

thread_local! {
    /// For each guest that this thread has checked, the last notice that it has read.
    static READ: RefCell<Vec<(Weak<AtomicU64>, u64)>> = const { RefCell::new(Vec::new()) };
}

/// The number of a guest's last notice.
#[derive(Default)]
pub struct Notices(Arc<AtomicU64>);

impl Notices {
    #[inline]
    pub fn last(&self) -> u64 {
        self.0.load(SeqCst)
    }

    /// The number of a new one.
    pub fn issue(&self) -> u64 {
        self.0.fetch_add(1, SeqCst) + 1
    }

    /// The last that this thread has read.
    #[inline]
    pub fn read_here(&self) -> u64 {
        self.with(|read| *read).unwrap_or_else(|| self.last())
    }

    pub fn mark_read(&self) {
        self.with(|read| *read = self.last());
    }

    /// It gives nothing in a thread that is ending.
    #[inline]
    fn with<T>(&self, work: impl FnOnce(&mut u64) -> T) -> Option<T> {
        let found = READ.try_with(|all| {
            let (mut all, own) = (all.borrow_mut(), Arc::as_ptr(&self.0));
            if let Some((_, read)) = all.iter_mut().find(|(guest, _)| guest.as_ptr() == own) {
                return work(read);
            }
            all.retain(|(guest, _)| guest.strong_count() > 0);
            work(&mut all.push_mut((Arc::downgrade(&self.0), 0)).1)
        });
        found.ok()
    }
}

/// The threads that were alive at some moment. Where the system does not list them, that is any thread.
pub struct Threads(Option<HashSet<OsString>>);

impl Threads {
    pub fn alive() -> Self {
        let list = || fs::read_dir("/proc/self/task").ok();
        // A listing can skip one thread if another ends meanwhile.
        let ids = list().zip(list()).and_then(|(first, second)| {
            let id = |entry: Result<fs::DirEntry, _>| Some(entry.ok()?.file_name());
            first.chain(second).map(id).collect()
        });
        Self(ids)
    }

    pub fn has_this_one(&self) -> bool {
        let own = fs::read_link("/proc/thread-self").ok();
        let id = own.as_ref().and_then(|path| path.file_name());
        (self.0.as_ref().zip(id)).is_none_or(|(all, id)| all.contains(id))
    }
}
