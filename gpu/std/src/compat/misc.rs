//! The architecture, the clock, and the debugger's breakpoint.

#![allow(unsafe_code)]

#[doc(inline)]
pub use warpsmith_abi::reflect::{architecture, is_architecture_specific};

/// The multiprocessor's count of clock cycles. On the host it is 0.
#[inline(always)]
pub fn clock() -> u64 {
    // SAFETY: any thread may read a special register. Without `nomem`, the accesses that
    // are being timed stay on their side of it.
    unsafe { asm_or!(0, "mov.u64 {}, %clock64;", out(reg64), options(nostack)) }
}

/// Stops in the debugger. Without one, it ends the launch with an error. On the host it does nothing.
#[inline(always)]
pub fn breakpoint() {
    #[cfg(target_os = "cuda")]
    // SAFETY: the instruction touches no memory.
    unsafe {
        core::arch::asm!("brkpt;", options(nostack));
    }
}
