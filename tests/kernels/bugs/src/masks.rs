//! Raw kernels with wrong masks and barriers. Each runs in one block.

#![allow(unsafe_code)]

use warpsmith_std::prelude::*;

use crate::rank;

const LOW: u32 = 0xffff;

/// The value of lane `from`, as if the instruction stood on the caller's line.
#[collapse_debuginfo(yes)]
macro_rules! shuffle {
    ($mask:expr, $value:expr, $from:expr) => {{
        let inputs: [u32; 3] = [$value, $from, $mask];
        let result: u32;
        cfg_select! {
            // SAFETY: it touches only registers.
            target_os = "cuda" => unsafe {
                core::arch::asm!(
                    "shfl.sync.idx.b32 {}, {}, {}, 31, {};",
                    out(reg32) result, in(reg32) inputs[0], in(reg32) inputs[1], in(reg32) inputs[2],
                );
            }
            _ => result = inputs[0],
        }
        result
    }};
}

unsafe fn broadcast<const MENDED: bool>(x: &[u32], out: *mut u32) {
    let mask = if MENDED { u32::MAX } else { LOW };
    let first = shuffle!(mask, x[rank()], 0); // reported
    // SAFETY: the element is this thread's.
    unsafe { *out.add(rank()) = first };
}

unsafe fn next_in_half<const MENDED: bool>(x: &[u32], out: *mut u32) {
    let lane = warp::lane_id();
    if lane < 16 {
        let next = shuffle!(LOW, x[rank()], (lane + 1) % if MENDED { 16 } else { 32 }); // reported
        // SAFETY: the element is this thread's.
        unsafe { *out.add(rank()) = next }; // reported
    }
}

unsafe fn broadcast_in_half<const MENDED: bool>(x: &[u32], out: *mut u32) {
    let mut value = x[rank()];
    if warp::lane_id() < 16 {
        value = shuffle!(if MENDED { LOW } else { u32::MAX }, value, 0); // reported
    }
    // SAFETY: the element is this thread's.
    unsafe { *out.add(rank()) = value }; // reported
}

unsafe fn either_side<const MENDED: bool>(x: &[u32], out: *mut u32) {
    let value = x[rank()];
    #[cfg(target_os = "cuda")]
    // SAFETY: once mended, the barrier is one that threads may reach by different instructions.
    unsafe {
        match (MENDED, rank() < 32) {
            (false, true) => core::arch::asm!("bar.sync 0;"), // reported
            (false, false) => core::arch::asm!("barrier.sync.aligned 0;"), // reported
            (true, true) => core::arch::asm!("barrier.sync 2;"),
            (true, false) => core::arch::asm!("barrier.cta.sync 2;"),
        }
    }
    // SAFETY: the element is this thread's.
    unsafe { *out.add(rank()) = value };
}

twins! {
    unsafe
    broadcast: lane_outside_its_own_mask, lane_inside_its_own_mask;
    next_in_half: shuffle_from_outside_the_mask, shuffle_from_inside_the_mask;
    broadcast_in_half: full_mask_in_a_branch, half_mask_in_a_branch;
    either_side: aligned_barrier_on_each_side, unaligned_barrier_on_each_side;
}
