//! The shapes of code that `ptxas` is reported to fold wrongly.

use core::hint::black_box;

use crate::{Input, pair};

/// A shift and a sum become one instruction, which takes a negation too late.
pub fn negation_shifted(Input { a, b, scalar, .. }: Input<'_>) -> u64 {
    let signed = ((a as i32).wrapping_neg() >> 5).wrapping_add(b as i32);
    pair(
        (scalar.wrapping_neg() >> 19).wrapping_sub(0x5555_5555),
        signed as u32,
    )
}

/// The same for a rotation.
pub fn negation_rotated(Input { a, b, scalar, .. }: Input<'_>) -> u64 {
    let own = (a as u32)
        .wrapping_neg()
        .rotate_right(9)
        .wrapping_add(b as u32);
    pair(scalar.wrapping_neg().rotate_left(28).wrapping_add(1), own)
}

/// The same for the low half of a wide result.
pub fn negated_product_shifted(Input { a, b, c, .. }: Input<'_>) -> u64 {
    let product = u64::from(a as u32) * u64::from(b as u32);
    let shifted = ((product as u32).wrapping_neg() >> 17) + 1;
    product ^ pair(shifted, (((c | 77) as u32).wrapping_neg() >> 3) + 1)
}

/// A test for zero is shifted in from the side.
pub fn flag_in_a_funnel(Input { a, b, c, .. }: Input<'_>) -> u64 {
    let joined = pair(b as u32, u32::from(a as u32 == 0).wrapping_neg());
    u64::from(((joined >> 7) as u32).wrapping_add(c as u32))
}

/// A funnel shift of a negation is carried around a loop.
pub fn rotations_in_a_loop(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let (mut x, mut y, mut z) = (scalar, a as u32, b as u32);
    for _ in 0..c % 8 {
        let both = z & y;
        z = z.wrapping_mul(both).wrapping_add(z);
        y = ((pair(469, x.wrapping_neg()) >> 9) as u32).wrapping_add(4);
        x = both ^ 4096;
    }
    pair(x, y)
}

/// Each iteration adds the upper half of one product.
pub fn high_products_in_a_loop(Input { a, scalar, .. }: Input<'_>) -> u64 {
    let mut sum = a as i32;
    for _ in 0..black_box(4) {
        sum = sum.wrapping_add(((i64::from(black_box(scalar) as i32) * -998_737_289) >> 32) as i32);
    }
    sum as u64
}

/// A product is taken from a constant, with a borrow into the upper half.
pub fn borrow_from_a_constant(Input { a, b, scalar, .. }: Input<'_>) -> u64 {
    let product = (scalar >> 9) * 3;
    let narrow = 0xf000_0000_f000_0000_u64.wrapping_sub(pair(31, product));
    let wide = (7_u128 << 64 | 0xf000_0000).wrapping_sub(u128::from((a >> 9) * 3));
    let flag = (5_u128 << 64).wrapping_sub(u128::from(u64::from(b == 0) << 9));
    narrow >> 32 ^ (wide >> 60) as u64 ^ ((flag >> 64) as u64) << 40
}

/// Only the carry of a sum with a shifted value is used.
pub fn carry_of_a_shift(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let narrow = (u64::from((a as u32) << 31) + u64::from(scalar)) >> 32;
    let wide = (u128::from(b << 7) + u128::from(c.wrapping_mul(3))) >> 64;
    narrow | (wide as u64) << 1 | u64::from((a << 3).overflowing_add(1 << 63).1) << 2
}

/// A signed comparison says nothing about an unsigned one inside it.
pub fn signed_then_unsigned(
    Input {
        a,
        b,
        scalar,
        table,
        ..
    }: Input<'_>,
) -> u64 {
    let x = a as u32;
    if x as i32 > scalar as i32 {
        pair(x << 11, scalar)
    } else if scalar >= x {
        pair(scalar, table[x as usize % 64])
    } else {
        pair(scalar | 345, table[b as usize % 64 + 64])
    }
}

/// A branch tells `ptxas` the value that is then complemented.
pub fn complement_where_equal(
    Input {
        a, scalar, table, ..
    }: Input<'_>,
) -> u64 {
    let x = a as u32;
    let copy = black_box(x);
    let mixed = if x == 4 {
        (scalar ^ !copy).wrapping_add(table[(!copy).leading_zeros() as usize])
    } else {
        scalar
    };
    u64::from(scalar.wrapping_mul(594).wrapping_add(mixed))
}

/// The same for a value that is subtracted.
pub fn difference_where_equal(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let x = a as u32;
    let copy = black_box(x);
    if x == 1 {
        pair(
            copy.wrapping_sub(0x8000_0000_u32.wrapping_sub(copy)),
            table[copy.wrapping_sub(i32::MAX as u32) as usize >> 24],
        )
    } else {
        b
    }
}

/// A signed shift of a negative value is compared without its sign.
pub fn arithmetic_shift_compared(Input { a, b, .. }: Input<'_>) -> u64 {
    let shifted = (a as u32 | 0xbb7d_ffd2) as i32 >> 3;
    if b as u32 | 0xc000_0000 >= shifted as u32 {
        986
    } else {
        123
    }
}

