//! The host's half of [`warpsmith_abi::frames`].

#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use warpsmith_abi::frames::{self, BLANK, Seal, Status};

use super::words::{self, LINE, WORD};
use crate::backend::implicit_sync::PersistentKernel;
use crate::memory::Allocation;
use crate::{Device, Result, lock};

/// How often one call polls for a reply. A poll is far quicker than what the caller does between
/// calls.
const POLLS: usize = 128;

/// Like all pinned memory, it is released only once the device is idle.
pub struct Mailbox {
    memory: Arc<Allocation>,
    shape: frames::Mailbox,
    position: Mutex<Position>,
}

#[derive(Default)]
struct Position {
    /// How many frames have been sealed.
    frames: u64,
    launches: u64,
    /// Whether the last launch is to serve more frames.
    is_open: bool,
}

/// Which lines of a reply have been copied. They may arrive in any order.
#[derive(Default)]
pub struct CopiedLines {
    /// Every line before this one has been copied.
    first: usize,
    /// A bit for each of the 64 lines from `first` on, set if it has been copied.
    copied: u64,
}

impl Mailbox {
    /// The slots that a mailbox needs. Beside those in flight, the kernel polls one, and one is
    /// being blanked.
    pub fn slots(in_flight: usize) -> usize {
        (in_flight + 2).next_power_of_two()
    }

    pub fn new(device: &Device, shape: frames::Mailbox) -> Result<Self> {
        device.make_room()?;
        let bytes = shape.bytes(device.backend().shared_bytes() as usize);
        let mailbox = Self {
            memory: Allocation::pinned::<u8>(device, bytes)?,
            shape,
            position: Mutex::default(),
        };
        (0..shape.slots as u64).for_each(|frame| mailbox.blank(frame));
        Ok(mailbox)
    }

    /// The words of the kernel's `Frames` parameter.
    pub fn params(&self) -> [u64; 3] {
        let [first, second] = self.shape.to_words();
        [self.memory.address(), first, second]
    }

    fn words(&self, start: usize, bytes: usize) -> &[AtomicU64] {
        let first = self.memory.host_ptr().cast::<AtomicU64>();
        // SAFETY: the memory is this long, aligned and initialised, and both sides use only atomics.
        let all = unsafe { std::slice::from_raw_parts(first, self.memory.bytes / WORD) };
        &all[start / WORD..][..bytes / WORD]
    }

    fn word(&self, at: usize) -> &AtomicU64 {
        &self.words(at, WORD)[0]
    }

    fn seal(&self, frame: u64, Seal(seal): Seal) {
        (self.word(self.shape.request(frame) + self.shape.request_bytes())).store(seal, Release);
    }

    /// Blanks a frame's slot, whose last frame must have been received. Sealing the frame before
    /// this one publishes the blanks.
    fn blank(&self, frame: u64) {
        let shape = self.shape;
        for (start, bytes) in [
            (shape.request(frame), shape.request_bytes()),
            (shape.reply(frame), shape.reply_bytes()),
        ] {
            (self.words(start, bytes).iter()).for_each(|word| word.store(BLANK, Relaxed));
        }
    }

    /// Sets how long each launch that begins from now on may run.
    pub fn set_lifetime(&self, lifetime: Duration) {
        let nanoseconds = u64::try_from(lifetime.as_nanos()).unwrap_or(u64::MAX);
        (self.word(offset_of!(Status, lifetime))).store(nanoseconds, Relaxed);
    }

    /// Has `launch` start the kernel that serves all later frames.
    pub fn hand_over(&self, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        self.request_exit();
        // The launch is counted first, since it may be asked to exit as soon as it is in its
        // stream.
        let mut position = lock(&self.position);
        (position.launches, position.is_open) = (position.launches + 1, true);
        drop(position);
        launch().inspect_err(|_| {
            let mut position = lock(&self.position);
            (position.launches, position.is_open) = (position.launches - 1, false);
        })
    }

    pub fn launches(&self) -> u64 {
        lock(&self.position).launches
    }

    /// Whether every launch has ended in good order. None may be running.
    pub fn is_in_order(&self) -> bool {
        self.word(offset_of!(Status, steps)).load(Acquire) == 2 * self.launches()
    }

    /// Sends the next frame and returns `true`, unless the last launch has been asked to exit.
    pub fn send(&self, input: &[u8], params: &[u8]) -> bool {
        let mut position = lock(&self.position);
        if !position.is_open {
            return false;
        }
        let (frame, shape) = (position.frames, self.shape);
        let request = self.words(shape.request(frame), shape.request_bytes());
        let (for_input, for_params) = request.split_at(shape.params_at() / WORD);
        write(for_input, input);
        write(for_params, params);
        self.seal(frame, Seal::new(frame, position.launches));
        position.frames += 1;
        drop(position);
        words::offer(request);
        // The frame is already on its way, so this adds nothing to its latency.
        self.blank(frame + 2);
        true
    }

    /// Copies what has arrived of a frame's output, and returns whether that was all. With no output,
    /// it waits for the seal.
    pub fn receive(&self, frame: u64, output: &mut [u8], copied: &mut CopiedLines) -> bool {
        let (start, bytes) = (self.shape.reply(frame), self.shape.reply_bytes());
        let (reply, seal) = (self.words(start, bytes), self.word(start + bytes));
        for _ in 0..POLLS {
            let is_sealed = seal.load(Acquire) == frame.wrapping_add(1);
            let next = copied.first + copied.copied.trailing_ones() as usize;
            let next = reply.get(next * LINE).or(reply.last());
            let has_news = is_sealed || next.is_some_and(|word| word.load(Relaxed) != BLANK);
            if has_news && copied.copy(output, reply, is_sealed) {
                fence(Acquire);
                return true;
            }
        }
        false
    }
}

impl CopiedLines {
    /// Returns whether the whole reply has been copied. In one that is sealed, a blank word is data.
    fn copy(&mut self, output: &mut [u8], reply: &[AtomicU64], is_sealed: bool) -> bool {
        let (lines, rest) = output.as_chunks_mut();
        let (whole, padded) = reply.split_at(lines.len() * LINE);
        while self.first < lines.len() {
            let window = self.first..lines.len().min(self.first + u64::BITS as usize);
            let all = u64::MAX >> (u64::BITS as usize - window.len());
            let from = &whole.as_chunks().0[window.clone()];
            let blank = words::gather(&mut lines[window.clone()], from, all & !self.copied);
            if blank != 0 && !is_sealed {
                self.copied = all & !blank;
                return false;
            }
            (self.first, self.copied) = (window.end, 0);
        }
        // Even padding must have landed, or it could overwrite the slot's next blank.
        let mut last = [0; LINE * WORD];
        let is_blank = words::load(&mut last, padded);
        rest.copy_from_slice(&last[..rest.len()]);
        is_sealed || !is_blank
    }
}

impl PersistentKernel for Mailbox {
    fn request_exit(&self) {
        let position = &mut *lock(&self.position);
        if std::mem::take(&mut position.is_open) {
            let frame = position.frames;
            self.seal(frame, Seal::stop(frame, position.launches + 1));
        }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.request_exit();
    }
}

/// Stores each word once, with zeros after the bytes.
fn write(to: &[AtomicU64], bytes: &[u8]) {
    let (whole, rest) = bytes.as_chunks::<WORD>();
    let (to, padded) = to.split_at(whole.len());
    words::store(to, whole);
    let mut last = [[0; WORD]; 2];
    last[0][..rest.len()].copy_from_slice(rest);
    words::store(padded, &last[..padded.len()]);
}
