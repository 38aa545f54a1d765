//! Launches as a guest in another runtime, which owns the streams and the memory and keeps them in order.
//!
//! A guest's launch is [prepared](crate::launch::Preparer::prepare) as any other, and then goes
//! straight to the driver. Since the stream may be captured, nothing is kept for one launch that the
//! host would have to release after it.
//!
//! | File | Holds |
//! |---|---|
//! | `stream` | Launches, copies and fills in a borrowed stream |
//! | `batch` | The same, held back until all have passed their checks |
//! | `foreign` | The host's memory, as an argument |
//! | `scratch` | The memory that algorithms, totals, scans and products need |
//! | `workspaces` | What is kept of that for each stream |
//! | `reports` | Where kernels leave their panics |
//! | `notices` | Which threads are to be told of a panic |
//! | `plan` | A launch as data |

mod batch;
mod foreign;
mod notices;
mod plan;
mod reports;
mod scratch;
mod stream;
mod workspaces;

use std::any::Any;
use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

pub use self::batch::GuestBatch;
pub use self::foreign::Foreign;
use self::notices::{Notices, Threads};
pub use self::plan::LaunchPlan;
use self::reports::{Reports, Summary};
pub use self::stream::GuestStream;
use self::workspaces::Workspaces;
use crate::backend::no_cuda::{self, Deferred};
use crate::backend::{self, RelaxedCapture, Visit};
use crate::launch::{Allocate, Operands, Prepared, Preparer};
use crate::memory::Allocation;
use crate::sync::{OrderedGuard, OrderedMutex, rank};
use crate::{Device, DeviceId, Error, InteropError, Launch, Panic, Result};

/// Launches kernels in another runtime's streams, on its memory. Any thread may use it.
///
/// Make one for each device, and keep it: it holds the loaded kernels, and all that captured launches
/// refer to. Dropping it waits for the device, and prints any panic that no call has reported.
#[doc(alias = "custom operator", alias = "external stream")]
pub struct Guest(Deferred<Shared>);

struct Shared {
    /// It takes the place of a stream's state in the order of locks.
    state: OrderedMutex<State, { rank::STREAM }>,
    summary: Summary,
    notices: Notices,
    /// It sets up what launches refer to. On the emulator it is the default stream too.
    own: Arc<backend::Stream>,
    device: Device,
    /// It is set on drop, and is last so that it covers the other fields' drops.
    leaving: Option<Visit>,
}

struct State {
    launcher: Launcher,
    workspaces: Workspaces,
    /// The last panic that any thread was told of, with the number of its notice and the threads that it is for.
    last_panic: Option<(u64, Threads, Box<Panic>)>,
    turns: Turns,
}

/// An event that follows the last launch of a kernel that uses a mutable static.
#[derive(Default)]
struct Turns(Option<backend::Event>);

/// The settings of a thread that is in a guest's call.
type Entered = (Option<RelaxedCapture>, Visit);

/// What makes a call into a guest's launch.
struct Launcher {
    preparer: Preparer,
    reports: Reports,
}

impl Guest {
    /// A guest on a device. This may be called while a stream is being captured.
    pub fn open(id: DeviceId) -> Result<Self> {
        let _visit = Visit::begin();
        let _relaxed = match id {
            DeviceId::Gpu(_) => backend::relax_capture_before_opening(),
            DeviceId::Emulator => None,
        };
        Self::new(&Device::open(id)?)
    }

    /// A guest on a device that is open already.
    pub fn new(device: &Device) -> Result<Self> {
        no_cuda::check()?;
        let _visit = Visit::begin();
        let _relaxed = device.backend().relax_capture()?;
        let launcher = Launcher {
            preparer: Preparer::new(device, None),
            reports: Reports::default(),
        };
        let shared = Shared {
            state: OrderedMutex::new(State {
                launcher,
                workspaces: Workspaces::default(),
                last_panic: None,
                turns: Turns::default(),
            }),
            summary: Summary::default(),
            notices: Notices::default(),
            own: Arc::new(device.backend().stream()?),
            device: device.clone(),
            leaving: None,
        };
        Ok(Self(shared.into()))
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Fails if a kernel is known to have panicked, unless a call has reported that to this thread. It does
    /// not wait for unfinished kernels. If it is the first to learn of a panic, it [synchronizes](Self::synchronize) to read why.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// Blocks until all work on the device has finished, in every library's streams, and then fails
    /// if a kernel has panicked. As any such wait does, it spoils a capture that is under way.
    ///
    /// A panic that another thread was told of fails this too, once, if this thread was alive then: it may have been
    /// this thread's launch or replay.
    #[doc(alias = "cuCtxSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }
}

impl Shared {
    /// The state, and leave to load and allocate even if some thread is capturing.
    #[inline]
    fn enter(&self) -> Result<(OrderedGuard<'_, State, { rank::STREAM }>, Entered)> {
        no_cuda::check()?;
        let state = self.state.lock();
        let relaxed = self.device.backend().relax_capture()?;
        Ok((state, (relaxed, Visit::begin())))
    }

