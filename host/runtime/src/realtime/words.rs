//! Moves runs of words that a device reads or writes meanwhile, as relaxed atomics would.
//!
//! On x86-64 a string instruction moves whole lines at once, which takes a fifth off a frame. Each of
//! its aligned elements is atomic, and it keeps its place among other instructions.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub const WORD: usize = size_of::<u64>();

/// `to` must be as long as `from`.
pub fn store(to: &[AtomicU64], from: &[[u8; WORD]]) {
    assert_eq!(to.len(), from.len());
    // SAFETY: both have this many words, and atomics may be written through a shared reference.
    if !unsafe {
        try_copy(
            to.as_ptr().cast_mut().cast(),
            from.as_ptr().cast(),
            to.len(),
        )
    } {
        (to.iter().zip(from)).for_each(|(to, from)| to.store(u64::from_ne_bytes(*from), Relaxed));
    }
}

/// `to` must be as long as `from`.
pub fn load(to: &mut [[u8; WORD]], from: &[AtomicU64]) {
    assert_eq!(to.len(), from.len());
    // SAFETY: both have this many words.
    if !unsafe { try_copy(to.as_mut_ptr().cast(), from.as_ptr().cast(), to.len()) } {
        (to.iter_mut().zip(from)).for_each(|(to, from)| *to = from.load(Relaxed).to_ne_bytes());
    }
}

/// Moves what was just written to the shared cache, where a device reads it sooner.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn offer(words: &[AtomicU64]) {
    #[cfg(target_arch = "x86_64")]
    for line in words.chunks(64 / WORD) {
        // SAFETY: it is only a hint, and does nothing on a processor that lacks it.
        unsafe {
            std::arch::asm!("cldemote [{}]", in(reg) line.as_ptr(), options(nostack, preserves_flags));
        }
    }
}

/// Returns whether it could copy with a string instruction.
///
/// # Safety
///
/// Both must be valid for `len` words, and not overlap.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
unsafe fn try_copy(to: *mut u64, from: *const u64, len: usize) -> bool {
    /// Fewer than this do not repay the instruction's start.
    #[cfg(target_arch = "x86_64")]
    const LEAST: usize = 16;
    #[cfg(target_arch = "x86_64")]
    if len >= LEAST && to.is_aligned() && from.is_aligned() {
        // SAFETY: as the caller promises.
        unsafe {
            std::arch::asm!(
                "rep movsq",
                inout("rdi") to => _, inout("rsi") from => _, inout("rcx") len => _,
                options(nostack, preserves_flags),
            );
        }
        return true;
    }
    false
}
