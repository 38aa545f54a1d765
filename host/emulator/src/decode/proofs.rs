//! What `ptxas` can tell of a function's addresses from its text. That decides which accesses it merges, and which atomics
//! it makes once for a warp, and so what a profile should count.
//!
//! After a label, a register has what holds of every value that it has at any label or branch.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ptx::{Class, Function, Instruction, Literal, Operand, Statement, Type};

use crate::program::Proof;

/// The low bits that are followed.
const BITS: u32 = 16;
/// Compilers write a value ahead of its uses but in loops, so a few rounds settle a function. Of any other nothing is proved.
const MOST_ROUNDS: usize = 16;
/// The special registers that a warp shares.
const UNIFORM: [&str; 6] = [
    "%ctaid",
    "%nctaid",
    "%ntid",
    "%clusterid",
    "%nclusterid",
    "%gridid",
];
/// The instructions whose results follow from their operands alone.
const PURE: [&str; 18] = [
    "mov", "cvt", "cvta", "add", "sub", "mul", "mad", "shl", "shr", "and", "or", "xor", "not",
    "neg", "min", "max", "div", "rem",
];

#[derive(Clone, Copy, PartialEq)]
struct Value {
    /// How many of its low bits are known, and what those are.
    known: u32,
    bits: u32,
    /// Whether it is the same in all lanes.
    is_uniform: bool,
}

impl Value {
    const UNKNOWN: Self = Self {
        known: 0,
        bits: 0,
        is_uniform: false,
    };

    fn constant(bits: u64) -> Self {
        Self {
            is_uniform: true,
            ..Self::UNKNOWN.with(BITS, bits as u32)
        }
    }

    fn with(self, known: u32, bits: u32) -> Self {
        let known = known.min(BITS);
        Self {
            known,
            bits: bits & ((1 << known) - 1),
            ..self
        }
    }

    fn zeros(self) -> u32 {
        self.bits.trailing_zeros().min(self.known)
    }

    fn either(self, other: Self) -> Self {
        let known = (self.bits ^ other.bits)
            .trailing_zeros()
            .min(self.known)
            .min(other.known);
        Self {
            is_uniform: self.is_uniform && other.is_uniform,
            ..self.with(known, self.bits)
        }
    }

    fn plus(self, other: Self) -> Self {
        self.with(self.known.min(other.known), self.bits + other.bits)
    }

    fn times(self, other: Self) -> Self {
        let known = (self.known + other.zeros()).min(other.known + self.zeros());
        self.with(known, self.bits * other.bits)
    }

    /// The bits that are known to be 0.
    fn clear(self) -> u32 {
        !self.bits & ((1 << self.known) - 1)
    }
}

#[derive(Default)]
struct Prover<'a> {
    /// Each name that is written, at the labels. It has no value until one has been found.
    values: FxHashMap<&'a str, Option<Value>>,
    /// Those that have been written since the last label, and which of those since the last branch.
    recent: FxHashMap<&'a str, Value>,
    fresh: Vec<&'a str>,
    read: FxHashSet<&'a str>,
    is_kernel: bool,
}

/// Each instruction, and `None` for each label.
fn flatten<'s, 'a>(statements: &'s [Statement<'a>], all: &mut Vec<Option<&'s Instruction<'a>>>) {
    for statement in statements {
        match statement {
            Statement::Instruction(instruction) => all.push(Some(instruction)),
            Statement::Label(..) => all.push(None),
            Statement::Block(inner) => flatten(inner, all),
            _ => {}
        }
    }
}

fn names<'a>(operand: &Operand<'a>, each: &mut dyn FnMut(&'a str)) {
    match operand {
        Operand::Name { name, .. } => each(name),
        Operand::Literal(_) => {}
        Operand::Not(inner) | Operand::Address(inner) => names(inner, each),
        Operand::Coordinates(two) | Operand::Pair(two) => two.iter().for_each(|it| names(it, each)),
        Operand::Vector(all) | Operand::List(all) => all.iter().for_each(|it| names(it, each)),
    }
}

/// An instruction's results, and its other operands.
fn parts<'s, 'a>(instruction: &'s Instruction<'a>) -> (Option<&'s Operand<'a>>, &'s [Operand<'a>]) {
    match &instruction.operands[..] {
        all @ ([] | [Operand::Address(_) | Operand::Coordinates(_), ..]) => (None, all),
        [first, rest @ ..] => (Some(first), rest),
    }
}

fn needs_proof(instruction: &Instruction<'_>) -> bool {
    match instruction.opcode {
        "ld" | "st" => (instruction.modifiers.iter()).any(|name| name.starts_with("shared")),
        opcode => matches!(opcode, "atom" | "red"),
    }
}

/// One for each of a function's instructions, in order, or else none.
pub fn of(function: &Function<'_>) -> Vec<Proof> {
    let mut all = Vec::new();
    flatten(function.body.as_deref().unwrap_or_default(), &mut all);
    if !all.iter().flatten().any(|each| needs_proof(each)) {
        return Vec::new();
    }
    let mut prover = Prover {
        is_kernel: function.is_kernel,
        ..Prover::default()
    };
    for (results, inputs) in all.iter().flatten().map(|each| parts(each)) {
        results.inspect(|it| names(it, &mut |name| _ = prover.values.insert(name, None)));
        (inputs.iter()).for_each(|it| names(it, &mut |name| _ = prover.read.insert(name)));
    }
    for param in function
        .header
        .params
        .iter()
        .filter(|_| !function.is_kernel)
    {
        prover.values.insert(param.name, Some(Value::UNKNOWN));
    }
    (0..MOST_ROUNDS)
        .find_map(|_| prover.round(&all))
        .unwrap_or_default()
}

