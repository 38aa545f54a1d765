//! A guest's work, held back until all of it has passed its checks.

use std::fmt;

use bytemuck::Pod;

use super::GuestStream;
use crate::launch::kernel::Kernel;
use crate::stream::queue::{Sealed, forward};
use crate::{
    Arg, Buffer, Device, Function, Launch, LaunchConfig, Queue, ReadableTensor, Result,
    WritableTensor, backend,
};

/// Work that has passed its checks.
pub enum Step {
    Zero { to: u64, bytes: usize },
    Copy { to: u64, from: u64, bytes: usize },
    Kernel(Kernel),
}

impl Step {
    /// # Safety
    ///
    /// It must be sound to run at this point of the stream.
    pub unsafe fn submit(&self, stream: &backend::Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match *self {
                Self::Zero { to, bytes } => stream.zero(to, bytes),
                Self::Copy { to, from, bytes } => stream.copy(to, from, bytes),
                Self::Kernel(ref kernel) => kernel.launch(stream),
            }
        }
    }
}

/// A [`Queue`] that checks each piece of work as its [`GuestStream`] would, and holds it back until
/// [`submit`](Self::submit). So an algorithm that is refused halfway has written nothing. Dropping it discards the work.
#[must_use = "a batch does nothing until it is submitted"]
pub struct GuestBatch<'a>(GuestStream<'a>);

impl<'a> GuestStream<'a> {
    /// Holds all further work back, to be submitted together.
    pub fn batch(mut self) -> GuestBatch<'a> {
        self.scratch.is_batched = true;
        GuestBatch(self)
    }
}

impl GuestBatch<'_> {
    /// Submits the work in order. If an earlier kernel is known to have panicked, it fails with that instead, as
    /// [`GuestStream::launch`] does.
    pub fn submit(mut self) -> Result<()> {
        let steps = std::mem::take(&mut self.0.steps);
        let has_statics = |step: &Step| matches!(step, Step::Kernel(it) if it.origin.has_statics());
        let takes_turns = self.0.takes_turns(steps.iter().any(has_statics))?;
        self.0.raise_known_panic()?;
        let (mut state, _entered) = self.0.guest.enter()?;
        let stream = self.0.backend();
        // SAFETY: each step was sound to submit when it was made, and its scratch is still held.
        let submit = || {
            steps
                .iter()
                .try_for_each(|step| unsafe { step.submit(stream) })
        };
        state.turns.take(takes_turns, stream, submit)
    }
}

impl Sealed for GuestBatch<'_> {}

impl Queue for GuestBatch<'_> {
    forward!(self => self.0);

    fn device(&self) -> &Device {
        self.0.device()
    }

    fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        self.0.scratch(len)
    }
}

impl fmt::Debug for GuestBatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GuestBatch").field(&self.0).finish()
    }
}
