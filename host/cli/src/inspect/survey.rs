//! What the text of an entry point shows, with that of the functions that it calls.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use warpsmith_ptx::{
    Function, Instruction, Module, Operand, Space, Statement, Type, Variable, unescape,
};

/// Parts of the names of the device library's functions that report an index or a range out of bounds.
const BOUNDS_PANICS: [&str; 4] = [
    "__warpsmith_panic_index",
    "__warpsmith_panic_range",
    "__warpsmith_panic_str_range",
    "___report7outside",
];

pub struct Survey {
    pub entry: String,
    /// The threads in a block, if the kernel fixes or bounds them.
    pub block: Option<u32>,
    /// The bytes of its `.shared` variables. A launch may add more.
    pub shared_bytes: usize,
    /// The bytes of its `.local` variables, for each thread.
    pub local_bytes: usize,
    /// How many instructions of each kind are at each place.
    pub items: BTreeMap<(Place, Item), usize>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Source { file: String, line: u32 },
    Ptx { line: u32 },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Access {
        space: &'static str,
        kind: &'static str,
        /// For each lane, unless the instruction is the whole warp's or a bulk copy.
        bytes: Option<usize>,
    },
    BoundsCheck,
    OtherPanic,
    Barrier,
}

impl Survey {
    pub fn count(&self, wanted: Item) -> usize {
        let alike = self.items.iter().filter(|((_, item), _)| *item == wanted);
        alike.map(|(_, count)| count).sum()
    }
}

pub fn entries(ptx: &str) -> Result<Vec<Survey>> {
    let module = warpsmith_ptx::parse(ptx)?;
    let defined = module.functions.iter().filter(|it| it.body.is_some());
    let functions = HashMap::from_iter(defined.clone().map(|it| (it.header.name, it)));
    let kernels = defined.filter(|it| it.is_kernel && !is_placeholder(it));
    Ok(kernels
        .map(|kernel| survey(&module, &functions, kernel))
        .collect())
}

/// The builder leaves a form of a kernel with only its wait for earlier kernels, if no launch could take it.
fn is_placeholder(kernel: &Function) -> bool {
    let is_idle = |statement: &&Statement| match statement {
        Statement::Instruction(it) => {
            matches!(it.opcode, "ret" | "griddepcontrol" | "mov" | "mul" | "setp")
        }
        _ => true,
    };
    kernel.header.name.contains('$') && statements(kernel).iter().all(is_idle)
}

/// A body with its braces taken out.
fn statements<'m, 'a>(function: &'m Function<'a>) -> Vec<&'m Statement<'a>> {
    let mut pending = Vec::from_iter(function.body.iter().flatten().rev());
    let mut all = Vec::new();
    while let Some(statement) = pending.pop() {
        match statement {
            Statement::Block(inner) => pending.extend(inner.iter().rev()),
            other => all.push(other),
        }
    }
    all
}

fn survey(module: &Module, functions: &HashMap<&str, &Function>, kernel: &Function) -> Survey {
    let (mut items, mut names, mut variables) = (BTreeMap::new(), HashSet::new(), Vec::new());
    // A function counts once. If it has no lines of its own, as a library's has not, it takes that of its first call.
    let (mut pending, mut seen) = (vec![(kernel, None)], HashSet::new());
    while let Some((function, mut place)) = pending.pop() {
        let statements = statements(function);
        for (index, statement) in statements.iter().enumerate() {
            match statement {
                Statement::Variable(variable) => variables.push(&**variable),
                &&Statement::Loc {
                    place: [file, line @ (1..), _],
                    ..
                } => {
                    let file = module.files.get(&file).map(|file| unescape(file));
                    place = file.map(|file| Place::Source { file, line });
                }
                Statement::Instruction(instruction) => {
                    instruction
                        .operands
                        .iter()
                        .for_each(|it| add_names(it, &mut names));
                    let item = match callee(instruction) {
                        Some(name)
                            if name == "__assertfail"
                                || (ends_thread(&statements[index + 1..])
                                    && functions.get(name).is_some_and(|it| !returns(it))) =>
                        {
                            let is_bounds = BOUNDS_PANICS.iter().any(|part| name.contains(part));
                            Some(if is_bounds {
                                Item::BoundsCheck
                            } else {
                                Item::OtherPanic
                            })
                        }
                        Some(name) => {
                            let callee = functions.get(name).filter(|_| seen.insert(name));
                            pending.extend(callee.map(|&callee| (callee, place.clone())));
                            None
                        }
                        None => classify(instruction),
                    };
                    if let Some(item) = item {
                        let line = instruction.at.line;
                        let place = place.clone().unwrap_or(Place::Ptx { line });
                        *items.entry((place, item)).or_default() += 1;
                    }
                }
                _ => {}
            }
        }
    }

    let named = module.variables.iter().filter(|it| names.contains(it.name));
    let variables = Vec::from_iter(named.chain(variables));
    let mut bounds = kernel.header.directives.iter();
    let block = bounds.find(|(name, _)| matches!(*name, "reqntid" | "maxntid"));
    Survey {
        entry: kernel.header.name.to_owned(),
        block: block.map(|(_, extents)| extents.iter().copied().fold(1, u32::saturating_mul)),
        shared_bytes: bytes(&variables, Space::Shared),
        local_bytes: bytes(&variables, Space::Local),
        items,
    }
}

