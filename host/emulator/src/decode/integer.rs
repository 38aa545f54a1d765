//! Integer arithmetic.

use warpsmith_ptx::{Operand, Type};

use super::Decoded;
use super::function::Decoder;
use super::mnemonic::{Mnemonic, UNKNOWN};
use super::operands::ADD;
use super::select::COPY;
use crate::alu::{Mode, Operation, active_lanes, all_lanes};
use crate::program::Source;
use crate::values::Values;

const SUB: Operation = all_lanes!(|_, [a, b, ..]| a.wrapping_sub(b));
const MAD_LOW: Operation = all_lanes!(|_, [a, b, c, _]| a.wrapping_mul(b).wrapping_add(c));
const MAD_WIDE: Operation =
    all_lanes!(|m, [a, b, c, _]| m.ty.extend(a).wrapping_mul(m.ty.extend(b)).wrapping_add(c));
const MAD_HIGH_NARROW: Operation = all_lanes!(|m, [a, b, c, _]| {
    (m.ty.extend(a).wrapping_mul(m.ty.extend(b)) >> m.ty.bits).wrapping_add(c)
});
const MAD_HIGH: Operation = active_lanes!(|m, [a, b, c, _]| {
    accumulate(
        m,
        m.ty.integer(a).wrapping_mul(m.ty.integer(b)) >> m.ty.bits,
        c,
    )
});

/// `value + addend`, which wraps unless the instruction has `.sat`.
fn accumulate(m: &Mode, value: i128, addend: u64) -> u64 {
    let sum = value + m.ty.integer(addend);
    if m.sat {
        m.ty.saturate(sum)
    } else {
        sum as u64
    }
}

/// A number whose order, with no sign, is that of the integers of this type.
#[inline(always)]
pub fn rank(m: &Mode, a: u64) -> u64 {
    (a ^ u64::from(m.ty.is_signed()) << (m.ty.bits - 1)) & m.ty.mask()
}

#[inline(always)]
pub fn min(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    if rank(m, a) < rank(m, b) { a } else { b }
}

#[inline(always)]
pub fn max(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    if rank(m, a) > rank(m, b) { a } else { b }
}

/// The quotient and the remainder. PTX leaves division by zero unspecified, and it does not fault.
#[inline(always)]
fn divide(m: &Mode, [a, b, ..]: [u64; 4]) -> [u64; 2] {
    match (m.ty.extend(a), m.ty.extend(b)) {
        (_, 0) => [u64::MAX; 2],
        (a, b) if m.ty.is_signed() => {
            let (a, b) = (a as i64, b as i64);
            [a.wrapping_div(b) as u64, a.wrapping_rem(b) as u64]
        }
        (a, b) => [a / b, a % b],
    }
}

/// `dp4a` and `dp2a`: `COUNT` parts of `a` in `mode.ty`, and bytes of `b` from number `mode.variant` on in `mode.to`.
#[inline(always)]
fn dot<const COUNT: u8>(m: &Mode, [a, b, mut sum, _]: [u64; 4]) -> u64 {
    for i in 0..COUNT {
        let x = m.ty.extend(a >> (i * (32 / COUNT))) as i32;
        let y = m.to.extend(b >> ((i + m.variant) * 8)) as i32;
        sum = sum.wrapping_add((i64::from(x) * i64::from(y)) as u64);
    }
    sum
}

fn mad24(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let factor = Type { bits: 24, ..m.ty };
    accumulate(
        m,
        m.ty.integer(((factor.integer(a) * factor.integer(b)) >> m.variant) as u64),
        c,
    )
}

