//! One function for each instruction. An address in shared memory is a `u32`.

#![cfg_attr(
    not(target_os = "cuda"),
    allow(
        clippy::if_same_then_else,
        clippy::single_match,
        reason = "the instructions are left out here"
    )
)]

/// As `asm!`, and as `unsafe`. The host runs no pipeline, so there it is nothing.
macro_rules! ptx {
    ($($all:tt)*) => {{
        #[cfg(target_os = "cuda")]
        core::arch::asm!($($all)*, options(nostack));
    }};
}

pub mod barrier;
pub mod copy;
pub mod mma;
pub mod shared;
pub mod wgmma;

use bytemuck::Pod;
use warpsmith_abi::reflect::{architecture, is_architecture_specific};

use crate::{thread, words};

/// Whether this code is compiled for Hopper's `wgmma`. It compiles to a constant.
///
/// A thread then has 232 registers and a block 227 KiB of shared memory. Elsewhere they have 168, and as little as 99 KiB,
/// so a pipeline may want smaller tiles there.
#[inline(always)]
pub fn has_wgmma() -> bool {
    is_architecture_specific() && architecture() == 90
}

/// Whether it has `mbarrier`, `cp.async`, and `mma.sync` of every type that a product needs.
#[inline(always)]
pub fn has_mbarrier() -> bool {
    architecture() >= 80
}

#[inline(always)]
pub fn lane() -> u32 {
    thread::thread_idx_x() % 32
}

/// Waits for the whole warp.
#[inline(always)]
pub unsafe fn sync_warp() {
    // SAFETY: the caller has every lane get here.
    unsafe { ptx!("bar.warp.sync -1;") }
}

/// Whether it holds in every lane, which must all get here.
#[inline(always)]
pub unsafe fn in_all_lanes(holds: bool) -> bool {
    // SAFETY: as the caller promises.
    let all: u32 = unsafe {
        asm_or!(0, "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.all.pred p, p, -1; selp.u32 {0}, 1, 0, p; }}", out(reg32), in(reg32) u32::from(holds), options(nomem, nostack))
    };
    // SAFETY: no caller lets it decide whether several warps meet, unless they all have one answer.
    unsafe { warpsmith_abi::reflect::uniform(all) != 0 }
}

/// The value of one lane. The builder checks that all get here.
#[inline(always)]
pub fn shuffle<T: Pod>(value: T, lane: u32) -> T {
    // SAFETY: it only moves registers.
    words::join(|word| unsafe {
        asm_or!(0, "shfl.sync.idx.b32 {}, {}, {}, 31, -1;", out(reg32), in(reg32) words::get(&value, word), in(reg32) lane, options(nomem, nostack))
    })
}

/// The same for the lane whose number differs from this one's in these bits.
#[inline(always)]
pub fn shuffle_xor<T: Pod>(value: T, bits: u32) -> T {
    // SAFETY: it only moves registers.
    words::join(|word| unsafe {
        asm_or!(0, "shfl.sync.bfly.b32 {}, {}, {}, 31, -1;", out(reg32), in(reg32) words::get(&value, word), in(reg32) bits, options(nomem, nostack))
    })
}

/// Ends this thread.
#[inline(always)]
pub unsafe fn exit() -> ! {
    cfg_select! {
        // SAFETY: the caller has left nothing in flight, and no thread waiting for this one.
        target_os = "cuda" => unsafe { core::arch::asm!("exit;", options(noreturn, nostack)) },
        _ => unreachable!("the host runs no pipeline"),
    }
}
