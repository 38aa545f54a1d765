//! What the kit knows of each type of element.

use std::fmt::Debug;

use bytemuck::Pod;
use half::{bf16, f16};
use warpsmith_abi::{e4m3, e5m2};

use crate::{Approximate, Near};

/// A type that can be poisoned and compared. For a struct of your own, an empty `impl` will do.
pub trait Element: Pod + Debug {
    /// What an output holds until it is written. For a float it is a signalling NaN, which no
    /// arithmetic gives. Otherwise each byte is `0xa5`.
    fn poison() -> Self {
        let mut value = Self::zeroed();
        bytemuck::bytes_of_mut(&mut value).fill(0xa5);
        value
    }

    /// Equality bit for bit, except that any NaN equals any other.
    fn is_same(&self, other: &Self) -> bool {
        has_bits_of(self, other)
    }
}

pub(crate) fn has_bits_of<T: Pod>(a: &T, b: &T) -> bool {
    bytemuck::bytes_of(a) == bytemuck::bytes_of(b)
}

impl<T: Element, const N: usize> Element for [T; N] {
    fn poison() -> Self {
        [T::poison(); N]
    }

    fn is_same(&self, other: &Self) -> bool {
        self.iter().zip(other).all(|(a, b)| a.is_same(b))
    }
}

macro_rules! bytes {
    ($($ty:ty),*) => {$(
        impl Element for $ty {
            /// No conversion gives this NaN, which has its sign set.
            fn poison() -> Self {
                -Self::NAN
            }

            fn is_same(&self, other: &Self) -> bool {
                has_bits_of(self, other) || (self.is_nan() && other.is_nan())
            }
        }
    )*};
}

bytes!(e4m3, e5m2);

/// Nothing outside this crate can name it, and so be a [`Number`].
pub trait Sealed {}

/// An integer, a float or a `Complex` of `f32` or `f64`, for [`values`](crate::values). Only this crate implements it.
pub trait Number: Element + Sealed {
    /// The values at which code most often goes wrong.
    const AWKWARD: &[Self];

    /// One of four kinds of value, from random bits.
    #[doc(hidden)]
    fn pick(kind: u8, bits: u128) -> Self;

    /// Values to try in place of this one, the simplest first.
    #[doc(hidden)]
    fn simpler(self) -> Vec<Self>;
}

/// `f16`, `bf16`, `f32` or `f64`.
pub trait Float: Number + Approximate<Reference = Near> + Into<f64> {
    /// The gap between 1 and the next value.
    const EPSILON: f64;
    /// The least normal value.
    const MIN_POSITIVE: f64;

    /// The nearest value. The 16-bit types round by way of `f32`, as kernels do.
    fn round(value: f64) -> Self;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Element for $ty {}

        impl Sealed for $ty {}

        impl Number for $ty {
            const AWKWARD: &[Self] = &[
                0,
                1,
                2,
                !0,
                !1,
                Self::MIN,
                Self::MAX,
                Self::MAX >> 1,
                1 << (Self::BITS - 1),
                1 << (Self::BITS - 1) | 1,
                1 << (Self::BITS / 2),
                (1 << (Self::BITS / 2)) - 1,
            ];

            fn pick(kind: u8, bits: u128) -> Self {
                match kind {
                    0 => Self::AWKWARD[bits as usize % Self::AWKWARD.len()],
                    1 => bits as Self,
                    2 => bits as Self >> ((bits >> 96) as u32 % Self::BITS),
                    _ => bits as Self % 100,
                }
            }

            fn simpler(self) -> Vec<Self> {
                let halved = (1..Self::BITS).rev().map(|by| self >> by);
                let mut all: Vec<_> = [0, 1].into_iter().chain(halved).collect();
                all.dedup();
                all
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, u128, usize);
integers!(i8, i16, i32, i64, i128, isize);

macro_rules! floats {
    ($($ty:ty, $bits:ty, poison $poison:literal, round $round:expr;)*) => {$(
        impl Element for $ty {
            fn poison() -> Self {
                Self::from_bits($poison)
            }

            fn is_same(&self, other: &Self) -> bool {
                self.to_bits() == other.to_bits() || (self.is_nan() && other.is_nan())
            }
        }

        impl Sealed for $ty {}

        impl Number for $ty {
            const AWKWARD: &[Self] = {
                let sign: $bits = 1 << (<$bits>::BITS - 1);
                let (least, infinity) = (<$ty>::MIN_POSITIVE.to_bits(), <$ty>::INFINITY.to_bits());
                let one = infinity >> 1 & infinity;
                &[
                    Self::from_bits(0),
                    Self::from_bits(sign),
                    Self::from_bits(one),
                    Self::from_bits(sign | one),
                    <$ty>::NAN,
                    <$ty>::INFINITY,
                    <$ty>::NEG_INFINITY,
                    <$ty>::MAX,
                    <$ty>::MIN,
                    Self::from_bits(least),
                    Self::from_bits(sign | least),
                    // Half an epsilon, which makes a tie when it is added to 1.
                    Self::from_bits(one - <$ty>::MANTISSA_DIGITS as $bits * least),
                    Self::from_bits(1),
                    Self::from_bits(sign | (least - 1)),
                ]
            };

            fn pick(kind: u8, bits: u128) -> Self {
                match kind {
                    0 => Self::AWKWARD[bits as usize % Self::AWKWARD.len()],
                    // A kernel that copied the poison, or negated it, would seem to have written nothing.
                    1 if (bits as $bits ^ $poison) << 1 == 0 => <$ty>::NAN,
                    1 => Self::from_bits(bits as $bits),
                    2 => Self::from_bits(bits as $bits & !<$ty>::INFINITY.to_bits()),
                    _ => <Self as Float>::round(bits as i64 as f64 / (1_u64 << 61) as f64),
                }
            }

            fn simpler(self) -> Vec<Self> {
                let x: f64 = self.into();
                let decade = 10_f64.powf(x.abs().log10().round()).copysign(x);
                [0.0, 1.0, -1.0, decade, x.round(), (x * 8.0).round() / 8.0]
                    .map(<Self as Float>::round)
                    .to_vec()
            }
        }

        impl Approximate for $ty {
            type Reference = Near;

            fn is_near(self, reference: Near) -> bool {
                reference.admits(self) && !has_bits_of(&self, &Self::poison())
            }

            fn describe(self, reference: Near) -> String {
                reference.describe(self)
            }
        }

        impl Float for $ty {
            const EPSILON: f64 = 1.0 / (1_u64 << (<$ty>::MANTISSA_DIGITS - 1)) as f64;
            const MIN_POSITIVE: f64 = f64::from_bits(((<$ty>::MIN_EXP + 1022) as u64) << 52);

            fn round(value: f64) -> Self {
                $round(value)
            }
        }
    )*};
}

floats! {
    f16, u16, poison 0xfda5, round |x| f16::from_f32(x as f32);
    bf16, u16, poison 0xffa5, round |x| bf16::from_f32(x as f32);
    f32, u32, poison 0xffa5_a5a5, round |x| x as f32;
    f64, u64, poison 0xfff5_a5a5_a5a5_a5a5, round std::convert::identity;
}
