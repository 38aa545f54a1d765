//! What a frame loop asks of whatever runs its frames.

use std::ops::Deref;
use std::time::Instant;

use bytemuck::Pod;

use crate::{MemoryKind, ReadGuard, Result};

/// What runs a loop's frames: [`Replayed`](super::Replayed) or [`Resident`](super::Resident).
pub trait Engine: Run<<Self as Engine>::Input, <Self as Engine>::Output> {
    /// An element of a frame's input.
    type Input: Pod;
    /// An element of a frame's output.
    type Output: Pod;
}

/// Other crates cannot name it. The loop numbers its frames, and keeps within its depth.
pub trait Run<I: Pod, O> {
    /// The input of the next frame, whose slot is free.
    fn fill<T>(&mut self, frame: u64, write: impl FnOnce(&mut [I]) -> T) -> Result<T>;

    /// Starts the frame that was filled. After an error it is not in flight.
    fn submit(&mut self, frame: u64) -> Result<()>;

    /// Both, for an input of the right length.
    fn submit_copy(&mut self, frame: u64, input: &[I]) -> Result<()> {
        self.fill(frame, |slot| slot.copy_from_slice(input))?;
        self.submit(frame)
    }

    /// Whether the oldest frame in flight has ended. It does not wait.
    fn is_done(&mut self, frame: u64, now: Instant) -> Result<bool>;

    /// Follows once [`is_done`](Self::is_done) has said yes, and fails if the frame has no result.
    fn judge(&mut self, frame: u64) -> Result<()>;

    /// Of a frame whose slot has not been used again.
    fn input(&self, frame: u64) -> Result<Lent<'_, I>>;

    /// Of the frame that was last judged.
    fn output(&self, frame: u64) -> Result<Lent<'_, O>>;

    /// The host has time to spare before the next frame.
    fn rest(&mut self, _now: Instant) {}
}

/// Elements for the host to read.
#[derive(Debug)]
pub enum Lent<'a, T> {
    Host(&'a [T]),
    Pinned(ReadGuard<'a, T>),
}

impl<T> Deref for Lent<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Host(elements) => elements,
            Self::Pinned(elements) => elements,
        }
    }
}

/// A frame in the host's own memory. Every page is written, so that no frame is the first to touch one.
pub fn zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    (elements.try_reserve_exact(len)).map_err(|_| MemoryKind::Host.exhausted::<T>(len))?;
    elements.resize(len, T::zeroed());
    Ok(elements)
}