    #[inline]
    fn check(&self) -> Result<()> {
        // A notice is issued before the summary is cleared, so in this order one of them is seen.
        if self.summary.is_set() {
            return self.synchronize();
        }
        match self.notices.read_here() == self.notices.last() {
            true => Ok(()),
            false => self.tell(&self.state.lock()),
        }
    }

    fn synchronize(&self) -> Result<()> {
        no_cuda::check()?;
        let _visit = Visit::begin();
        self.wait()?;
        let mut state = self.state.lock();
        let reports = &state.launcher.reports;
        if self.summary.is_set() || reports.has_any() {
            let notice = self.notices.issue();
            // SAFETY: the lock keeps other threads from the records.
            if let Some(panic) = unsafe { reports.take(self) }? {
                state.last_panic = Some((notice, Threads::alive(), panic.clone()));
                self.notices.mark_read();
                return Err(Error::Panic(panic));
            }
        }
        self.tell(&state)
    }

    /// Fails with a panic that another thread has reported, if this one is to be told and has not been.
    fn tell(&self, state: &State) -> Result<()> {
        let read = self.notices.read_here();
        self.notices.mark_read();
        match &state.last_panic {
            Some((notice, threads, panic)) if *notice > read && threads.has_this_one() => {
                Err(Error::Panic(panic.clone()))
            }
            _ => Ok(()),
        }
    }

    fn wait(&self) -> Result<()> {
        self.device.backend().synchronize_all(&self.own)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.leaving = Some(Visit::begin());
        // No thread is left to be told of a panic that another was.
        self.state.lock().last_panic = None;
        if let Err(error @ Error::Panic(_)) = self.synchronize() {
            // Unlike `eprintln!`, this does not panic if standard error is closed.
            _ = writeln!(
                io::stderr(),
                "warpsmith: a guest was dropped, and no call had reported this: {error}"
            );
        }
        // SAFETY: the wait fails only after a fault, which ends all work.
        unsafe { self.state.lock().workspaces.free(&self.own) };
    }
}

impl Turns {
    /// Has `submit` follow the last work that took a turn, if it `takes_one` too.
    #[inline(always)]
    fn take(
        &mut self,
        takes_one: bool,
        stream: &backend::Stream,
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if takes_one && let Some(earlier) = &self.0 {
            stream.wait(earlier)?;
        }
        // Even if it fails, some of it may run.
        let submitted = submit();
        if takes_one {
            self.0 = Some(stream.record(false)?);
        }
        submitted
    }
}

impl Launcher {
    /// A launch that lacks nothing. Its arguments must have passed [`check_arguments`].
    #[inline]
    fn prepare<'a, 'call>(
        &'a mut self,
        guest: &Shared,
        call: &'a Launch<'call>,
        workspace: &mut Allocate<'_>,
    ) -> Result<Prepared<'a, impl Operands<'a> + use<'a, 'call>>> {
        let mut launch = self.preparer.prepare(&guest.device, call, workspace)?;
        if let Some(at) = launch.entry.handle_at {
            let handle = self.reports.handle(guest, call.kernel())?;
            launch.params.set_handle(at, handle);
        }
        Ok(launch)
    }
}

#[inline]
fn check_arguments(call: &Launch<'_>, is_scratch: impl Fn(&Arc<Allocation>) -> bool) -> Result<()> {
    call.buffers().iter().try_for_each(|buffer| {
        check_untracked(buffer.owner, &is_scratch, || {
            let (kernel, param) = (call.kernel(), buffer.param as usize);
            let (kernel, param) = (kernel.name(), kernel.params()[param].name);
            format!("argument `{param}` of kernel `{kernel}`")
        })
    })
}

/// Refuses a buffer, which could be freed or read under work that it does not know of.
#[inline]
fn check_untracked(
    owner: &(dyn Any + Send + Sync),
    is_scratch: impl Fn(&Arc<Allocation>) -> bool,
    what: impl FnOnce() -> String,
) -> Result<()> {
    match owner.downcast_ref::<Arc<Allocation>>() {
        Some(its) if its.bytes > 0 && !is_scratch(its) => {
            Err(InteropError::NotForeign { what: what() }.into())
        }
        _ => Ok(()),
    }
}

impl fmt::Debug for Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("Guest").field(&self.device().info().id)).finish()
    }
}
