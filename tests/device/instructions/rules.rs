//! When two results count as the same.

use std::f64::consts::PI;

use super::form::{Form, Format, Type};

/// Whether the PTX manual says what the form gives for a row of its operands.
pub fn defined(form: &Form) -> fn(&[Vec<u64>], usize) -> bool {
    match form.opcode() {
        // What integer division by zero gives is left to the machine.
        "div" | "rem" if form.results[0].format.is_none() => |operands, row| operands[1][row] != 0,
        _ => |_, _| true,
    }
}

/// `value`, with every NaN made the same one.
pub fn canonical(ty: Type, value: u64) -> u64 {
    let Some(format) = ty.format else {
        return value;
    };
    let element = |bits| if format.is_nan(bits) { ty.mask() } else { bits };
    (ty.split(value).zip(0..))
        .map(|(bits, index)| element(bits) << (index * ty.bits))
        .sum()
}

pub fn is_approximate(form: &Form) -> bool {
    form.has("approx") || form.has("full")
}

/// Whether a GPU's result of an approximate form is within its bound of the emulator's.
pub fn is_close(form: &Form, operand: u64, emulator: u64, gpu: u64) -> bool {
    let ty = form.results[0];
    let format = ty.format.expect("only floats are approximated");
    let values = |bits| ty.split(bits).map(|bits| format.decode(bits));
    (values(operand).zip(values(emulator)).zip(values(gpu))).all(|((x, ours), theirs)| {
        let Some(bound) = bound(form, format, x, ours) else {
            return true;
        };
        if ours.is_nan() || theirs.is_nan() {
            return ours.is_nan() && theirs.is_nan();
        }
        // The emulator's result is itself rounded.
        let is_near = (ours - theirs).abs() <= bound + format.ulp(ours) / 2.0;
        ours.to_bits() == theirs.to_bits() || ours.is_finite() && ours != theirs && is_near
    })
}

/// The error that the PTX manual allows at the argument `x`, if it sets a limit there.
fn bound(form: &Form, format: Format, x: f64, result: f64) -> Option<f64> {
    let ulps = |count: f64| count * format.ulp(result);
    let relative = |exponent: f64| exponent.exp2() * result.abs();
    Some(match (form.opcode(), format.1) {
        // The manual gives these no bound. The coarse ones have 20 bits of fraction.
        (_, 52) if form.has("ftz") => ulps(f64::exp2(32.0)),
        (_, 52) => ulps(2.0),
        // No subnormal result can keep to a relative bound, so one place is ours.
        ("ex2", 10) => relative(-9.9).max(format.ulp(0.0)),
        ("ex2", 7) => relative(-7.0),
        ("tanh", 10) => f64::exp2(-10.987),
        ("tanh", 7) => f64::exp2(-8.0),
        ("tanh", _) => relative(-11.0),
        ("div" | "ex2", _) => ulps(2.0),
        ("rcp", _) => ulps(1.0),
        ("sqrt", _) => relative(-23.0),
        ("rsqrt", _) => relative(-22.9),
        ("lg2", _) if (0.5..=2.0).contains(&x) => f64::exp2(-22.0),
        ("lg2", _) => relative(-22.0),
        ("sin" | "cos", _) if x.abs() <= 2.0 * PI || !x.is_finite() => f64::exp2(-20.5),
        ("sin" | "cos", _) if x.abs() <= 100.0 * PI => f64::exp2(-14.7),
        ("sin" | "cos", _) => return None,
        _ => panic!("`{}` has no bound", form.name),
    })
}
