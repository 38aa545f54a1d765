//! The device's half of [`warpsmith_abi::frames`].
//!
//! A frame passes through shared memory in both directions. The block's last thread is the *clerk*,
//! which watches the seals and the clock. Each other thread polls one packet of data.

use core::arch::asm;
use core::hint::select_unpredictable;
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
            // Worked out while there is nothing else to do.
            let reply = opaque(address + (mailbox.reply(frame) + server.rank * WIDE_ACCESS) as u64);
            if !all_agree(server.poll(frame, &term)) {
                break;
            }
            server.read_rest(frame);
            body(server.request.cast(), server.reply.cast());
            // After a panic, no part of the frame may reach the host.
            if !is_block_whole() {
                return;
            }
            server.send(frame, reply);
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

    /// Takes over from the last launch. The verdict is then the first frame, unless that launch
    /// broke off.
    #[inline(always)]
    unsafe fn begin(&self) -> Term {
        // SAFETY: passed on from `run`.
        unsafe {
            let mut index = self.rank;
            while index < self.mailbox.reply_bytes() / WIDE_ACCESS {
                self.reply.add(index).write(Packet([0; 2]));
                index += self.threads;
            }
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

    /// Returns when this thread's packet is in shared memory, or the clerk has given a verdict. It is
    /// false in the clerk if that is to stop.
    #[inline(always)]
    unsafe fn poll(&self, frame: u64, term: &Term) -> bool {
        let (is_clerk, packets) = (self.is_clerk(), self.request_packets());
        // Reads of one address take turns on the bus, so no two threads poll the same.
        let index = if is_clerk { packets } else { self.rank };
        if !is_clerk && index >= packets {
            return true;
        }
        let at = self.address + (self.mailbox.request(frame) + index * WIDE_ACCESS) as u64;
        let staged = self.verdict + ((1 + index) * WIDE_ACCESS) as u32;
        // SAFETY: passed on from `run`. The packet is part of the request, or its seal.
        unsafe {
            // A warp may converge past the loop, so the clerk must decide inside it. With no branch
            // there, a frame's last packet is a few cycles from the barrier.
            loop {
                let is_decided = self.verdict() != frame;
                let is_over = now() >= term.ends_at;
                let Packet([first, second]) = acquire(at);
                let (seal, stops) = (Seal(first), Seal(first).stops(term.launch));
                let own = select_unpredictable(
                    seal.is_of(frame),
                    frame.wrapping_add(1),
                    select_unpredictable(is_over, STOP, frame),
                );
                let verdict = select_unpredictable(stops, STOP, own);
                let decides = is_clerk & (verdict != frame);
                asm!(
                    "{{ .reg .pred stages, decides; setp.eq.u32 stages, {is_clerk}, 0; setp.ne.u32 decides, {decides}, 0;",
                    "@stages st.shared.v2.u64 [{staged}], {{{first}, {second}}};",
                    "@decides st.release.cta.shared.u64 [{at}], {verdict}; }}",
                    is_clerk = in(reg32) u32::from(is_clerk), decides = in(reg32) u32::from(decides),
                    staged = in(reg32) staged, first = in(reg64) first, second = in(reg64) second,
                    at = in(reg32) self.verdict, verdict = in(reg64) verdict,
                    options(nostack),
                );
                if decides | (!is_clerk & (is_decided | ((first != BLANK) & (second != BLANK)))) {
                    return !is_clerk | (verdict != STOP);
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

    /// `own` is where this thread's first packet goes.
    #[inline(always)]
    unsafe fn send(&self, frame: u64, own: u64) {
        let reply = self.address + self.mailbox.reply(frame) as u64;
        let (mut to, mut from) = (
            own,
            self.verdict
                + (WIDE_ACCESS + self.mailbox.request_bytes() + self.rank * WIDE_ACCESS) as u32,
        );
        let (step, end) = (
            self.threads * WIDE_ACCESS,
            self.verdict + self.mailbox.shared_bytes() as u32,
        );
        // SAFETY: passed on from `run`.
        unsafe {
            let mut is_plain = self.mailbox.output > 0;
            while from < end {
                let (first, second): (u64, u64);
                asm!(
                    "ld.shared.v2.u64 {{{first}, {second}}}, [{from}];",
                    "st.relaxed.sys.global.v2.u64 [{to}], {{{first}, {second}}};",
                    "st.shared.v2.u64 [{from}], {{{zero}, {zero}}};",
                    first = out(reg64) first, second = out(reg64) second,
                    from = in(reg32) from, to = in(reg64) to, zero = in(reg64) 0_u64,
                    options(nostack),
                );
                is_plain &= first != BLANK && second != BLANK;
                (to, from) = (to + step as u64, from + step as u32);
            }
            // The seal's fence would keep the clerk from the next frame for a trip over the bus.
            if !all_agree(is_plain) && self.is_clerk() {
                asm!(
                    "st.release.sys.global.u64 [{}], {};",
                    in(reg64) reply + self.mailbox.reply_bytes() as u64, in(reg64) frame.wrapping_add(1),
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

/// Keeps the compiler from working a value out again later.
#[inline(always)]
fn opaque(mut value: u64) -> u64 {
    // SAFETY: there is no instruction.
    unsafe { asm!("// {}", inout(reg64) value, options(nomem, nostack)) };
    value
}

/// Waits for every thread that has not ended, and returns whether that is all of them.
#[inline(always)]
fn is_block_whole() -> bool {
    all_agree(true)
}

/// The same, if each also agrees. The barrier is not one that safe code can reach, so no thread can be
/// let past it early.
#[inline(always)]
fn all_agree(agrees: bool) -> bool {
    let count: u32;
    // SAFETY: the instruction only waits and counts.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; barrier.red.popc.u32 {0}, 2, p; }}",
            out(reg32) count,
            in(reg32) u32::from(agrees),
            options(nostack),
        );
    }
    count == thread::block_size()
}
