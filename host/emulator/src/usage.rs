//! What a kernel's code shows of the arrays and the launch that it expects.
//!
//! PTX does not say what a pointer points to, and LLVM loads everything as bits. So this follows each
//! pointer to its loads and stores, and their values to the instructions that give them a type. It
//! does not look into calls.

use std::collections::{BTreeSet, HashMap};

use warpsmith_ptx::{Class, Float, Instruction, Literal, Operand, Statement, Type};

use crate::values::Values;
use crate::{LoadError, Space};

/// What one kernel does with its pointers and its grid.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// What is done with the memory behind each parameter.
    pub params: Vec<BTreeSet<Use>>,
    /// Whether it may read `%ctaid.y`.
    pub reads_block_y: bool,
    /// Whether it may read `%tid.y`.
    pub reads_thread_y: bool,
}

/// One way in which a kernel treats the elements of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    /// What they are taken for.
    pub kind: UseKind,
    /// The size of one. For [`UseKind::Bits`], that of a whole access.
    pub bytes: usize,
    /// A power of two that divides the offset of each such element.
    pub spacing: usize,
}

/// What a [`Use`] takes elements for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UseKind {
    /// The elements are loaded or stored.
    Bits,
    /// The elements are operands or results of integer arithmetic.
    Integer,
    /// The elements are operands or results of IEEE 754 arithmetic.
    Float,
    /// The elements are operands or results of `bf16` arithmetic.
    Bfloat,
}

/// Reads the kernel of this name, whose parameters at these positions are pointers.
pub fn usage(ptx: &str, kernel: &str, pointers: &[usize]) -> Result<Usage, LoadError> {
    let module = warpsmith_ptx::parse(ptx)?;
    let mut usage = Usage::default();
    for function in &module.functions {
        let is_wanted = function.is_kernel && function.header.name == kernel;
        let Some(body) = (function.body.as_ref()).filter(|_| is_wanted || !function.is_kernel)
        else {
            continue;
        };
        let mut statements = Vec::new();
        flatten(body, &mut statements);
        usage.reads_block_y |= reads_y(&statements, "%ctaid");
        usage.reads_thread_y |= reads_y(&statements, "%tid");
        if is_wanted {
            let params = &function.header.params;
            let mut walk = Walk::default();
            for param in pointers.iter().filter_map(|&index| params.get(index)) {
                walk.point_to(param.name);
            }
            module.variables.iter().for_each(|it| walk.declare(it));
            walk.run(&statements);
            let uses = params.iter().map(|param| walk.uses.remove(param.name));
            usage.params = uses.map(Option::unwrap_or_default).collect();
        }
    }
    Ok(usage)
}

fn flatten<'s, 'a>(block: &'s [Statement<'a>], all: &mut Vec<&'s Statement<'a>>) {
    for statement in block {
        match statement {
            Statement::Block(inner) => flatten(inner, all),
            _ => all.push(statement),
        }
    }
}

fn reads_y(statements: &[&Statement], register: &str) -> bool {
    let is_y = |operand: &Operand| matches!(*operand, Operand::Name { name, field: None | Some("y"), .. } if name == register);
    (statements.iter()).any(
        |statement| matches!(statement, Statement::Instruction(it) if it.operands.iter().any(is_y)),
    )
}

/// The elements of an array that one part of an access reaches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Elements<'a> {
    array: &'a str,
    bytes: usize,
    /// The low bits of their offsets that are sure to be zero.
    zeros: u32,
}

/// What a register may hold.
#[derive(Clone, Default)]
struct Value<'a> {
    /// The pointer parameters and shared variables that it points into.
    arrays: BTreeSet<&'a str>,
    /// The low bits that are sure to be zero, in it or in its offset from an array's start.
    zeros: u32,
    /// The value is an unchanged copy of one of these elements.
    copy_of: BTreeSet<Elements<'a>>,
    /// The value's upper 16 bits are a copy of one of these, which is how a `bf16` is widened.
    top_of: BTreeSet<Elements<'a>>,
    /// It is the result of arithmetic on numbers of these kinds and sizes.
    made_as: BTreeSet<(UseKind, usize)>,
}

