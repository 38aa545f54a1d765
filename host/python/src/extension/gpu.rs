//! Launches in the stream of the tensors' library.

use std::ptr;
use std::sync::{Mutex, PoisonError};

use warpsmith::{DeviceId, Guest};

use super::errors::Failure;
use super::{Job, tuning};

/// They are never dropped, since a graph that captured a launch may be replayed until the process ends.
static GUESTS: Mutex<Vec<&'static Guest>> = Mutex::new(Vec::new());

fn guest(id: DeviceId) -> warpsmith::Result<&'static Guest> {
    let mut guests = GUESTS.lock().unwrap_or_else(PoisonError::into_inner);
    match guests.iter().find(|guest| guest.device().info().id == id) {
        Some(guest) => Ok(guest),
        None => {
            let guest = Box::leak(Box::new(Guest::open(id)?));
            tuning::share_with(guest.device());
            Ok(guests.push_mut(guest))
        }
    }
}

/// Those that are open.
pub fn guests() -> Vec<&'static Guest> {
    let guests = GUESTS.lock().unwrap_or_else(PoisonError::into_inner);
    guests.clone()
}

/// # Safety
///
/// The stream must be of this GPU's primary context, and the job's tensors must be as
/// [`Values::new`](warpsmith_export::Values::new) asks for work in it. If this `must_wait`, that is only until it returns.
/// `allocate` must be as [`GuestStream::with_allocator`](warpsmith::GuestStream::with_allocator) asks.
pub unsafe fn run(
    mut job: Job<'_>,
    index: usize,
    stream: usize,
    must_wait: bool,
    allocate: Option<&mut impl FnMut(usize) -> Option<u64>>,
) -> Result<(), Failure> {
    let guest = guest(DeviceId::Gpu(index))?;
    // SAFETY: passed on from the caller. The stream is this thread's current one, which no other would capture.
    // Only this guest launches the package's kernels on this GPU, so it orders all use of their statics.
    let borrow = || unsafe { guest.stream(ptr::with_exposed_provenance_mut(stream)) };
    // SAFETY: passed on from the caller.
    let submitted = unsafe {
        job.submit(match allocate {
            Some(allocate) => borrow()?.with_allocator(allocate),
            None => borrow()?,
        })
    };
    // Even after a failure, since the driver may have taken some of the work.
    if must_wait {
        borrow()?.synchronize()?;
    }
    submitted
}

/// Waits for each GPU, up to the first whose kernels have panicked.
pub fn synchronize() -> warpsmith::Result<()> {
    guests().into_iter().try_for_each(Guest::synchronize)
}
