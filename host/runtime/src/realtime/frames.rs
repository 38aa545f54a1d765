//! Frames in and results out, in order.

use std::ops::Deref;
use std::time::Instant;
use std::{fmt, hint, thread};

use super::engine::Lent;
use super::{Engine, FrameError};
use crate::backend::no_cuda;
use crate::{Device, Error, Result};

const MOST_IN_FLIGHT: usize = 1024;

/// The size of a loop's frames, and how many it can have in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(super) input_len: usize,
    pub(super) output_len: usize,
    pub(super) in_flight: usize,
}

impl Layout {
    /// Frames with this many elements of input and of output, one at a time.
    pub fn new(input_len: usize, output_len: usize) -> Self {
        Self {
            input_len,
            output_len,
            in_flight: 1,
        }
    }

    /// Lets up to 1,024 frames be submitted before the first is received.
    #[must_use]
    pub fn in_flight(self, in_flight: usize) -> Self {
        Self { in_flight, ..self }
    }

    pub(super) fn check(self) -> Result<(), FrameError> {
        let (in_flight, most) = (self.in_flight, MOST_IN_FLIGHT);
        match (1..=most).contains(&in_flight) {
            true => Ok(()),
            false => Err(FrameError::Depth { in_flight, most }),
        }
    }
}

/// Runs the same work on one frame after another. [`replayed`](Self::replayed) and
/// [`resident`](Self::resident) each make one.
///
/// It owns the frames' memory. After the first few, a frame allocates, loads and frees nothing.
/// Every wait spins. If the loop is dropped, its frames still run, and keep their memory.
pub struct FrameLoop<E> {
    pub(super) engine: E,
    pub(super) layout: Layout,
    pub(super) submitted: u64,
    pub(super) received: u64,
    is_emulated: bool,
}

/// A frame's output.
#[derive(Debug)]
pub struct Frame<'a, O> {
    pub(super) number: u64,
    pub(super) output: Lent<'a, O>,
}

impl<O> Frame<'_, O> {
    /// Its place among its loop's frames, or its schedule's, from 0.
    pub fn number(&self) -> u64 {
        self.number
    }
}

impl<O> Deref for Frame<'_, O> {
    type Target = [O];

    #[inline]
    fn deref(&self) -> &[O] {
        &self.output
    }
}

impl<E: Engine> FrameLoop<E> {
    pub(super) fn new(device: &Device, layout: Layout, engine: E) -> Self {
        Self {
            engine,
            layout,
            submitted: 0,
            received: 0,
            is_emulated: !device.is_gpu(),
        }
    }

    /// How many frames have been submitted and not received.
    pub fn in_flight(&self) -> usize {
        (self.submitted - self.received) as usize
    }

    /// Submits a frame and waits for its result. No other may be in flight.
    pub fn exchange(&mut self, input: &[E::Input]) -> Result<Frame<'_, E::Output>> {
        self.check_idle()?;
        self.submit(input)?;
        self.receive()
    }

    /// Starts a frame with a copy of `input`, and returns its number. It does not wait.
    pub fn submit(&mut self, input: &[E::Input]) -> Result<u64> {
        let (expected, given) = (self.layout.input_len, input.len());
        if given != expected {
            return Err(FrameError::InputLength { expected, given }.into());
        }
        let number = self.next_number()?;
        self.engine.submit_copy(self.slot(number), input)?;
        self.submitted += 1;
        Ok(number)
    }

    /// As [`submit`](Self::submit), but `write` fills the input in place. The slot still holds an
    /// earlier frame's input.
    pub fn submit_with(&mut self, write: impl FnOnce(&mut [E::Input])) -> Result<u64> {
        self.try_submit_with(|input| {
            write(input);
            Ok(())
        })
    }

    /// As [`submit_with`](Self::submit_with), but no frame starts if `write` fails.
    pub fn try_submit_with<F: From<Error>>(
        &mut self,
        write: impl FnOnce(&mut [E::Input]) -> Result<(), F>,
    ) -> Result<u64, F> {
        let number = self.next_number()?;
        self.engine.submit(self.slot(number), write)?;
        self.submitted += 1;
        Ok(number)
    }

    /// The slot that a frame takes.
    pub(super) fn slot(&self, number: u64) -> usize {
        (number % self.layout.in_flight as u64) as usize
    }

    pub(super) fn has_room(&self) -> bool {
        self.in_flight() < self.layout.in_flight
    }

    /// Fails unless the next frame has a slot.
    fn next_number(&mut self) -> Result<u64> {
        no_cuda::check()?;
        match self.in_flight() {
            _ if self.has_room() => Ok(self.submitted),
            in_flight => Err(self.refusal(FrameError::Full { in_flight })),
        }
    }

    /// Waits for the oldest frame in flight. A frame in which a kernel panicked is an error.
    pub fn receive(&mut self) -> Result<Frame<'_, E::Output>> {
        self.wait(None)?;
        let number = self.retire()?;
        self.frame(number)
    }

    /// As [`receive`](Self::receive), but it gives up at `deadline`. The frame then stays in flight,
    /// with its memory, and is still the next to be received.
    pub fn receive_by(&mut self, deadline: Instant) -> Result<Option<Frame<'_, E::Output>>> {
        if !self.wait(Some(deadline))? {
            return Ok(None);
        }
        let number = self.retire()?;
        self.frame(number).map(Some)
    }

    pub(super) fn check_idle(&mut self) -> Result<()> {
        match self.in_flight() {
            0 => Ok(()),
            in_flight => Err(self.refusal(FrameError::Busy { in_flight })),
        }
    }

    /// The error for a call that frames in flight are in the way of. If those have failed, that
    /// failure is the better cause.
    #[cold]
    fn refusal(&mut self, error: FrameError) -> Error {
        self.is_done(Instant::now()).err().unwrap_or(error.into())
    }

    /// Whether the oldest frame has ended.
    pub(super) fn is_done(&mut self, now: Instant) -> Result<bool> {
        no_cuda::check()?;
        match self.in_flight() {
            0 => Err(FrameError::Empty.into()),
            _ => (self.engine).is_done(self.received, self.slot(self.received), now),
        }
    }

    /// Takes the oldest frame out of flight once it has ended, and returns its number.
    pub(super) fn retire(&mut self) -> Result<u64> {
        let number = self.received;
        self.received += 1;
        self.engine.check_result(self.slot(number)).map(|()| number)
    }

    /// Spins until the oldest frame has ended, or any deadline has come. Returns whether it has ended.
    pub(super) fn wait(&mut self, deadline: Option<Instant>) -> Result<bool> {
        loop {
            let now = Instant::now();
            let is_done = self.is_done(now)?;
            if is_done || deadline.is_some_and(|deadline| now >= deadline) {
                return Ok(is_done);
            }
            self.pause();
        }
    }

    /// The frame that was last retired.
    pub(super) fn frame(&self, number: u64) -> Result<Frame<'_, E::Output>> {
        let output = self.engine.output(self.slot(number))?;
        Ok(Frame { number, output })
    }

    /// Pauses between two polls. The emulator runs on this processor, so there it yields.
    pub(super) fn pause(&self) {
        match self.is_emulated {
            true => thread::yield_now(),
            false => hint::spin_loop(),
        }
    }
}

impl<E: Engine> fmt::Debug for FrameLoop<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameLoop")
            .field("layout", &self.layout)
            .field("submitted", &self.submitted)
            .field("received", &self.received)
            .finish_non_exhaustive()
    }
}
