//! Floating-point arithmetic.

use std::num::FpCategory;

use warpsmith_ptx::{Operand, Type};

use super::Decoded;
use super::function::Decoder;
use super::mnemonic::{Mnemonic, UNKNOWN};
use crate::alu::{Mode, Operation, active_lanes, all_lanes};
use crate::softfloat::{Format, Rounding};
use crate::values::Values;

/// Variants of `min` and `max`.
const KEEP_NAN: u8 = 1;
const XOR_SIGN: u8 = 2;

/// The host's own instruction, in `f32` or `f64`.
macro_rules! native {
    ($is_single:expr, |[$($x:ident),*]| $result:expr) => {
        if $is_single {
            all_lanes!(|_, [$($x,)* ..]| {
                $(let $x = f32::from_bits($x as u32);)*
                let result: f32 = $result;
                u64::from(if result.is_nan() { Format::F32.nan() as u32 } else { result.to_bits() })
            })
        } else {
            all_lanes!(|_, [$($x,)* ..]| {
                $(let $x = f64::from_bits($x);)*
                f64::to_bits($result)
            })
        }
    };
}

/// A function from [`Format`], which rounds correctly in every mode.
macro_rules! rounded {
    ($function:ident($($x:ident),*)) => {
        active_lanes!(|m, [$($x,)* ..]| m.rounded(|to| to.$function($(m.read($x),)* m.rounding)))
    };
}

/// An `.approx` instruction. It is computed in `f64`, so it is well inside NVIDIA's bound.
macro_rules! approximate {
    (|$($x:ident),*| $result:expr) => {
        active_lanes!(|m, [$($x,)* ..]| {
            $(let $x = m.read($x);)*
            m.finish(m.format().round($result, Rounding::Nearest))
        })
    };
}

pub fn add(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    m.finish(m.format().add(m.read(a), m.read(b), m.rounding))
}

/// `min` or `max`. A NaN loses to a number, and -0 is less than +0.
pub fn extreme<const MAX: bool>(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    let (mut a, mut b) = (m.read(a), m.read(b));
    let mut sign = 1.0;
    if m.variant & XOR_SIGN != 0 {
        (a, b, sign) = (a.abs(), b.abs(), 1f64.copysign(a) * 1f64.copysign(b));
    }
    let chosen = match (a.is_nan(), b.is_nan()) {
        (true, _) | (_, true) if m.variant & KEEP_NAN != 0 => f64::NAN,
        (true, _) => b,
        (false, false) if a.total_cmp(&b).is_lt() == MAX => b,
        _ => a,
    };
    m.format().round(chosen * sign, Rounding::Nearest)
}

/// The result of `abs` or `neg`. The hardware adds to zero, so a NaN does not get the new sign.
fn with_sign(m: &Mode, operand: u64, signed: u64) -> u64 {
    match m.format() {
        Format::F64 if m.read(operand).is_nan() => operand,
        format if m.read(operand).is_nan() => format.nan(),
        format if m.ftz => format.flush(signed),
        _ => signed,
    }
}

/// The hardware multiplies by a reciprocal, which is zero for the largest divisors.
fn quick_divide(a: f64, b: f64) -> f64 {
    if b.abs() > f64::from(f32::MIN_POSITIVE).recip() {
        a * 0f64.copysign(b)
    } else {
        a / b
    }
}

/// The coarse `f64` approximations read and write only the upper word.
fn upper_word(m: &Mode, a: u64, function: fn(f64) -> f64) -> u64 {
    let upper = !0xffff_ffff;
    let result = function(m.read(a & upper));
    if result.is_nan() {
        0x7fff_ffff << 32
    } else {
        m.finish(result.to_bits()) & upper
    }
}

fn category(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let (format, value) = (m.format(), m.read(a));
    let category = match value.classify() {
        FpCategory::Normal if a & format.infinity() == 0 => FpCategory::Subnormal,
        category => category,
    };
    u64::from(m.variant >> category as u8)
}

/// The categories that each test of `testp` accepts. PTX counts zero as normal.
fn categories(test: &str) -> Option<u8> {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    let accepted: &[FpCategory] = match test {
        "finite" => &[Zero, Subnormal, Normal],
        "infinite" => &[Infinite],
        "number" => &[Zero, Subnormal, Normal, Infinite],
        "notanumber" => &[Nan],
        "normal" => &[Zero, Normal],
        "subnormal" => &[Subnormal],
        _ => return None,
    };
    Some(accepted.iter().map(|&category| 1 << category as u8).sum())
}

