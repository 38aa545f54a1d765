//! Moves, comparisons and selections.

use warpsmith_ptx::{Class, Operand, Type};

use super::Decoded;
use super::bits::SHIFT_RIGHT;
use super::function::Decoder;
use super::integer::rank;
use super::mnemonic::Mnemonic;
use super::operands::{NOT, check_count, exactly};
use crate::alu::{Mode, Operation, active_lanes, all_lanes};
use crate::program::Source;
use crate::softfloat::{Format, Rounding};
use crate::values::Values;

pub const COPY: Operation = all_lanes!(|_, [a, ..]| a);
/// Joins up to four parts of type `mode.ty`, the lowest first.
pub const PACK: Operation = all_lanes!(|m, [a, b, c, d]| {
    let join = |high: u64, low: u64| high << m.ty.bits | low & m.ty.mask();
    join(join(join(d & m.ty.mask(), c), b), a)
});
const SELECT: Operation =
    all_lanes!(|_, [a, b, c, _]| std::hint::select_unpredictable(c & 1 == 1, a, b));

// A comparison's variant is the set of orderings that make it true.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

const COMPARE_INTEGERS: Operation = all_lanes!(|m, [a, b, ..]| {
    let (a, b) = (rank(m, a), rank(m, b));
    accepts(m, a < b, a == b, a > b)
});
const COMPARE_SINGLES: Operation = all_lanes!(|m, [a, b, ..]| {
    let (a, b) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
    accepts(m, a < b, a == b, a > b)
});
const COMPARE_DOUBLES: Operation = all_lanes!(|m, [a, b, ..]| {
    let (a, b) = (f64::from_bits(a), f64::from_bits(b));
    accepts(m, a < b, a == b, a > b)
});
const COMPARE_FLOATS: Operation = active_lanes!(|m, [a, b, ..]| {
    let ordering = m
        .read(a)
        .partial_cmp(&m.read(b))
        .map_or(UNORDERED, |order| 1 << (order as i8 + 1));
    (m.variant & ordering != 0).into()
});

/// Whether a comparison is true of two values that compare so.
#[inline(always)]
fn accepts(m: &Mode, is_less: bool, is_equal: bool, is_greater: bool) -> u64 {
    let of = |ordering: u8| u64::from(m.variant & ordering != 0);
    let pick = std::hint::select_unpredictable::<u64>;
    let otherwise = pick(is_greater, of(GREATER), of(UNORDERED));
    pick(is_less, of(LESS), pick(is_equal, of(EQUAL), otherwise))
}

pub fn orderings(name: &str, ty: Type) -> Option<u8> {
    let is_float = ty.format().is_some();
    let is_unsigned = matches!(ty.class, Class::Unsigned | Class::Bits);
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" => LESS,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "ge" => GREATER | EQUAL,
        "lo" if is_unsigned => LESS,
        "ls" if is_unsigned => LESS | EQUAL,
        "hi" if is_unsigned => GREATER,
        "hs" if is_unsigned => GREATER | EQUAL,
        "num" if is_float => LESS | EQUAL | GREATER,
        "nan" if is_float => UNORDERED,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" if is_float => {
            orderings(&name[..2], ty)? | UNORDERED
        }
        _ => return None,
    })
}

fn comparison(ty: Type, variant: u8, m: &mut Mnemonic) -> (Operation, Mode) {
    let mode = Mode {
        variant,
        ..Mode::of(ty)
    };
    let ftz = ty.format().is_some() && m.take("ftz");
    let operation = match ty.format() {
        None => COMPARE_INTEGERS,
        Some(Format::F32) if !ftz => COMPARE_SINGLES,
        Some(Format::F64) if !ftz => COMPARE_DOUBLES,
        Some(_) => COMPARE_FLOATS,
    };
    (operation, Mode { ftz, ..mode })
}

