//! The absolute value of the least integer is negative, and the arithmetic after it must see that.

use crate::{Input, pair};

/// An absolute value is negated twice, the second time with saturation.
pub fn absolute_negated_twice(Input { a, scalar, .. }: Input<'_>) -> u64 {
    let twice = |x: i32| x.wrapping_abs().wrapping_neg().saturating_neg() as u32;
    pair(twice(a as i32), twice(scalar as i32))
}

/// The same in 64 bits, as the saturating absolute value of one that wrapped.
pub fn absolute_of_an_absolute(Input { a, .. }: Input<'_>) -> u64 {
    (a as i64).wrapping_abs().saturating_abs() as u64
}

/// A sum's test for overflow looks at the sign of its second term.
pub fn absolute_in_checked_sums(Input { a, b, c, .. }: Input<'_>) -> u64 {
    let half = (a as i16).saturating_sub((b as i16).wrapping_abs());
    let word = (a as i32).checked_add((b as i32).wrapping_abs());
    let long = (c as i64).saturating_add((b as i64).wrapping_abs());
    pair(half as u32, word.unwrap_or(77) as u32) ^ long as u64
}