/// Stands for all the bits of a number that is zero.
const ALL_ZEROS: u32 = 32;

impl<'a> Value<'a> {
    fn aligned(zeros: u32) -> Self {
        Self {
            zeros: zeros.min(ALL_ZEROS),
            ..Self::default()
        }
    }

    fn or(mut self, other: &Self) -> Self {
        self.arrays.extend(&other.arrays);
        self.zeros = self.zeros.min(other.zeros);
        self.copy_of.extend(&other.copy_of);
        self.top_of.extend(&other.top_of);
        self.made_as.extend(&other.made_as);
        self
    }

    /// The `index`th of its parts of this size.
    fn part(mut self, index: usize, bytes: usize) -> Self {
        let narrow = |elements: &Elements<'a>| Elements {
            bytes: elements.bytes.min(bytes),
            zeros: elements.zeros.min((index * bytes).trailing_zeros()),
            ..*elements
        };
        self.copy_of = self.copy_of.iter().map(narrow).collect();
        self.made_as.retain(|&(_, made)| made <= bytes);
        self
    }
}

#[derive(Default)]
struct Walk<'a> {
    /// Each name's value, and the basic block that last wrote it.
    values: HashMap<&'a str, (Value<'a>, usize)>,
    /// What has been stored in each shared variable of a fixed size. Dynamic shared memory holds
    /// several arrays, which cannot be told apart.
    staged: HashMap<&'a str, Value<'a>>,
    block: usize,
    uses: HashMap<&'a str, BTreeSet<Use>>,
}

/// The kind and size of the numbers that an instruction of this type works on.
fn numbers(ty: Type) -> Option<(UseKind, usize)> {
    match ty.class {
        Class::Float(Float::BF16) => Some((UseKind::Bfloat, 2)),
        Class::Float(_) => Some((UseKind::Float, ty.format()?.bits() as usize / 8)),
        Class::Signed | Class::Unsigned => Some((UseKind::Integer, ty.bytes())),
        Class::Bits | Class::Predicate => None,
    }
}

#[rustfmt::skip]
const ARITHMETIC: [&str; 23] = [
    "add", "sub", "mul", "mad", "fma", "div", "rem", "min", "max", "abs", "neg", "inc", "dec", "sqrt", "rsqrt",
    "rcp", "sin", "cos", "lg2", "ex2", "tanh", "copysign", "testp",
];

impl<'a> Walk<'a> {
    fn point_to(&mut self, array: &'a str) {
        let mut start = Value::aligned(ALL_ZEROS);
        start.arrays.insert(array);
        self.values.insert(array, (start, 0));
    }

    fn declare(&mut self, variable: &warpsmith_ptx::Variable<'a>) {
        if variable.space == Some(Space::Shared) && !variable.is_extern {
            self.point_to(variable.name);
            self.staged.entry(variable.name).or_default();
        } else {
            // Inline assembly declares the same names over again.
            self.values.remove(variable.name);
        }
    }

