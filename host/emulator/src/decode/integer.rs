//! Integer, bit and predicate arithmetic.

use super::Decoded;
use super::function::Decoder;
use super::modifiers::{Modifiers, UNKNOWN};
use super::operands::{ADD, NOT};
use super::select::COPY;
use crate::alu::{Mode, Operation, active_lanes, all_lanes};
use crate::program::Source;
use crate::syntax::{Operand, Type};

const SUB: Operation = all_lanes!(|_, [a, b, ..]| a.wrapping_sub(b));
const MAD_LOW: Operation = all_lanes!(|_, [a, b, c, _]| a.wrapping_mul(b).wrapping_add(c));
const MAD_WIDE: Operation =
    all_lanes!(|m, [a, b, c, _]| m.ty.extend(a).wrapping_mul(m.ty.extend(b)).wrapping_add(c));
const MAD_HIGH: Operation = active_lanes!(|m, [a, b, c, _]| {
    accumulate(
        m,
        m.ty.integer(a).wrapping_mul(m.ty.integer(b)) >> m.ty.bits,
        c,
    )
});
pub const SHIFT_RIGHT: Operation = all_lanes!(|m, [a, b, ..]| match m.ty.is_signed() {
    true => (m.ty.extend(a) as i64).unbounded_shr(b as u32) as u64,
    false => m.ty.extend(a).unbounded_shr(b as u32),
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

pub fn min(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    if m.ty.integer(a) < m.ty.integer(b) {
        a
    } else {
        b
    }
}

pub fn max(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    if m.ty.integer(a) > m.ty.integer(b) {
        a
    } else {
        b
    }
}

fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// A bit field's start or length, which PTX restricts to 255. Past that, a GPU's 32-bit instructions
/// take the low byte, and its 64-bit ones clamp.
fn field_operand(m: &Mode, operand: u64) -> u64 {
    if m.ty.bits == 64 {
        (operand as u32).min(0xff).into()
    } else {
        operand & 0xff
    }
}

fn extract_field(m: &Mode, [a, start, len, _]: [u64; 4]) -> u64 {
    let (start, len) = (field_operand(m, start), field_operand(m, len));
    // Bits past the operand's top repeat its sign, or are zero.
    let field = (m.ty.integer(a) >> start.min(64)) as u64 & ones(len);
    let is_negative = m.ty.is_signed() && len > 0 && field >> (len.min(64) - 1) & 1 == 1;
    if is_negative {
        field | !ones(len)
    } else {
        field
    }
}

fn insert_field(m: &Mode, [a, b, start, len]: [u64; 4]) -> u64 {
    let start = field_operand(m, start) as u32;
    let mask = ones(field_operand(m, len)).unbounded_shl(start);
    a.unbounded_shl(start) & mask | b & !mask
}

fn find_top_bit(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let a = m.ty.integer(a);
    match (if a < 0 { !a } else { a }).checked_ilog2() {
        None => u64::MAX,
        Some(bit) if m.variant == 1 => (u32::from(m.ty.bits) - 1 - bit).into(),
        Some(bit) => bit.into(),
    }
}

fn find_nth_set(_: &Mode, [mask, base, offset, _]: [u64; 4]) -> u64 {
    let (base, offset, is_set) = (base & 31, offset as i32, |bit: &u64| mask >> bit & 1 == 1);
    let skip = (offset.unsigned_abs() as usize).saturating_sub(1);
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skip),
        _ => (0..=base).rev().filter(is_set).nth(skip),
    };
    found.unwrap_or(u64::MAX)
}