impl<'a> Prover<'a> {
    /// Goes through a function. It gives the proofs if it has learnt nothing new.
    fn round(&mut self, all: &[Option<&Instruction<'a>>]) -> Option<Vec<Proof>> {
        let (mut proofs, mut has_news) = (Vec::new(), false);
        for &each in [None].iter().chain(all) {
            if each.is_none_or(|each| matches!(each.opcode, "bra" | "brx")) {
                for name in self.fresh.drain(..) {
                    let (old, value) = (self.values.entry(name).or_default(), self.recent[name]);
                    let new = Some(old.map_or(value, |old| old.either(value)));
                    has_news |= std::mem::replace(old, new) != new;
                }
            }
            match each {
                Some(instruction) => {
                    proofs.push(self.of_access(instruction));
                    self.follow(instruction);
                }
                None => self.recent = FxHashMap::default(),
            }
        }
        self.fresh.clear();
        (!has_news).then_some(proofs)
    }

    fn follow(&mut self, instruction: &Instruction<'a>) {
        let (results, inputs) = parts(instruction);
        let Some((results, mut value)) = results.zip(self.result(instruction, inputs)) else {
            return;
        };
        if results.name().is_none() {
            value = value.with(0, 0);
        }
        names(results, &mut |name| {
            let kept = instruction
                .guard
                .as_ref()
                .and_then(|_| self.value(&Operand::named(name)));
            self.recent
                .insert(name, kept.map_or(value, |old| old.either(value)));
            self.fresh.push(name);
        });
    }

    fn value(&self, operand: &Operand<'a>) -> Option<Value> {
        Some(match *operand {
            Operand::Literal(Literal::Integer(bits)) => Value::constant(bits),
            Operand::Address(ref inner) => self.value(inner)?,
            Operand::Name { name, offset, .. } => match self
                .recent
                .get(name)
                .map(|&value| Some(value))
                .or_else(|| self.values.get(name).copied())
            {
                Some(value) => value?.plus(Value::constant(offset)),
                // `ptxas` places the variables, and so knows their addresses.
                None if !name.starts_with('%') => Value::constant(offset),
                None => Value {
                    is_uniform: UNIFORM.contains(&name),
                    ..Value::UNKNOWN
                },
            },
            _ => Value::UNKNOWN,
        })
    }

    fn result(&self, instruction: &Instruction<'a>, inputs: &[Operand<'a>]) -> Option<Value> {
        let (opcode, has) = (instruction.opcode, |name| {
            instruction.modifiers.contains(&name)
        });
        let is_shared_load = opcode == "ld" && !has("local") && (self.is_kernel || !has("param"));
        if !PURE.contains(&opcode) && !is_shared_load && opcode != "selp" {
            return Some(Value::UNKNOWN);
        }
        let mut values = [Value::constant(0); 3];
        for (value, input) in values.iter_mut().zip(inputs) {
            *value = self.value(input)?;
        }
        let [a, b, c] = values;
        let mut types = instruction
            .modifiers
            .iter()
            .filter_map(|name| Type::named(name));
        let result = match opcode {
            _ if types.any(|ty| matches!(ty.class, Class::Float(_))) || has("hi") || has("sat") => {
                Value::UNKNOWN
            }
            "mov" | "cvt" | "cvta" => a,
            "add" => a.plus(b),
            "sub" => a.plus(b.times(Value::constant(u64::MAX))),
            "mul" => a.times(b),
            "mad" => a.times(b).plus(c),
            "shl" if b.known == BITS => a.times(Value::constant(1 << b.bits.min(BITS))),
            "shr" if b.known == BITS && b.bits < a.known => {
                a.with(a.known - b.bits, a.bits >> b.bits)
            }
            "and" => a.with(
                ((a.bits & b.bits) | a.clear() | b.clear()).trailing_ones(),
                a.bits & b.bits,
            ),
            "or" => a.with(
                (a.bits | b.bits | (a.clear() & b.clear())).trailing_ones(),
                a.bits | b.bits,
            ),
            "xor" => a.with(a.known.min(b.known), a.bits ^ b.bits),
            "selp" => a.either(b),
            _ => Value::UNKNOWN,
        };
        Some(Value {
            is_uniform: values.iter().all(|value| value.is_uniform),
            ..result
        })
    }

    /// These are the rules of `ptxas` 13.0 for Hopper.
    fn of_access(&self, instruction: &Instruction<'a>) -> Proof {
        let (result, inputs) = parts(instruction);
        let value = |at| inputs.get(at).and_then(|input| self.value(input));
        let Some(address) = value(0).filter(|_| needs_proof(instruction)) else {
            return Proof::default();
        };
        let (operand, has) = (value(1).unwrap_or(Value::UNKNOWN), |name| {
            instruction.modifiers.contains(&name)
        });
        let is_read = (result.and_then(Operand::name)).is_some_and(|name| self.read.contains(name));
        let is_word = ["u32", "s32", "b32"].into_iter().any(has);
        let can_combine = match has("add") {
            true => is_word || (has("u64") && operand.is_uniform),
            false => is_word && !is_read && ["min", "max", "and", "or", "xor"].into_iter().any(has),
        };
        Proof {
            known_bits: address.known as u8,
            is_once_a_warp: address.is_uniform && can_combine,
            is_count: has("add") && is_word && !is_read && operand == Value::constant(1),
        }
    }
}
