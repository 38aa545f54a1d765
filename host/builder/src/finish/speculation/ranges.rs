//! Which 64-bit indices fit in 32 bits, if the values that they are made of are small.
//!
//! A GPU has 32-bit registers, and no 64-bit addition, comparison or division. A quick copy can suppose that a
//! length or a thread's index is small, test that with its checks, and leave larger ones to the original.

use std::cell::RefCell;
use std::collections::HashMap;

use super::regions::Region;
use crate::llvm::opcode::{ADD, MUL, SHL, SUB, UDIV, UREM};
use crate::llvm::{Extension, Instruction, IntegerOp, Operand, Type};

/// Values below this are small. A sum of four still fits.
pub const SMALL: u64 = 1 << 29;
/// How many steps ahead of the region a value is followed, so that `x - 1` need not be taken for small.
const DEPTH: usize = 3;

/// How to get the low 32 bits of a value, which stand for all of it when they are extended by their sign.
#[derive(Clone, Copy)]
pub enum Narrow<'m> {
    /// It is known to fit.
    Cut,
    /// It has to be tested.
    Small,
    /// By an opcode, from those of two other values.
    Computed(u32, [Operand<'m>; 2]),
}

#[derive(Clone, Copy)]
struct Range<'m> {
    how: Narrow<'m>,
    least: i32,
    most: i32,
}

pub struct Ranges<'r, 'm> {
    region: &'r Region<'m>,
    known: RefCell<HashMap<usize, Option<Range<'m>>>>,
}

impl<'r, 'm> Ranges<'r, 'm> {
    pub fn new(region: &'r Region<'m>) -> Self {
        Self {
            region,
            known: RefCell::default(),
        }
    }

    pub fn narrow(&self, value: Operand<'m>) -> Option<Narrow<'m>> {
        Some(self.range(value, DEPTH)?.how)
    }

    fn range(&self, value: Operand<'m>, depth: usize) -> Option<Range<'m>> {
        if let Some(&range) = self.known.borrow().get(&value.id()) {
            return range;
        }
        let is_inside = self.region.source(value).is_some();
        let small = Range {
            how: Narrow::Small,
            least: 0,
            most: SMALL as i32 - 1,
        };
        let range = match (value.signed(), value.instruction()) {
            _ if value.ty() != Type::Integer(u64::BITS) => None,
            (Some(constant), _) => (i32::try_from(constant).ok()).map(|most| Range {
                how: Narrow::Cut,
                least: most,
                most,
            }),
            (_, Some(source)) if is_inside => {
                // A product of sizes, such as that of a plane.
                let is_size = |each: Operand<'m>| {
                    each.constant().is_none() && self.region.source(each).is_none()
                };
                let is_area = source.opcode() == MUL && source.inputs().into_iter().all(is_size);
                self.computed(source, depth).or(is_area.then_some(small))
            }
            (_, source) => {
                let is_offset = |each: &Instruction<'m>| {
                    (each.opcode() == ADD || each.is_disjoint_or())
                        && each.inputs()[1].constant().is_some()
                };
                let offset = source.filter(|each| depth > 0 && is_offset(each));
                offset
                    .and_then(|each| self.computed(each, depth - 1))
                    .or(Some(small))
            }
        };
        self.known.borrow_mut().insert(value.id(), range);
        range
    }

    fn computed(&self, source: Instruction<'m>, depth: usize) -> Option<Range<'m>> {
        let cut = |least, most| {
            Some(Range {
                how: Narrow::Cut,
                least,
                most,
            })
        };
        let (opcode, inputs) = match (source.integer_op()?, &source.inputs()[..]) {
            (IntegerOp::Extend(Extension::Sign), [narrow]) if narrow.ty() == Type::Integer(32) => {
                return cut(i32::MIN, i32::MAX);
            }
            (IntegerOp::Extend(Extension::Zero), [narrow])
                if matches!(narrow.ty(), Type::Integer(..=16)) =>
            {
                return cut(0, u16::MAX.into());
            }
            (IntegerOp::Freeze, &[same]) => (ADD, [same, same.zero()]),
            (IntegerOp::Sub, &[a, b]) => {
                remainder(a, b).map_or((SUB, [a, b]), |divisor| (UREM, [a, divisor]))
            }
            (_, &[a, b]) if source.is_disjoint_or() => (ADD, [a, b]),
            (_, &[a, b]) if [ADD, MUL, SHL, UDIV, UREM].contains(&source.opcode()) => {
                (source.opcode(), [a, b])
            }
            _ => return None,
        };
        let (a, b) = (self.range(inputs[0], depth)?, self.range(inputs[1], depth)?);
        let corners = |each: fn(i32, i32) -> Option<i32>| {
            let all = [
                each(a.least, b.least)?,
                each(a.least, b.most)?,
                each(a.most, b.least)?,
                each(a.most, b.most)?,
            ];
            all.into_iter().min().zip(all.into_iter().max())
        };
        let (least, most) = match opcode {
            ADD => corners(i32::checked_add)?,
            SUB => corners(i32::checked_sub)?,
            MUL => corners(i32::checked_mul)?,
            SHL => corners(|a, bits| a.checked_mul(2_i32.checked_pow(bits.try_into().ok()?)?))?,
            _ if a.least < 0 || b.least < 0 => return None,
            _ => (0, a.most),
        };
        Some(Range {
            how: Narrow::Computed(opcode, inputs),
            least,
            most,
        })
    }
}

/// The divisor, if the second value is `a / divisor * divisor`. LLVM writes a remainder so beside its quotient.
fn remainder<'m>(a: Operand<'m>, product: Operand<'m>) -> Option<Operand<'m>> {
    let factors = product
        .instruction()
        .filter(|each| each.opcode() == MUL)?
        .inputs();
    let is_quotient = |at: usize| {
        let division = factors[at]
            .instruction()
            .filter(|each| each.opcode() == UDIV);
        division.is_some_and(|each| each.input_ids() == [a.id(), factors[1 - at].id()])
    };
    Some(factors[1 - (0..2).position(is_quotient)?])
}