    /// The second pass sees what loops carry.
    fn run(&mut self, statements: &[&Statement<'a>]) {
        for _ in 0..2 {
            self.block = 0;
            for statement in statements {
                match statement {
                    Statement::Variable(variable) => self.declare(variable),
                    Statement::Instruction(it) if it.opcode != "bra" => self.instruction(it),
                    Statement::Instruction(_) | Statement::Label(..) => self.block += 1,
                    _ => {}
                }
            }
        }
    }

    fn get(&self, operand: &Operand<'a>) -> Value<'a> {
        match operand {
            Operand::Literal(Literal::Integer(number)) => Value::aligned(number.trailing_zeros()),
            Operand::Address(inner) => self.get(inner),
            Operand::Name { name, offset, .. } => {
                let known = self.values.get(name).map(|(value, _)| value.clone());
                (known.unwrap_or_default()).or(&Value::aligned(offset.trailing_zeros()))
            }
            _ => Value::default(),
        }
    }

    fn set(&mut self, instruction: &Instruction, to: &Operand<'a>, mut value: Value<'a>) {
        let Some(name) = to.pair().0.name() else {
            return;
        };
        if let Some((old, block)) = self.values.get(name)
            && (instruction.guard.is_some() || *block != self.block)
        {
            value = value.or(old);
        }
        self.values.insert(name, (value, self.block));
    }

    fn note(&mut self, elements: Elements<'a>, (kind, bytes): (UseKind, usize)) {
        // A narrow integer is often widened first. A float that is widened is some other type.
        if kind == UseKind::Integer || bytes <= elements.bytes {
            self.uses.entry(elements.array).or_default().insert(Use {
                kind,
                bytes: bytes.min(elements.bytes),
                spacing: 1 << elements.zeros,
            });
        }
    }

    /// An array that another's elements are copied to, as by a sort, has their type.
    fn inherit(&mut self, elements: Elements<'a>, stored: &Value<'a>) {
        let sources = stored
            .copy_of
            .iter()
            .filter_map(|it| self.uses.get(it.array));
        let typed = sources.flatten().filter(|it| it.kind != UseKind::Bits);
        let is_whole = stored.copy_of.iter().all(|it| it.bytes == elements.bytes);
        for it in Vec::from_iter(typed.copied().filter(|_| is_whole)) {
            self.note(elements, (it.kind, it.bytes));
        }
    }

    fn take_as(&mut self, value: &Value<'a>, numbers: Option<(UseKind, usize)>) {
        for (&elements, numbers) in value.copy_of.iter().zip(numbers.into_iter().cycle()) {
            self.note(elements, numbers);
        }
        if numbers == Some((UseKind::Float, 4)) {
            (value.top_of.iter()).for_each(|&elements| self.note(elements, (UseKind::Bfloat, 2)));
        }
    }

    fn instruction(&mut self, it: &Instruction<'a>) {
        let types = Vec::from_iter(it.modifiers.iter().filter_map(|name| Type::named(name)));
        let (Some(&ty), [to, from @ ..]) = (types.last(), &it.operands[..]) else {
            return;
        };
        let inputs = Vec::from_iter(from.iter().map(|operand| self.get(operand)));
        let is_param = it.modifiers.iter().any(|name| name.starts_with("param"));
        let result = match (it.opcode, &inputs[..]) {
            ("ld", [param]) if is_param => param.clone(),
            ("ld" | "ldu" | "st" | "atom" | "red", _) => return self.access(it, ty),
            ("mov", [whole]) if to.elements().len() > 1 => {
                let bytes = ty.bytes() / to.elements().len();
                for (index, part) in to.elements().iter().enumerate() {
                    self.set(it, part, whole.clone().part(index, bytes));
                }
                return;
            }
            ("mov", [_]) if from[0].elements().len() > 1 => {
                let parts = from[0].elements();
                let top = parts.get(1).filter(|_| ty.bits == 32 && parts.len() == 2);
                Value {
                    top_of: top.map(|top| self.get(top).copy_of).unwrap_or_default(),
                    made_as: parts
                        .iter()
                        .flat_map(|part| self.get(part).made_as)
                        .collect(),
                    ..Value::default()
                }
            }
            ("mov" | "cvta" | "shfl", [value, ..]) => value.clone(),
            ("selp", [a, b, _]) => a.clone().or(b),
            ("cvt", _) if types.len() == 2 => self.convert([types[0], ty], &inputs),
            _ => self.compute(it, ty, &inputs),
        };
        for to in to.elements() {
            self.set(it, to, result.clone());
        }
    }

    fn convert(&mut self, [to, from]: [Type; 2], inputs: &[Value<'a>]) -> Value<'a> {
        match (to.format().or(from.format()), inputs) {
            (None, [value]) => value.clone().part(0, to.bytes().min(from.bytes())),
            _ => {
                (inputs.iter()).for_each(|input| self.take_as(input, numbers(from)));
                Value {
                    made_as: numbers(to).into_iter().collect(),
                    ..Value::default()
                }
            }
        }
    }

    fn compute(&mut self, it: &Instruction<'a>, ty: Type, inputs: &[Value<'a>]) -> Value<'a> {
        let constant = match it.operands.get(2) {
            Some(&Operand::Literal(Literal::Integer(number))) => Some(number as i64),
            _ => None,
        };
        let offset = |base: &Value<'a>, zeros: u32| Value {
            arrays: base.arrays.clone(),
            ..Value::aligned(zeros)
        };
        let mut result = match (it.opcode, inputs) {
            ("add" | "or", [a, b]) => offset(a, a.zeros).or(&offset(b, b.zeros)),
            ("sub", [a, b]) if b.arrays.is_empty() => offset(a, a.zeros.min(b.zeros)),
            ("mad", [a, b, c]) => offset(c, c.zeros.min(a.zeros + b.zeros)),
            ("mul", [a, b]) => Value::aligned(a.zeros + b.zeros),
            ("shl", [a, _]) if constant == Some(16) && ty.bits == 32 => Value {
                top_of: a.clone().part(0, 2).copy_of,
                ..Value::aligned(a.zeros + 16)
            },
            ("shl", [a, _]) => Value::aligned(a.zeros + constant.unwrap_or(0) as u32 % 64),
            ("and", [a, b]) if constant.is_some_and(|mask| mask < 0) => {
                offset(a, a.zeros.max(b.zeros))
            }
            ("and", [a, b]) => Value::aligned(a.zeros.max(b.zeros)),
            _ => Value::default(),
        };
        // Compilers compare the bits of floats too, but only for equality.
        let is_ordering = matches!(it.opcode, "setp" | "set")
            && (ty.format().is_some() || !matches!(it.modifiers[0], "eq" | "ne"));
        let is_reduction = it.opcode == "redux" && numbers(ty).is_some();
        if is_ordering || is_reduction || ARITHMETIC.contains(&it.opcode) {
            (inputs.iter()).for_each(|input| self.take_as(input, numbers(ty)));
            result.made_as.extend(numbers(ty).filter(|_| !is_ordering));
        }
        if it.modifiers.contains(&"wide") {
            result.made_as = [(UseKind::Integer, 2 * ty.bytes())].into();
        }
        result
    }

    fn access(&mut self, it: &Instruction<'a>, ty: Type) {
        let (address, data, is_store) = match (it.opcode, &it.operands[..]) {
            ("st" | "red", [address, data, ..]) => (address, data, true),
            (_, [data, address, ..]) => (address, data, false),
            _ => return,
        };
        let (Value { arrays, zeros, .. }, data) = (self.get(address), data.elements());
        let array = arrays.first().copied().filter(|_| arrays.len() == 1);
        let is_arithmetic = it.modifiers.iter().any(|name| ARITHMETIC.contains(name));
        for (index, register) in data.iter().enumerate() {
            let mut loaded = Value::default();
            if let Some(array) = array {
                let (bytes, zeros) = (ty.bytes(), zeros.min((index * ty.bytes()).trailing_zeros()));
                let (elements, stored) = (
                    Elements {
                        array,
                        bytes,
                        zeros,
                    },
                    self.get(register),
                );
                if index == 0 {
                    let bytes = bytes * data.len();
                    self.note(Elements { bytes, ..elements }, (UseKind::Bits, bytes));
                }
                let own = numbers(ty).filter(|_| is_arithmetic || ty.format().is_some());
                let made_as = stored.made_as.iter().copied().filter(|_| is_store);
                (made_as.chain(own)).for_each(|numbers| self.note(elements, numbers));
                if is_store {
                    self.inherit(elements, &stored);
                }
                match self.staged.get_mut(array) {
                    Some(staged) if is_store => *staged = stored.part(0, bytes).or(staged),
                    Some(staged) => loaded = staged.clone().part(0, bytes),
                    None => loaded.copy_of = [elements].into(),
                }
            }
            if !is_store {
                self.set(it, register, loaded);
            }
        }
    }
}