impl<'a> Decoder<'_, 'a> {
    pub fn mov(&mut self, m: &mut Mnemonic, operands: &[Operand<'a>]) -> Decoded<()> {
        let ty = m.ty()?;
        let part = |parts: &[Operand]| match parts.len() {
            count @ (1 | 2 | 4) if ty.bytes() >= count && ty != Type::PRED => {
                Ok(Type::untyped(ty.bits / count as u8))
            }
            count => Err(format!("{} bits cannot be made of {count} parts", ty.bits)),
        };
        match exactly(operands)? {
            [to, Operand::Vector(parts)] => {
                let part = part(parts)?;
                let from = self.sources(parts, part)?;
                let to = self.destination(to)?;
                self.compute(
                    if from.len() == 1 { COPY } else { PACK },
                    Mode::of(part),
                    to,
                    &from,
                );
            }
            [Operand::Vector(parts), whole] => {
                let (part, whole) = (part(parts)?, self.source(whole, ty)?);
                for (index, operand) in (0..).zip(parts) {
                    let (to, shift) = (
                        self.destination(operand)?,
                        self.constant(index * u64::from(part.bits)),
                    );
                    self.compute(SHIFT_RIGHT, Mode::of(Type::U64), to, &[whole, shift]);
                }
            }
            _ => {
                let mode = Mode {
                    is_move: true,
                    ..Mode::of(ty)
                };
                self.simple(COPY, mode, &[ty], operands)?;
            }
        }
        Ok(())
    }

    /// `setp` and `set`.
    pub fn compare(&mut self, m: &mut Mnemonic, operands: &[Operand<'a>]) -> Decoded<()> {
        let result = if m.opcode == "set" {
            m.ty()?
        } else {
            Type::PRED
        };
        let ty = m.ty()?;
        let variant = m
            .take_with(|name| orderings(name, ty))
            .ok_or("expected a comparison for this type")?;
        let (compare, mode) = comparison(ty, variant, m);
        let combine = m.choice(&[
            ("and", all_lanes!(|_, [a, b, ..]| a & b)),
            ("or", all_lanes!(|_, [a, b, ..]| a | b)),
            ("xor", all_lanes!(|_, [a, b, ..]| a ^ b)),
        ]);
        let count = 3 + usize::from(combine.is_some());
        check_count(count, operands)?;
        let (first, second) = operands[0].pair();
        let from = self.sources(&operands[1..3], ty)?;
        let to = self.destination(first)?;
        if result == Type::PRED && combine.is_none() && second.is_none() {
            self.compute(compare, mode, to, &from);
            return Ok(());
        }

        // The second outcome is the upper half's for a packed type, and otherwise the opposite.
        self.preserve_guard();
        let (word_mode, sixteen) = (Mode::of(Type::U64), self.constant(16));
        let outcome = self.temporary(compare, mode, &from);
        let mut outcomes = [
            outcome,
            self.temporary(
                if ty.is_packed() { SHIFT_RIGHT } else { NOT },
                word_mode,
                &[outcome, sixteen],
            ),
        ];
        if let Some(combine) = combine {
            let other = self.source(&operands[3], Type::PRED)?;
            outcomes =
                outcomes.map(|outcome| self.temporary(combine, word_mode, &[outcome, other]));
        }
        if result != Type::PRED {
            let truth = self.constant(
                result
                    .format()
                    .map_or(u64::MAX, |format| format.round(1.0, Rounding::Nearest)),
            );
            outcomes = outcomes
                .map(|outcome| self.temporary(SELECT, word_mode, &[truth, Source::ZERO, outcome]));
            if ty.is_packed() {
                outcomes[0] = self.temporary(PACK, Mode::of(Type::untyped(16)), &outcomes);
            }
        }
        self.compute(COPY, word_mode, to, &outcomes[..1]);
        if let Some(second) = second {
            let to = self.destination(second)?;
            self.compute(COPY, word_mode, to, &outcomes[1..]);
        }
        Ok(())
    }

    /// `selp` and `slct`.
    pub fn select(&mut self, m: &mut Mnemonic, operands: &[Operand<'a>]) -> Decoded<()> {
        let ty = m.ty()?;
        let condition = if m.opcode == "slct" {
            m.ty()?
        } else {
            Type::PRED
        };
        let (to, mut from) = self.operands(&[ty, ty, condition], operands)?;
        if condition != Type::PRED {
            let (compare, mode) = comparison(condition, GREATER | EQUAL, m);
            from[2] = self.temporary(compare, mode, &from[2..]);
        }
        self.compute(SELECT, Mode::of(ty), to, &from);
        Ok(())
    }
}
