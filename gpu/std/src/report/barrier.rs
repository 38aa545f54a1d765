//! Ends a block whose thread has panicked, at its next barrier.
//!
//! The other threads would go on with what that one never wrote, and could loop or wait for ever.

#![allow(unsafe_code)]

use super::record::{exit, is_claimed};
use crate::thread;

/// The builder puts this in the place of each barrier, in a kernel that can panic.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn __warpsmith_watchful_barrier() {
    if wait_and_suspect() && is_claimed() {
        exit();
    }
}

/// Waits for the block, and says whether a thread of it may have ended. Counting the threads that
/// arrive spares the caller a load from global memory.
#[inline(always)]
fn wait_and_suspect() -> bool {
    let arrived: u32;
    // SAFETY: the instruction only waits and counts.
    unsafe {
        core::arch::asm!(
            warpsmith_abi::barrier_assembly!(watching),
            out(reg32) arrived,
            options(nostack),
        );
    }
    arrived != thread::block_size()
}
