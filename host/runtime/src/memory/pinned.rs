//! Pinned host memory.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use bytemuck::Pod;

use crate::memory::{Allocation, Operand, Span};
use crate::sync::{Access, Effect};
use crate::{Device, Readable, Result};

/// An array in pinned host memory, which [`Stream::copy`](crate::Stream::copy) moves at the full
/// speed of the bus without blocking the host. Kernels can also use it in place.
///
/// ```
/// # let device = warpsmith::Device::auto()?;
/// # let stream = device.stream()?;
/// let mut host = device.pinned::<f32>(2)?;
/// let mut data = stream.zeros(2)?;
/// host.write()?.copy_from_slice(&[1.0, 2.0]);
///
/// stream.copy(&mut data, &host)?;
/// stream.launch(warpsmith_kernels::increment(&mut data, 0.5))?;
/// stream.copy(&mut host, &data)?;
/// assert_eq!(*host.read()?, [1.5, 2.5]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[doc(alias = "page-locked", alias = "mapped memory", alias = "zero-copy")]
pub struct Pinned<T> {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) span: Span<T>,
}

/// The elements of [`Pinned`] memory, for the host to read. No work can write them meanwhile, and a
/// replay that would is refused.
pub struct ReadGuard<'a, T>(Loan<'a, T, &'a [T]>);

/// The elements of [`Pinned`] memory, for the host to write. No work can use them meanwhile, and a
/// replay that would is refused.
pub struct WriteGuard<'a, T>(Loan<'a, T, &'a mut [T]>);

/// The elements, with one count among their allocation's guards. A replay has no borrow, so it
/// checks those counts.
struct Loan<'a, T, Borrow> {
    elements: NonNull<[T]>,
    count: &'a AtomicUsize,
    borrow: PhantomData<Borrow>,
}

// SAFETY: it is a `Borrow` of the elements, but for ending before it goes out of scope.
unsafe impl<T, Borrow: Send> Send for Loan<'_, T, Borrow> {}
// SAFETY: as above.
unsafe impl<T, Borrow: Sync> Sync for Loan<'_, T, Borrow> {}

impl<T, Borrow> Drop for Loan<'_, T, Borrow> {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Release);
    }
}

impl Device {
    /// Pinned memory with `len` zeros. This takes milliseconds, so keep the result and reuse it.
    #[doc(alias = "cuMemHostAlloc", alias = "cudaMallocHost")]
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        self.make_room()?;
        let allocation = Allocation::pinned::<T>(self, len)?;
        Ok(Pinned {
            span: Span::new(allocation.address(), len),
            allocation,
        })
    }
}

impl<T: Pod> Pinned<T> {
    /// Waits for the streams that are writing the memory, then lends it out. It fails if a panic has
    /// spoiled any element, and once if a kernel with no output panicked before those streams' writes.
    pub fn read(&self) -> Result<ReadGuard<'_, T>> {
        self.lend(Access::Read).map(ReadGuard)
    }

    /// Waits for the streams that are using the memory, then lends it out. It fails as
    /// [`read`](Self::read) does.
    pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
        // With `&mut self`, any guard that is still counted was leaked.
        (self.allocation.guards.iter()).for_each(|count| count.store(0, Release));
        self.lend(Access::Write).map(WriteGuard)
    }

    fn lend<Borrow>(&self, access: Access) -> Result<Loan<'_, T, Borrow>> {
        let allocation = &*self.allocation;
        let mut locks = self.device().submission_locks().begin();
        allocation.lock_borrowed(&mut locks, access)?;
        let count = &allocation.guards[access as usize];
        count.fetch_add(1, Relaxed);
        let first = NonNull::new(allocation.host_ptr().cast()).unwrap_or(NonNull::dangling());
        let loan = Loan {
            elements: NonNull::slice_from_raw_parts(first, self.len()),
            count,
            borrow: PhantomData,
        };
        drop(locks);

        allocation.usage.synchronize(access)?;
        let poison = self.device().poison();
        if poison.is_open() {
            // A `WriteGuard` can read too, so both kinds are checked as reads.
            let read = Operand::of::<T>(self.region(), Effect::Reads);
            poison.check_after(read, &allocation.usage.writers())?;
        }
        Ok(loan)
    }
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: no write is pending. Submitting one needs `&mut`, or a replay that the loan bars.
        unsafe { self.0.elements.as_ref() }
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: no work is pending. Submitting any needs a borrow, or a replay that the loan bars.
        unsafe { self.0.elements.as_ref() }
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { self.0.elements.as_mut() }
    }
}

impl<T: fmt::Debug> fmt::Debug for ReadGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for WriteGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
