//! One function: its scopes, its frame, and the walk over its statements.

use std::collections::HashMap;

use warpsmith_ptx::{
    Function, Instruction, Loc, Operand, Position, Signature, Statement, Type, Variable,
};

use super::mnemonic::Mnemonic;
use super::{Decoded, Linker, Symbol, Uses, opcodes, proofs, registers, targets};

use crate::program::{Location, Op, Origin, Proof, Register, Routine, Slot, Source};
use crate::{LoadError, Space, limits};

/// Directives after a header that are either honoured or only advise `ptxas`.
const DIRECTIVES: [&str; 10] = [
    "explicitcluster",
    "reqnctapercluster",
    "maxclusterrank",
    "maxntid",
    "reqntid",
    "minnctapersm",
    "maxnctapersm",
    "maxnreg",
    "noreturn",
    "pragma",
];

#[derive(Default)]
struct Scope<'a> {
    symbols: HashMap<&'a str, Symbol>,
    /// Each `%r<N>`: its count and width. A member gets a row on first use.
    ranges: HashMap<&'a str, (u32, u8)>,
}

pub struct Decoder<'l, 'a> {
    pub(super) linker: &'l mut Linker<'a>,
    pub(super) uses: Uses,
    pub routine: Routine,
    pub branch_tables: Vec<&'a [&'a str]>,
    /// What a pragma says of this instruction, if it is a load.
    pub used_bytes: u32,
    /// Whether this instruction has `.shared::cluster`.
    pub names_cluster: bool,
    scopes: Vec<Scope<'a>>,
    /// Each label's address. Branches hold indices into this until the function ends.
    labels: Vec<u32>,
    locations: HashMap<Loc, u32>,
    pub scratch: Vec<Register>,
    pub scratch_used: usize,
    pub carry: Option<Register>,
    pub guard: Option<(Source, bool)>,
    pub origin: Origin,
    /// Of the instructions that are still to come.
    proofs: std::vec::IntoIter<Proof>,
}

pub(super) fn decode<'a>(
    linker: &mut Linker<'a>,
    function: &'a Function<'a>,
) -> Result<(), LoadError> {
    let (header, entry) = (&function.header, linker.program.code.len() as u32);
    if let Some((directive, _)) = header
        .directives
        .iter()
        .find(|(name, _)| !DIRECTIVES.contains(name))
    {
        return Err(header
            .at
            .error(format!("the directive `.{directive}` is not emulated")));
    }
    let mut decoder = Decoder {
        linker,
        uses: Uses::default(),
        routine: Routine {
            is_kernel: function.is_kernel,
            is_reporter: targets::is_reporter(header.name),
            entry,
            frame_align: 1,
            ..Routine::default()
        },
        branch_tables: Vec::new(),
        used_bytes: u32::MAX,
        names_cluster: false,
        scopes: vec![Scope::default()],
        labels: Vec::new(),
        locations: HashMap::new(),
        scratch: Vec::new(),
        scratch_used: 0,
        carry: None,
        guard: None,
        proofs: proofs::of(function).into_iter(),
        origin: Origin {
            ptx_line: header.at.line,
            ..Origin::default()
        },
    };
    if function.is_kernel {
        for (variable, param) in header.params.iter().zip(Signature::of(header).params) {
            let symbol = Symbol::Fixed {
                space: Space::Param,
                address: param.offset as u64,
            };
            decoder.declare(variable.at, variable.name, symbol)?;
        }
    } else {
        decoder.routine.params = decoder.slots(&header.params)?;
        decoder.routine.returns = decoder.slots(&header.returns)?;
    }
    match &function.body {
        Some(body) => decoder.block(body)?,
        None => decoder
            .system_call(header)
            .map_err(|cause| header.at.error(cause))?,
    }
    decoder.finish();
    Ok(())
}

