//! The 8-bit floats of the Open Compute Project, which are CUDA's too.
//!
//! They are here so that the runtime and the test kit can name them as elements.

#![allow(unsafe_code)]

use core::cmp::Ordering;
use core::fmt;
use core::ops::Neg;

use bytemuck::{Pod, Zeroable};

const SIGN: u8 = 0x80;
/// A NaN of both formats, and the one that the hardware's conversions give.
const NAN: u8 = 0x7f;
/// The bits of an `f32` below its exponent.
const F32_FRACTION: u32 = f32::MANTISSA_DIGITS - 1;

/// The first architecture whose conversions PTX 7.8 can name. Those of `sm_89` need PTX 8.1.
#[cfg(target_os = "cuda")]
const HAS_CONVERSIONS: u32 = 90;

/// Converts in software. No step has a subnormal `f32` that matters, so flushing those changes nothing.
#[derive(Clone, Copy)]
struct Format {
    /// The bits below the exponent.
    fraction: u32,
    /// The bits of the greatest finite value.
    max: u8,
}

impl Format {
    /// The bits of the `f32` that has this format's biased exponent, and no fraction.
    #[inline(always)]
    const fn power(self, exponent: u32) -> u32 {
        let bias = (1 << (6 - self.fraction)) - 1;
        (exponent + 127 - bias) << F32_FRACTION
    }

    /// The bits of a normal magnitude as an `f32`.
    #[inline(always)]
    const fn normal(self, magnitude: u8) -> u32 {
        ((magnitude as u32) << (F32_FRACTION - self.fraction)) + self.power(0)
    }

    /// The `f32` whose last place is worth the least subnormal. A subnormal's bits count up from it.
    #[inline(always)]
    const fn origin(self) -> f32 {
        f32::from_bits(self.power(1 + F32_FRACTION - self.fraction))
    }

    #[inline(always)]
    fn widen(self, bits: u8) -> f32 {
        let (magnitude, origin) = (bits & !SIGN, self.origin());
        let wide = if magnitude >> self.fraction == 0 {
            f32::from_bits(origin.to_bits() + u32::from(magnitude)) - origin
        } else if magnitude <= self.max {
            f32::from_bits(self.normal(magnitude))
        } else if magnitude.trailing_zeros() >= self.fraction {
            f32::INFINITY
        } else {
            f32::NAN
        };
        f32::from_bits(u32::from(bits & SIGN) << 24 | wide.to_bits())
    }

    #[inline(always)]
    fn narrow(self, value: f32) -> u8 {
        let (dropped, origin) = (F32_FRACTION - self.fraction, self.origin());
        let magnitude = (value.to_bits() & u32::MAX >> 1).min(self.normal(self.max));
        let rounded = if magnitude < self.power(1) {
            (f32::from_bits(magnitude) + origin).to_bits() - origin.to_bits()
        } else {
            let (below_half, is_odd) = ((1 << (dropped - 1)) - 1, magnitude >> dropped & 1);
            (magnitude - self.power(0) + below_half + is_odd) >> dropped
        };
        match value.is_nan() {
            true => NAN,
            false => (value.to_bits() >> 24) as u8 & SIGN | rounded as u8,
        }
    }
}

macro_rules! formats {
    ($($(#[$doc:meta])* $name:ident: fraction $fraction:literal, max $max:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// It is for storage, and has no arithmetic: compute in `f32`. It compares as a float does.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u8);

        // SAFETY: it is a byte, and any bits are valid.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}

        impl $name {
            const FORMAT: Format = Format { fraction: $fraction, max: $max };

            /// Positive zero.
            pub const ZERO: Self = Self(0);
            /// One.
            pub const ONE: Self = Self(0x40 - (1 << $fraction));
            /// The greatest finite value.
            pub const MAX: Self = Self($max);
            /// The least finite value.
            pub const MIN: Self = Self(SIGN | $max);
            /// The least positive normal value.
            pub const MIN_POSITIVE: Self = Self(1 << $fraction);
            /// Not a number.
            pub const NAN: Self = Self(NAN);

            /// The value that has these bits.
            #[inline(always)]
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its bits.
            #[inline(always)]
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest finite value, with ties to even, as with CUDA's `__NV_SATFINITE`. So an infinity
            /// becomes [`MAX`](Self::MAX) or [`MIN`](Self::MIN). Any NaN becomes [`NAN`](Self::NAN).
            #[inline(always)]
            pub fn from_f32(value: f32) -> Self {
                #[cfg(target_os = "cuda")]
                if crate::reflect::architecture() >= HAS_CONVERSIONS {
                    let pair: u16;
                    // SAFETY: the instruction only converts a register, and this architecture has it.
                    unsafe {
                        core::arch::asm!(
                            concat!("cvt.rn.satfinite.", stringify!($name), "x2.f32 {}, 0f00000000, {};"),
                            out(reg16) pair,
                            in(reg32) value,
                            options(pure, nomem, nostack),
                        );
                    }
                    return Self(pair as u8);
                }
                Self(Self::FORMAT.narrow(value))
            }

            /// The same number as an `f32`.
            #[inline(always)]
            pub fn to_f32(self) -> f32 {
                #[cfg(target_os = "cuda")]
                if let Some(half) = self.to_f16_bits() {
                    let wide;
                    // SAFETY: the instruction only converts a register.
                    unsafe {
                        core::arch::asm!(
                            "cvt.f32.f16 {}, {};",
                            out(reg32) wide,
                            in(reg16) half,
                            options(pure, nomem, nostack),
                        );
                    }
                    return wide;
                }
                Self::FORMAT.widen(self.0)
            }

            /// Whether it is not a number.
            #[inline(always)]
            pub fn is_nan(self) -> bool {
                self.to_f32().is_nan()
            }
        }

        impl From<$name> for f32 {
            #[inline(always)]
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl Neg for $name {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(self.0 ^ SIGN)
            }
        }

        impl PartialEq for $name {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            #[inline(always)]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    )*};
}

formats! {
    /// An 8-bit float with 4 bits of exponent and 3 of fraction. It reaches 448, and has no infinity.
    #[doc(alias = "fp8", alias = "__nv_fp8_e4m3", alias = "float8_e4m3fn")]
    e4m3: fraction 3, max 0x7e;
    /// An 8-bit float with 5 bits of exponent and 2 of fraction. It reaches 57,344, and has infinities.
    #[doc(alias = "fp8", alias = "__nv_fp8_e5m2", alias = "float8_e5m2")]
    e5m2: fraction 2, max 0x7b;
}

#[cfg(target_os = "cuda")]
impl e4m3 {
    /// The same number as an `f16`, if the hardware can make it.
    #[inline(always)]
    fn to_f16_bits(self) -> Option<u16> {
        if crate::reflect::architecture() < HAS_CONVERSIONS {
            return None;
        }
        let pair: u32;
        // SAFETY: the instruction only converts a register, and this architecture has it.
        unsafe {
            core::arch::asm!(
                "cvt.rn.f16x2.e4m3x2 {}, {};",
                out(reg32) pair,
                in(reg16) u16::from(self.0),
                options(pure, nomem, nostack),
            );
        }
        Some(pair as u16)
    }
}

#[cfg(target_os = "cuda")]
impl e5m2 {
    /// It is the upper byte of an `f16`, so every architecture can widen it.
    #[inline(always)]
    fn to_f16_bits(self) -> Option<u16> {
        Some(u16::from(self.0) << 8)
    }
}
