//! What a frame loop asks of whatever runs its frames.

use std::ops::Deref;
use std::time::Instant;

use bytemuck::Pod;

use crate::{ReadGuard, Result};

/// What runs a loop's frames: [`Replayed`](super::Replayed) or [`Resident`](super::Resident).
pub trait Engine: Run<<Self as Engine>::Input, <Self as Engine>::Output> {
    /// An element of a frame's input.
    type Input: Pod;
    /// An element of a frame's output.
    type Output: Pod;
}

/// Other crates cannot name it. The loop numbers its frames, and keeps within its depth.
pub trait Run<I: Pod, O> {
    /// After an error the frame is not in flight.
    fn submit(&mut self, frame: u64, write: impl FnOnce(&mut [I])) -> Result<()>;

    /// The same, for an input that is ready and of the right length.
    fn submit_copy(&mut self, frame: u64, input: &[I]) -> Result<()> {
        self.submit(frame, |slot| slot.copy_from_slice(input))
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
