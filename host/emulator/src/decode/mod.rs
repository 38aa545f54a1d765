//! A syntax tree to a [`Program`]. This file links the module; the others decode its functions.

mod barriers;
mod bits;
mod composite;
mod control;
mod convert;
mod copies;
mod emit;
mod float;
mod function;
mod hints;
mod integer;
mod kernel;
mod matrices;
mod memory;
mod minifloat;
mod mnemonic;
mod opcodes;
mod operands;
mod packed;
mod proofs;
mod registers;
mod select;
mod system;
mod targets;
mod warp;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use opcodes::opcodes;

use warpsmith_ptx::{Function, Module, Position, Value, Variable};

pub use self::memory::atomic_update;
use crate::alu::{Aligned, WARP};
use crate::memory::{CODE, Memory};
use crate::program::{Op, Program, Source};
use crate::{Extent, LoadError, Space, limits};

/// An error's cause. Whoever knows the position adds it.
type Decoded<T> = Result<T, String>;

#[derive(Clone, Copy)]
enum Symbol {
    Register {
        index: u32,
        bits: u8,
    },
    /// A `.global` or `.const` variable, or a kernel's parameter.
    Fixed {
        space: Space,
        address: u64,
    },
    /// A `.local` variable, or a `.param` one that a call passes.
    Frame {
        offset: usize,
        bytes: usize,
    },
    Shared(u32),
    Function(usize),
    /// Declared, but never defined.
    Undefined,
    Label(u32),
    BranchTable(usize),
}

/// What a function names, which decides the shared memory of the kernels that reach it.
#[derive(Default)]
struct Uses {
    shared: BTreeSet<u32>,
    callees: BTreeSet<usize>,
    calls_indirectly: bool,
}

struct Linker<'a> {
    program: Program,
    memory: &'a Arc<Memory>,
    symbols: HashMap<&'a str, Symbol>,
    constants: HashMap<u64, u32>,
    shared: Vec<&'a Variable<'a>>,
    uses: Vec<Uses>,
    address_taken: BTreeSet<usize>,
    /// The entries of all the tables of `brx.idx`.
    branch_targets: usize,
    /// The calls and shared variables that kernels have been found to reach.
    links: usize,
}

pub fn module<'a>(module: &'a Module<'a>, memory: &'a Arc<Memory>) -> Result<Program, LoadError> {
    let mut linker = Linker {
        program: Program {
            files: module.files.clone(),
            ..Program::default()
        },
        memory,
        symbols: HashMap::from([(system::RESERVED_SHARED.name, Symbol::Shared(0))]),
        constants: HashMap::new(),
        shared: vec![&system::RESERVED_SHARED],
        uses: Vec::new(),
        address_taken: BTreeSet::new(),
        branch_targets: 0,
        links: 0,
    };
    linker.constant(0);
    let defined = linker.declare_functions(module)?;
    linker.define_variables(module)?;
    for function in &defined {
        function::decode(&mut linker, function)?;
    }
    linker.check_calls()?;
    for (routine, function) in defined
        .iter()
        .enumerate()
        .filter(|(_, function)| function.is_kernel)
    {
        let kernel = linker
            .kernel(routine, &function.header)
            .map_err(|cause| function.header.at.error(cause))?;
        linker.program.kernels.push(kernel);
    }
    Ok(linker.program)
}

/// The last declaration of `name`, if the module leaves its body to the driver.
fn system_call<'a>(module: &'a Module<'a>, name: &str) -> Option<&'a Function<'a>> {
    let mut all = (module.functions.iter()).filter(|function| function.header.name == name);
    let is_declared_only = |function: &Function| function.body.is_none() && !function.is_kernel;
    all.clone().all(is_declared_only).then(|| all.next_back())?
}

fn undefined(name: &str) -> String {
    format!("`{name}` is declared but not defined in this module")
}

impl<'a> Linker<'a> {
    fn constant(&mut self, value: u64) -> Source {
        let rows = &mut self.program.constants;
        Source::Constant(*self.constants.entry(value).or_insert_with(|| {
            rows.push(Aligned([value; WARP]));
            rows.len() as u32 - 1
        }))
    }

    /// Bounds the memory that a short text can make the program take.
    fn check_size(&self) -> Decoded<()> {
        let program = &self.program;
        for (what, count, limit) in [
            (
                "steps of code",
                program.code.len() + self.branch_targets,
                limits::STEPS,
            ),
            (
                "different constants",
                program.constants.len(),
                limits::CONSTANTS,
            ),
        ] {
            if count > limit {
                return Err(format!("the module has more than {limit} {what}"));
            }
        }
        Ok(())
    }

