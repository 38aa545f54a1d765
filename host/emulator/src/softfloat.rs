//! Correctly rounded arithmetic in every format and rounding mode, which the host has only for
//! `f32` and `f64` to nearest. Operands are `f64`s, which hold every format's values exactly.
//!
//! `rustc_apfloat` gives the same results, but has no square root, and clearly slows a kernel of `f16`
//! or fast-math arithmetic.

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    exponent: u8,
    fraction: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// The value of an `e4m3`, or else of an `e5m2`. Each is read as an `f16` with the same last bit of exponent.
pub fn float8(byte: u64, is_e4m3: bool) -> f64 {
    let magnitude = match byte & 0x7f {
        0x7f => f64::NAN,
        bits if is_e4m3 => Format::F16.value(bits << 7) * 256.0,
        bits => Format::F16.value(bits << 8),
    };
    if byte & 0x80 == 0 {
        magnitude
    } else {
        -magnitude
    }
}

/// `significand * 2^exponent`. An inexact value has its lowest bit set, far below where it is rounded.
#[derive(Clone, Copy)]
struct Finite {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Finite {
    fn of(x: f64) -> Self {
        let (field, fraction) = (
            (x.to_bits() >> 52) as i32 & 0x7ff,
            x.to_bits() & ((1 << 52) - 1),
        );
        Self {
            negative: x.is_sign_negative(),
            significand: u128::from(fraction | u64::from(field != 0) << 52),
            exponent: field.max(1) - 1075,
        }
    }

    /// The same value with its leading one at `bit`, which is no lower than where it is now.
    fn raised_to(self, bit: u32) -> Self {
        let shift = bit - self.significand.checked_ilog2().unwrap_or(bit);
        Self {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let (a, b) = (self.raised_to(125), other.raised_to(125));
        let size = |x: Self| (x.significand != 0, x.exponent, x.significand);
        let (large, small) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        let aligned = shift_sticky(small.significand, large.exponent.abs_diff(small.exponent));
        if large.negative == small.negative {
            return Self {
                significand: large.significand + aligned,
                ..large
            };
        }
        let significand = large.significand - aligned;
        let negative = if significand == 0 {
            rounding == Rounding::Down
        } else {
            large.negative
        };
        Self {
            negative,
            significand,
            ..large
        }
    }
}

/// Shifts right, and sets the lowest bit if a one is lost.
fn shift_sticky(value: u128, shift: u32) -> u128 {
    value.unbounded_shr(shift) | u128::from(value != 0 && value.trailing_zeros() < shift)
}

impl Format {
    pub const F16: Self = Self::new(5, 10);
    pub const BF16: Self = Self::new(8, 7);
    pub const E5M2: Self = Self::new(5, 2);
    pub const E5M3: Self = Self::new(5, 3);
    pub const TF32: Self = Self::new(8, 10);
    pub const F32: Self = Self::new(8, 23);
    pub const F64: Self = Self::new(11, 52);

    const fn new(exponent: u8, fraction: u8) -> Self {
        Self { exponent, fraction }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        u32::from(1 + self.exponent + self.fraction)
    }

    #[inline]
    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn infinity(self) -> u64 {
        ((1 << self.exponent) - 1) << self.fraction
    }

    /// PTX's canonical NaN.
    #[inline]
    pub fn nan(self) -> u64 {
        if self == Self::F64 {
            0xfff8 << 48
        } else {
            self.sign() - 1
        }
    }

    /// Whether every value of `other` is one of this format's.
    pub fn holds(self, other: Self) -> bool {
        self.exponent >= other.exponent && self.fraction >= other.fraction
    }

    /// The exponent of the smallest subnormal.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1)) - i32::from(self.fraction)
    }