impl<'a> Decoder<'_, 'a> {
    pub fn float(&mut self, m: &mut Mnemonic, operands: &[Operand<'a>]) -> Decoded<()> {
        let opcode = m.opcode;
        let ty = m.ty()?;
        if ty.format().is_none() {
            return Err("expected a floating-point type".into());
        }
        let mut mode = Mode {
            ftz: m.take("ftz"),
            ..Mode::of(ty)
        };
        let is_plain_single = mode.format() == Format::F32 && !mode.ftz;
        let (operation, count) = if m.take("approx") {
            approximation(opcode, mode)?
        } else {
            match opcode {
                "div" if m.take("full") => (approximate!(|a, b| a / b), 2),
                "abs" if is_plain_single => (native!(true, |[a]| a.abs()), 1),
                "neg" if is_plain_single => (native!(true, |[a]| -a), 1),
                "abs" => (
                    active_lanes!(|m, [a, ..]| with_sign(m, a, a & !m.format().sign())),
                    1,
                ),
                "neg" => (
                    active_lanes!(|m, [a, ..]| with_sign(m, a, a ^ m.format().sign())),
                    1,
                ),
                "copysign" => (
                    active_lanes!(|m, [a, b, ..]| a & m.format().sign() | b & !m.format().sign()),
                    2,
                ),
                "min" | "max" => {
                    mode.variant = if m.take("NaN") { KEEP_NAN } else { 0 };
                    if m.take("xorsign") {
                        mode.variant |= m.required(&[("abs", XOR_SIGN)])?;
                    }
                    (
                        if opcode == "max" {
                            active_lanes!(extreme::<true>)
                        } else {
                            active_lanes!(extreme::<false>)
                        },
                        2,
                    )
                }
                "testp" => {
                    mode.variant = m
                        .take_with(categories)
                        .ok_or("expected a test, such as `.finite`")?;
                    (active_lanes!(category), 1)
                }
                _ => {
                    mode.rounding = m.rounding("").unwrap_or(Rounding::Nearest);
                    (mode.sat, mode.relu) = (m.take("sat"), opcode == "fma" && m.take("relu"));
                    exact(opcode, mode)?
                }
            }
        };
        self.simple(operation, mode, &[ty; 3][..count], operands)
    }
}

/// An operation and how many operands it takes.
fn exact(opcode: &str, mode: Mode) -> Decoded<(Operation, usize)> {
    let single = mode.format() == Format::F32;
    let (native, general, count) = match opcode {
        "add" => (native!(single, |[a, b]| a + b), active_lanes!(add), 2),
        "sub" => {
            let general = active_lanes!(|m, [a, b, ..]| add(m, [a, b ^ m.format().sign(), 0, 0]));
            (native!(single, |[a, b]| a - b), general, 2)
        }
        "mul" => (native!(single, |[a, b]| a * b), rounded!(mul(a, b)), 2),
        "fma" | "mad" => (
            native!(single, |[a, b, c]| a.mul_add(b, c)),
            rounded!(fma(a, b, c)),
            3,
        ),
        "div" => (native!(single, |[a, b]| a / b), rounded!(div(a, b)), 2),
        "sqrt" => (native!(single, |[a]| a.sqrt()), rounded!(sqrt(a)), 1),
        "rcp" => {
            let general =
                active_lanes!(|m, [a, ..]| m.rounded(|to| to.div(1.0, m.read(a), m.rounding)));
            (native!(single, |[a]| 1.0 / a), general, 1)
        }
        _ => return Err(UNKNOWN.into()),
    };
    let has_default_mode =
        mode.rounding == Rounding::Nearest && !(mode.ftz || mode.sat || mode.relu);
    Ok((
        if has_default_mode && mode.format().holds(Format::F32) {
            native
        } else {
            general
        },
        count,
    ))
}

fn approximation(opcode: &str, mode: Mode) -> Decoded<(Operation, usize)> {
    let is_coarse = mode.ftz && mode.ty == Type::F64;
    let operation = match opcode {
        "div" => return Ok((approximate!(|a, b| quick_divide(a, b)), 2)),
        "rcp" if is_coarse => active_lanes!(|m, [a, ..]| upper_word(m, a, f64::recip)),
        "rsqrt" if is_coarse => active_lanes!(|m, [a, ..]| upper_word(m, a, |a| a.sqrt().recip())),
        "rcp" => approximate!(|a| a.recip()),
        "rsqrt" => approximate!(|a| a.sqrt().recip()),
        "sqrt" => approximate!(|a| a.sqrt()),
        "sin" => approximate!(|a| libm::sin(a)),
        "cos" => approximate!(|a| libm::cos(a)),
        "lg2" => approximate!(|a| libm::log2(a)),
        "ex2" => approximate!(|a| libm::exp2(a)),
        "tanh" => approximate!(|a| libm::tanh(a)),
        _ => return Err(UNKNOWN.into()),
    };
    Ok((operation, 1))
}
