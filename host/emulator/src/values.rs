//! What the bits in a register stand for under each of PTX's types.

use warpsmith_ptx::{Class, Float, Type};

use crate::softfloat::Format;

/// The arithmetic of a [`Type`].
pub trait Values: Copy {
    /// The format of its floats, if it is a floating-point type.
    fn format(self) -> Option<Format>;
    /// Whether it holds two floats side by side.
    fn is_packed(self) -> bool;
    /// All ones in its width.
    fn mask(self) -> u64;
    /// The low bits of `value`, extended to 64 as this type's sign says.
    fn extend(self, value: u64) -> u64;
    /// The integer that the low bits of `value` stand for.
    fn integer(self, value: u64) -> i128;
    /// The nearest value of this integer type.
    fn saturate(self, value: i128) -> u64;
}

impl Values for Type {
    #[inline]
    fn format(self) -> Option<Format> {
        let Class::Float(float) = self.class else {
            return None;
        };
        Some(match float {
            Float::F16 => Format::F16,
            Float::BF16 => Format::BF16,
            Float::F32 => Format::F32,
            Float::F64 => Format::F64,
        })
    }

    #[inline]
    fn is_packed(self) -> bool {
        self.format()
            .is_some_and(|format| format.bits() < u32::from(self.bits))
    }

    #[inline]
    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    #[inline]
    fn extend(self, value: u64) -> u64 {
        let sign = u64::from(self.is_signed()) << (self.bits - 1);
        ((value & self.mask()) ^ sign).wrapping_sub(sign)
    }

    #[inline]
    fn integer(self, value: u64) -> i128 {
        let value = self.extend(value);
        if self.is_signed() {
            i128::from(value as i64)
        } else {
            i128::from(value)
        }
    }

    fn saturate(self, value: i128) -> u64 {
        let max = i128::from(self.mask() >> u32::from(self.is_signed()));
        value.clamp(if self.is_signed() { -max - 1 } else { 0 }, max) as u64
    }
}