    /// Turns a subnormal into the zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 {
            bits & self.sign()
        } else {
            bits
        }
    }

    /// Rounds as `.ftz` does: `round` gives a result in any format, and it becomes zero if it would
    /// be below the least normal number even with an unbounded exponent. Not for `f64`.
    pub fn round_and_flush(self, round: impl Fn(Self) -> u64) -> u64 {
        let (bits, least_normal) = (round(self), 1 << self.fraction);
        if bits & !self.sign() != least_normal {
            return self.flush(bits);
        }
        let wide = Self {
            exponent: self.exponent + 1,
            ..self
        };
        let rebias = least_normal << (self.exponent - 1);
        if round(wide) & !wide.sign() < least_normal + rebias {
            bits & self.sign()
        } else {
            bits
        }
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::BF16 => f32::from_bits((bits as u32) << 16).into(),
            _ => {
                let magnitude = match bits & 0x7fff {
                    0x7c00 => f64::INFINITY,
                    0x7c01.. => f64::NAN,
                    // Read as an `f64`'s bits, it is too small by the difference of the biases.
                    finite => f64::from_bits(finite << 42) * f64::from_bits((1023 + 1008) << 52),
                };
                if bits & self.sign() == 0 {
                    magnitude
                } else {
                    -magnitude
                }
            }
        }
    }

    fn signed(self, negative: bool, magnitude: u64) -> u64 {
        if negative {
            magnitude | self.sign()
        } else {
            magnitude
        }
    }

    fn round_finite(self, x: Finite, rounding: Rounding) -> u64 {
        if x.significand == 0 {
            return self.signed(x.negative, 0);
        }
        let x = x.raised_to(127);
        let last_place = (x.exponent + 127 - i32::from(self.fraction)).max(self.least_exponent());
        // Two more bits are kept: the half, and whether anything lies below it.
        let kept = shift_sticky(x.significand, (last_place - x.exponent - 2) as u32);
        let outwards = rounding
            == if x.negative {
                Rounding::Down
            } else {
                Rounding::Up
            };
        let nearest = rounding == Rounding::Nearest;
        let increment = if nearest {
            kept & 3 == 3 || kept & 7 == 6
        } else {
            outwards && kept & 3 != 0
        };
        // The leading one, and any carry out of the fraction, add themselves to the exponent field.
        let field = (last_place - self.least_exponent()) as u128;
        let magnitude = (field << self.fraction) + (kept >> 2) + u128::from(increment);
        let largest = self.infinity() - u64::from(!nearest && !outwards);
        self.signed(x.negative, magnitude.min(largest.into()) as u64)
    }

    #[inline]
    pub fn round(self, x: f64, rounding: Rounding) -> u64 {
        match self {
            _ if x.is_nan() => self.nan(),
            Self::F64 => x.to_bits(),
            Self::F32 if rounding == Rounding::Nearest => (x as f32).to_bits().into(),
            _ if x.is_infinite() => self.signed(x < 0.0, self.infinity()),
            _ => self.round_finite(Finite::of(x), rounding),
        }
    }

    pub fn round_integer(self, x: i128, rounding: Rounding) -> u64 {
        self.round_finite(
            Finite {
                negative: x < 0,
                significand: x.unsigned_abs(),
                exponent: 0,
            },
            rounding,
        )
    }

    pub fn add(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        self.fma(a, 1.0, b, rounding)
    }

    pub fn mul(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        // Adding the zero of the product's own sign changes nothing in any mode.
        self.fma(a, b, 0f64.copysign(a * b), rounding)
    }

    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) {
            return self.round(a * b + c, rounding);
        }
        if !c.is_finite() {
            return self.round(c, rounding);
        }
        let (a, b) = (Finite::of(a), Finite::of(b));
        let product = Finite {
            negative: a.negative != b.negative,
            significand: a.significand * b.significand,
            exponent: a.exponent + b.exponent,
        };
        self.round_finite(product.plus(Finite::of(c), rounding), rounding)
    }

    pub fn div(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) || b == 0.0 {
            return self.round(a / b, rounding);
        }
        let (a, b) = (Finite::of(a).raised_to(127), Finite::of(b));
        let quotient = Finite {
            negative: a.negative != b.negative,
            significand: (a.significand / b.significand)
                | u128::from(a.significand % b.significand != 0),
            exponent: a.exponent - b.exponent,
        };
        self.round_finite(quotient, rounding)
    }

    pub fn sqrt(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.round(a.sqrt(), rounding);
        }
        let a = Finite::of(a).raised_to(126);
        let a = if a.exponent % 2 == 0 {
            a
        } else {
            a.raised_to(127)
        };
        let root = a.significand.isqrt();
        let significand = root | u128::from(root * root != a.significand);
        self.round_finite(
            Finite {
                negative: false,
                significand,
                exponent: a.exponent / 2,
            },
            rounding,
        )
    }
}
