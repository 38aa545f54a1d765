//! Moves runs of words that a device reads or writes meanwhile, as relaxed atomics would.
//!
//! On x86-64 they move by whole lines, which takes a third off a frame. Intel and AMD promise that each
//! aligned element of a string instruction is atomic, and with AVX so is an aligned 16-byte load.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use warpsmith_abi::frames::BLANK;

pub const WORD: usize = size_of::<u64>();
/// The words in a line of the host's cache.
pub const LINE: usize = 8;

/// `to` must be as long as `from`.
pub fn store(to: &[AtomicU64], from: &[[u8; WORD]]) {
    assert_eq!(to.len(), from.len());
    // Fewer words do not repay the instruction's start.
    #[cfg(target_arch = "x86_64")]
    if to.len() >= 2 * LINE && from.as_ptr().cast::<u64>().is_aligned() {
        // SAFETY: both have this many words, and atomics may be written through a shared reference.
        return unsafe {
            std::arch::asm!(
                "rep movsq",
                inout("rdi") to.as_ptr() => _, inout("rsi") from.as_ptr() => _, inout("rcx") to.len() => _,
                options(nostack, preserves_flags),
            );
        };
    }
    (to.iter().zip(from)).for_each(|(to, from)| to.store(u64::from_ne_bytes(*from), Relaxed));
}

/// Copies up to a line's words, and returns whether any is blank.
#[inline(always)]
pub fn load(to: &mut [u8; LINE * WORD], from: &[AtomicU64]) -> bool {
    let pairs = to.as_chunks_mut().0.iter_mut().zip(from);
    pairs.fold(false, |is_blank, (to, from)| {
        let word = from.load(Relaxed);
        *to = word.to_ne_bytes();
        is_blank | (word == BLANK)
    })
}

/// Copies the lines whose bits are set in `wanted`, and returns the bits of those with a blank word.
pub fn gather(to: &mut [[u8; LINE * WORD]], from: &[[AtomicU64; LINE]], wanted: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && from.as_ptr().addr().is_multiple_of(2 * WORD) {
        // SAFETY: both conditions were just tested.
        return unsafe { gather_wide(to, from, wanted) };
    }
    bits(wanted).fold(0, |blank, line| {
        blank | u64::from(load(&mut to[line], &from[line])) << line
    })
}

/// # Safety
///
/// The processor must have AVX2, and `from` must be aligned to 16 bytes.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn gather_wide(
    to: &mut [[u8; LINE * WORD]],
    from: &[[AtomicU64; LINE]],
    wanted: u64,
) -> u64 {
    use std::arch::x86_64::{
        __m256i, _MM_HINT_T0, _mm_prefetch, _mm256_cmpeq_epi64, _mm256_movemask_epi8,
        _mm256_or_si256, _mm256_set_m128i, _mm256_set1_epi64x,
    };

    // So that all of them miss the cache at once.
    bits(wanted)
        .for_each(|line| _mm_prefetch::<_MM_HINT_T0>(from.as_ptr().wrapping_add(line).cast()));
    let (blanks, mut blank) = (_mm256_set1_epi64x(BLANK.cast_signed()), 0);
    for line in bits(wanted) {
        let (a, b, c, d);
        // SAFETY: these are the line's four aligned pairs of words.
        unsafe {
            std::arch::asm!(
                "vmovdqa {0}, [{at}]", "vmovdqa {1}, [{at} + 16]", "vmovdqa {2}, [{at} + 32]", "vmovdqa {3}, [{at} + 48]",
                out(xmm_reg) a, out(xmm_reg) b, out(xmm_reg) c, out(xmm_reg) d, at = in(reg) &from[line],
                options(nostack, preserves_flags),
            );
        }
        let halves = [_mm256_set_m128i(b, a), _mm256_set_m128i(d, c)];
        // SAFETY: both are a line of plain bytes.
        to[line] = unsafe { std::mem::transmute::<[__m256i; 2], [u8; LINE * WORD]>(halves) };
        let equal = _mm256_or_si256(
            _mm256_cmpeq_epi64(halves[0], blanks),
            _mm256_cmpeq_epi64(halves[1], blanks),
        );
        blank |= u64::from(_mm256_movemask_epi8(equal) != 0) << line;
    }
    blank
}

#[inline(always)]
fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(bit)
    })
}

/// Moves what was just written to the shared cache, where a device reads it sooner.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn offer(words: &[AtomicU64]) {
    #[cfg(target_arch = "x86_64")]
    for line in words.chunks(LINE) {
        // SAFETY: it is only a hint, and does nothing on a processor that lacks it.
        unsafe {
            std::arch::asm!("cldemote [{}]", in(reg) line.as_ptr(), options(nostack, preserves_flags));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gather_copies_the_wanted_lines_and_finds_a_blank_in_any_word() {
        const WANTED: u64 = 0xdfff_ffff_ffff_7ffd;
        let words = Vec::from_iter((1..=65 * LINE as u64).map(AtomicU64::new));
        // One of the two is aligned for wide loads.
        for (start, at) in (0..2).flat_map(|start| (0..64 * LINE).map(move |at| (start, at))) {
            let from = &words[start..][..64 * LINE];
            let (old, mut to) = (from[at].swap(BLANK, Relaxed), [[0; LINE * WORD]; 64]);
            let blank = gather(&mut to, from.as_chunks().0, WANTED);
            assert_eq!(blank, WANTED & 1 << (at / LINE), "a blank at {at}");
            for (index, word) in to.as_flattened().as_chunks().0.iter().enumerate() {
                let expected = from[index].load(Relaxed) * (WANTED >> (index / LINE) & 1);
                assert_eq!(u64::from_ne_bytes(*word), expected, "word {index}");
            }
            from[at].store(old, Relaxed);
        }
    }
}
