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
