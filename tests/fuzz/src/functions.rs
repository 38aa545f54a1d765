//! The random functions, and what they call.

#![forbid(unsafe_code)]
// Random code is full of needless steps, and of shifts too great in branches that are never taken.
#![allow(unused, unused_comparisons, arithmetic_overflow, clippy::all)]

use warpsmith_std::prelude::*;

/// A table that the compiler can see.
static STATIC: [i16; 256] = {
    let (mut table, mut i) = ([0; 256], 0);
    while i < 256 {
        table[i] = (i * 40_503) as i16;
        i += 1;
    }
    table
};

/// Rust leaves the bits of a NaN open, so all count as one.
fn one_nan_f32(x: f32) -> f32 {
    f32::from_bits(if x.is_nan() { 0x7fc0_0000 } else { x.to_bits() })
}

fn one_nan_f64(x: f64) -> f64 {
    f64::from_bits(if x.is_nan() {
        0x7ff8 << 48
    } else {
        x.to_bits()
    })
}

/// Passes values through a call.
#[inline(never)]
fn either<T>(is_first: bool, first: T, second: T) -> T {
    if is_first { first } else { second }
}

include!(concat!(env!("OUT_DIR"), "/functions.rs"));
