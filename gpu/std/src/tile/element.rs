//! The elements that are multiplied, and how results are rounded to be stored.

use bytemuck::{Pod, cast};
use half::{bf16, f16};
use warpsmith_abi::{e4m3, e5m2};

use super::arch::has_mbarrier;
use super::sealed::Sealed;
use crate::math::Float;

/// An `f32` that is rounded to 10 bits of fraction for a product. For an `Operand<tf32>`, the host passes a view of `f32`.
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Debug)]
pub enum tf32 {}

/// Which instructions multiply an element.
#[derive(Clone, Copy)]
pub enum Kind {
    Bf16,
    F16,
    Tf32,
    E4m3,
    E5m2,
    I8,
}

/// An element that the tensor cores multiply.
#[diagnostic::on_unimplemented(
    message = "the tensor cores do not multiply `{Self}`",
    note = "they take `bf16`, `f16`, `tf32`, `e4m3`, `e5m2` and `i8`. An `Operand<tf32>` takes a view of `f32`, and rounds it"
)]
pub trait Factor: Sealed + Copy + Sync + 'static {
    /// What lies in memory.
    type Stored: Pod + Sync;
    /// What products are added in: `i32` for `i8`, which wraps, and otherwise `f32`.
    type Sum: Pod;
    #[doc(hidden)]
    const KIND: Kind;
    /// `sum + a * b`, without the tensor cores.
    #[doc(hidden)]
    fn multiply_add(a: Self::Stored, b: Self::Stored, sum: Self::Sum) -> Self::Sum;
    #[doc(hidden)]
    fn add(a: Self::Sum, b: Self::Sum) -> Self::Sum;
}

/// [`bf16`] or [`f16`](struct@f16). Only these can be transposed in shared memory, or multiplied from registers.
#[diagnostic::on_unimplemented(
    message = "a tile of `{Self}` cannot be used this way round, or from registers",
    note = "only `bf16` and `f16` can. For other elements, load the right side as [columns, terms], and multiply by its `t()`"
)]
pub trait Half: Factor<Stored = Self, Sum = f32> + Float + Stores<f32> {}

impl Half for bf16 {}
impl Half for f16 {}

macro_rules! factors {
    ($($factor:ident: $kind:ident, $stored:ty => $sum:ty, $widen:expr, $multiply_add:expr, $add:expr;)*) => {$(
        impl Sealed for $factor {}

        impl Factor for $factor {
            type Stored = $stored;
            type Sum = $sum;
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn multiply_add(a: $stored, b: $stored, sum: $sum) -> $sum {
                $multiply_add($widen(a), $widen(b), sum)
            }

            #[inline(always)]
            fn add(a: $sum, b: $sum) -> $sum {
                $add(a, b)
            }
        }
    )*};
}

factors! {
    bf16: Bf16, bf16 => f32, Float::widen, crate::GpuFloat::mul_add, core::ops::Add::add;
    f16: F16, f16 => f32, Float::widen, crate::GpuFloat::mul_add, core::ops::Add::add;
    tf32: Tf32, f32 => f32, to_tf32, crate::GpuFloat::mul_add, core::ops::Add::add;
    e4m3: E4m3, e4m3 => f32, Float::widen, crate::GpuFloat::mul_add, core::ops::Add::add;
    e5m2: E5m2, e5m2 => f32, Float::widen, crate::GpuFloat::mul_add, core::ops::Add::add;
    i8: I8, i8 => i32, i32::from, multiply_add_wrapping, i32::wrapping_add;
}

#[inline(always)]
fn to_tf32(value: f32) -> f32 {
    const DROPPED: u32 = (1 << 13) - 1;
    match value.is_finite() {
        true => f32::from_bits((value.to_bits() + DROPPED.div_ceil(2)) & !DROPPED),
        false => value,
    }
}

#[inline(always)]
fn multiply_add_wrapping(a: i32, b: i32, sum: i32) -> i32 {
    sum.wrapping_add(a * b)
}

/// An element of an output that takes values of type `V`: its own type, or an `f32` that it rounds as [`Float::narrow`] does.
#[diagnostic::on_unimplemented(
    message = "an output of `{Self}` cannot take a `{V}`",
    note = "an output takes its own type, and one of floats also rounds an `f32`. Convert any other in a `map`"
)]
pub trait Stores<V>: Pod {
    #[doc(hidden)]
    fn pair(values: [V; 2]) -> [Self; 2];
}

impl<T: Pod> Stores<T> for T {
    #[inline(always)]
    fn pair(values: [T; 2]) -> [T; 2] {
        values
    }
}

macro_rules! pairs {
    ($($element:ident: $has_instruction:expr, $instruction:literal, $class:ident as $bits:ty;)*) => {$(
        impl Stores<f32> for $element {
            #[inline(always)]
            fn pair([low, high]: [f32; 2]) -> [Self; 2] {
                if !$has_instruction {
                    return [Self::narrow(low), Self::narrow(high)];
                }
                // SAFETY: the instruction only converts registers, and this architecture has it.
                cast::<$bits, _>(unsafe {
                    asm_or!(0, concat!($instruction, ".f32 {}, {}, {};"), out($class), in(reg32) high, in(reg32) low, options(pure, nomem, nostack))
                })
            }
        }
    )*};
}

pairs! {
    bf16: has_mbarrier(), "cvt.rn.bf16x2", reg32 as u32;
    f16: has_mbarrier(), "cvt.rn.f16x2", reg32 as u32;
    e4m3: super::has_wgmma(), "cvt.rn.satfinite.e4m3x2", reg16 as u16;
    e5m2: super::has_wgmma(), "cvt.rn.satfinite.e5m2x2", reg16 as u16;
}
