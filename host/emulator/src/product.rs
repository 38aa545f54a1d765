//! What a tensor core computes for one warp, and where each element lies among its registers.

use crate::alu::{Row, WARP};
use crate::softfloat::{Format, Rounding, float8};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Integer { bits: u8, is_signed: bool },
    E4M3,
    E5M2,
    F16,
    BF16,
    TF32,
    F32,
    F64,
}

/// An element's value, and the exponent by which a tensor core aligns it.
#[derive(Clone, Copy, Default)]
pub struct Number {
    pub value: f64,
    exponent: i32,
}

/// The exponent of a zero, which takes no part in aligning a sum.
const NO_EXPONENT: i32 = -10_000;

/// A sum is aligned to this exponent even if all its terms are smaller, which shows in subnormal `f32` results.
/// The recorded answers of an H200 allow this and -134, and no other.
const LEAST_ALIGNMENT: i32 = -133;

impl Number {
    /// A subnormal is aligned by its format's least exponent, and not by its own leading one.
    fn new(value: f64, least_exponent: i32) -> Self {
        let exponent = match value == 0.0 {
            true => NO_EXPONENT,
            false => libm::ilogb(value).clamp(least_exponent, 1024),
        };
        Self { value, exponent }
    }
}

impl Element {
    pub fn bits(self) -> usize {
        match self {
            Self::Integer { bits, .. } => bits.into(),
            Self::E4M3 | Self::E5M2 => 8,
            Self::F16 | Self::BF16 => 16,
            Self::TF32 | Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn per_register(self) -> usize {
        (32 / self.bits()).max(1)
    }

    /// The element at this place in a register.
    pub fn number(self, register: u64, part: usize) -> Number {
        let unused = 64 - self.bits();
        let top = register >> (part * self.bits()) << unused;
        let bits = top >> unused;
        let (value, least_exponent) = match self {
            Self::Integer {
                is_signed: true, ..
            } => ((top.cast_signed() >> unused) as f64, 0),
            Self::Integer { .. } => (bits as f64, 0),
            Self::E4M3 => (float8(bits, true), -6),
            Self::E5M2 => (float8(bits, false), -14),
            Self::F16 => (Format::F16.value(bits), -14),
            Self::BF16 => (Format::BF16.value(bits), -126),
            Self::TF32 => (Format::F32.value(bits >> 13 << 13), -126),
            Self::F32 => (Format::F32.value(bits), -126),
            Self::F64 => (f64::from_bits(bits), -1022),
        };
        Number::new(value, least_exponent)
    }

    /// The format of a sum of floats that are narrower than `f64`.
    fn sum_format(self) -> Format {
        match self {
            Self::F16 => Format::F16,
            _ => Format::F32,
        }
    }
}

/// One step of an `f64` product. Which NaN a fused multiply-add gives depends on the host, so this chooses.
/// A GPU keeps the sum's over A's. The place of B's in that order is not measured.
fn fused_step(sum: f64, a: f64, b: f64) -> f64 {
    const QUIET: u64 = 1 << 51;
    let result = a.mul_add(b, sum);
    if !result.is_nan() {
        return result;
    }
    let first = [sum, a, b].into_iter().find(|operand| operand.is_nan());
    f64::from_bits(first.map_or(Format::F64.nan(), |nan| nan.to_bits() | QUIET))
}

/// `D = A * B + C`, for the rows that one warp has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Product {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    pub saturates: bool,
    pub is_wgmma: bool,
}

/// One element in one lane's registers.
#[derive(Clone, Copy)]
pub struct Place {
    pub register: usize,
    pub lane: usize,
    pub part: usize,
    /// Its row of A, C or D, or its column of B.
    pub line: usize,
    /// How far along that it is.
    pub along: usize,
}

impl Product {
    /// How many registers each lane has of A, B, C and D.
    pub fn registers(&self) -> [usize; 4] {
        let Self { m, n, k, .. } = *self;
        [
            (m * k, self.a),
            (n * k, self.b),
            (m * n, self.c),
            (m * n, self.d),
        ]
        .map(|(elements, element)| elements / WARP / element.per_register())
    }

    /// The places of A or B, which has so many rows or columns. Each four lanes share one, and each register
    /// takes the next eight before it goes further along.
    pub fn factor_places(&self, element: Element, lines: usize) -> impl Iterator<Item = Place> {
        let (parts, blocks) = (element.per_register(), lines / 8);
        (0..lines * self.k).map(move |index| {
            let (register, lane, part) =
                (index / parts / WARP, index / parts % WARP, index % parts);
            Place {
                register,
                lane,
                part,
                line: lane / 4 + register % blocks * 8,
                along: (register / blocks * 4 + lane % 4) * parts + part,
            }
        })
    }

