//! The device's half of [`warpsmith_abi::frames`].
//!
//! A frame passes through shared memory in both directions. The block's last thread is the *clerk*,
//! which watches the seals and the clock. Each other thread polls one vector of data.

use core::hint::select_unpredictable;
use core::mem::offset_of;

use warpsmith_abi::frames::{BLANK, Mailbox, Seal, Status};
use warpsmith_abi::{WARP, WIDE_ACCESS, reflect};

use super::instructions::{
    Vector, Verdict, acquire, all_agree, is_block_whole, load, now, release, store, store_vector,
};
use crate::hint::opaque;
use crate::mem::dynamic_smem_size;
use crate::shared::dynamic_shared_mem;
use crate::{thread, unroll};

/// The verdict that ends the launch. Any other is the number of frames that have been sealed.
const STOP: u64 = u64::MAX;
/// How many vectors a thread has in flight, of those that are read after the seal.
const IN_FLIGHT: usize = 4;

struct Server {
    address: u64,
    mailbox: Mailbox,
    layout: Layout,
    rank: usize,
    threads: usize,
    /// The request follows it in shared memory, one vector on.
    verdict: Verdict,
    request: *mut Vector,
    reply: *mut Vector,
}

/// What the compiler knows of how the threads share a frame.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Each vector of both messages has a thread of its own.
    pub is_aligned: bool,
    /// And the body can write a vector of the reply only in that thread.
    pub owns_vector: bool,
}

/// What only the clerk knows.
#[derive(Default)]
struct Term {
    launch: u64,
    ends_at: u64,
}

/// Calls `body` with each frame's request and the room for its reply, until the launch is to end.
///
/// # Safety
///
/// As for [`Frames::new`](super::Frames::new). A thread may make this call once.
#[inline(always)]
pub unsafe fn run(
    address: u64,
    mailbox: Mailbox,
    layout: Layout,
    body: impl Fn(*const u8, *mut u8),
) {
    // How the work is shared out is the same in every frame.
    if crate::model::is_on() {
        return body(dynamic_shared_mem(), dynamic_shared_mem());
    }
    if reflect::__warpsmith_is_serve_checked() {
        return outline(body);
    }
    // SAFETY: every access is to the mailbox or to its room in shared memory. Each barrier has the
    // whole block at it, or else all leave, and they part each write from the reads of it.
    unsafe {
        let server = Server::new(address, mailbox, layout);
        let term = server.begin();
        if !is_block_whole() {
            return;
        }
        let mut frame = server.verdict.read();
        if frame == STOP || !is_block_whole() {
            return;
        }
        loop {
            // Worked out while there is nothing else to do.
            let reply = opaque(address + (mailbox.reply(frame) + server.rank * WIDE_ACCESS) as u64);
            if !all_agree(server.poll(frame, &term)) {
                break;
            }
            server.read_rest(frame);
            body(server.request.cast(), server.reply.cast());
            if !server.send(frame, reply) {
                return;
            }
            frame = frame.wrapping_add(1);
        }
        super::kept::save(address, mailbox);
        if server.is_clerk() {
            store(address + offset_of!(Status, next) as u64, frame);
            store(address + offset_of!(Status, steps) as u64, 2 * term.launch);
        }
    }
}

/// All that the builder needs of [`run`], to tell a frame's effects from those of the code around it.
#[inline(always)]
fn outline(body: impl Fn(*const u8, *mut u8)) {
    reflect::__warpsmith_edge_of_serve();
    loop {
        let frame = reflect::__warpsmith_next_frame();
        if frame.is_null() {
            break;
        }
        body(frame, frame);
    }
    reflect::__warpsmith_edge_of_serve();
}

impl Server {
    #[inline(always)]
    fn new(address: u64, mailbox: Mailbox, layout: Layout) -> Self {
        // In vectors, so that the compiler knows the alignment.
        let vectors = |bytes: usize| bytes / WIDE_ACCESS;
        let first = vectors(dynamic_smem_size() as usize) - vectors(mailbox.shared_bytes());
        let request = dynamic_shared_mem::<Vector>().wrapping_add(first + 1);
        Self {
            address,
            mailbox,
            layout,
            rank: thread::block_rank() as usize,
            threads: thread::block_size() as usize,
            verdict: Verdict(reflect::__warpsmith_dynamic_shared() + (first * WIDE_ACCESS) as u32),
            request,
            reply: request.wrapping_add(vectors(mailbox.request_bytes())),
        }
    }

    #[inline(always)]
    fn is_clerk(&self) -> bool {
        self.rank == self.threads - 1
    }

    #[inline(always)]
    fn request_vectors(&self) -> usize {
        self.mailbox.request_bytes() / WIDE_ACCESS
    }

    /// Takes over from the last launch. The verdict is then the first frame, unless that launch
    /// broke off.
    #[inline(always)]
    unsafe fn begin(&self) -> Term {
        // SAFETY: passed on from `run`.
        unsafe {
            let mut index = self.rank;
            while index < self.mailbox.reply_bytes() / WIDE_ACCESS {
                self.reply.add(index).write(Vector([0; 2]));
                index += self.threads;
            }
            if !self.is_clerk() {
                return Term::default();
            }
            let Vector([lifetime, _]) = load(self.address + offset_of!(Status, lifetime) as u64);
            let Vector([next, steps]) = load(self.address);
            store(self.address + offset_of!(Status, steps) as u64, steps | 1);
            self.verdict.give(if steps & 1 == 0 { next } else { STOP });
            Term {
                launch: steps / 2 + 1,
                ends_at: now().saturating_add(lifetime),
            }
        }
    }

