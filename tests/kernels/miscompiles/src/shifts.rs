//! Shifts that instruction selection rewrites.

use core::hint::black_box;

use crate::{Input, pair};

/// The amount may be large with small low bits.
pub fn guarded_right(Input { a, b, .. }: Input<'_>) -> u64 {
    if b < 64 { a >> b } else { 0 }
}

/// The guard is the other way round.
pub fn guarded_left(Input { a, b, .. }: Input<'_>) -> u64 {
    if b > 63 { 0 } else { a << b }
}

/// The guard reads 64 bits, and the shifted values have 32 and 16.
pub fn guard_wider_than_shift(Input { a, b, c, .. }: Input<'_>) -> u64 {
    let word = if b < 32 {
        (a as u32).unbounded_shr(b as u32)
    } else {
        0
    };
    let half = if c < 16 {
        (a as u16).unbounded_shl(c as u32)
    } else {
        0
    };
    pair(black_box(word), black_box(half).into())
}

/// The amount or the value has 128 bits.
pub fn guard_of_128_bits(Input { a, b, c, .. }: Input<'_>) -> u64 {
    let amount = u128::from(c & 1) << 64 | u128::from(b);
    let right = if amount < 64 { a >> amount } else { 0 };
    right
        ^ if c < 64 {
            (u128::from(a) << c) as u64
        } else {
            0
        }
}

/// The upper half of the amount is a parameter.
pub fn guarded_scalar(Input { a, b, scalar, .. }: Input<'_>) -> u64 {
    let amount = pair(scalar, b as u32);
    u32::try_from(amount)
        .ok()
        .and_then(|by| a.checked_shr(by))
        .unwrap_or(0)
}

/// A value that is known to be 0 or -1 moves into the sign bit, and is widened.
pub fn sign_to_top_of_32(Input { a, b, .. }: Input<'_>) -> u64 {
    i64::from((a as i32 >> 31).min((b as i32).signum()) << 31) as u64
}

/// The same from 16 bits to 32.
pub fn sign_to_top_of_16(Input { a, b, .. }: Input<'_>) -> u64 {
    black_box(i32::from((a as i16 >> 15).min((b as i16).signum()) << 15)) as u64
}

/// The same as a product.
pub fn sign_times_minimum(Input { a, b, .. }: Input<'_>) -> u64 {
    i64::from(
        (a as i32 >> 31)
            .min((b as i32).signum())
            .wrapping_mul(i32::MIN),
    ) as u64
}
