//! Raw kernels that go astray in memory. Each runs in four blocks.

#![allow(unsafe_code)]

use warpsmith_std::prelude::*;

use crate::{LEN, index};

unsafe fn shift_up<const MENDED: bool>(x: &[u32], out: *mut u32) {
    if index() + usize::from(MENDED) < LEN {
        // SAFETY: once mended, the element exists and is this thread's.
        unsafe { *out.add(index() + 1) = x[index()] }; // reported
    }
}

unsafe fn shift_down<const MENDED: bool>(x: &[u32], out: *mut u32) {
    if !MENDED || index() > 0 {
        // SAFETY: once mended, the element exists and is this thread's.
        unsafe { *out.add(index()).sub(1) = x[index()] }; // reported
    }
}

/// `x` is the start of a longer buffer.
unsafe fn next<const MENDED: bool>(x: &[u32], out: *mut u32) {
    if index() + usize::from(MENDED) < x.len() {
        // SAFETY: once mended, the element exists.
        let next = unsafe { *x.as_ptr().add(index() + 1) }; // reported
        // SAFETY: the element is this thread's.
        unsafe { *out.add(index()) = next };
    }
}

unsafe fn pairs<const MENDED: bool>(x: &[u32], out: *mut u32) {
    if index() % 2 == usize::from(!MENDED) && index() + 1 < LEN {
        // SAFETY: once mended, the pair is aligned and is this thread's.
        unsafe { *out.add(index()).cast::<u64>() = u64::from(x[index()]) * 0x1_0000_0001 }; // reported
    }
}

#[inline(never)]
unsafe fn add_to(total: *mut u32, value: u32) {
    // SAFETY: as the caller promises.
    unsafe { *total += value }; // reported
}

unsafe fn accumulate<const MENDED: bool>(x: &[u32], out: *mut u32) {
    let own = if MENDED { index() } else { crate::rank() };
    // SAFETY: once mended, the element is this thread's.
    unsafe { add_to(out.add(own), x[index()]) };
}

twins! {
    unsafe
    shift_up: write_past_the_end, write_up_to_the_end;
    shift_down: write_before_the_start, write_from_the_start;
    next: read_past_a_view, read_within_a_view;
    pairs: misaligned_pair, aligned_pair;
    accumulate: race_in_a_call, no_race_in_a_call;
}
