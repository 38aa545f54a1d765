//! Conversions, copies, atomics and constants that LLVM's back end lowers with code of its own.

use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Input, pair};

/// Only one bit of a conversion's result is used.
pub fn low_bit_of_a_float(Input { a, .. }: Input<'_>) -> u64 {
    let value = f32::from(a as i8) / 2.0;
    pair(
        (value as u8 & 1 == 1).into(),
        (value as i32 & 1 != 0).into(),
    )
}

/// 128 bytes move up or down within one array.
pub fn overlapping_copy(Input { a, b, c, table, .. }: Input<'_>) -> u64 {
    let mut words: [u32; 40] = core::array::from_fn(|i| table[i]);
    let (from, to) = (a as usize % 8, b as usize % 8);
    let block: [u32; 32] = *words[from..].first_chunk().unwrap_or(&[0; 32]);
    words[to..to + 32].copy_from_slice(&block);
    words.copy_within(to..to + 32, c as usize % 8);
    pair(words[9], words[31])
}

/// Atomics change a thread's own copy of what all threads share.
pub fn atomics_in_a_copy(
    Input {
        a,
        b,
        c,
        scalar,
        table,
    }: Input<'_>,
) -> u64 {
    let cells = [scalar, table[0], table[1]].map(AtomicU32::new);
    let old = cells[a as usize % 3].fetch_max(b as u32, Relaxed);
    pair(old, cells[c as usize % 3].load(Relaxed))
}

/// Constants of over 64 bits, and fields behind padding.
pub fn wide_statics(Input { a, b, c, .. }: Input<'_>) -> u64 {
    static ROWS: [(u8, Option<u128>, [u32; 3], i8); 2] = [
        (1, Some(1 << 64 | 5), [2, 3, 4], -6),
        (7, Some(u128::MAX >> 3), [8, 9, 10], 11),
    ];
    let (first, wide, words, last) = black_box(&ROWS)[a as usize % 2];
    let wide = wide.unwrap_or(0) >> (b % 128);
    wide as u64 ^ pair(words[c as usize % 3] + u32::from(first), last as u32)
}

/// Neighbouring bytes are loaded as one word, and compared with their signs.
pub fn byte_lanes(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let [x, y] = [a, b].map(|at| table[at as usize % 512].to_le_bytes().map(u8::cast_signed));
    let lanes: [i8; 4] =
        core::array::from_fn(|i| if x[i] > y[3 - i] { x[i] >> 2 } else { y[i] / 3 });
    pair(
        u32::from_le_bytes(lanes.map(i8::cast_unsigned)),
        i32::from(x[1]) as u32,
    )
}

/// A flag becomes -1.0.
pub fn signed_flag_to_float(Input { a, b, c, .. }: Input<'_>) -> u64 {
    pair(
        (-i32::from(a < b) as f32).to_bits(),
        (f64::from(-i8::from(b < c)).to_bits() >> 32) as u32,
    )
}

/// One branch has an address that is only a number, and the other has one in global memory.
pub fn address_from_a_number(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let [first, second] = [a, b].map(|index| index as usize % 4);
    let address = if a & 4 == 0 {
        // It keeps the branch from becoming a choice.
        black_box(a);
        core::ptr::without_provenance::<[u32; 3]>(8).wrapping_add(first).cast()
    } else {
        table.as_ptr().wrapping_add(first).wrapping_byte_add(second & 2)
    };
    u64::from(address == table.as_ptr().wrapping_add(second))
}