impl<'a> Decoder<'_, 'a> {
    pub fn integer(&mut self, m: &mut Mnemonic, operands: &[Operand<'a>]) -> Decoded<()> {
        let opcode = m.opcode;
        let (ty, word) = (m.integer_ty()?, Type::U32);
        let mut mode = Mode::of(ty);
        if matches!(opcode, "addc" | "subc" | "madc")
            || matches!(opcode, "add" | "sub" | "mad") && m.take("cc")
        {
            let sets_carry = !opcode.ends_with('c') || m.take("cc");
            return self.with_carry(sets_carry, mode, m, operands);
        }
        let saturates =
            matches!(opcode, "add" | "sub" | "mad" | "mad24") && ty.is_signed() && ty.bits == 32;

        let (operation, types): (Operation, &[Type]) = match opcode {
            "add" | "sub" if saturates && m.take("sat") => {
                mode.sat = true;
                let add = active_lanes!(|m, [a, b, ..]| accumulate(m, m.ty.integer(b), a));
                let sub = active_lanes!(|m, [a, b, ..]| accumulate(m, -m.ty.integer(b), a));
                (if opcode == "add" { add } else { sub }, &[ty; 2])
            }
            "add" => (ADD, &[ty; 2]),
            "sub" => (SUB, &[ty; 2]),
            "mul" | "mad" => {
                let half = m.required(&[("lo", 0), ("hi", 1), ("wide", 2)])?;
                mode.sat = half == 1 && saturates && m.take("sat");
                let is_plain = ty.bits <= 32 && !mode.sat;
                let high = if is_plain { MAD_HIGH_NARROW } else { MAD_HIGH };
                (
                    [MAD_LOW, high, MAD_WIDE][half],
                    &[ty; 3][..2 + usize::from(opcode == "mad")],
                )
            }
            "mul24" | "mad24" => {
                mode.variant = m.required(&[("lo", 0), ("hi", 16)])?;
                mode.sat = saturates && m.take("sat");
                (
                    active_lanes!(mad24),
                    &[ty; 3][..2 + usize::from(opcode == "mad24")],
                )
            }
            "div" => (active_lanes!(|m, x| divide(m, x)[0]), &[ty; 2]),
            "rem" => (active_lanes!(|m, x| divide(m, x)[1]), &[ty; 2]),
            "sad" => (
                active_lanes!(|m, [a, b, c, _]| accumulate(
                    m,
                    (m.ty.integer(a) - m.ty.integer(b)).abs(),
                    c
                )),
                &[ty; 3],
            ),
            "abs" => (
                active_lanes!(|m, [a, ..]| m.ty.integer(a).unsigned_abs() as u64),
                &[ty],
            ),
            "neg" => (all_lanes!(|_, [a, ..]| a.wrapping_neg()), &[ty]),
            "min" if m.take("relu") => {
                (active_lanes!(|m, x| max(m, [min(m, x), 0, 0, 0])), &[ty; 2])
            }
            "max" if m.take("relu") => {
                (active_lanes!(|m, x| max(m, [max(m, x), 0, 0, 0])), &[ty; 2])
            }
            "min" => (all_lanes!(|m, x| min(m, x)), &[ty; 2]),
            "max" => (all_lanes!(|m, x| max(m, x)), &[ty; 2]),
            "dp4a" | "dp2a" => {
                mode.to = Type { bits: 8, ..m.ty()? };
                mode.ty.bits = 8;
                if opcode == "dp2a" {
                    (mode.ty.bits, mode.variant) = (16, m.required(&[("lo", 0), ("hi", 2)])?);
                    (all_lanes!(|m, x| dot::<2>(m, x)), &[word; 3])
                } else {
                    (all_lanes!(|m, x| dot::<4>(m, x)), &[word; 3])
                }
            }
            _ => return Err(UNKNOWN.into()),
        };
        self.simple(operation, mode, types, operands)
    }

    /// The extended-precision instructions, which read or write the carry flag.
    fn with_carry(
        &mut self,
        sets_carry: bool,
        mode: Mode,
        m: &mut Mnemonic,
        operands: &[Operand<'a>],
    ) -> Decoded<()> {
        let is_mad = m.opcode.starts_with("mad");
        let (to, mut from) = self.operands(&[mode.ty; 3][..2 + usize::from(is_mad)], operands)?;
        if is_mad {
            let product = self.temporary(
                m.required(&[("lo", MAD_LOW), ("hi", MAD_HIGH)])?,
                mode,
                &from[..2],
            );
            from = vec![product, from[2]];
        }
        let (carry, subtracts) = (self.carry(), m.opcode.starts_with("sub"));
        from.push(if m.opcode.ends_with('c') {
            Source::Register(carry)
        } else {
            self.constant(subtracts.into())
        });
        let mode = Mode {
            variant: subtracts.into(),
            ..mode
        };
        // The sum may overwrite an operand, so the carry is worked out first.
        let carry_out = active_lanes!(|m, x| (exact_sum(m, x) >> m.ty.bits) as u64);
        let carry_out = sets_carry.then(|| self.temporary(carry_out, mode, &from));
        self.compute(
            active_lanes!(|m, x| exact_sum(m, x) as u64),
            mode,
            to,
            &from,
        );
        if let Some(carry_out) = carry_out {
            self.compute(COPY, mode, carry, &[carry_out]);
        }
        Ok(())
    }
}

/// `a + b + carry`, with no bit lost. Variant 1 subtracts as a GPU does, by adding `!b`, so that its
/// flag is set when there is no borrow.
fn exact_sum(m: &Mode, [a, b, carry, _]: [u64; 4]) -> u128 {
    let b = if m.variant == 1 { !b } else { b };
    u128::from(a & m.ty.mask()) + u128::from(b & m.ty.mask()) + u128::from(carry & 1)
}
