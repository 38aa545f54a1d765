//! Shifts by an amount that may be too great.
//!
//! PTX clamps such an amount, which has 32 bits, and LLVM has no value for the shift. So the back end
//! looks for the guards that make the two agree, and drops them.

use crate::Type::{self, *};
use crate::grammar::{Grammar, cast};

/// Shifts whose guard is inside a method, or is arithmetic on the amount.
const SELF_GUARDED: &[&str] = &[
    "$x.wrapping_shl($u)",
    "$x.wrapping_shr($u)",
    "$x.unbounded_shl($u)",
    "$x.unbounded_shr($u)",
    "$x.checked_shl($u).unwrap_or($k)",
    "$x.checked_shr($u).unwrap_or(0)",
    "($x << ($x as $U).min($L))",
    "($x >> ($x as $U).min($L))",
    "($y >> ($x & $L))",
    "($y << ($L - ($x as $U) % $B))",
    "1_$T.unbounded_shl($u).wrapping_sub(1)",
];

impl Grammar {
    pub fn guarded_shift(&mut self, ty: Type) -> String {
        if self.one_in(5) {
            return self.fill(SELF_GUARDED, ty);
        }
        // Only a shift of 64 bits has an amount that is wider in Rust than in PTX.
        let shifted = self.pick(&[ty, ty, U64, I64]);
        cast(&self.shift_behind_a_branch(shifted), shifted, ty)
    }

    fn shift_behind_a_branch(&mut self, ty: Type) -> String {
        let (any, own) = (self.integer_type(), Type::integer(false, ty.bits().min(64)));
        let amount_type = self.pick(&[any, own, own, U32, U64, I64]);
        let amount = self.expression(amount_type);
        self.bind(amount, amount_type, |g, n| {
            let bits = ty.bits();
            let limit = g.pick(&[bits, bits, bits, bits, bits - 1, bits / 2]);
            let (last, operator) = (limit - 1, g.pick(&["<<", ">>"]));
            let unsigned = Type::integer(false, amount_type.bits());
            let (guard, amount) = match g.rng.u8(..8) {
                0 => (format!("({n} as u8) < {limit}"), format!("({n} as u8)")),
                1 => (format!("({n} as u32) < {limit}"), format!("({n} as u32)")),
                2 => (
                    format!("(0..={last}).contains(&{n})"),
                    format!("({last} - {n})"),
                ),
                3 => (format!("{n} & !{last} == 0"), n.to_owned()),
                4 => (
                    format!("!({n} < 0 || {n} > {last})"),
                    format!("({n} as u32)"),
                ),
                _ => (format!("({n} as {unsigned}) < {limit}"), n.to_owned()),
            };
            let shifted = g.fill(&["$y"], ty);
            let otherwise = g.fill(&["0", "0", "0", "0", "!0", "$v >> $L", "$y"], ty);
            format!("if {guard} {{ {shifted} {operator} {amount} }} else {{ {otherwise} }}")
        })
    }
}
