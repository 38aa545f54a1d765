//! A device, and the resources that wait for it to go idle.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, mem};

use crate::builtin::Builtins;
use crate::confined::{self, Deferred};
use crate::embedded::Embedded;
use crate::partition::Splits;
use crate::report::Journal;
use crate::statics::Statics;
use crate::track::Track;
use crate::turns::Turns;
use crate::{DeviceId, DeviceInfo, Error, Result, backend, lock};

/// Past this much garbage, making more waits for the device so that it can be freed.
const GARBAGE_LIMIT: usize = 256 << 20;

/// A GPU or an emulator. Clones refer to the same one, and any thread may use it.
///
/// Streams, buffers and modules keep their device open. When the last of them is dropped, that
/// drop waits for the work that is still running, and prints any panic that no call has reported.
#[derive(Clone)]
pub struct Device(
    pub(crate) Arc<Deferred<Shared>>,
    pub(crate) Option<Arc<Statics>>,
);

pub(crate) struct Shared {
    pub embedded: Mutex<Embedded>,
    pub builtins: Builtins,
    /// The handles own these, since each stand-in for a static keeps this struct.
    statics: Weak<Statics>,
    /// Every stream that is open, or that may still have work.
    tracks: Mutex<Vec<Arc<Track>>>,
    reaper: Arc<Track>,
    /// The stream that allocates for graphs, once one has. It never waits for another.
    pub supplier: Mutex<Option<Arc<Track>>>,
    garbage: Mutex<Vec<Garbage>>,
    journal: Arc<Journal>,
    turns: Turns,
    pub splits: Mutex<Splits>,
    backend: backend::Device,
    info: DeviceInfo,
    /// Such as 90, for `sm_90`. It chooses among embedded modules.
    pub architecture: u32,
}

/// Pinned memory or a module that the user has dropped. Releasing one stalls until no kernel is
/// running, so it is put off until none is.
pub(crate) struct Garbage {
    _resource: Box<dyn Send>,
    bytes: usize,
}

impl Garbage {
    pub fn new(resource: impl Send + 'static, bytes: usize) -> Self {
        Self {
            _resource: Box::new(resource),
            bytes,
        }
    }
}

impl Device {
    pub(crate) fn new(
        backend: backend::Device,
        info: DeviceInfo,
        architecture: u32,
    ) -> Result<Self> {
        let reaper = Track::new(&backend, backend.stream()?)?;
        let tracks = Mutex::new(vec![Arc::clone(&reaper)]);
        let statics = Arc::default();
        let shared = Shared {
            embedded: Mutex::default(),
            builtins: Builtins::default(),
            statics: Arc::downgrade(&statics),
            tracks,
            reaper,
            supplier: Mutex::default(),
            garbage: Mutex::default(),
            journal: Arc::default(),
            turns: Turns::default(),
            splits: Mutex::default(),
            backend,
            info,
            architecture,
        };
        Ok(Self(Arc::new(shared.into()), Some(statics)))
    }

    /// Another handle of a device, unless its last one is being dropped.
    pub(crate) fn reopen(shared: Arc<Deferred<Shared>>) -> Option<Self> {
        let statics = shared.statics.upgrade()?;
        Some(Self(shared, Some(statics)))
    }

    /// What the device is.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Whether this is a real GPU.
    pub fn is_gpu(&self) -> bool {
        self.info().id != DeviceId::Emulator
    }

    /// A GPU's `CUcontext`, which is its primary context.
    pub fn raw(&self) -> Option<*mut c_void> {
        self.backend().raw()
    }

    /// Blocks until the work submitted so far to any of this device's streams has finished. It does
    /// not wait for other libraries' streams.
    ///
    /// It fails if a kernel in that work panicked, unless that has been reported already.
    pub fn synchronize(&self) -> Result<()> {
        self.wait()?;
        self.journal().report(|_, _| true)
    }

    fn wait(&self) -> Result<()> {
        self.0.collect(|track| track.synchronize().map(|()| true))
    }

    /// Waits for the device, then gives the memory of dropped buffers back to the system. It is
    /// otherwise kept, which makes the next allocation quick.
    pub fn trim(&self) -> Result<()> {
        self.wait()?;
        self.backend().trim()
    }

    /// The bytes of the device's memory that are taken. On a GPU that is by any process, and counts
    /// what the pool keeps.
    pub fn memory_in_use(&self) -> Result<u64> {
        self.backend().memory_in_use()
    }

    /// Fails unless `what` is of this device.
    pub(crate) fn check_owns(&self, its_device: &Self, what: impl fmt::Display) -> Result<()> {
        if self == its_device {
            return Ok(());
        }
        Err(Error::WrongDevice {
            what: what.to_string(),
        })
    }

    #[inline]
    pub(crate) fn turns(&self) -> &Turns {
        &self.0.turns
    }

    pub(crate) fn backend(&self) -> &backend::Device {
        &self.0.backend
    }

    #[inline]
    pub(crate) fn journal(&self) -> &Arc<Journal> {
        &self.0.journal
    }

    /// The stream that releases what other streams may still be using.
    pub(crate) fn reaper(&self) -> &Track {
        &self.0.reaper
    }

    pub(crate) fn new_track(
        &self,
        within: Option<&backend::Partition>,
        priority: i32,
    ) -> Result<Arc<Track>> {
        let track = Track::new(self.backend(), self.backend().stream_in(within, priority)?)?;
        let mut tracks = lock(&self.0.tracks);
        tracks.retain(|known| match Arc::strong_count(known) {
            // A free takes no ticket, so only the stream itself can say that nothing is left.
            1 => !known.stream.is_idle().unwrap_or(false),
            _ => {
                // This lets allocations forget a dropped stream that has finished.
                _ = known.is_idle();
                true
            }
        });
        tracks.push(Arc::clone(&track));
        Ok(track)
    }

    pub(crate) fn discard(&self, garbage: Garbage) {
        lock(&self.0.garbage).push(garbage);
    }

    /// Releases the garbage if no stream is busy, so without a stall.
    pub(crate) fn tidy(&self) -> Result<()> {
        if lock(&self.0.garbage).is_empty() {
            Ok(())
        } else {
            self.0.collect(Track::is_idle)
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
    /// Releases the garbage if `is_idle` holds for every stream.
    fn collect(&self, is_idle: impl Fn(&Track) -> Result<bool>) -> Result<()> {
        confined::check()?;
        // Taken first, so that all work which uses it is already in these streams.
        let garbage = mem::take(&mut *lock(&self.garbage));
        let tracks = lock(&self.tracks).clone();
        let all_idle = tracks
            .iter()
            .try_fold(true, |all, track| Ok(all && is_idle(track)?));
        if !matches!(all_idle, Ok(true)) {
            lock(&self.garbage).extend(garbage);
        }
        all_idle.map(drop)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Modules, pinned memory and partitions go next. An error means a fault, which has ended all work.
        lock(&self.tracks)
            .iter()
            .for_each(|track| _ = track.synchronize());
        self.journal.close();
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(self.info()).finish()
    }
}
