//! Instructions that are decoded as several simpler ones, and so get all of their checks.

use warpsmith_ptx::{Literal, Operand, Type};

use super::Decoded;
use super::function::Decoder;
use super::modifiers::Modifiers;
use super::operands::{exactly, miscounted};
use super::select::COPY;
use crate::alu::{Mode, all_lanes};
use crate::program::Source;

/// `address`, moved on by `bytes`.
fn advanced<'a>(address: &Operand<'a>, bytes: u64) -> Operand<'a> {
    let mut address = address.clone();
    if let Operand::Address(inner) = &mut address
        && let Operand::Name { offset, .. } | Operand::Literal(Literal::Integer(offset)) =
            &mut **inner
    {
        *offset = offset.wrapping_add(bytes);
    }
    address
}

impl<'a> Decoder<'_, 'a> {
    /// `atom` and `red`. A vector is atomic element by element.
    pub fn atomics(
        &mut self,
        opcode: &str,
        m: &mut Modifiers,
        operands: &[Operand<'a>],
    ) -> Decoded<()> {
        let Some(count) = m.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]) else {
            return self.atomic(opcode, m, operands);
        };
        let (results, address, values) = match (opcode, operands) {
            ("atom", [results, address, values]) => {
                (results.elements(), address, values.elements())
            }
            ("red", [address, values]) => (&[][..], address, values.elements()),
            _ => return Err(miscounted(2 + usize::from(opcode == "atom"), operands)),
        };
        if values.len() != count || opcode == "atom" && results.len() != count {
            return Err(format!("expected vectors of {count} elements"));
        }
        let (scalar, ty) = (m.clone(), m.clone().ty()?);
        // A result may share its register with a later element's operand.
        let mut found = Vec::new();
        for (index, value) in values.iter().enumerate() {
            let (register, result) = self.named_scratch(index, ty);
            let all = [
                result,
                advanced(address, (index * ty.bytes()) as u64),
                value.clone(),
            ];
            *m = scalar.clone();
            self.atomic(opcode, m, &all[usize::from(opcode == "red")..])?;
            found.push(register);
        }
        for (result, register) in results.iter().zip(found) {
            let to = self.destination(result)?;
            self.compute(COPY, Mode::of(ty), to, &[Source::Register(register)]);
        }
        Ok(())
    }

    /// `cp.async`, which is done by the time that it returns, so its waits have nothing to do.
    pub fn copy(&mut self, m: &mut Modifiers, operands: &[Operand<'a>]) -> Decoded<()> {
        m.required(&[("async", ())])?;
        if m.any_of(&["commit_group", "wait_all"]).is_some() {
            return exactly::<0>(operands).map(drop);
        }
        if m.take("wait_group") {
            return exactly::<1>(operands).map(drop);
        }
        m.required(&[("ca", ()), ("cg", ())])?;
        m.required(&[("shared", ()), ("shared::cta", ())])?;
        m.required(&[("global", ())])?;
        m.any_of(&["L2::64B", "L2::128B", "L2::256B"]);
        let [
            to,
            from,
            Operand::Literal(Literal::Integer(bytes @ (4 | 8 | 16))),
            rest @ ..,
        ] = operands
        else {
            return Err("expected two addresses, and a size of 4, 8 or 16".into());
        };
        // Only this many bytes are read, and the rest become zeros.
        let (word, whole) = (Mode::of(Type::U32), self.constant(*bytes));
        let size = match rest {
            [] => whole,
            [ignore]
                if ignore.name().is_some()
                    && let Ok(ignore) = self.source(ignore, Type::PRED) =>
            {
                self.temporary(
                    all_lanes!(|_, [ignore, whole, ..]| whole * (!ignore & 1)),
                    word,
                    &[ignore, whole],
                )
            }
            [size] => self.source(size, Type::U32)?,
            _ => return Err(miscounted(4, operands)),
        };
        let count = *bytes as usize / 4;
        let (words, names): (Vec<_>, Vec<_>) = (0..count)
            .map(|index| self.named_scratch(index, Type::U32))
            .unzip();
        let (data, (byte, byte_name)) =
            (Operand::Vector(names), self.named_scratch(count, Type::U32));
        let access = |space| {
            Modifiers::new(
                &[space, "b32", ["", "v2", "v4"][count / 2]][..2 + usize::from(count > 1)],
            )
        };
        for &register in &words {
            self.compute(COPY, word, register, &[]);
        }
        let is_whole = self.temporary(
            all_lanes!(|_, [size, whole, ..]| (size as u32 >= whole as u32).into()),
            word,
            &[size, whole],
        );
        self.only_if(is_whole, |this| {
            this.load(&mut access("global"), &[data.clone(), from.clone()])
        })?;
        let is_fixed = |source| matches!((source, whole), (Source::Constant(a), Source::Constant(b)) if a == b);
        for index in (0..*bytes - 1).filter(|_| !is_fixed(size)) {
            let (place, register) = (self.constant(index), words[index as usize / 4]);
            let is_read = all_lanes!(|_, [size, place, is_whole, _]| u64::from(
                size as u32 > place as u32
            ) & !is_whole);
            let is_read = self.temporary(is_read, word, &[size, place, is_whole]);
            self.only_if(is_read, |this| {
                this.load(
                    &mut Modifiers::new(&["global", "u8"]),
                    &[byte_name.clone(), advanced(from, index)],
                )?;
                let merge = all_lanes!(|_, [word, byte, place, _]| word | byte << (place % 4 * 8));
                this.compute(
                    merge,
                    word,
                    register,
                    &[Source::Register(register), Source::Register(byte), place],
                );
                Ok(())
            })?;
        }
        self.store(&mut access("shared"), &[to.clone(), data])
    }

    /// `elect.sync`, which picks the lowest lane.
    pub fn elect(&mut self, m: &mut Modifiers, operands: &[Operand<'a>]) -> Decoded<()> {
        m.required(&[("sync", ())])?;
        let [results, members] = exactly(operands)?;
        let (leader, Some(is_leader)) = results.pair() else {
            return Err("expected a lane and a predicate, as in `d|p`".into());
        };
        let (word, (ballot, name)) = (Mode::of(Type::U32), self.named_scratch(0, Type::U32));
        let vote = [name, Operand::Literal(Literal::Integer(1)), members.clone()];
        self.collective(
            "vote",
            &mut Modifiers::new(&["sync", "ballot", "b32"]),
            &vote,
        )?;
        let (lane, leader) = (
            self.source(&Operand::named("%laneid"), Type::U32)?,
            self.destination(leader)?,
        );
        self.compute(
            all_lanes!(|_, [ballot, ..]| ballot.trailing_zeros().into()),
            word,
            leader,
            &[Source::Register(ballot)],
        );
        let to = self.destination(is_leader)?;
        self.compute(
            all_lanes!(|_, [a, b, ..]| (a == b).into()),
            word,
            to,
            &[lane, Source::Register(leader)],
        );
        Ok(())
    }
}
