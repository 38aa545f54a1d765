//! What a frame loop asks of whatever runs its frames.

use std::ops::Deref;
use std::time::Instant;

use bytemuck::Pod;

use crate::{Error, MemoryKind, ReadGuard, Result};

/// What runs a loop's frames: [`Replayed`](super::Replayed) or [`Resident`](super::Resident). It is
/// sealed.
pub trait Engine: Run<<Self as Engine>::Input, <Self as Engine>::Output> {
    /// An element of a frame's input.
    type Input: Pod;
    /// An element of a frame's output.
    type Output: Pod;
}

/// An engine's methods. Other crates cannot name this trait, which seals [`Engine`]. The loop
/// numbers its frames from 0, and gives them its layout's slots in rotation. It uses a slot again only
/// once the result of its last frame has been checked.
pub trait Run<I: Pod, O> {
    /// Lets `write` fill the input of the next frame, and starts it. After an error that frame is not
    /// in flight.
    fn submit<F: From<Error>>(
        &mut self,
        slot: usize,
        write: impl FnOnce(&mut [I]) -> Result<(), F>,
    ) -> Result<(), F>;

    /// As [`submit`](Self::submit), with a copy of `input`, which has the right length.
    fn submit_copy(&mut self, slot: usize, input: &[I]) -> Result<()> {
        self.submit(slot, |own| {
            own.copy_from_slice(input);
            Ok(())
        })
    }

    /// Whether the oldest frame in flight has ended. It does not wait.
    fn is_done(&mut self, frame: u64, slot: usize, now: Instant) -> Result<bool>;

    /// Fails if the frame has no result. It is called once, after [`is_done`](Self::is_done) has
    /// said that the frame has ended.
    fn check_result(&mut self, slot: usize) -> Result<()>;

    /// The input of the slot's last frame.
    fn input(&self, slot: usize) -> Result<Lent<'_, I>>;

    /// The output of the frame whose result was last checked.
    fn output(&self, slot: usize) -> Result<Lent<'_, O>>;

    /// Called when no frame is in flight and none is due, so that the engine can do its
    /// housekeeping.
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