/// For each mode of `prmt`, the selectors that the two low bits of its last operand stand for.
const PERMUTATIONS: [(&str, [u16; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

fn permute(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let selectors = PERMUTATIONS
        .get(usize::from(m.variant))
        .map_or(c, |mode| mode.1[c as usize & 3].into());
    let bytes = join(a, b).to_le_bytes();
    let pick = |selector: u64| match bytes[selector as usize & 7] {
        byte if selector & 8 == 0 => byte,
        byte => (byte as i8 >> 7) as u8,
    };
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| pick(selectors >> shift))).into()
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | low & 0xffff_ffff
}

/// A 32-bit shift count: clamped for variant 1, otherwise wrapped.
fn count(m: &Mode, operand: u64) -> u64 {
    if m.variant == 1 {
        (operand as u32).min(32).into()
    } else {
        operand & 31
    }
}

fn lookup_table(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let term = |row: u8| {
        [(a, 4), (b, 2), (c, 1)].iter().fold(!0, |all, &(x, bit)| {
            all & if row & bit == 0 { !x } else { x }
        })
    };
    (0..8)
        .filter(|row| m.variant >> row & 1 == 1)
        .fold(0, |any, row| any | term(row))
}

/// `dp4a` and `dp2a`: `a` in `mode.ty`, and bytes of `b` from number `mode.variant` on in `mode.to`.
fn dot(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let product = |i: u8| {
        m.ty.extend(a >> (i * m.ty.bits))
            .wrapping_mul(m.to.extend(b >> ((i + m.variant) * 8)))
    };
    (0..32 / m.ty.bits).map(product).fold(c, u64::wrapping_add)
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
    pub fn integer(
        &mut self,
        opcode: &str,
        m: &mut Modifiers,
        operands: &[Operand<'a>],
    ) -> Decoded<()> {
        let (ty, word) = (m.ty()?, Type::U32);
        if ty.format().is_some() {
            return Err("expected an integer type".into());
        }
        let mut mode = Mode::of(ty);
        if matches!(opcode, "addc" | "subc" | "madc")
            || matches!(opcode, "add" | "sub" | "mad") && m.take("cc")
        {
            let sets_carry = !opcode.ends_with('c') || m.take("cc");
            return self.with_carry(opcode, sets_carry, mode, m, operands);
        }
        let saturates =
            matches!(opcode, "add" | "sub" | "mad" | "mad24") && ty.is_signed() && ty.bits == 32;
        let clamp = [("wrap", 0), ("clamp", 1)];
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
                (
                    [MAD_LOW, MAD_HIGH, MAD_WIDE][half],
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
            // PTX leaves division by zero unspecified, and it does not fault.
            "div" => (
                active_lanes!(|m, [a, b, ..]| m
                    .ty
                    .integer(a)
                    .checked_div(m.ty.integer(b))
                    .unwrap_or(-1) as u64),
                &[ty; 2],
            ),
            "rem" => (
                active_lanes!(|m, [a, b, ..]| m
                    .ty
                    .integer(a)
                    .checked_rem(m.ty.integer(b))
                    .unwrap_or(-1) as u64),
                &[ty; 2],
            ),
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
            "and" => (all_lanes!(|_, [a, b, ..]| a & b), &[ty; 2]),
            "or" => (all_lanes!(|_, [a, b, ..]| a | b), &[ty; 2]),
            "xor" => (all_lanes!(|_, [a, b, ..]| a ^ b), &[ty; 2]),
            "not" => (NOT, &[ty]),
            "cnot" => (
                active_lanes!(|m, [a, ..]| (m.ty.extend(a) == 0).into()),
                &[ty],
            ),
            "lop3" => {
                let Some((&Operand::Literal(crate::syntax::Literal::Integer(table)), rest)) =
                    operands.split_last()
                else {
                    return Err("the last operand must be a constant".into());
                };
                return self.simple(
                    active_lanes!(lookup_table),
                    Mode {
                        variant: table as u8,
                        ..mode
                    },
                    &[ty; 3],
                    rest,
                );
            }
            "shl" => (
                all_lanes!(|_, [a, b, ..]| a.unbounded_shl(b as u32)),
                &[ty, word],
            ),
            "shr" => (SHIFT_RIGHT, &[ty, word]),
            "shf" => {
                mode.variant = m.required(&clamp)?;
                let left = all_lanes!(|m, [a, b, c, _]| join(a, b) << count(m, c) >> 32);
                let right = all_lanes!(|m, [a, b, c, _]| join(a, b) >> count(m, c));
                (m.required(&[("l", left), ("r", right)])?, &[ty; 3])
            }
            "popc" => (
                active_lanes!(|m, [a, ..]| (a & m.ty.mask()).count_ones().into()),
                &[ty],
            ),
            "clz" => (
                active_lanes!(|m, [a, ..]| ((a & m.ty.mask()).leading_zeros()
                    + u32::from(m.ty.bits)
                    - 64)
                    .into()),
                &[ty],
            ),
            "brev" => (
                active_lanes!(|m, [a, ..]| a.reverse_bits() >> (64 - m.ty.bits)),
                &[ty],
            ),
            "bfind" => {
                mode.variant = m.take("shiftamt").into();
                (active_lanes!(find_top_bit), &[ty])
            }
            "fns" => (active_lanes!(find_nth_set), &[ty; 3]),
            "bfe" => (active_lanes!(extract_field), &[ty, word, word]),
            "bfi" => (active_lanes!(insert_field), &[ty, ty, word, word]),
            "bmsk" => {
                mode.variant = m.required(&clamp)?;
                (
                    active_lanes!(|m, [a, b, ..]| ones(count(m, b)) << count(m, a)),
                    &[ty; 2],
                )
            }
            "szext" => {
                mode.variant = m.required(&clamp)?;
                (
                    active_lanes!(|m, [a, b, ..]| extract_field(m, [a, 0, count(m, b), 0])),
                    &[ty; 2],
                )
            }
            "prmt" => {
                let named = m.take_with(|name| PERMUTATIONS.iter().position(|mode| mode.0 == name));
                mode.variant = named.unwrap_or(PERMUTATIONS.len()) as u8;
                (active_lanes!(permute), &[ty; 3])
            }
            "dp4a" | "dp2a" => {
                mode.to = Type { bits: 8, ..m.ty()? };
                mode.ty.bits = 8;
                if opcode == "dp2a" {
                    (mode.ty.bits, mode.variant) = (16, m.required(&[("lo", 0), ("hi", 2)])?);
                }
                (active_lanes!(dot), &[word; 3])
            }
            _ => return Err(UNKNOWN.into()),
        };
        self.simple(operation, mode, types, operands)
    }

    /// The extended-precision instructions, which read or write the carry flag.
    fn with_carry(
        &mut self,
        opcode: &str,
        sets_carry: bool,
        mode: Mode,
        m: &mut Modifiers,
        operands: &[Operand<'a>],
    ) -> Decoded<()> {
        let is_mad = opcode.starts_with("mad");
        let (to, mut from) = self.operands(&[mode.ty; 3][..2 + usize::from(is_mad)], operands)?;
        if is_mad {
            let product = self.temporary(
                m.required(&[("lo", MAD_LOW), ("hi", MAD_HIGH)])?,
                mode,
                &from[..2],
            );
            from = vec![product, from[2]];
        }
        let (carry, subtracts) = (self.carry(), opcode.starts_with("sub"));
        from.push(if opcode.ends_with('c') {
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
