//! Loads, stores, atomics, fences and address conversions.

use super::function::Decoder;
use super::modifiers::Modifiers;
use super::operands::{ADD, exactly, miscounted};
use super::{Decoded, float, integer};
use crate::Space;
use crate::alu::{Mode, Scalar, all_lanes};
use crate::memory::{resolve, window};
use crate::program::{Atomic, Op, Source};
use crate::softfloat::Format;
use crate::syntax::{Operand, Type};

const SCOPES: [&str; 4] = ["cta", "cluster", "gpu", "sys"];

/// Takes the qualifiers that cannot change a result where memory is sequentially consistent and has
/// no cache. Returns whether they mark an access that another thread may race with.
fn take_ordering(m: &mut Modifiers) -> bool {
    m.any_of(&SCOPES);
    m.any_of(&["weak", "nc", "mmio"]);
    m.any_of(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
    let hints = [
        "L1::evict_",
        "L2::evict_",
        "L1::no_allocate",
        "L2::64B",
        "L2::128B",
        "L2::256B",
    ];
    while m
        .take_with(|name| hints.iter().find(|hint| name.starts_with(**hint)))
        .is_some()
    {}
    m.any_of(&["volatile", "relaxed", "acquire", "release", "acq_rel"])
        .is_some()
}

/// The element type of a load or store, once `data` is seen to have as many elements as it says.
fn element_type(m: &mut Modifiers, data: &Operand) -> Decoded<Type> {
    let (ty, count) = (
        m.ty()?,
        m.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1),
    );
    match data.elements().len() {
        _ if ty == Type::PRED => Err("predicates cannot be kept in memory".into()),
        found if found != count => Err(format!("expected {count} elements, found {found}")),
        _ => Ok(ty),
    }
}

fn atomic_update(name: &str, ty: Type) -> Option<Scalar> {
    Some(match (name, ty.format()) {
        ("exch", _) => |_, [_, b, ..]| b,
        ("cas", None) => |m, [old, b, c, _]| {
            if m.ty.extend(old) == m.ty.extend(b) {
                c
            } else {
                old
            }
        },
        ("add", Some(_)) => float::add,
        ("min", Some(_)) => float::extreme::<false>,
        ("max", Some(_)) => float::extreme::<true>,
        ("add", None) => |_, [old, b, ..]| old.wrapping_add(b),
        ("and", None) => |_, [old, b, ..]| old & b,
        ("or", None) => |_, [old, b, ..]| old | b,
        ("xor", None) => |_, [old, b, ..]| old ^ b,
        ("min", None) => integer::min,
        ("max", None) => integer::max,
        ("inc", None) => |m, [old, b, ..]| if old >= b & m.ty.mask() { 0 } else { old + 1 },
        ("dec", None) => |m, [old, b, ..]| {
            if old == 0 || old > b & m.ty.mask() {
                b
            } else {
                old - 1
            }
        },
        _ => return None,
    })
}

impl<'a> Decoder<'_, 'a> {
    pub fn load(&mut self, m: &mut Modifiers, operands: &[Operand<'a>]) -> Decoded<()> {
        let [data, address] = exactly(operands)?;
        let (ty, polls) = (element_type(m, data)?, take_ordering(m));
        let address = self.address(address, m.space())?;
        let to = data
            .elements()
            .iter()
            .map(|element| self.destination(element))
            .collect::<Decoded<_>>()?;
        self.emit(Op::Load {
            address,
            ty,
            to,
            polls,
        });
        Ok(())
    }

    pub fn store(&mut self, m: &mut Modifiers, operands: &[Operand<'a>]) -> Decoded<()> {
        let [address, data] = exactly(operands)?;
        let ty = element_type(m, data)?;
        take_ordering(m);
        let address = self.address(address, m.space())?;
        let from = data
            .elements()
            .iter()
            .map(|element| self.source(element, ty))
            .collect::<Decoded<_>>()?;
        self.emit(Op::Store { address, ty, from });
        Ok(())
    }

    /// `atom` and `red`.
    pub fn atomic(
        &mut self,
        opcode: &str,
        m: &mut Modifiers,
        operands: &[Operand<'a>],
    ) -> Decoded<()> {
        let ty = m.ty()?;
        let (name, update) = m
            .take_with(|name| Some((name, atomic_update(name, ty)?)))
            .filter(|_| ty.bits >= 16)
            .ok_or("this operation is not emulated for this type")?;
        take_ordering(m);
        m.take("noftz");
        let (results, inputs) = (
            usize::from(opcode == "atom"),
            1 + usize::from(name == "cas"),
        );
        if operands.len() != results + 1 + inputs {
            return Err(miscounted(results + 1 + inputs, operands));
        }
        let address = self.address(&operands[results], m.space())?;
        let mut from = [Source::ZERO; 2];
        for (source, operand) in from.iter_mut().zip(&operands[results + 1..]) {
            *source = self.source(operand, ty)?;
        }
        let to = operands[..results]
            .first()
            .map(|to| self.destination(to))
            .transpose()?;
        let mode = Mode {
            ftz: ty.format() == Some(Format::F32),
            ..Mode::of(ty)
        };
        self.emit(Op::Atomic(Box::new(Atomic {
            address,
            mode,
            update,
            operands: from,
            to,
        })));
        Ok(())
    }

    /// `cvta` and `isspacep`.
    pub fn generic_address(
        &mut self,
        opcode: &str,
        m: &mut Modifiers,
        operands: &[Operand<'a>],
    ) -> Decoded<()> {
        let space = m.space().ok_or("expected a state space that is emulated")?;
        if opcode == "isspacep" && space == Space::Const {
            return Err("constant addresses are not told from global ones".into());
        }
        let (to, from) = self.operands(&[Type::U64], operands)?;
        let (operation, operand) = if opcode == "isspacep" {
            (
                all_lanes!(|_, [a, base, ..]| (window(resolve(a).0) == base).into()),
                window(space),
            )
        } else {
            m.required(&[("u64", ())])?;
            (
                ADD,
                if m.take("to") {
                    window(space).wrapping_neg()
                } else {
                    window(space)
                },
            )
        };
        let operand = self.constant(operand);
        self.compute(operation, Mode::of(Type::U64), to, &[from[0], operand]);
        Ok(())
    }

    /// `fence` and `membar`.
    pub fn fence(&mut self, m: &mut Modifiers, operands: &[Operand<'a>]) -> Decoded<()> {
        let [] = exactly(operands)?;
        m.any_of(&["sc", "acq_rel", "acquire", "release"]);
        m.any_of(&SCOPES)
            .or_else(|| m.any_of(&["gl"]))
            .ok_or("expected a scope, such as `.gpu`")?;
        self.emit(Op::Fence);
        Ok(())
    }

    /// There is no cache to fill, and a prefetch never faults.
    pub fn prefetch(&mut self, m: &mut Modifiers, operands: &[Operand<'a>]) -> Decoded<()> {
        let [address] = exactly(operands)?;
        m.any_of(&["L1", "L2", "L2::evict_last", "L2::evict_normal"]);
        self.address(address, m.space()).map(drop)
    }
}