fn bytes(variables: &[&Variable], space: Space) -> usize {
    let mut end = 0;
    for variable in variables
        .iter()
        .filter(|it| it.space == Some(space) && !it.is_extern)
    {
        variable.place(&mut end);
    }
    end
}

fn add_names<'a>(operand: &Operand<'a>, names: &mut HashSet<&'a str>) {
    match operand {
        Operand::Name { name, .. } => _ = names.insert(name),
        Operand::Address(inner) => add_names(inner, names),
        _ => {}
    }
}

/// The function or the register that a `call` names.
fn callee<'a>(instruction: &Instruction<'a>) -> Option<&'a str> {
    (instruction.opcode == "call").then(|| instruction.operands.iter().find_map(Operand::name))?
}

fn returns(function: &Function) -> bool {
    let instructions = statements(function).into_iter().filter_map(|it| match it {
        Statement::Instruction(instruction) => Some(instruction.opcode),
        _ => None,
    });
    let opcodes = Vec::from_iter(instructions);
    opcodes.contains(&"ret") || !matches!(opcodes.last(), Some(&("exit" | "trap" | "bra")))
}

/// Whether the next instruction is one that follows a call which never returns.
fn ends_thread(rest: &[&Statement]) -> bool {
    let next = rest
        .iter()
        .find(|it| matches!(it, Statement::Instruction(_) | Statement::Label(..)));
    matches!(next, Some(Statement::Instruction(it)) if it.guard.is_none() && matches!(it.opcode, "exit" | "trap"))
}

fn classify(instruction: &Instruction) -> Option<Item> {
    let modifiers = &instruction.modifiers;
    let has = |name| modifiers.contains(&name);
    let space = match modifiers.iter().find_map(|name| Space::named(name)) {
        Some(Space::Param) => return None,
        Some(Space::Global) => "global",
        Some(Space::Shared) => "shared",
        Some(Space::Local) => "local",
        Some(Space::Const) => "constant",
        None => "generic",
    };
    let lanes = [("v2", 2), ("v4", 4), ("v8", 8)]
        .into_iter()
        .find(|(name, _)| has(name));
    let element = modifiers.iter().find_map(|name| Type::named(name));
    let width = element.map(|ty| ty.bytes() * lanes.map_or(1, |(_, count)| count));
    let (space, kind, bytes) = match instruction.opcode {
        "ld" | "ldu" => (space, "load", width),
        "st" => (space, "store", width),
        "atom" | "red" => (space, "atomic", width),
        "ldmatrix" => ("shared", "matrix load", None),
        "stmatrix" => ("shared", "matrix store", None),
        "wmma" if has("load") => (space, "matrix load", None),
        "wmma" if has("store") => (space, "matrix store", None),
        "cp" if has("bulk") && has("global") && !has("prefetch") => ("global", "bulk copy", None),
        "cp" if has("ca") || has("cg") => match instruction.operands.get(2) {
            Some(&Operand::Literal(warpsmith_ptx::Literal::Integer(bytes))) => {
                ("global", "copy", Some(bytes as usize))
            }
            _ => ("global", "copy", None),
        },
        // A cluster's barrier counts at its wait.
        "barrier" if has("cluster") && has("arrive") => return None,
        "bar" | "barrier" if !has("warp") => return Some(Item::Barrier),
        _ => return None,
    };
    Some(Item::Access { space, kind, bytes })
}
