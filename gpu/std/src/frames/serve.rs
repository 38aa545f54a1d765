//! The device's half of [`warpsmith_abi::frames`].
//!
//! A frame passes through shared memory in both directions. The block's last thread is the *clerk*,
//! which watches the seals and the clock. Each other thread polls one packet of data.

use core::arch::asm;
use core::mem::offset_of;

use warpsmith_abi::frames::{BLANK, Mailbox, Seal, Status};
use warpsmith_abi::{WIDE_ACCESS, reflect};

use crate::{thread, unroll};

/// The verdict that ends the launch. Any other is the number of frames that have been sealed.
const STOP: u64 = u64::MAX;
/// How many packets a thread has in flight, of those that are read after the seal.
const IN_FLIGHT: usize = 4;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Packet([u64; 2]);

struct Server {
    address: u64,
    mailbox: Mailbox,
    rank: usize,
    threads: usize,
    /// The verdict's address in shared memory.
    verdict: u32,
    request: *mut Packet,
    reply: *mut Packet,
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
pub unsafe fn run(address: u64, mailbox: Mailbox, body: impl Fn(*const u8, *mut u8)) {
    // SAFETY: every access is to the mailbox or to its room in shared memory. Each barrier has the
    // whole block at it, or else all leave, and they part each write from the reads of it.
    unsafe {
        let server = Server::new(address, mailbox);
        let term = server.begin();
        if !is_block_whole() {
            return;
        }
        let mut frame = server.verdict();
        if frame == STOP || !is_block_whole() {
            return;
        }
        loop {
            server.poll(frame, &term);
            if !is_block_whole() {
                return;
            }
            if server.verdict() == STOP {
                break;
            }
            server.read_rest(frame);
            body(server.request.cast(), server.reply.cast());
            // After a panic, no part of the frame may reach the host.
            if !is_block_whole() {
                return;
            }
            server.send(frame);
            frame = frame.wrapping_add(1);
        }
        if server.is_clerk() {
            store(address + offset_of!(Status, next) as u64, frame);
            store(address + offset_of!(Status, steps) as u64, 2 * term.launch);
        }
    }
}

impl Server {
    #[inline(always)]
    unsafe fn new(address: u64, mailbox: Mailbox) -> Self {
        let (size, request): (u32, *mut Packet);
        // SAFETY: these only read a special register and convert an address.
        let verdict = unsafe {
            asm!("mov.u32 {}, %dynamic_smem_size;", out(reg32) size, options(pure, nomem, nostack));
            let start =
                reflect::__warpsmith_dynamic_shared() + size - mailbox.shared_bytes() as u32;
            let data = u64::from(start) + WIDE_ACCESS as u64;
            asm!("cvta.shared.u64 {}, {};", out(reg64) request, in(reg64) data, options(pure, nomem, nostack));
            start
        };
        Self {
            address,
            mailbox,
            rank: thread::block_rank() as usize,
            threads: thread::block_size() as usize,
            verdict,
            request,
            reply: request.wrapping_byte_add(mailbox.request_bytes()),
        }
    }

    #[inline(always)]
    fn is_clerk(&self) -> bool {
        self.rank == self.threads - 1
    }

    #[inline(always)]
    fn request_packets(&self) -> usize {
        self.mailbox.request_bytes() / WIDE_ACCESS
    }

    /// This thread's packets of the reply.
    #[inline(always)]
    fn for_reply(&self, mut each: impl FnMut(usize)) {
        let mut index = self.rank;
        while index < self.mailbox.reply_bytes() / WIDE_ACCESS {
            each(index);
            index += self.threads;
        }
    }

    /// Takes over from the last launch. The verdict is then the first frame, unless that launch
    /// broke off.
    #[inline(always)]
    unsafe fn begin(&self) -> Term {
        // SAFETY: passed on from `run`.
        unsafe {
            self.for_reply(|index| self.reply.add(index).write(Packet([0; 2])));
            if !self.is_clerk() {
                return Term::default();
            }
            let Packet([lifetime, _]) = load(self.address + offset_of!(Status, lifetime) as u64);
            let Packet([next, steps]) = load(self.address);
            store(self.address + offset_of!(Status, steps) as u64, steps | 1);
            self.decide(if steps & 1 == 0 { next } else { STOP });
            Term {
                launch: steps / 2 + 1,
                ends_at: now().saturating_add(lifetime),
            }
        }
    }

