//! Indices whose narrow arithmetic wraps.

use crate::{Input, pair};

/// Two phases of an oscillator, a quarter apart.
pub fn signed_byte_wraps(Input { a, table, .. }: Input<'_>) -> u64 {
    let at = |phase: i8| table[(isize::from(phase) + 128) as usize];
    pair(at(a as i8), at((a as i8).wrapping_add(64)))
}

/// The same in 16 bits, downwards.
pub fn signed_half_wraps(Input { a, table, .. }: Input<'_>) -> u64 {
    let at = |phase: i16| table[(isize::from(phase) + 32_768) as usize];
    pair(at(a as i16), at((a as i16).wrapping_sub(20_000)))
}

/// LLVM models a flip of the sign bit as a sum.
pub fn sign_bit_flips(Input { a, table, .. }: Input<'_>) -> u64 {
    let at = |phase: i8| table[(isize::from(phase) + 128) as usize];
    pair(at(a as i8), at(a as i8 ^ i8::MIN))
}

/// The step between the indices is no constant.
pub fn indices_a_variable_apart(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let at = |phase: i8| table[(isize::from(phase) + 128) as usize];
    let (phase, step) = (a as i8, b as i8);
    pair(at(phase) ^ at(step), at(phase.wrapping_add(step)))
}

/// A flag and its opposite, each widened to 0 or -1, as in a merge without branches.
pub fn flags_as_indices(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let back = |flag: bool| table[(1 - isize::from(flag)) as usize];
    pair(back(a < b), back(a >= b))
}

/// Writes where the others read.
pub fn stores_at_wrapping_indices(Input { a, b, .. }: Input<'_>) -> u64 {
    let mut bins = [0_u8; 256];
    let place = |phase: i8| (isize::from(phase) + 128) as usize;
    bins[place(a as i8)] = 1;
    bins[place((a as i8).wrapping_add(100))] = 2;
    pair(
        bins[place((a as i8).wrapping_sub(100).wrapping_sub(56))].into(),
        bins[b as u8 as usize].into(),
    )
}

/// The sum cannot wrap, but its low byte does.
pub fn truncated_sum(Input { a, table, .. }: Input<'_>) -> u64 {
    let sum = (a as u32 & 127) + 3;
    pair(table[(isize::from(sum as i8) + 128) as usize], sum)
}

/// The distance in bytes, 256, does not fit the type of the index.
pub fn bytes_64_apart(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let index = (a as u8).min(b as u8 & 63);
    pair(table[usize::from(index)], table[usize::from(index + 64)])
}

/// Only one of two neighbouring indices is known not to wrap.
pub fn neighbours_across_a_wrap(Input { a, table, .. }: Input<'_>) -> u64 {
    let (pairs, _) = table.as_chunks::<2>();
    let index = (a as u8).min(251);
    let [near, far] = [index + 4, index.wrapping_add(5)].map(|at| pairs[usize::from(at)]);
    pair(near[1], far[0])
}

/// LLVM writes `x + 4` as `x | 4` under `x < 4`, and then computes it ahead of the branch.
pub fn sum_that_is_an_or_in_one_branch(Input { a, b, c, table, .. }: Input<'_>) -> u64 {
    let (x, base) = (a as usize & 15, b as usize & 255);
    let early = if x < 4 {
        (x + 4).wrapping_mul(c as usize)
    } else {
        1
    };
    pair(table[base] ^ early as u32, table[base + x + 4])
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
