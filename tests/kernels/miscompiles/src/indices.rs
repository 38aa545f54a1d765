//! Indices whose narrow arithmetic wraps. `black_box` keeps LLVM from computing them in 64 bits.

use core::hint::black_box;

use crate::{Input, pair};

/// Two phases of an oscillator, a quarter apart.
pub fn signed_byte_wraps(Input { a, table, .. }: Input<'_>) -> u64 {
    let at = |phase: i8| table[(isize::from(phase) + 128) as usize];
    let phase = black_box(a as i8);
    pair(at(phase), at(phase.wrapping_add(64)))
}

/// The same in 16 bits, downwards.
pub fn signed_half_wraps(Input { a, table, .. }: Input<'_>) -> u64 {
    let at = |phase: i16| table[(isize::from(phase) + 32_768) as usize];
    let phase = black_box(a as i16);
    pair(at(phase), at(phase.wrapping_sub(20_000)))
}

/// LLVM models a flip of the sign bit as a sum.
pub fn sign_bit_flips(Input { a, table, .. }: Input<'_>) -> u64 {
    let at = |phase: i8| table[(isize::from(phase) + 128) as usize];
    let phase = black_box(a as i8);
    pair(at(phase), at(phase ^ i8::MIN))
}

/// The step between the indices is no constant.
pub fn indices_a_variable_apart(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let at = |phase: i8| table[(isize::from(phase) + 128) as usize];
    let (phase, step) = black_box((a as i8, b as i8));
    pair(at(phase) ^ at(step), at(phase.wrapping_add(step)))
}

/// A flag and its opposite, each widened to 0 or -1, as in a merge without branches.
pub fn flags_as_indices(Input { a, table, .. }: Input<'_>) -> u64 {
    let back = |flag: bool| table[(1 - isize::from(flag)) as usize];
    let flag = black_box(a as u8) & 1 == 1;
    pair(back(flag), back(!flag))
}

/// Writes where the others read.
pub fn stores_at_wrapping_indices(Input { a, b, .. }: Input<'_>) -> u64 {
    let mut bins = [0_u8; 256];
    let place = |phase: i8| (isize::from(phase) + 128) as usize;
    let phase = black_box(a as i8);
    bins[place(phase)] = 1;
    bins[place(phase.wrapping_add(100))] = 2;
    black_box(&bins).iter().fold(b, |hash, &bin| {
        hash.wrapping_mul(3).wrapping_add(bin.into())
    })
}

/// The sum cannot wrap, but its low byte does.
pub fn truncated_sum(Input { a, table, .. }: Input<'_>) -> u64 {
    let sum = (black_box(a as u32) & 127) + 3;
    let low = sum as i8;
    pair(
        table[(isize::from(low) + 128) as usize],
        sum ^ u32::from(black_box(low) as u8) << 8,
    )
}

/// The distance in bytes, 256, does not fit the type of the index.
pub fn bytes_64_apart(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let base = black_box(a as u8) & 31;
    let step = black_box(b as u8);
    let (Some(first), Some(second)) = (base.checked_add(step), (base + 64).checked_add(step))
    else {
        return 0;
    };
    pair(table[usize::from(first)], table[usize::from(second)])
}

/// Only one of two neighbouring indices is known not to wrap.
pub fn neighbours_across_a_wrap(Input { a, table, .. }: Input<'_>) -> u64 {
    let (pairs, _) = table.as_chunks::<2>();
    let index = black_box(a as u8);
    let Some(last) = index.checked_add(4) else {
        return 0;
    };
    pair(
        pairs[usize::from(index.wrapping_add(5))][0],
        pairs[usize::from(last)][0],
    )
}

/// LLVM writes `high + low` as an `or` under `low < 16`, and then computes it ahead of the branch.
pub fn sum_that_is_an_or_in_one_branch(Input { a, b, c, table, .. }: Input<'_>) -> u64 {
    let (high, low, base) = black_box((a as usize, b as usize, c as usize));
    let (high, low, base) = ((high & 15) << 4, low & 127, base & 255);
    let first = table[base];
    let early = if low < 16 {
        black_box(base.wrapping_add((high + low) * 3))
    } else {
        1
    };
    pair(first ^ early as u32, table[base + high + low])
}

/// Only some bits of the constant can become an offset.
pub fn xor_with_low_bits(Input { a, table, .. }: Input<'_>) -> u64 {
    let index = (a as usize & 255) << 2;
    pair(table[index ^ 7], table[index ^ 0x403])
}

/// The merge steps back by a flag and by its opposite.
pub fn stable_sort_of_32(Input { a, b, .. }: Input<'_>) -> u64 {
    let mut values: [u16; 32] =
        core::array::from_fn(|i| (a.rotate_left(i as u32 * 7) ^ b >> i) as u16);
    values.sort();
    values.iter().fold(0, |hash, &value| {
        hash.wrapping_mul(31).wrapping_add(value.into())
    })
}