    /// The places of C or D. A lane has two adjacent elements of each block of 8 by 8.
    pub fn sum_places(&self, element: Element) -> impl Iterator<Item = Place> {
        let parts = element.per_register();
        (0..self.m * self.n).map(move |index| {
            let (item, lane) = (index / WARP, index % WARP);
            Place {
                register: item / parts,
                lane,
                part: item % parts,
                line: lane / 4 + item / 2 % 2 * 8,
                along: item / 4 * 8 + lane % 4 * 2 + item % 2,
            }
        })
    }

    /// A by rows or B by columns, from their registers.
    pub fn gather(&self, element: Element, lines: usize, registers: &[Row]) -> Vec<Number> {
        let mut numbers = vec![Number::default(); lines * self.k];
        for at in self.factor_places(element, lines) {
            numbers[at.line * self.k + at.along] =
                element.number(registers[at.register][at.lane], at.part);
        }
        numbers
    }

    /// The registers of D, from A by rows, B by columns, and the registers of C.
    pub fn multiply(&self, a: &[Number], b: &[Number], c: &[Row]) -> Vec<Row> {
        let mut d = vec![[0; WARP]; self.registers()[3]];
        for (from, to) in self.sum_places(self.c).zip(self.sum_places(self.d)) {
            let [a, b] =
                [(a, to.line), (b, to.along)].map(|(all, at)| &all[at * self.k..][..self.k]);
            let c = self.c.number(c[from.register][from.lane], from.part);
            d[to.register][to.lane] |= self.dot(a, b, c) << (to.part * self.d.bits());
        }
        d
    }

    fn dot(&self, a: &[Number], b: &[Number], c: Number) -> u64 {
        let pairs = || a.iter().copied().zip(b.iter().copied());
        match self.d {
            Element::Integer { .. } => {
                let sum = pairs().fold(c.value, |sum, (a, b)| sum + a.value * b.value);
                let narrow = if self.saturates {
                    sum as i32
                } else {
                    sum as i64 as i32
                };
                narrow.cast_unsigned().into()
            }
            Element::F64 => pairs()
                .fold(c.value, |sum, (a, b)| fused_step(sum, a.value, b.value))
                .to_bits(),
            _ if self.a.bits() == 8 && !self.is_wgmma => self.widened_sum(pairs(), c),
            _ => self.aligned_sum(pairs(), c),
        }
    }

    /// Hopper has no `mma` of 8-bit floats, so `ptxas` widens them to `f16`. One product takes the low half of each
    /// register and starts from zero, a second goes on with the high halves, and an ordinary addition brings in `c`.
    fn widened_sum(&self, pairs: impl Iterator<Item = (Number, Number)> + Clone, c: Number) -> u64 {
        let widen = |number: Number| Number::new(number.value, -14);
        let products = [0, 1].into_iter().fold(0, |sum, half| {
            let own = (pairs.clone().enumerate()).filter(move |(along, _)| along / 2 % 2 == half);
            let widened = own.map(|(_, (a, b))| (widen(a), widen(b)));
            self.aligned_sum(widened, self.d.number(sum, 0))
        });
        let format = self.d.sum_format();
        format.add(format.value(products), c.value, Rounding::Nearest)
    }

    /// Hopper's sum. It aligns the exact products and `c` to the greatest exponent, drops what then lies below
    /// a fixed number of bits, and adds the rest exactly.
    fn aligned_sum(&self, pairs: impl Iterator<Item = (Number, Number)> + Clone, c: Number) -> u64 {
        let is_coarse = self.is_wgmma && self.a.bits() == 8;
        let fraction = if is_coarse { 13 } else { 25 };
        let exponents = pairs.clone().map(|(a, b)| a.exponent + b.exponent);
        let greatest = exponents
            .fold(c.exponent, i32::max)
            .clamp(LEAST_ALIGNMENT, 300);
        let scale = f64::from_bits(((1023 + fraction - greatest) as u64) << 52);
        let kept = |term: f64| (term * scale).trunc();
        let sum = pairs.fold(kept(c.value), |sum, (a, b)| sum + kept(a.value * b.value));
        let sum = sum / scale;
        let bits = match self.d {
            Element::F16 => Format::F16.round(sum, Rounding::Nearest),
            _ if sum.abs() >= 2.0_f64.powi(128) => Format::F32.round(sum, Rounding::Nearest),
            _ if is_coarse && sum.is_finite() => Format::F32.round(sum, Rounding::Zero) >> 10 << 10,
            _ => Format::F32.round(sum, Rounding::Zero),
        };
        // Every zero is positive, even one that a negative sum underflows to.
        if bits == self.d.sum_format().sign() {
            0
        } else {
            bits
        }
    }
}
