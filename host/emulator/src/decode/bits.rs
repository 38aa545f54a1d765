//! Logic, shifts, and the instructions that find, count and move bits.

use warpsmith_ptx::{Literal, Operand, Type};

use super::Decoded;
use super::function::Decoder;
use super::mnemonic::{Mnemonic, UNKNOWN};
use super::operands::NOT;
use crate::alu::{Mode, Operation, active_lanes, all_lanes};
use crate::values::Values;

pub const SHIFT_RIGHT: Operation = all_lanes!(|m, [a, b, ..]| match m.ty.is_signed() {
    true => (m.ty.extend(a) as i64).unbounded_shr(b as u32) as u64,
    false => m.ty.extend(a).unbounded_shr(b as u32),
});

#[inline(always)]
fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// A bit field's start or length, which PTX restricts to 255. Past that, a GPU's 32-bit instructions
/// take the low byte, and its 64-bit ones clamp.
#[inline(always)]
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

#[inline(always)]
fn lookup_table(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let row = |row: u8| u64::from(m.variant >> row & 1).wrapping_neg();
    let pick = |by: u64, set: u64, clear: u64| by & set | !by & clear;
    let half = |at: u8| {
        pick(
            b,
            pick(c, row(at + 3), row(at + 2)),
            pick(c, row(at + 1), row(at)),
        )
    };
    pick(a, half(4), half(0))
}

impl<'a> Decoder<'_, 'a> {
    pub fn bits(&mut self, m: &mut Mnemonic, operands: &[Operand<'a>]) -> Decoded<()> {
        let (ty, word) = (m.integer_ty()?, Type::U32);
        let mut mode = Mode::of(ty);
        let clamp = [("wrap", 0), ("clamp", 1)];
        let (operation, types): (Operation, &[Type]) = match m.opcode {
            "and" => (all_lanes!(|_, [a, b, ..]| a & b), &[ty; 2]),
            "or" => (all_lanes!(|_, [a, b, ..]| a | b), &[ty; 2]),
            "xor" => (all_lanes!(|_, [a, b, ..]| a ^ b), &[ty; 2]),
            "not" => (NOT, &[ty]),
            "cnot" => (
                active_lanes!(|m, [a, ..]| (m.ty.extend(a) == 0).into()),
                &[ty],
            ),
            "lop3" => {
                let Some((&Operand::Literal(Literal::Integer(table)), rest)) =
                    operands.split_last()
                else {
                    return Err("the last operand must be a constant".into());
                };
                return self.simple(
                    all_lanes!(|m, x| lookup_table(m, x)),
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
                all_lanes!(|m, [a, ..]| a.reverse_bits() >> (64 - m.ty.bits)),
                &[ty],
            ),
            "bfind" => {
                mode.variant = m.take("shiftamt").into();
                (active_lanes!(find_top_bit), &[ty])
            }
            "fns" => (active_lanes!(find_nth_set), &[ty; 3]),
            "bfe" if !ty.is_signed() => {
                let field = all_lanes!(|m, [a, start, len, _]| {
                    let rest = (a & m.ty.mask()).unbounded_shr(field_operand(m, start) as u32);
                    rest & ones(field_operand(m, len))
                });
                (field, &[ty, word, word])
            }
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
            _ => return Err(UNKNOWN.into()),
        };
        self.simple(operation, mode, types, operands)
    }
}