/// The negation of an absolute value is large without its sign.
pub fn negated_absolute_compared(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let negated = (scalar as i32).unsigned_abs().wrapping_neg();
    if (a as u32 & 7) < negated { b } else { c }
}

/// The zeros at the bottom of a square reach, or nearly reach, its top.
pub fn square_of_a_shift(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let square = |value: u32| value.wrapping_mul(value);
    let value = (a as u32) << 8 ^ 8;
    pair(
        square(value << 12) | b as u32 & 7,
        square((scalar << 8 ^ 8) << (14 + (c & 1))) | 1,
    )
}

/// Each shift gives the next its amount.
pub fn chained_shifts(Input { a, b, .. }: Input<'_>) -> u64 {
    let first = 52_957_u32
        .wrapping_shl(a as u32)
        .wrapping_add((b as u32).wrapping_mul(5));
    let second = 28_155_u32.wrapping_shl(first);
    u64::from(first.wrapping_shl(second).wrapping_add(65_535))
}

/// The sign of a byte fills others, of which few are kept.
pub fn sign_bytes(Input { a, b, table, .. }: Input<'_>) -> u64 {
    let [_, x, _, y] = table[a as usize % 512].to_le_bytes().map(u8::cast_signed);
    let fill = u32::from((x >> 7) as u8) + 1;
    pair(
        fill,
        u32::from(i16::from(y) as u16) ^ (b as u32).swap_bytes() & 0xff00,
    )
}

/// The least 16-bit value is its own negation.
pub fn least_half_negated(Input { a, b, .. }: Input<'_>) -> u64 {
    let x = a as i16;
    let difference = black_box(0_i16).wrapping_sub(x);
    pair(
        i32::from(difference) as u32,
        (i32::from(x.wrapping_abs()) ^ i32::from((b as i16).wrapping_neg()) << 1) as u32,
    )
}

/// A saturating difference is not undone by a sum.
pub fn saturate_and_undo(Input { a, b, .. }: Input<'_>) -> u64 {
    let (x, y) = (a as i32, b as i32);
    pair(
        x.saturating_sub(y).wrapping_add(y) as u32,
        x.saturating_add(y).wrapping_sub(y) as u32,
    )
}

/// A comparison gives all ones, which is compared again.
pub fn mask_compared(
    Input {
        a,
        b,
        c,
        scalar,
        table,
    }: Input<'_>,
) -> u64 {
    let mask = u32::from(a as u32 == scalar).wrapping_neg();
    if mask >= b as u32 {
        pair(mask, table[c as usize % 64])
    } else {
        u64::from(mask == c as u32)
    }
}

/// Counts and reversals of bits meet at the end of a branch.
pub fn bit_counts_in_branches(Input { a, b, scalar, .. }: Input<'_>) -> u64 {
    let x = a as u32;
    let value = match b % 3 {
        0 => x.reverse_bits() | 29,
        1 => (i32::MAX as u32).wrapping_sub(x.count_ones()) & scalar,
        _ => x.checked_ilog2().unwrap_or(u32::MAX),
    };
    pair(value, (!value).leading_zeros())
}

/// Fields with variable places and lengths are read and written.
pub fn bit_fields(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let (at, mask) = (b as u32, 1_u32.unbounded_shl(c as u32 % 40).wrapping_sub(1));
    let field = (a as i32).unbounded_shr(at) as u32 & mask;
    pair(
        field,
        scalar & !mask.unbounded_shl(at) | (a as u32 & mask).unbounded_shl(at),
    )
}

/// Threads that went different ways each run loops whose counts they share.
pub fn loops_after_divergence(
    Input {
        a,
        b,
        scalar,
        table,
        ..
    }: Input<'_>,
) -> u64 {
    let mut value = a as u32;
    if b % 32 == 31 {
        for i in 0..scalar % 3 {
            value ^= table[(value ^ i) as usize % 64];
        }
    }
    for i in 0..=scalar % 2 {
        for j in 0..=scalar % 5 {
            value = value.wrapping_mul(value | 0x20) ^ table[(i + j) as usize];
        }
    }
    value.into()
}

/// Only the last iteration's negation or absolute value is used.
pub fn value_after_a_loop(
    Input {
        a, b, c, scalar, ..
    }: Input<'_>,
) -> u64 {
    let (mut negated, mut absolute, mut float) = (a as i32, b as i32, f32::from(c as i16));
    for _ in 0..scalar % 7 {
        negated = negated.wrapping_neg();
        absolute = absolute.wrapping_abs().wrapping_sub(3);
        float = -float;
    }
    pair((negated ^ float as i32) as u32, absolute as u32)
}

/// The complement is used both outside and inside the branch, at each width.
pub fn complement_ahead_of_a_test(Input { a, b, c, table, .. }: Input<'_>) -> u64 {
    let (wide, word, half) = (!a, !(b as u32), !(b as u16));
    let mut mixed = wide.rotate_left(9) ^ pair(word, half.into()).wrapping_mul(c | 1);
    if a == 4 {
        mixed ^= wide & u64::from(table[c as usize % 64]);
    }
    if b as u32 == 5 {
        mixed ^= pair(
            word ^ table[c as usize % 32],
            (half & table[1] as u16).into(),
        );
    }
    mixed
}
