//! Expressions of integers.

use crate::Type::{self, *};
use crate::grammar::{Grammar, Rule, cast};

const RULES: &[(usize, Rule)] = &[
    (10, |g, ty| g.fill(ARITHMETIC, ty)),
    (4, |g, ty| g.fill(SATURATING_AND_CHECKED, ty)),
    (7, |g, ty| g.fill(BITS, ty)),
    (2, Grammar::divide),
    (4, Grammar::of_one_sign),
    (5, Grammar::convert),
    (2, Grammar::widened),
    (4, Grammar::extremum),
    (4, Grammar::select),
    (9, Grammar::guarded_shift),
    (14, Grammar::known_range),
    (5, Grammar::neighbours),
    (3, Grammar::array),
    (4, Grammar::small_loop),
];

const ARITHMETIC: &[&str] = &[
    "$x.wrapping_add($y)",
    "$y.wrapping_sub($x)",
    "$x.wrapping_mul($y)",
    "$x.wrapping_mul($y).wrapping_add($y)",
    "$y.wrapping_sub($x.wrapping_mul($y))",
    "$x.wrapping_neg()",
    "$x.min($y)",
    "$x.max($y)",
    "$x.midpoint($y)",
    "($x.abs_diff($y) as $T)",
    "$x.wrapping_add($c as $T)",
    "($x.cmp(&$y) as $T)",
];

const SATURATING_AND_CHECKED: &[&str] = &[
    "$x.saturating_add($y)",
    "$y.saturating_sub($x)",
    "$x.saturating_mul($y)",
    "$x.checked_add($y).unwrap_or($y)",
    "$x.checked_sub($y).unwrap_or($y)",
    "$x.checked_mul($y).unwrap_or($y)",
    "$x.wrapping_pow(3)",
];

const BITS: &[&str] = &[
    "($x & $y)",
    "($x | $y)",
    "($x ^ $y)",
    "(!$x)",
    "(($x & $y) | (!$v & $y))",
    "($x << $n)",
    "($x >> $n)",
    "(($x << $n) >> $n)",
    "(($x >> $n) & ((<$U>::MAX >> $n) as $T))",
    "(($x << $n) | ((($x as $U) >> $n) as $T))",
    "$x.rotate_left($n)",
    "$x.rotate_right($u)",
    "$x.swap_bytes()",
    "$x.reverse_bits()",
    "($x.count_ones() as $T)",
    "($x.leading_zeros() as $T)",
    "($x.trailing_zeros() as $T)",
    "($x.to_le_bytes()[$u as usize % ($B / 8)] as $T)",
    "($x.to_be_bytes()[$n / 8] as i8 as $T)",
    "(u32::from_le_bytes([$x as u8, ($v >> $n) as u8, $k as u8, $v as u8]) as $T)",
    "((($x as u16 as u32) << 16 | $y as u16 as u32) as $T)",
];

const DIVISIONS: &[&str] = &[
    "($x / $d)",
    "($x % $d)",
    "$x.div_euclid($d)",
    "$x.rem_euclid($d)",
    "$x.checked_div($y).unwrap_or($k)",
    "$x.checked_rem($y).unwrap_or($k)",
];

const SIGNED: &[&str] = &[
    "$x.wrapping_abs()",
    "$x.wrapping_abs().wrapping_neg()",
    "$x.saturating_abs()",
    "$x.saturating_neg()",
    "$x.signum()",
    "($x.unsigned_abs() as $T)",
    "$x.wrapping_sub($y).wrapping_abs()",
    "$x.saturating_add_unsigned($x as $U)",
];

const UNSIGNED: &[&str] = &[
    "$x.checked_next_power_of_two().unwrap_or($k)",
    "($x.checked_ilog2().unwrap_or(0) as $T)",
    "$x.div_ceil($d)",
    "$x.saturating_add_signed($x as $S)",
    "$x.carrying_add($y, $c).0",
    "$x.carrying_mul($y, $y).1",
];

pub const CONDITIONS: &[&str] = &[
    "($x & $k == 0)",
    "(($x >> $n) & 1 != 0)",
    "(($x as $S) < 0)",
    "$x.overflowing_add($y).1",
    "$x.overflowing_sub($y).1",
    "$x.overflowing_mul($y).1",
    "($k..=$k).contains(&$x)",
    "i16::try_from($x).is_ok()",
];

impl Grammar {
    pub fn integer(&mut self, ty: Type) -> String {
        self.apply(RULES, ty)
    }

    fn divide(&mut self, ty: Type) -> String {
        // A division of 128 bits is a long routine, which would take most of the time to compile.
        self.fill(if ty.bits() < 128 { DIVISIONS } else { BITS }, ty)
    }

    fn of_one_sign(&mut self, ty: Type) -> String {
        self.fill(if ty.is_signed() { SIGNED } else { UNSIGNED }, ty)
    }

    fn convert(&mut self, ty: Type) -> String {
        let from = match self.rng.u8(..12) {
            0 => self.pick(&[I128, U128]),
            1..4 if ty.bits() < 128 => self.pick(&[F32, F64]),
            _ => self.pick(&Type::INTEGERS),
        };
        let value = self.expression(from);
        match (from.is_float(), self.one_in(4)) {
            (true, true) => format!("(one_nan_{from}({value}).to_bits() as {ty})"),
            (false, true) => format!("{ty}::try_from({value}).unwrap_or({})", self.constant(ty)),
            (_, false) => cast(&value, from, ty),
        }
    }

    /// Arithmetic in twice the width, of which a part is kept.
    fn widened(&mut self, ty: Type) -> String {
        let bits = ty.bits().min(64);
        let (narrow, wide) = (
            Type::integer(self.rng.bool(), bits),
            Type::integer(self.rng.bool(), 2 * bits),
        );
        let method = self.pick(&[
            "wrapping_mul",
            "wrapping_mul",
            "wrapping_add",
            "wrapping_sub",
        ]);
        let product = self.fill(&[&format!("($x as {wide}).{method}($y as {wide})")], narrow);
        let shift = self.pick(&[0, 1, bits - 1, bits, bits]);
        format!("(({product} >> {shift}) as {ty})")
    }

    /// The least or greatest of several terms. A GPU has one instruction for three of them, or for
    /// two and a sum, and each operand may be negated on the way in.
    fn extremum(&mut self, ty: Type) -> String {
        const TERMS: &[&str] = &[
            "$y",
            "$v",
            "0_$T",
            "$v.wrapping_neg()",
            "(!$v)",
            "$v.wrapping_add($v)",
            "$v.wrapping_sub($v)",
            "$v.wrapping_mul($d).wrapping_neg()",
            "(($v as $S).wrapping_abs() as $T)",
        ];
        let usual = self.pick(&["min", "max"]);
        let mut text = self.fill(TERMS, ty);
        for _ in 0..self.rng.u8(2..=4) {
            let method = self.pick(&[usual, usual, "min", "max"]);
            text += &format!(".{method}({})", self.fill(TERMS, ty));
        }
        text
    }
}
