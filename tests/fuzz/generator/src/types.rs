//! The types of numbers, and how Rust spells their values.

use std::fmt;

use Type::*;

/// One of Rust's types of numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Type {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    I128,
    U128,
    F32,
    F64,
}

impl Type {
    /// The integers that a parameter can be.
    pub(crate) const INTEGERS: [Self; 8] = [I8, U8, I16, U16, I32, U32, I64, U64];

    pub(crate) fn integer(is_signed: bool, bits: u32) -> Self {
        let mut all = Self::INTEGERS.into_iter().chain([I128, U128]);
        all.find(|ty| (ty.is_signed(), ty.bits()) == (is_signed, bits))
            .expect("Rust has an integer of each width")
    }

    pub(crate) fn bits(self) -> u32 {
        match self {
            I8 | U8 => 8,
            I16 | U16 => 16,
            I32 | U32 | F32 => 32,
            I64 | U64 | F64 => 64,
            I128 | U128 => 128,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, F32 | F64)
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | I128)
    }

    /// The least and the greatest value of an integer of up to 64 bits.
    pub(crate) fn limits(self) -> (i128, i128) {
        let least = -i128::from(self.is_signed()) << (self.bits() - 1);
        (least, least + (1 << self.bits()) - 1)
    }

    /// The value of an integer whose low bits these are.
    pub(crate) fn value(self, bits: u128) -> i128 {
        let unused = 128 - self.bits();
        match self.is_signed() {
            true => (bits << unused) as i128 >> unused,
            false => (bits << unused >> unused) as i128,
        }
    }

    /// An expression for the value whose low bits these are.
    pub fn literal(self, bits: u128) -> String {
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
        match self {
            F32 if single.is_finite() => format!("({single:?}_f32)"),
            F64 if double.is_finite() => format!("({double:?}_f64)"),
            F32 => format!("f32::from_bits({:#x})", bits as u32),
            F64 => format!("f64::from_bits({:#x})", bits as u64),
            U128 => format!("{bits}_u128"),
            _ if self.value(bits) < 0 => format!("({}_{self})", self.value(bits)),
            _ => format!("{}_{self}", self.value(bits)),
        }
    }

    /// An expression for the value whose low bits are those of `word`, which is one for a `u64`.
    pub fn unpack(self, word: &str) -> String {
        match self {
            F32 | F64 => format!("{self}::from_bits({word} as _)"),
            _ => format!("{word} as {self}"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
