//! A queue of work.

pub mod event;
pub mod explain;
mod future;
mod launch;
mod operation;
pub mod queue;
pub mod transfer;
mod workspace;

use std::ffi::c_void;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

pub use self::event::{Event, TimedEvent};
use self::explain::LaunchNotes;
pub use self::future::Completion;
pub use self::operation::Operation;
pub use self::queue::Queue;
use self::workspace::Workspace;
use crate::backend::Callback;
use crate::backend::no_cuda::{self, Deferred};
use crate::launch::Preparer;
use crate::memory::Owner;
use crate::stream::event::wait_until;
use crate::sync::{
    Clock, FailureSource, LockSet, OrderedGuard, OrderedMutex, Outcomes, StreamProgress,
    SubmissionIndex, rank, run_callback,
};
use crate::{Device, Error, Partition, Result};

/// A queue of work that runs in order, and may overlap other streams' work.
///
/// Memory may be used in any stream of its device: work waits for whatever it conflicts with in
/// the others. If a stream is dropped, its work still runs.
#[doc(alias = "CUstream", alias = "cudaStream_t")]
pub struct Stream {
    pub(crate) progress: Arc<StreamProgress>,
    state: Arc<OrderedMutex<State, { rank::STREAM }>>,
    priority: i32,
    pub(crate) partition: Option<Partition>,
    pub(crate) adopted: Option<Arc<Deferred<AdoptedStream>>>,
    device: Device,
}

pub(crate) struct State {
    /// The other streams' work that this one already follows.
    pub clock: Clock,
    /// Kept here, so that a launch takes no lock of the device's.
    pub preparer: Preparer,
    workspace: Workspace,
    /// Kept for its allocation, for work on memory that it does not borrow.
    pub lock_set: LockSet,
    /// Its last launch, if that was of a kernel on the tensor cores.
    last_product: Option<SubmissionIndex>,
    notes: LaunchNotes,
}

/// While this lasts, a stream's work goes to another library's `CUstream`. Memory and events keep
/// the stream's progress for much longer, so afterwards that goes on in a `CUstream` of our own.
pub(crate) struct AdoptedStream {
    pub progress: Arc<StreamProgress>,
    pub _owner: Owner,
}

impl Drop for AdoptedStream {
    fn drop(&mut self) {
        self.progress.stream.end_redirect();
    }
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
    #[doc(alias = "cuStreamCreate")]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(Priority::Lowest)
    }

    /// A new stream of this priority.
    #[doc(alias = "cuStreamCreateWithPriority")]
    pub fn stream_with(&self, priority: Priority) -> Result<Stream> {
        Stream::new(self, None, priority)
    }

    /// The levels of priority, from the highest to the lowest: a smaller number is more urgent.
    #[doc(alias = "cuCtxGetStreamPriorityRange")]
    pub fn priorities(&self) -> RangeInclusive<i32> {
        self.backend().priorities()
    }
}

impl Partition {
    /// A new stream, whose kernels run here.
    #[doc(alias = "cuStreamCreate")]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(Priority::Lowest)
    }

    /// A new stream of this priority, whose kernels run here.
    #[doc(alias = "cuStreamCreateWithPriority")]
    pub fn stream_with(&self, priority: Priority) -> Result<Stream> {
        Stream::new(self.device(), Some(self), priority)
    }
}

impl Stream {
    fn new(device: &Device, partition: Option<&Partition>, priority: Priority) -> Result<Self> {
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
            progress: device.open_stream(partition.map(Partition::backend), priority)?,
            state: Arc::new(OrderedMutex::new(State {
                clock: Clock::default(),
                preparer: Preparer::new(device, partition),
                workspace: Workspace::default(),
                lock_set: LockSet::default(),
                last_product: None,
                notes: LaunchNotes::default(),
            })),
            priority,
            partition: partition.cloned(),
            adopted: None,
            device: device.clone(),
        })
    }

    /// Another handle of the same stream.
    pub(crate) fn share(&self) -> Self {
        Self {
            progress: Arc::clone(&self.progress),
            state: Arc::clone(&self.state),
            priority: self.priority,
            partition: self.partition.clone(),
            adopted: self.adopted.clone(),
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

    /// Its level among [`Device::priorities`].
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// On a GPU, the `CUstream`. Work submitted through it is tracked only inside
    /// [`lend`](Self::lend). It must not be captured while this library submits to it.
    pub fn raw(&self) -> Option<*mut c_void> {
        self.progress.stream.raw()
    }

    /// Blocks until the work submitted so far has finished.
    ///
    /// It fails if that work panicked or used what a panic spoiled, unless that panic has been
    /// reported already.
    #[doc(alias = "cuStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        let followed = self.state()?.clock.clone();
        self.progress.synchronize()?;
        followed.mark_finished();
        self.device.tidy()?;
        (self.device.poison()).report(&self.progress, u64::MAX)
    }

    /// As [`synchronize`](Self::synchronize), but it gives up with [`Error::Timeout`]. The work
    /// then goes on, and keeps its memory.
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        no_cuda::check()?;
        // Another thread holds the state for as long as its blocking copy waits, so the lock is
        // only tried.
        let mut event = None;
        wait_until(timeout, || {
            if event.is_none()
                && let Some(state) = self.state.try_lock()
            {
                event = Some(self.record_in(&state, false)?);
            }
            event.as_ref().map_or(Ok(false), Event::is_done)
        })
    }

    /// Calls `callback` on another thread once the work submitted so far has finished. Later work
    /// waits for it.
    ///
    /// It is given what [`synchronize`](Self::synchronize) would return, and a later wait still
    /// reports that. It cannot use a device: such calls fail with [`Error::Confined`], and what it
    /// drops is released afterwards. It must not wait for later work. If it panics, a wait fails
    /// with [`Error::CallbackPanic`].
    #[doc(
        alias = "cuLaunchHostFunc",
        alias = "cuStreamAddCallback",
        alias = "host function"
    )]
    #[allow(unsafe_code)]
    pub fn call(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        // Declared first, so that a refused callback is dropped after the locks are released.
        let mut call: Option<Callback>;
        let clock = &mut self.state()?.clock;
        let mut operation = self.begin(clock);
        let outcomes = Outcomes::default();
        let source = FailureSource::Callback(Arc::clone(&outcomes));
        operation.track([], Some(source))?;

        let (progress, last) = (Arc::clone(&self.progress), operation.submission - 1);
        let (followed, poison) = (operation.clock.clone(), Arc::clone(self.device().poison()));
        call = Some(Box::new(move |status| {
            run_callback(&outcomes, move || {
                callback(status.and_then(|()| {
                    followed.mark_finished();
                    progress.mark_finished(last);
                    poison.peek(&progress, last)
                }));
            });
        }));
        // SAFETY: `run_callback` keeps the call, and all that it drops, from calling CUDA.
        operation.submit(|stream| unsafe { stream.call(&mut call) })
    }

    /// Locks the stream's state. That keeps other threads from submitting, so submission indices
    /// are in the stream's own order.
    #[inline]
    pub(crate) fn state(&self) -> Result<OrderedGuard<'_, State, { rank::STREAM }>> {
        no_cuda::check()?;
        Ok(self.state.lock())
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
