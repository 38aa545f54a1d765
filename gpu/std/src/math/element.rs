//! Floats that are stored in 8, 16 or 32 bits, and computed in 32.

#![allow(unsafe_code)]

use bytemuck::Pod;
use half::{bf16, f16};
use warpsmith_abi::{e4m3, e5m2};

/// An element that a generic kernel computes with in `f32`: [`e4m3`], [`e5m2`], [`f16`](struct@f16),
/// [`bf16`] or `f32`.
///
/// The conversions give the bits of the type's own `to_f32` and `from_f32`, NaN payloads aside.
///
/// ```
/// use warpsmith_std::{bf16, math::Float};
///
/// fn double<T: Float>(x: T) -> T {
///     T::narrow(2.0 * x.widen())
/// }
/// assert_eq!(double(bf16::ONE).widen(), 2.0);
/// ```
pub trait Float: Pod {
    /// The same number as an `f32`.
    fn widen(self) -> f32;
    /// The nearest element, with ties to even. A value that is too large becomes infinite, or in 8 bits the
    /// nearest finite one.
    fn narrow(value: f32) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }
}

impl Float for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        // SAFETY: the instruction only converts a register.
        unsafe {
            asm_or!(self.to_f32(), "cvt.f32.f16 {}, {};", out(reg32), in(reg16) self.to_bits(), options(pure, nomem, nostack))
        }
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        // SAFETY: the instruction only converts a register.
        Self::from_bits(unsafe {
            asm_or!(Self::from_f32(value).to_bits(), "cvt.rn.f16.f32 {}, {};", out(reg16), in(reg32) value, options(pure, nomem, nostack))
        })
    }
}

/// A `bf16` is the upper half of an `f32`. `sm_75` has no instruction that rounds to one.
impl Float for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        let bits = self.to_bits();
        // SAFETY: it only moves a register. A shift would take two instructions for the upper half of a pair.
        unsafe {
            asm_or!(f32::from_bits(u32::from(bits) << 16), "mov.b32 {}, {{0, {}}};", out(reg32), in(reg16) bits, options(pure, nomem, nostack))
        }
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        #[cfg(target_os = "cuda")]
        if warpsmith_abi::reflect::architecture() >= 80 {
            let bits;
            // SAFETY: the instruction only converts a register, and this architecture has it.
            unsafe {
                core::arch::asm!(
                    "cvt.rn.bf16.f32 {}, {};",
                    out(reg16) bits,
                    in(reg32) value,
                    options(pure, nomem, nostack),
                );
            }
            return Self::from_bits(bits);
        }
        round_to_bf16(value)
    }
}

#[inline(always)]
pub(super) fn round_to_bf16(value: f32) -> bf16 {
    const QUIET: u32 = 1 << 22;
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    // Rounding would carry some NaNs into an infinity or a zero.
    let bits = if value.is_nan() {
        bits | QUIET
    } else {
        rounded
    };
    bf16::from_bits((bits >> 16) as u16)
}

macro_rules! bytes {
    ($($byte:ident),*) => {$(
        impl Float for $byte {
            #[inline(always)]
            fn widen(self) -> f32 {
                self.to_f32()
            }

            #[inline(always)]
            fn narrow(value: f32) -> Self {
                Self::from_f32(value)
            }
        }
    )*};
}

bytes!(e4m3, e5m2);
