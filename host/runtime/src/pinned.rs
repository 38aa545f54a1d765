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

use crate::allocation::Allocation;
use crate::operand::{Access, Effect, Operand};
use crate::view::Span;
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
pub struct Pinned<T> {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) span: Span<T>,
}

/// The elements of [`Pinned`] memory, for the host to read. No work can write them meanwhile, and a
/// replay that would is refused.
pub struct ReadGuard<'a, T> {
    elements: NonNull<[T]>,
    _loan: Loan<'a, &'a [T]>,
}

/// The elements of [`Pinned`] memory, for the host to write. No work can use them meanwhile, and a
/// replay that would is refused.
pub struct WriteGuard<'a, T> {
    elements: NonNull<[T]>,
    _loan: Loan<'a, &'a mut [T]>,
}

// SAFETY: it is a `&[T]`, but for ending before it goes out of scope.
unsafe impl<T: Sync> Send for ReadGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for ReadGuard<'_, T> {}
// SAFETY: it is a `&mut [T]`, but for ending before it goes out of scope.
unsafe impl<T: Send> Send for WriteGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for WriteGuard<'_, T> {}

/// Counts among an allocation's guards, which graphs look at since they need no borrow.
struct Loan<'a, Borrow>(&'a AtomicUsize, PhantomData<Borrow>);

impl<Borrow> Drop for Loan<'_, Borrow> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

impl Device {
    /// Pinned memory with `len` zeros. This takes milliseconds, so keep the result and reuse it.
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
        let (elements, _loan) = self.lend(Access::Read)?;
        Ok(ReadGuard { elements, _loan })
    }

    /// Waits for the streams that are using the memory, then lends it out. It fails as
    /// [`read`](Self::read) does.
    pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
        // Any guard that is still counted was leaked.
        (self.allocation.guards.iter()).for_each(|count| count.store(0, Release));
        let (elements, _loan) = self.lend(Access::Write)?;
        Ok(WriteGuard { elements, _loan })
    }

    fn lend<Borrow>(&self, access: Access) -> Result<(NonNull<[T]>, Loan<'_, Borrow>)> {
        let allocation = &*self.allocation;
        let mut turn = self.device().turns().begin();
        turn.take_borrowed(allocation, access)?;
        let count = &allocation.guards[access as usize];
        count.fetch_add(1, Relaxed);
        let loan = Loan(count, PhantomData);
        drop(turn);

        allocation.usage.synchronize(access)?;
        let journal = self.device().journal();
        if journal.is_open() {
            // Either guard can read.
            let read = Operand::of::<T>(self.region(), Effect::Reads);
            journal.check_after(read, &allocation.usage.writers())?;
        }
        let first = NonNull::new(allocation.host_ptr().cast()).unwrap_or(NonNull::dangling());
        Ok((NonNull::slice_from_raw_parts(first, self.len()), loan))
    }
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: no write is pending. Submitting one needs `&mut`, or a replay that the loan bars.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: no work is pending. Submitting any needs a borrow, or a replay that the loan bars.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { self.elements.as_mut() }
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
