//! A queue of work.

use std::ffi::c_void;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use crate::confined::Deferred;
use crate::embedded::KernelCache;
use crate::event::wait_until;
use crate::interop::Visit;
use crate::track::{Clock, Track};
use crate::workspace::Workspace;
use crate::{Device, Error, Event, Partition, Recording, Result, confined, lock};

/// A queue of work that runs in order, and may overlap other streams' work.
///
/// Memory may be used in any stream of its device: work waits for whatever it conflicts with in
/// the others. If a stream is dropped, its work still runs.
pub struct Stream {
    pub(crate) track: Arc<Track>,
    state: Arc<Mutex<State>>,
    priority: i32,
    pub(crate) partition: Option<Partition>,
    /// If it was adopted.
    pub(crate) visit: Option<Arc<Deferred<Visit>>>,
    device: Device,
}

#[derive(Default)]
pub(crate) struct State {
    /// The other streams' work that this one already follows.
    pub clock: Clock,
    /// Kept here, so that a launch takes no lock of the device's.
    pub kernels: KernelCache,
    pub workspace: Workspace,
}

/// Which stream's blocks a device starts first. It stops no running block, and speeds up no copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    /// That of [`Device::stream`].
    #[default]
    Lowest,
    /// The most urgent that the device has.
    Highest,
    /// One of [`Device::priorities`].
    Level(i32),
}

impl Device {
    /// A new stream. It is non-blocking: nothing orders it against CUDA's default stream.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(Priority::Lowest)
    }

    /// A new stream of this priority.
    pub fn stream_with(&self, priority: Priority) -> Result<Stream> {
        Stream::new(self, None, priority)
    }

    /// The levels of priority, from the highest to the lowest: a smaller number is more urgent.
    pub fn priorities(&self) -> RangeInclusive<i32> {
        self.backend().priorities()
    }
}

impl Stream {
    pub(crate) fn new(
        device: &Device,
        partition: Option<&Partition>,
        priority: Priority,
    ) -> Result<Self> {
        let (highest, lowest) = device.priorities().into_inner();
        let priority = match priority {
            Priority::Lowest => lowest,
            Priority::Highest => highest,
            Priority::Level(level) if (highest..=lowest).contains(&level) => level,
            // The driver would clamp it, and say nothing.
            Priority::Level(level) => {
                return Err(Error::NoSuchPriority {
                    level,
                    highest,
                    lowest,
                });
            }
        };
        Ok(Self {
            track: device.new_track(partition.map(Partition::backend), priority)?,
            state: Arc::default(),
            priority,
            partition: partition.cloned(),
            visit: None,
            device: device.clone(),
        })
    }

    /// Another handle of the same stream.
    pub(crate) fn share(&self) -> Self {
        Self {
            track: Arc::clone(&self.track),
            state: Arc::clone(&self.state),
            priority: self.priority,
            partition: self.partition.clone(),
            visit: self.visit.clone(),
            device: self.device.clone(),
        }
    }

    /// The stream's device.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The partition that its kernels run in, unless they have the whole device.
    pub fn partition(&self) -> Option<&Partition> {
        self.partition.as_ref()
    }

    /// A recording whose graph this stream can replay: for its partition, or else for its device.
    pub fn recording(&self) -> Recording {
        Recording::new(&self.device, self.partition())
    }

    /// Its level among [`Device::priorities`].
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// On a GPU, the `CUstream`. Work submitted through it is tracked only inside
    /// [`lend`](Self::lend). It must not be captured while this library submits to it.
    pub fn raw(&self) -> Option<*mut c_void> {
        self.track.stream.raw()
    }

    /// Blocks until the work submitted so far has finished.
    ///
    /// It fails if that work panicked or used what a panic spoiled, unless that panic has been
    /// reported already.
    pub fn synchronize(&self) -> Result<()> {
        let followed = self.state()?.clock.clone();
        self.track.synchronize()?;
        followed.mark_finished();
        self.device.tidy()?;
        (self.device.journal()).report(|track, _| Arc::ptr_eq(track, &self.track))
    }

    /// As [`synchronize`](Self::synchronize), but it gives up with [`Error::Timeout`]. The work
    /// then goes on, and keeps its memory.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        confined::check()?;
        // Another thread keeps the state for as long as its blocking copy waits.
        let mut event = None;
        wait_until(timeout, || {
            if event.is_none() {
                event = match self.state.try_lock() {
                    Ok(state) => Some(self.record_in(&state, false)?),
                    Err(TryLockError::Poisoned(state)) => {
                        Some(self.record_in(state.get_ref(), false)?)
                    }
                    Err(TryLockError::WouldBlock) => None,
                };
            }
            event.as_ref().map_or(Ok(false), Event::is_done)
        })
    }

    /// Holding this keeps other threads from submitting, so tickets are in the stream's order.
    #[inline]
    pub(crate) fn state(&self) -> Result<MutexGuard<'_, State>> {
        confined::check()?;
        Ok(lock(&self.state))
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("device", &self.device.info().id)
            .field("priority", &self.priority)
            .field("partition", &self.partition)
            .finish_non_exhaustive()
    }
}
