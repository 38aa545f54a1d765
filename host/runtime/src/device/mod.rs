//! A device: how it is chosen, what its streams share, and when it releases things.

mod info;
pub mod partition;
mod release;
mod select;

use std::any::Any;
use std::ffi::c_void;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, Weak};

pub use self::info::DeviceInfo;
pub use self::partition::Partition;
use self::release::Garbage;
pub use self::select::{seed_from_env, threads_from_env};
use crate::backend;
use crate::backend::no_cuda::Deferred;
use crate::sync::{OrderedMutex, PoisonTracker, StreamProgress, SubmissionLocks, rank};
use crate::{DeviceId, Error, Result, emulator, lock};

/// A GPU or an emulator. Clones refer to the same one, and any thread may use it.
///
/// Streams, buffers and modules keep their device open. When the last of them is dropped, that
/// drop waits for the work that is still running, and prints any panic that no call has reported.
#[doc(
    alias = "CUcontext",
    alias = "CUdevice",
    alias = "context",
    alias = "primary context"
)]
#[derive(Clone)]
pub struct Device(
    pub(crate) Arc<Deferred<Shared>>,
    /// The table of stand-ins for mutable statics. A stand-in is an allocation, and so holds a handle
    /// itself. That handle has no table, or the device would never close.
    pub(crate) Option<Arc<Extension>>,
);

pub(crate) struct Shared {
    /// The embedded kernels that have been loaded.
    pub embedded: Extension,
    /// The runtime's own kernels that have been loaded.
    pub builtins: Extension,
    /// What tuning has chosen.
    pub choices: Extension,
    /// The handles' table of statics, for [`Device::reopen`].
    statics: Weak<Extension>,
    /// Every stream that is open, or that may still have work.
    streams: Mutex<Vec<Arc<StreamProgress>>>,
    reaper: Arc<StreamProgress>,
    /// The stream that allocates for graphs, once one has. It never waits for another.
    pub graph_allocator: OrderedMutex<Option<Arc<StreamProgress>>, { rank::GRAPH_ALLOCATOR }>,
    garbage: Mutex<Vec<Garbage>>,
    poison: Arc<PoisonTracker>,
    submission_locks: SubmissionLocks,
    /// The reserved SMs and the rest, of each split so far. They stay until the device closes, so none
    /// is destroyed under its work, and no drop can stall behind a running kernel.
    splits: OrderedMutex<Vec<[Arc<backend::Partition>; 2]>, { rank::PARTITIONS }>,
    backend: backend::Device,
    info: DeviceInfo,
    /// Such as 90, for `sm_90`.
    pub architecture: u32,
}

/// A place in a device for a value whose type is defined in a higher layer.
#[derive(Default)]
pub(crate) struct Extension(OnceLock<Box<dyn Any + Send + Sync>>);

impl Device {
    pub(crate) fn new(
        backend: backend::Device,
        info: DeviceInfo,
        architecture: u32,
    ) -> Result<Self> {
        let reaper = StreamProgress::new(&backend, backend.stream()?)?;
        let streams = Mutex::new(vec![Arc::clone(&reaper)]);
        let statics = Arc::default();
        let shared = Shared {
            embedded: Extension::default(),
            builtins: Extension::default(),
            choices: Extension::default(),
            statics: Arc::downgrade(&statics),
            streams,
            reaper,
            graph_allocator: OrderedMutex::default(),
            garbage: Mutex::default(),
            poison: Arc::default(),
            submission_locks: SubmissionLocks::default(),
            splits: OrderedMutex::default(),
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
        self.backend().context().map(|context| context.raw())
    }

    /// Blocks until the work submitted so far to any of this device's streams has finished. It does
    /// not wait for other libraries' streams.
    ///
    /// It fails if a kernel in that work panicked, unless that has been reported already.
    #[doc(alias = "cuCtxSynchronize", alias = "cudaDeviceSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.wait()?;
        self.poison().report_all()
    }

    /// Waits for the device, then gives the memory of dropped buffers back to the system. It is
    /// otherwise kept, which makes the next allocation quick.
    #[doc(alias = "cuMemPoolTrimTo")]
    pub fn trim(&self) -> Result<()> {
        self.wait()?;
        self.backend().trim()
    }

    /// The bytes of the device's memory that are taken. On a GPU that is by any process, and counts
    /// what the pool keeps.
    #[doc(alias = "cuMemGetInfo")]
    pub fn memory_in_use(&self) -> Result<u64> {
        self.backend().memory_in_use()
    }

    /// Waits as [`synchronize`](Self::synchronize) does, and gives the profile of each launch since the
    /// last call, in the order of their ends.
    ///
    /// It fails unless this is an emulator with [`Config::profile`](field@crate::emulator::Config::profile).
    #[doc(alias = "ncu", alias = "Nsight Compute")]
    pub fn take_profiles(&self) -> Result<Vec<emulator::Profile>> {
        self.synchronize()?;
        self.backend().take_profiles().ok_or_else(|| {
            let remedy = "`Device::emulator_with(Config::default().profile(true))`";
            (self.info().id).unsupported(format!("it keeps no profiles. Use {remedy}"))
        })
    }

    /// On an emulator, how many blocks of all its launches have ended, to show progress by. It does not wait.
    pub fn finished_blocks(&self) -> Option<u64> {
        self.backend().finished_blocks()
    }

    /// Fails unless `what` is of this device.
    pub(crate) fn check_owns(&self, its_device: &Self, what: impl fmt::Display) -> Result<()> {
        match self == its_device {
            true => Ok(()),
            false => Err(Error::wrong_device(what)),
        }
    }

    #[inline]
    pub(crate) fn submission_locks(&self) -> &SubmissionLocks {
        &self.0.submission_locks
    }

    pub(crate) fn backend(&self) -> &backend::Device {
        &self.0.backend
    }

    #[inline]
    pub(crate) fn poison(&self) -> &Arc<PoisonTracker> {
        &self.0.poison
    }

    /// The stream that releases what other streams may still be using.
    pub(crate) fn reaper(&self) -> &StreamProgress {
        &self.0.reaper
    }

    pub(crate) fn open_stream(
        &self,
        within: Option<&backend::Partition>,
        priority: i32,
    ) -> Result<Arc<StreamProgress>> {
        let progress =
            StreamProgress::new(self.backend(), self.backend().stream_in(within, priority)?)?;
        let mut streams = lock(&self.0.streams);
        streams.retain(|known| match Arc::strong_count(known) {
            // Only this list holds the stream. A free takes no submission index, so only the driver
            // can say that nothing is left.
            1 => !known.stream.is_idle().unwrap_or(false),
            _ => {
                // This lets allocations forget a dropped stream that has finished.
                _ = known.is_idle();
                true
            }
        });
        streams.push(Arc::clone(&progress));
        Ok(progress)
    }
}

impl Extension {
    /// The value, which is made at the first call. Every call must ask for the same type.
    #[inline]
    pub fn get<T: Any + Default + Send + Sync>(&self) -> &T {
        let value = self.0.get_or_init(|| Box::<T>::default());
        value.downcast_ref().expect("an extension has one type")
    }
}

// The values are caches, which a panic leaves whole.
impl RefUnwindSafe for Extension {}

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
