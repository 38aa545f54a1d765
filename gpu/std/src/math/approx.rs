//! The GPU's approximate instructions: quicker than [`GpuFloat`], and less accurate.
//!
//! Results are held to NVIDIA's bounds, and not to bits: a GPU, the emulator and the host each
//! give their own. Except in [`tanh`], a subnormal argument or result counts as zero.

#![allow(unsafe_code)]

use core::f32::consts::{LN_2, LOG2_E};

#[cfg(any(doc, not(target_os = "cuda")))]
use super::GpuFloat;

/// What `.ftz` does to an instruction's operands and result.
#[cfg(not(target_os = "cuda"))]
fn flush(x: f32) -> f32 {
    if x.is_subnormal() { 0.0 * x } else { x }
}

macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident($($arg:ident),*) = $opcode:literal, on the host $host:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name($($arg: f32),*) -> f32 {
            // SAFETY: the instruction only computes with registers.
            unsafe {
                asm_or!(
                    $host,
                    concat!($opcode, " {}", $(", {", stringify!($arg), "}",)* ";"),
                    out(reg32), $($arg = in(reg32) $arg,)* options(pure, nomem, nostack)
                )
            }
        }
    )*};
}

instructions! {
    /// `2^x`, within 2 ULP of the correctly rounded result.
    exp2(x) = "ex2.approx.ftz.f32", on the host flush(GpuFloat::exp2(x));
    /// The logarithm to base 2, within 2^-22: absolute for `x` from 0.5 to 2, and relative elsewhere.
    log2(x) = "lg2.approx.ftz.f32", on the host GpuFloat::log2(flush(x));
    /// The sine, within 2^-20.5 (absolute) for `|x|` up to 2π, and 2^-14.7 up to 100π.
    sin(x) = "sin.approx.ftz.f32", on the host GpuFloat::sin(flush(x));
    /// The cosine, within 2^-20.5 (absolute) for `|x|` up to 2π, and 2^-14.7 up to 100π.
    cos(x) = "cos.approx.ftz.f32", on the host GpuFloat::cos(x);
    /// The hyperbolic tangent, within 2^-11 (relative).
    tanh(x) = "tanh.approx.f32", on the host GpuFloat::tanh(x);
    /// The square root, within 2^-23 (relative).
    sqrt(x) = "sqrt.approx.ftz.f32", on the host GpuFloat::sqrt(flush(x));
    /// `1 / sqrt(x)`, within 2^-22.9 (relative).
    rsqrt(x) = "rsqrt.approx.ftz.f32", on the host (1.0 / GpuFloat::sqrt(f64::from(flush(x)))) as f32;
    /// `1 / x`, within 1 ULP.
    recip(x) = "rcp.approx.ftz.f32", on the host flush(1.0 / flush(x));
    /// `x / y`, within 2 ULP for `|y|` up to 2^126. Above that, a finite `x` gives zero.
    div(x, y) = "div.approx.ftz.f32", on the host flush(flush(x) * recip(y));
}

/// `e^x`, within `2 + 1.173 * |x|` ULP of the correctly rounded result.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

/// The natural logarithm, within 2^-21.41 (absolute) for `x` from 0.5 to 2, and 3 ULP elsewhere.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}
