//! Which memory some instructions of a kernel read and write.

use std::collections::HashSet;

use warpsmith_abi::reflect::NEXT_FRAME;

use super::super::reflect::DYNAMIC_ARRAY;
use super::super::statics;
use crate::llvm::{Instruction, Module, Operand, Source};

/// Part of the mangled name of the device library's function that prints.
pub const PRINT: &str = "8___report5print5print";

/// What an address leads into. A number is that of the value which gives the address.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Memory {
    Buffer(usize),
    Static(String),
    Shared(String),
    /// A `Shared` parameter's part of dynamic shared memory.
    SharedParameter(usize),
    /// A local variable, or a block on the heap.
    Local(usize),
    /// Constants, and the frame's own input and output.
    Stateless,
    /// Any memory whose address has escaped.
    Unknown,
}

impl Memory {
    /// Whether it outlasts a launch.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Buffer(_) | Self::Static(_))
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_) | Self::SharedParameter(_))
    }
}

/// The memory that a pointer may lead into, or an integer that is based on one.
pub fn memory_of(value: Operand<'_>) -> Vec<Memory> {
    let (mut found, mut offsets) = (Vec::new(), Vec::new());
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        if !seen.insert(value.id()) {
            continue;
        }
        match value.source() {
            Source::Derived(bases) => pending.extend(bases),
            Source::Call(call) if call.assembly().is_some_and(|text| keeps_address(&text)) => {
                pending.extend(call.inputs())
            }
            Source::Parameter if !value.is_pointer() => offsets.push(value.id()),
            _ if !value.is_pointer() => {}
            Source::Parameter => found.push(Memory::Buffer(value.id())),
            Source::Local => found.push(Memory::Local(value.id())),
            Source::Variable(variable) if variable.is_shared() => {
                found.push(Memory::Shared(variable.name()))
            }
            Source::Variable(variable) if !variable.is_constant() => {
                found.push(Memory::Static(variable.name()))
            }
            Source::Variable(_) | Source::Constant => found.push(Memory::Stateless),
            Source::Call(call) => found.push(match call.callee_name().as_deref() {
                Some("malloc") => Memory::Local(value.id()),
                Some(NEXT_FRAME) => Memory::Stateless,
                _ => Memory::Unknown,
            }),
            Source::Other => found.push(Memory::Unknown),
        }
    }
    // Each `Shared` parameter is an offset into the one dynamic array.
    let dynamic = Memory::Shared(DYNAMIC_ARRAY.to_owned());
    if found.contains(&dynamic) && !offsets.is_empty() {
        found.retain(|memory| *memory != dynamic);
        found.extend(offsets.into_iter().map(Memory::SharedParameter));
    }
    found
}

/// Whether assembly only converts an address, or hides it from the optimiser.
fn keeps_address(assembly: &str) -> bool {
    assembly.starts_with("cvta") || assembly.starts_with("//")
}

#[derive(Default)]
pub struct Effects {
    pub reads: HashSet<Memory>,
    pub writes: HashSet<Memory>,
    pub prints: bool,
    pub reads_clock: bool,
    /// The memory whose address is stored, or passed to a function that was not inlined.
    escapes: HashSet<Memory>,
    pub has_hidden_calls: bool,
}

impl Effects {
    pub fn add(&mut self, instruction: Instruction<'_>) {
        if let Some(access) = instruction.memory_access() {
            self.access(&[access.address], access.value.is_some());
            self.escapes
                .extend(access.value.into_iter().flat_map(memory_of));
        } else if let Some(text) = instruction.assembly() {
            self.add_assembly(&text, &instruction.inputs());
        } else if instruction.is_call() {
            self.add_call(instruction);
        }
    }

    /// One of the operands is the address.
    fn access(&mut self, operands: &[Operand<'_>], writes: bool) {
        let mut memory = Vec::from_iter(operands.iter().copied().flat_map(memory_of));
        memory.extend(memory.is_empty().then_some(Memory::Unknown));
        match writes {
            true => self.writes.extend(memory),
            false => self.reads.extend(memory),
        }
    }

    fn add_assembly(&mut self, text: &str, operands: &[Operand<'_>]) {
        let words = text.split([' ', '\t', '\n', ';', '{']);
        let opcodes = Vec::from_iter(words.filter_map(|word| Some(word.split_once('.')?.0)));
        let writes = opcodes
            .iter()
            .any(|opcode| ["st", "atom", "red", "cp"].contains(opcode));
        if writes || opcodes.contains(&"ld") {
            self.access(operands, writes);
        }
        self.reads_clock |= text.contains("%clock") || text.contains("%globaltimer");
    }

    fn add_call(&mut self, call: Instruction<'_>) {
        let (name, operands) = (call.callee_name(), call.inputs());
        match (
            call.intrinsic().as_deref(),
            name.as_deref().unwrap_or_default(),
        ) {
            (Some("memcpy" | "memmove"), _) => {
                self.access(&operands[..1], true);
                self.access(&operands[1..2], false);
            }
            (Some("memset"), _) => self.access(&operands[..1], true),
            (Some(_), name) => {
                self.reads_clock |= name.contains("sreg.clock") || name.contains("globaltimer")
            }
            (_, "malloc" | "free") => {}
            (_, name) if name.starts_with("__warpsmith_") => {}
            (_, name) if name == "vprintf" || name.contains(PRINT) => self.prints = true,
            _ => {
                self.escapes
                    .extend(operands.into_iter().flat_map(memory_of));
                self.writes.insert(Memory::Unknown);
                self.has_hidden_calls = true;
            }
        }
    }

    /// All that [`Memory::Unknown`] may be, in a kernel with these effects.
    pub fn escaped(module: &Module, all: [&Self; 2]) -> HashSet<Memory> {
        let mut escaped =
            HashSet::from_iter(all.iter().flat_map(|effects| effects.escapes.clone()));
        if all.iter().any(|effects| effects.has_hidden_calls) {
            escaped
                .extend(statics::lasting(module).map(|variable| Memory::Static(variable.name())));
        }
        escaped
    }

    /// Leaves only memory that is known, and that can hold state.
    pub fn resolve(&mut self, escaped: &HashSet<Memory>) {
        for accessed in [&mut self.reads, &mut self.writes] {
            if accessed.contains(&Memory::Unknown) {
                accessed.extend(escaped.iter().cloned());
            }
            accessed.retain(|memory| !matches!(memory, Memory::Unknown | Memory::Stateless));
        }
    }
}