    /// Returns when this thread's packet is in shared memory, or the clerk has given a verdict.
    #[inline(always)]
    unsafe fn poll(&self, frame: u64, term: &Term) {
        let (is_clerk, packets) = (self.is_clerk(), self.request_packets());
        // Reads of one address take turns on the bus, so no two threads poll the same.
        let index = if is_clerk { packets } else { self.rank };
        if !is_clerk && index >= packets {
            return;
        }
        let at = self.address + (self.mailbox.request(frame) + index * WIDE_ACCESS) as u64;
        // SAFETY: passed on from `run`. The packet is part of the request, or its seal.
        unsafe {
            // The clerk decides inside the loop, since past it the warp may wait to converge.
            loop {
                let is_decided = self.verdict() != frame;
                if is_clerk && is_decided {
                    return;
                }
                let packet @ Packet([first, second]) = acquire(at);
                if !is_clerk {
                    if is_decided || (first != BLANK && second != BLANK) {
                        return self.request.add(index).write(packet);
                    }
                } else if Seal(first).stops(term.launch) {
                    self.decide(STOP);
                } else if Seal(first).is_of(frame) {
                    self.decide(frame.wrapping_add(1));
                } else if now() >= term.ends_at {
                    self.decide(STOP);
                }
            }
        }
    }

    /// Reads the packets that no thread polled.
    #[inline(always)]
    unsafe fn read_rest(&self, frame: u64) {
        let (polled, packets) = (self.threads - 1, self.request_packets());
        if packets <= polled {
            return;
        }
        let request = self.address + self.mailbox.request(frame) as u64;
        let mut first = polled + self.rank;
        while first < packets {
            let mut loaded = [Packet([0; 2]); IN_FLIGHT];
            let index = |turn| Some(first + turn * self.threads).filter(|index| *index < packets);
            // SAFETY: passed on from `run`. Each turn is below the array's length.
            unsafe {
                unroll(IN_FLIGHT, |turn| {
                    if let Some(index) = index(turn) {
                        *loaded.get_unchecked_mut(turn) =
                            load(request + (index * WIDE_ACCESS) as u64);
                    }
                });
                unroll(IN_FLIGHT, |turn| {
                    if let Some(index) = index(turn) {
                        self.request.add(index).write(*loaded.get_unchecked(turn));
                    }
                });
            }
            first += IN_FLIGHT * self.threads;
        }
        // Nothing since the last barrier can have ended a thread.
        is_block_whole();
    }

    #[inline(always)]
    unsafe fn send(&self, frame: u64) {
        let reply = self.address + self.mailbox.reply(frame) as u64;
        // SAFETY: passed on from `run`.
        unsafe {
            self.for_reply(|index| {
                let Packet([first, second]) = self.reply.add(index).replace(Packet([0; 2]));
                asm!(
                    "st.relaxed.sys.global.v2.u64 [{}], {{{}, {}}};",
                    in(reg64) reply + (index * WIDE_ACCESS) as u64, in(reg64) first, in(reg64) second,
                    options(nostack),
                );
            });
            is_block_whole();
            if self.is_clerk() {
                asm!(
                    "st.release.sys.global.u64 [{}], {};",
                    in(reg64) reply + self.mailbox.reply_bytes() as u64, in(reg64) Seal::new(frame, 0).0,
                    options(nostack),
                );
            }
        }
    }

    #[inline(always)]
    unsafe fn verdict(&self) -> u64 {
        let verdict;
        // SAFETY: passed on from `run`.
        unsafe {
            asm!("ld.acquire.cta.shared.u64 {}, [{}];", out(reg64) verdict, in(reg32) self.verdict, options(nostack));
        }
        verdict
    }

    #[inline(always)]
    unsafe fn decide(&self, verdict: u64) {
        // SAFETY: passed on from `run`.
        unsafe {
            asm!("st.release.cta.shared.u64 [{}], {};", in(reg32) self.verdict, in(reg64) verdict, options(nostack));
        }
    }
}

macro_rules! loads {
    ($($name:ident: $instruction:literal),*) => {$(
        /// # Safety
        ///
        /// The address must be that of a packet in the mailbox.
        #[inline(always)]
        unsafe fn $name(address: u64) -> Packet {
            let (first, second);
            // SAFETY: as the caller promises.
            unsafe {
                asm!(
                    concat!($instruction, ".sys.global.v2.u64 {{{}, {}}}, [{}];"),
                    out(reg64) first, out(reg64) second, in(reg64) address, options(nostack),
                );
            }
            Packet([first, second])
        }
    )*};
}

loads!(load: "ld.relaxed", acquire: "ld.acquire");

/// # Safety
///
/// The address must be that of a word in the mailbox.
#[inline(always)]
unsafe fn store(address: u64, word: u64) {
    // SAFETY: as the caller promises.
    unsafe {
        asm!("st.relaxed.sys.global.u64 [{}], {};", in(reg64) address, in(reg64) word, options(nostack));
    }
}

/// In nanoseconds.
#[inline(always)]
fn now() -> u64 {
    let time;
    // SAFETY: any thread may read a special register.
    unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) time, options(nomem, nostack)) };
    time
}

/// Waits for every thread that has not ended, and returns whether that is all of them. The barrier
/// is not one that safe code can reach, so no thread can be let past it early.
#[inline(always)]
fn is_block_whole() -> bool {
    let arrived: u32;
    // SAFETY: the instruction only waits and counts.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.eq.u32 p, 0, 0; barrier.red.popc.u32 {}, 2, p; }}",
            out(reg32) arrived,
            options(nostack),
        );
    }
    arrived == thread::block_size()
}
