//! Barriers in shared memory, and the named barriers of a block.
//!
//! `sm_75` has no `mbarrier`. There a barrier is a count, to which a phase's arrivals add [`PHASE`] in all.

#![allow(named_asm_labels, reason = "braces make them local in PTX")]

use super::{has_mbarrier, has_wgmma, lane, shared};

const PHASE: u32 = 32;
/// How often [`Barrier::is_over_soon`] tests. On Hopper, each test may itself wait for a while.
#[cfg(target_os = "cuda")]
const TRIES: u32 = 16;

/// An `mbarrier`. Every method needs it initialised, and used by the protocol that it was made for.
#[derive(Clone, Copy)]
pub struct Barrier(pub u32);

/// Assembly that repeats a test, which sets `over`.
macro_rules! repeat {
    ($barrier:expr, $parity:expr, $test:literal) => {
        asm_or!(
            0,
            concat!(
                "{{ .reg .pred over, more; .reg .u32 tries, count; mov.u32 tries, {tries}; AGAIN: .pragma \"nounroll\"; ",
                $test,
                " sub.u32 tries, tries, 1; setp.ne.and.u32 more, tries, 0, !over; @more bra AGAIN; selp.u32 {0}, 1, 0, over; }}"
            ),
            out(reg32), at = in(reg32) $barrier, parity = in(reg32) $parity, tries = const TRIES, options(nostack)
        )
    };
}

impl Barrier {
    /// `arrivals` is a power of two, up to 32.
    #[inline(always)]
    pub unsafe fn initialise(self, arrivals: u32) {
        // SAFETY: the caller has eight bytes there that nothing else uses.
        unsafe {
            match has_mbarrier() {
                true => {
                    ptx!("mbarrier.init.shared.b64 [{}], {};", in(reg32) self.0, in(reg32) arrivals)
                }
                false => shared::store(self.0, 0_u32),
            }
        }
    }

    /// Has the warp's first lane make one of a phase's `arrivals`.
    #[inline(always)]
    pub unsafe fn arrive_once(self, arrivals: u32) {
        // SAFETY: as the type says.
        unsafe {
            match has_mbarrier() {
                true => {
                    ptx!("{{ .reg .pred p; setp.eq.u32 p, {1}, 0; @p mbarrier.arrive.shared.b64 _, [{0}]; }}", in(reg32) self.0, in(reg32) lane())
                }
                false => ptx!(
                    "{{ .reg .pred p; setp.eq.u32 p, {1}, 0; @p red.release.cta.shared.add.u32 [{0}], {2}; }}",
                    in(reg32) self.0, in(reg32) lane(), in(reg32) PHASE / arrivals
                ),
            }
        }
    }

    /// Whether the phase of this parity is over, which only Hopper waits a little for.
    #[inline(always)]
    pub unsafe fn is_over(self, parity: u32) -> bool {
        // SAFETY: as the type says.
        let over: u32 = unsafe {
            match (has_wgmma(), has_mbarrier()) {
                (true, _) => {
                    asm_or!(0, "{{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [{1}], {2}; selp.u32 {0}, 1, 0, p; }}", out(reg32), in(reg32) self.0, in(reg32) parity, options(nostack))
                }
                (_, true) => {
                    asm_or!(0, "{{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [{1}], {2}; selp.u32 {0}, 1, 0, p; }}", out(reg32), in(reg32) self.0, in(reg32) parity, options(nostack))
                }
                _ => ((shared::acquire(self.0) / PHASE) ^ parity) & 1,
            }
        };
        over != 0
    }

    /// The same after a longer wait, which is still bounded.
    #[inline(always)]
    pub unsafe fn is_over_soon(self, parity: u32) -> bool {
        // SAFETY: as the type says.
        let over: u32 = unsafe {
            match (has_wgmma(), has_mbarrier()) {
                (true, _) => repeat!(
                    self.0,
                    parity,
                    "mbarrier.try_wait.parity.shared::cta.b64 over, [{at}], {parity};"
                ),
                (_, true) => repeat!(
                    self.0,
                    parity,
                    "mbarrier.test_wait.parity.shared.b64 over, [{at}], {parity}; @!over nanosleep.u32 32;"
                ),
                _ => repeat!(
                    self.0,
                    parity,
                    "ld.acquire.cta.shared.u32 count, [{at}]; bfe.u32 count, count, 5, 1; setp.ne.u32 over, count, {parity}; @!over nanosleep.u32 32;"
                ),
            }
        };
        over != 0
    }
}

/// A named barrier, and the threads that meet there. Every method needs them all to call it.
#[derive(Clone, Copy)]
pub struct Named {
    pub number: u32,
    pub threads: u32,
}

impl Named {
    #[inline(always)]
    pub unsafe fn sync(self) {
        // SAFETY: as the type says.
        unsafe { ptx!("barrier.sync {}, {};", in(reg32) self.number, in(reg32) self.threads) }
    }

    /// Whether it holds in any of the threads.
    #[inline(always)]
    pub unsafe fn any(self, holds: bool) -> bool {
        // SAFETY: as the type says.
        let any: u32 = unsafe {
            asm_or!(
                0,
                "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; barrier.red.or.pred p, {2}, {3}, p; selp.u32 {0}, 1, 0, p; }}",
                out(reg32), in(reg32) u32::from(holds), in(reg32) self.number, in(reg32) self.threads, options(nostack)
            )
        };
        // SAFETY: as above. The vote shows `ptxas` that a warp does not part on it.
        unsafe { super::in_all_lanes(any != 0) }
    }
}

/// Waits for every thread of the block that has not ended, and counts them.
#[inline(always)]
pub fn count_block() -> u32 {
    // SAFETY: the instruction only waits and counts, and gives all one count.
    unsafe {
        warpsmith_abi::reflect::uniform(asm_or!(
            0,
            "{{ .reg .pred here; setp.eq.u32 here, 0, 0; barrier.red.popc.u32 {0}, 0, here; }}",
            out(reg32),
            options(nostack)
        ))
    }
}
