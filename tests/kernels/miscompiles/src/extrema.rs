//! Minima and maxima, which `ptxas` merges with each other and with their neighbours.

use core::hint::black_box;

use crate::{Input, pair};

/// The first value is the negation of a parameter.
pub fn descend(Input { scalar, .. }: Input<'_>) -> u64 {
    let (mut value, mut best) = (0_i32, 0);
    for _ in 0..3 {
        value = value.wrapping_sub(scalar as i32);
        best = best.max(value);
    }
    best as u64
}

/// The same for a minimum.
pub fn ascend(Input { a, b, scalar, .. }: Input<'_>) -> u64 {
    (scalar as i32).wrapping_neg().min(a as i32).min(b as i32) as u64
}

/// A thread's own value is negated, in each place.
pub fn negated_in_the_middle(Input { a, b, c, .. }: Input<'_>) -> u64 {
    let [x, y, z] = [a, b, c].map(|value| value as i32);
    let most = x.max(y.wrapping_neg()).max(z);
    let least = z.wrapping_neg().min(x.wrapping_neg().min(y));
    pair(most as u32, least as u32)
}

/// An absolute value is negated.
pub fn negated_absolute(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let low = (scalar as i32).wrapping_abs().wrapping_neg();
    let high = (c as i32).wrapping_abs();
    pair(
        low.max(a as i32).max(b as i32) as u32,
        high.min(a as i32).min(b as i32) as u32,
    )
}

/// Operands of 16 bits.
pub fn negated_halves(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let most = (scalar as i16).wrapping_neg().max(a as i16).max(b as i16);
    let least = (a as i16).min((c as i16).wrapping_neg()).min(b as i16);
    pair(most as u32, least as u32)
}

/// Operands of 8 bits, widened before the negation.
pub fn negated_bytes(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let most = (-i32::from(scalar as i8)).max(a as i32).max(b as i32);
    let least = (a as i8).min((c as i8).wrapping_neg()).min(b as i8);
    pair(most as u32, least as u32)
}

/// Unsigned operands.
pub fn negated_unsigned(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let most = scalar.wrapping_neg().max(a as u32).max(b as u32);
    pair(
        most,
        (a as u32).min((c as u32).wrapping_neg()).min(b as u32),
    )
}

/// Operands of 64 bits, and the low half of a 64-bit negation.
pub fn negated_wide(Input { a, b, c, .. }: Input<'_>) -> u64 {
    let negated = (c as i64).wrapping_neg();
    let low = (a as i32).max(negated as i32).max(b as i32);
    (negated.max(a as i64).max(b as i64) ^ i64::from(low)) as u64
}

/// LLVM cannot see the negation, and `ptxas` can.
pub fn negated_through_memory(Input { a, b, c, .. }: Input<'_>) -> u64 {
    (a as i32)
        .max(black_box((c as i32).wrapping_neg()))
        .max(b as i32) as u64
}

/// `ptxas` unrolls the loop, and so finds two maxima in a row.
pub fn negated_in_a_loop(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let values = table.iter().skip(a as usize % 64).take(b as usize % 23);
    values.fold(i32::MIN, |best, &value| {
        best.max((value as i32).wrapping_neg())
    }) as u64
}

/// A 16-bit extreme beside a comparison of its operands or of its result.
pub fn halves_with_their_order(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let (x, y) = (a as i16, b as i16);
    let (least, most) = (x.min(y), (c as u16).max(scalar as u16));
    let first = if x < y { c } else { !c };
    let second = if (a as u16).min(4) == black_box(4) {
        7
    } else {
        9
    };
    first
        ^ pair(
            least as u32,
            u32::from(most) << u32::from(most == scalar as u16),
        )
        ^ second
}

/// An unsigned maximum feeds a signed minimum.
pub fn mixed_signedness(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let value = (scalar << 26 | 24).max(a as u32 & 3);
    pair(
        (value as i32).min(0) as u32,
        ((b as i32).max(0) as u32).min(c as u32),
    )
}