impl<'a> Decoder<'_, 'a> {
    fn slots(&mut self, variables: &'a [Variable<'a>]) -> Result<Vec<Slot>, LoadError> {
        let slot = |variable: &'a Variable<'a>| {
            self.variable(variable)?;
            self.slot(&Operand::named(variable.name), true)
                .map_err(|cause| variable.at.error(cause))
        };
        variables.iter().map(slot).collect()
    }

    fn block(&mut self, statements: &'a [Statement<'a>]) -> Result<(), LoadError> {
        self.scopes.push(Scope::default());
        // Labels may be used before they are defined.
        let mut next_label = self.labels.len();
        for statement in statements {
            match statement {
                Statement::Label(at, name) => {
                    self.declare(*at, name, Symbol::Label(self.labels.len() as u32))?;
                    self.labels.push(0);
                }
                Statement::BranchTargets(name, targets) => {
                    let table = Symbol::BranchTable(self.branch_tables.len());
                    self.define(name, table);
                    self.branch_tables.push(targets);
                }
                _ => {}
            }
        }
        // Sibling blocks share their part of the frame, or each call would add its parameters to it.
        let mut siblings_start = None;
        for statement in statements {
            match statement {
                Statement::Block(inner) => {
                    let end = self.routine.frame_bytes;
                    self.routine.frame_bytes = *siblings_start.get_or_insert(end);
                    self.block(inner)?;
                    self.routine.frame_bytes = self.routine.frame_bytes.max(end);
                }
                Statement::Variable(variable) => {
                    siblings_start = None;
                    self.variable(variable)?;
                }
                Statement::Label(..) => {
                    self.labels[next_label] = self.linker.program.code.len() as u32;
                    next_label += 1;
                    self.origin.is_labelled = true;
                }
                Statement::BranchTargets(..) => {}
                Statement::Loc { place, inlined_at } => self.locate(*place, *inlined_at),
                Statement::UsedBytes(mask) => self.used_bytes = *mask,
                Statement::Instruction(instruction) => {
                    self.instruction(instruction).map_err(|cause| {
                        let name = [&[instruction.opcode], &instruction.modifiers[..]]
                            .concat()
                            .join(".");
                        instruction.at.error(format!("`{name}`: {cause}"))
                    })?
                }
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn locate(&mut self, place: Loc, inlined_at: Option<Loc>) {
        if let Some(outer) = inlined_at.filter(|outer| !self.locations.contains_key(outer)) {
            self.locate(outer, None);
        }
        let all = &mut self.linker.program.locations;
        let (index, inlined_at) = (
            all.len() as u32,
            inlined_at.map(|outer| self.locations[&outer]),
        );
        all.push(Location {
            file: place[0],
            line: place[1],
            column: place[2],
            inlined_at,
        });
        self.locations.insert(place, index);
        self.origin.location = Some(index);
    }

    fn instruction(&mut self, instruction: &Instruction<'a>) -> Decoded<()> {
        (self.origin.ptx_line, self.scratch_used, self.guard) = (instruction.at.line, 0, None);
        let mut mnemonic = Mnemonic::new(instruction.opcode, &instruction.modifiers);
        self.origin.is_first = true;
        self.origin.flops = mnemonic.flops();
        self.origin.proof = self.proofs.next().unwrap_or_default();
        self.origin.is_parameter =
            (instruction.modifiers.iter()).any(|name| name.starts_with("param"));
        self.guard = match &instruction.guard {
            Some(Operand::Not(predicate)) => Some((self.source(predicate, Type::PRED)?, false)),
            Some(predicate) => Some((self.source(predicate, Type::PRED)?, true)),
            None => None,
        };
        self.names_cluster = instruction.modifiers.contains(&"shared::cluster");
        opcodes::decoder(instruction.opcode)?(self, &mut mnemonic, &instruction.operands)?;
        self.used_bytes = u32::MAX;
        self.linker.check_size()?;
        if self.routine.registers > limits::REGISTERS {
            return Err(format!(
                "the function uses more than {} registers",
                limits::REGISTERS
            ));
        }
        mnemonic.finish()
    }

    fn finish(mut self) {
        self.guard = None;
        self.emit(Op::Return);
        for instruction in &mut self.linker.program.code[self.routine.entry as usize..] {
            let targets = match &mut instruction.op {
                Op::Branch { target } => std::slice::from_mut(target),
                Op::BranchTable { targets, .. } => targets,
                _ => continue,
            };
            targets
                .iter_mut()
                .for_each(|target| *target = self.labels[*target as usize]);
        }
        targets::find(&self.linker.program, &mut self.routine, &self.scratch);
        registers::share_rows(&mut self.linker.program, &mut self.routine);
        self.linker.program.routines.push(self.routine);
        self.linker.uses.push(self.uses);
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes
            .last_mut()
            .expect("the parameters' scope is never closed")
    }

    /// Returns what the name stood for in the innermost scope until now.
    pub(super) fn define(&mut self, name: &'a str, symbol: Symbol) -> Option<Symbol> {
        self.scope().symbols.insert(name, symbol)
    }

    fn declare(&mut self, at: Position, name: &'a str, symbol: Symbol) -> Result<(), LoadError> {
        match self.define(name, symbol) {
            None => Ok(()),
            Some(_) => Err(at.error(format!("`{name}` is defined twice"))),
        }
    }

    fn variable(&mut self, variable: &'a Variable<'a>) -> Result<(), LoadError> {
        let (name, bits) = (variable.name, variable.ty.bits);
        let error = |cause: String| variable.at.error(cause);
        let symbol = match (variable.space, variable.range) {
            (None | Some(Space::Local | Space::Param), _) if !variable.values.is_empty() => {
                return Err(error(format!("`{name}` cannot have an initial value")));
            }
            (None, _) if variable.is_array || bits > 64 => {
                return Err(error(format!(
                    "`{name}`: vector and 128-bit registers are not emulated"
                )));
            }
            (None, Some(count)) => {
                self.scope().ranges.insert(name, (count, bits));
                return Ok(());
            }
            (None, None) => Symbol::Register {
                index: self.routine.new_register(),
                bits,
            },
            (Some(Space::Local | Space::Param), _) => {
                let offset = variable.place(&mut self.routine.frame_bytes);
                self.routine.frame_align = self.routine.frame_align.max(variable.align);
                if self.routine.frame_bytes > limits::STACK_BYTES {
                    let limit = limits::STACK_BYTES;
                    return Err(error(format!(
                        "with `{name}`, the function has over {limit} bytes of local memory"
                    )));
                }
                Symbol::Frame {
                    offset,
                    bytes: variable.size,
                }
            }
            _ => {
                let (symbol, extent) = self.linker.reserve(variable).map_err(error)?;
                extent
                    .map_or(Ok(()), |extent| self.linker.initialise(variable, extent))
                    .map_err(error)?;
                symbol
            }
        };
        self.declare(variable.at, name, symbol)
    }

    pub(super) fn lookup(&mut self, name: &'a str) -> Decoded<Symbol> {
        // A range's own name may end in digits, so every split of those that fit a `u32` is tried.
        let digits = name
            .bytes()
            .rev()
            .take(10)
            .take_while(u8::is_ascii_digit)
            .count();
        for scope in self.scopes.iter_mut().rev() {
            if let Some(&symbol) = scope.symbols.get(name) {
                return Ok(symbol);
            }
            for (stem, number) in (1..=digits).map(|digits| name.split_at(name.len() - digits)) {
                if let Some(&(count, bits)) = scope.ranges.get(stem)
                    && number.parse().is_ok_and(|number: u32| number < count)
                {
                    let symbol = Symbol::Register {
                        index: self.routine.new_register(),
                        bits,
                    };
                    scope.symbols.insert(name, symbol);
                    return Ok(symbol);
                }
            }
        }
        match self.linker.symbols.get(name) {
            Some(Symbol::Undefined) => Err(super::undefined(name)),
            Some(&symbol) => Ok(symbol),
            None if name.starts_with('%') => Err(format!(
                "`{name}` is neither declared nor an emulated special register"
            )),
            None => Err(format!("`{name}` is not declared")),
        }
    }
}
