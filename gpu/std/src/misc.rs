//! The architecture, the clock, and the debugger's breakpoint.

#![allow(unsafe_code)]

#[doc(inline)]
pub use warpsmith_abi::reflect::architecture;

/// The multiprocessor's count of clock cycles. On the host it is 0.
#[inline(always)]
pub fn clock() -> u64 {
    cfg_select! {
        target_os = "cuda" => {
            let cycles;
            // SAFETY: any thread may read a special register. Without `nomem`, the accesses that
            // are being timed stay on their side of it.
            unsafe { core::arch::asm!("mov.u64 {}, %clock64;", out(reg64) cycles, options(nostack)) };
            cycles
        }
        _ => 0,
    }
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
