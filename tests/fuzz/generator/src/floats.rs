//! Expressions of floats.
//!
//! Rust leaves open the bits of a NaN, and which of two zeros is the lesser. So a value goes through
//! `one_nan_f32` or `one_nan_f64` before its sign or bits are seen, and zero is added to a minimum or maximum.

use crate::Type::{self, *};
use crate::grammar::{Grammar, Rule, cast};

const RULES: &[(usize, Rule)] = &[
    (8, |g, ty| g.fill(ARITHMETIC, ty)),
    (6, |g, ty| g.fill(METHODS, ty)),
    (4, Grammar::converted),
    (3, Grammar::select),
    (1, Grammar::array),
    (1, Grammar::small_loop),
];

const ARITHMETIC: &[&str] = &[
    "($x + $y)",
    "($y - $x)",
    "($x * $y)",
    "($x / $y)",
    "($y / $x)",
    "($x * $y + $y)",
    "($y - $x * $y)",
    "(-$x)",
    "(0.0 - $x)",
];

const METHODS: &[&str] = &[
    "$x.abs()",
    "(-$x.abs())",
    "($x.min($y) + 0.0)",
    "($x.max($y) + 0.0)",
    "($x.max($y).max(-$v) + 0.0)",
    "($x.max($k).min($y) + 0.0)",
    "$x.clamp(0.0, 1.0)",
    "$x.copysign(one_nan_$T($y))",
    "$x.signum()",
    "$x.recip()",
    "$x.sqrt()",
    "$x.floor()",
    "$x.ceil()",
    "$x.trunc()",
    "$x.round()",
    "$x.round_ties_even()",
    "$x.mul_add($y, $y)",
];

pub const CONDITIONS: &[&str] = &[
    "$x.is_nan()",
    "$x.is_finite()",
    "$x.is_normal()",
    "one_nan_$T($x).is_sign_negative()",
    "one_nan_$T($x).total_cmp(&one_nan_$T($y)).is_lt()",
    "(!($x < $y))",
];

impl Grammar {
    pub fn float(&mut self, ty: Type) -> String {
        self.apply(RULES, ty)
    }

    fn converted(&mut self, ty: Type) -> String {
        let from = match self.rng.u8(..8) {
            0 => return self.fill(&["($c as u8 as $T)", "(-($c as i32) as $T)"], ty),
            1 => {
                let bits = self.expression(Type::integer(false, ty.bits()));
                return format!("{ty}::from_bits({bits})");
            }
            2 | 3 => self.pick(&[F32, F64]),
            _ => self.pick(&Type::INTEGERS),
        };
        cast(&self.expression(from), from, ty)
    }
}
