//! How a resident kernel and its host pass frames through mapped memory.
//!
//! The *mailbox* is a [`Status`] and a ring of slots. A slot holds a message for each direction:
//! its data, and then a *seal*, which the sender stores last and with release order.
//!
//! Waiting for the seal and then reading the data would take two trips over the bus. So the host
//! fills a slot with [`BLANK`] ahead of its use, and the receiver polls the data itself: a word that
//! is no longer blank has arrived. Only data that happens to equal `BLANK` waits for the seal.
//!
//! The host always seals, with a [`Seal`]. The device seals only a reply that is empty or has such
//! data, with the number of frames so far.
//!
//! After the ring is room in which one launch leaves its shared memory for the next.

use core::marker::PhantomData;

use crate::{MAX_STATIC_SHARED, WIDE_ACCESS};

/// A word that has not arrived. As one `f64` or two `f32`, it is NaNs that no arithmetic makes.
pub const BLANK: u64 = 0xfff7_a5c3_ffb1_b4d2;

/// Each message starts a line of the GPU's cache, so that one request fetches a whole one.
const LINE: usize = 128;

/// Stands for the frames among a resident kernel's arguments. `FrameLoop::resident` gives it.
#[derive(Debug)]
pub struct Port<I, O, P = ()>(PhantomData<fn(I, P) -> O>);

impl<I, O, P> Port<I, O, P> {
    /// It names no memory, and only a frame loop can launch the call that takes it.
    #[doc(hidden)]
    pub const NEW: Self = Self(PhantomData);
}

/// The start of a mailbox.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Status {
    /// The frame at which the last launch stopped.
    pub next: u64,
    /// How often a launch has begun, plus how often one has ended in good order.
    pub steps: u64,
    /// After this many nanoseconds a launch ends, as soon as it has no frame.
    pub lifetime: u64,
}

/// The last word of a message to the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seal(pub u64);

impl Seal {
    const FRAME_BITS: u32 = 16;

    /// Of a frame that no launch before this one may serve. Launches count from 1.
    #[inline(always)]
    pub const fn new(frame: u64, launch: u64) -> Self {
        Self(launch << Self::FRAME_BITS | frame.wrapping_add(1) & ((1 << Self::FRAME_BITS) - 1))
    }

    /// Stands in the place of a frame's seal, and ends all launches before this one there.
    #[inline(always)]
    pub const fn stop(frame: u64, launch: u64) -> Self {
        Self::new(frame.wrapping_sub(1), launch)
    }

    /// Whether it seals this frame, and not the one that had the slot before.
    #[inline(always)]
    pub const fn is_of(self, frame: u64) -> bool {
        self.0 & ((1 << Self::FRAME_BITS) - 1) == Self::new(frame, 0).0
    }

    /// Whether this launch must end here.
    #[inline(always)]
    pub const fn stops(self, launch: u64) -> bool {
        self.0 >> Self::FRAME_BITS > launch
    }
}

/// Where things lie in a mailbox, in bytes. The parts of a message are whole wide accesses.
#[derive(Clone, Copy, Debug)]
pub struct Mailbox {
    /// The size of a frame's input.
    pub input: usize,
    /// The size of its parameters.
    pub params: usize,
    /// The size of its output.
    pub output: usize,
    /// The slots in the ring: a power of two.
    pub slots: usize,
}

impl Mailbox {
    /// The kernel parameters that follow the mailbox's address. Each size must fit 32 bits.
    pub const fn to_words(self) -> [u64; 2] {
        [
            (self.input << 32 | self.output) as u64,
            (self.params << 32 | self.slots) as u64,
        ]
    }

    /// The inverse of [`to_words`](Self::to_words).
    #[inline(always)]
    pub const fn from_words([first, second]: [u64; 2]) -> Self {
        Self {
            input: (first >> 32) as usize,
            output: first as u32 as usize,
            params: (second >> 32) as usize,
            slots: second as u32 as usize,
        }
    }

    /// Where the parameters lie in the message to the device.
    #[inline(always)]
    pub const fn params_at(self) -> usize {
        self.input.next_multiple_of(WIDE_ACCESS)
    }

    /// The data in the message to the device, and so the place of its seal.
    #[inline(always)]
    pub const fn request_bytes(self) -> usize {
        self.params_at() + self.params.next_multiple_of(WIDE_ACCESS)
    }

    /// The same, for the message to the host.
    #[inline(always)]
    pub const fn reply_bytes(self) -> usize {
        self.output.next_multiple_of(WIDE_ACCESS)
    }

    /// Where a frame's message to the device lies.
    #[inline(always)]
    pub const fn request(self, frame: u64) -> usize {
        LINE + (frame as usize & (self.slots - 1)) * self.slot_bytes()
    }

    /// Where a frame's message to the host lies.
    #[inline(always)]
    pub const fn reply(self, frame: u64) -> usize {
        self.request(frame) + sealed(self.request_bytes())
    }

    /// Where shared memory lies between two launches: each static array, rounded up to a wide access, and
    /// then dynamic shared memory.
    #[inline(always)]
    pub const fn kept_at(self) -> usize {
        LINE + self.slots * self.slot_bytes()
    }

    /// The size of the mailbox, for a kernel with at most this much dynamic shared memory.
    pub const fn bytes(self, dynamic_shared: usize) -> usize {
        self.kept_at() + MAX_STATIC_SHARED + dynamic_shared
    }

    /// What the kernel takes at the end of dynamic shared memory: the data of both messages, and
    /// one wide access of its own.
    #[inline(always)]
    pub const fn shared_bytes(self) -> usize {
        self.request_bytes() + self.reply_bytes() + WIDE_ACCESS
    }

    #[inline(always)]
    const fn slot_bytes(self) -> usize {
        sealed(self.request_bytes()) + sealed(self.reply_bytes())
    }
}

#[inline(always)]
const fn sealed(data: usize) -> usize {
    (data + WIDE_ACCESS).next_multiple_of(LINE)
}
