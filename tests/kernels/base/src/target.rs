//! Kernels that tell what they run on.

use warpsmith_std::misc;
use warpsmith_std::prelude::*;

/// Sets every element to the architecture that its PTX was finished for.
#[kernel]
pub fn architecture(out: Out<u32>) {
    out.indices().map(|_| misc::architecture()).store(out);
}

/// Sets each element to the multiprocessor of the thread that owns it.
#[kernel]
pub fn multiprocessor(out: Out<u32>) {
    out.indices().map(|_| smid()).store(out);
}

#[allow(unsafe_code)]
fn smid() -> u32 {
    cfg_select! {
        target_os = "cuda" => {
            let id;
            // SAFETY: it only reads a special register.
            unsafe { core::arch::asm!("mov.u32 {}, %smid;", out(reg32) id, options(nomem, nostack)) };
            id
        }
        _ => 0,
    }
}

/// Sets every element to 1 if its PTX is for one architecture alone, and otherwise to 0.
#[kernel]
pub fn is_specific(out: Out<u32>) {
    let answer = misc::is_architecture_specific().into();
    out.indices().map(|_| answer).store(out);
}

/// Sets every element to 7, but only on Hopper.
#[kernel(target = "sm_90a")]
pub fn hopper_alone(out: Out<u32>) {
    out.indices().map(|_| 7).store(out);
}

/// Sums the threads' numbers, with an instruction that Turing lacks.
///
/// # Safety
///
/// The launch is of one whole warp, and `sum` has an element.
#[kernel(target = "sm_80")]
#[allow(unsafe_code)]
pub unsafe fn sum_of_lanes(sum: *mut u32) {
    let lane = thread::thread_idx_x();
    let total = cfg_select! {
        target_os = "cuda" => {{
            let total;
            // SAFETY: all 32 lanes run it.
            unsafe { core::arch::asm!("redux.sync.add.u32 {}, {}, -1;", out(reg32) total, in(reg32) lane, options(nostack)) };
            total
        }}
        _ => lane,
    };
    if lane == 0 {
        // SAFETY: as the caller promises, and no other thread writes it.
        unsafe { *sum = total };
    }
}