    /// Returns when this thread's vector is in shared memory, or the clerk has given a verdict. It is
    /// false in the clerk if that is to stop.
    #[inline(always)]
    unsafe fn poll(&self, frame: u64, term: &Term) -> bool {
        let (is_clerk, vectors) = (self.is_clerk(), self.request_vectors());
        // Reads of one address take turns on the bus, so no two threads poll the same.
        let index = if is_clerk { vectors } else { self.rank };
        if !is_clerk && index >= vectors {
            return true;
        }
        let at = self.address + (self.mailbox.request(frame) + index * WIDE_ACCESS) as u64;
        let staged = self.verdict.0 + ((1 + index) * WIDE_ACCESS) as u32;
        let next = frame.wrapping_add(1);
        // The clerk waits for this word to come, and the others for it to go.
        let key = opaque(if is_clerk {
            Seal::new(frame, term.launch).0
        } else {
            BLANK
        });
        // What the last poll showed. Any other seal is rare, and can wait for the next poll to be acted on.
        let mut pending = frame;
        // SAFETY: passed on from `run`. The vector is part of the request, or its seal.
        unsafe {
            // A warp may converge past the loop, so the clerk must decide inside it. With no branch
            // there, a frame's last vector is a few cycles from the barrier.
            loop {
                let known = opaque(select_unpredictable(is_clerk, pending, self.verdict.read()));
                let verdict = opaque(select_unpredictable(pending == frame, next, pending));
                let is_over = now() >= term.ends_at;
                let vector @ Vector([first, second]) = acquire(at);
                // The word after a seal is never blank.
                let waits = (((first == key) ^ is_clerk) | (second == BLANK)) & (known == frame);
                (self.verdict)
                    .give_or_stage((is_clerk & !waits, verdict), (is_clerk, staged, vector));
                if !waits {
                    return !is_clerk | (pending != STOP);
                }
                let seal = Seal(first);
                let unsealed = select_unpredictable(is_over, STOP, frame);
                let own = select_unpredictable(seal.is_of(frame), next, unsealed);
                pending = select_unpredictable(seal.stops(term.launch), STOP, own);
            }
        }
    }

    /// Reads the vectors that no thread polled.
    #[inline(always)]
    unsafe fn read_rest(&self, frame: u64) {
        let (polled, vectors) = (self.threads - 1, self.request_vectors());
        if self.layout.is_aligned || vectors <= polled {
            return;
        }
        let request = self.address + self.mailbox.request(frame) as u64;
        let mut first = polled + self.rank;
        while first < vectors {
            let mut loaded = [Vector([0; 2]); IN_FLIGHT];
            let index = |at| Some(first + at * self.threads).filter(|index| *index < vectors);
            // SAFETY: passed on from `run`. Each `at` is below the array's length.
            unsafe {
                unroll(IN_FLIGHT, |at| {
                    if let Some(index) = index(at) {
                        *loaded.get_unchecked_mut(at) =
                            load(request + (index * WIDE_ACCESS) as u64);
                    }
                });
                unroll(IN_FLIGHT, |at| {
                    if let Some(index) = index(at) {
                        self.request.add(index).write(*loaded.get_unchecked(at));
                    }
                });
            }
            first += IN_FLIGHT * self.threads;
        }
        // Nothing since the last barrier can have ended a thread.
        is_block_whole();
    }

    /// Sends the reply. `own` is where this thread's first vector goes. After a panic it returns false, and
    /// the host never has the whole frame.
    #[inline(always)]
    unsafe fn send(&self, frame: u64, own: u64) -> bool {
        let reply = self.address + self.mailbox.reply(frame) as u64;
        let vectors = self.mailbox.reply_bytes() / WIDE_ACCESS;
        let mut has_no_blank = self.mailbox.output > 0;
        // SAFETY: passed on from `run`.
        unsafe {
            let mut send = |index: usize, to: u64| {
                let vector @ Vector([first, second]) = self.reply.add(index).read();
                store_vector(to, vector);
                self.reply.add(index).write(Vector([0; 2]));
                has_no_blank &= first != BLANK && second != BLANK;
            };
            // Only the last warp's part need wait for the others, and theirs is on the bus meanwhile.
            let is_early = self.layout.owns_vector && (self.rank | (WARP - 1)) + 1 < vectors;
            if is_early {
                send(self.rank, own);
            }
            if !is_block_whole() {
                return false;
            }
            let (mut to, mut index) = (own, self.rank);
            while index < vectors && !is_early {
                send(index, to);
                if self.layout.is_aligned {
                    break;
                }
                (to, index) = (
                    to + (self.threads * WIDE_ACCESS) as u64,
                    index + self.threads,
                );
            }
            // The seal's fence would keep the clerk from the next frame for a trip over the bus.
            if !all_agree(has_no_blank) && self.is_clerk() {
                release(
                    reply + self.mailbox.reply_bytes() as u64,
                    frame.wrapping_add(1),
                );
            }
        }
        true
    }
}