    fn declare(&mut self, name: &'a str, symbol: Symbol) -> Decoded<()> {
        let known = self.symbols.entry(name).or_insert(Symbol::Undefined);
        match (*known, symbol) {
            (Symbol::Undefined, _) => *known = symbol,
            (_, Symbol::Undefined) => {}
            _ => return Err(format!("`{name}` is defined twice")),
        }
        Ok(())
    }

    /// Returns the functions that have bodies, ours or the driver's, in the order of their routines.
    fn declare_functions(
        &mut self,
        module: &'a Module<'a>,
    ) -> Result<Vec<&'a Function<'a>>, LoadError> {
        let mut defined = Vec::new();
        let system_calls = system::CALLS.map(|name| system_call(module, name));
        for function in &module.functions {
            let mut symbol = Symbol::Undefined;
            let is_this = |call: &&Function| std::ptr::eq(*call, function);
            if function.body.is_some() || system_calls.iter().flatten().any(is_this) {
                symbol = Symbol::Function(defined.len());
                defined.push(function);
            }
            self.declare(function.header.name, symbol)
                .map_err(|cause| function.header.at.error(cause))?;
        }
        for &(alias, name) in &module.aliases {
            self.symbols.insert(
                alias,
                self.symbols.get(name).copied().unwrap_or(Symbol::Undefined),
            );
        }
        Ok(defined)
    }

    fn define_variables(&mut self, module: &'a Module<'a>) -> Result<(), LoadError> {
        let mut reserved = Vec::new();
        for variable in &module.variables {
            let mut declare = || {
                let (symbol, extent) = self.reserve(variable)?;
                reserved.extend(extent.map(|extent| (variable, extent)));
                self.declare(variable.name, symbol)
            };
            declare().map_err(|cause| variable.at.error(cause))?;
        }
        reserved.into_iter().try_for_each(|(variable, extent)| {
            self.initialise(variable, extent)
                .map_err(|cause| variable.at.error(cause))
        })
    }

    /// Finds a place for a variable that outlives a call. One with an extent awaits `initialise`.
    fn reserve(&mut self, variable: &'a Variable<'a>) -> Decoded<(Symbol, Option<Extent>)> {
        Ok(match variable.space {
            Some(Space::Shared) if variable.values.is_empty() => {
                self.shared.push(variable);
                (Symbol::Shared(self.shared.len() as u32 - 1), None)
            }
            Some(Space::Global | Space::Const) if variable.is_extern => (Symbol::Undefined, None),
            Some(space @ (Space::Global | Space::Const)) => {
                let extent = self
                    .memory
                    .reserve(variable.size)
                    .map_err(|error| error.to_string())?;
                (
                    Symbol::Fixed {
                        space,
                        address: extent.address,
                    },
                    Some(extent),
                )
            }
            _ => {
                return Err(format!(
                    "`{}` must be a `.global` or `.const` variable",
                    variable.name
                ));
            }
        })
    }

    fn initialise(&mut self, variable: &Variable, extent: Extent) -> Decoded<()> {
        let (mut bytes, width) = (Vec::new(), variable.ty.bytes());
        for &(index, value) in &variable.values {
            let bits = match value {
                Value::Literal(literal) => operands::literal_bits(literal, variable.ty)?,
                Value::Address {
                    symbol,
                    offset,
                    mask,
                } => {
                    let address = match self.symbols.get(symbol) {
                        Some(&Symbol::Fixed { address, .. }) => address,
                        Some(&Symbol::Function(routine)) => self.function_address(routine),
                        Some(Symbol::Undefined) => return Err(undefined(symbol)),
                        _ => {
                            return Err(format!(
                                "`{symbol}` is not a function or a `.global` or `.const` variable"
                            ));
                        }
                    };
                    (address.wrapping_add(offset) & mask) >> mask.trailing_zeros()
                }
            };
            bytes.resize(index * width, 0);
            bytes.extend(&u128::from(bits).to_le_bytes()[..width]);
        }
        let allocation = self.memory.map(
            extent,
            variable.space.unwrap_or(Space::Global),
            Some(&bytes),
        );
        (self.program.variable_names).push((variable.name.to_owned(), extent));
        self.program
            .variables
            .push(allocation.map_err(|error| error.to_string())?);
        Ok(())
    }

    fn function_address(&mut self, routine: usize) -> u64 {
        self.address_taken.insert(routine);
        CODE + routine as u64
    }

    /// Direct calls must fit their callees, which may have been decoded after them.
    fn check_calls(&self) -> Result<(), LoadError> {
        let program = &self.program;
        for (instruction, origin) in program.code.iter().zip(&program.origins) {
            if let Op::Call(call) = &instruction.op
                && let Some(address) = program.constant(call.address)
                && program.callee(address, call).is_none()
            {
                let at = Position {
                    line: origin.ptx_line,
                    column: 1,
                };
                return Err(at.error(
                    "the arguments or results of this call do not match a device function's",
                ));
            }
        }
        Ok(())
    }
}
