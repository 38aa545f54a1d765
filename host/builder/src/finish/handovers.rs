//! Finds where a thread may hand a block of the heap to others, by way of a static. A panic must not free
//! such a block, since a lock or a cell of another crate lets safe code reach it.
//!
//! A module has every kernel that uses its statics, so it shows whether they hold addresses at all.

use std::collections::HashSet;

use super::resident::{Memory, memory_of};
use super::statics::{is_only_accessed, lasting};
use crate::llvm::{Flow, Instruction, Module, Operand, Operation, Source};

const ADDRESS_BYTES: u32 = 8;

/// The instructions of an optimised module that may do so. It is `None` where no instruction shows it, as
/// when unsafe code leaves a `Vec` in a `static mut` for the next launch.
pub fn find<'m>(
    module: &'m Module,
    is_exempt: impl Fn(&Instruction<'m>) -> bool,
) -> Option<Vec<Instruction<'m>>> {
    let each_access = |test: &dyn Fn(Instruction<'_>) -> bool| {
        let mut wide = lasting(module).filter(|variable| variable.alignment() >= ADDRESS_BYTES);
        wide.all(|variable| is_only_accessed(&variable, test))
    };
    if each_access(&writes_no_address) || each_access(&|access| !may_become_address(access)) {
        return Some(Vec::new());
    }
    let candidates = || module.instructions().filter(|each| !is_exempt(each));
    let is_synchronised = candidates().any(|each| releases(&each))
        || each_access(&|access| access.atomic().is_some());
    let hands_over = |each: &Instruction<'_>| releases(each) || stores_pointer_in_static(each);
    is_synchronised.then(|| candidates().filter(hands_over).collect())
}

/// Another thread that used a block with no release since its allocation would race with its owner.
fn releases(instruction: &Instruction<'_>) -> bool {
    let atomic = instruction.atomic();
    instruction.is_fence()
        || atomic.is_some_and(|atomic| atomic.releases && atomic.operation != Operation::Load)
}

/// A later launch needs no release to use what this stores.
fn stores_pointer_in_static(instruction: &Instruction<'_>) -> bool {
    instruction.memory_access().is_some_and(|access| {
        access.value.is_some_and(|value| value.is_pointer())
            && (memory_of(access.address).iter()).any(|memory| matches!(memory, Memory::Static(_)))
    })
}

/// Whether an access is sure to be of a static, or of a buffer that a kernel was given. Only a kernel's
/// parameters are known to come from the host.
fn is_off_the_heap(access: Instruction<'_>, address: Operand<'_>) -> bool {
    let memory = memory_of(address);
    access.function().is_kernel() && !memory.is_empty() && memory.iter().all(Memory::is_lasting)
}

/// Tells numbers from the bits of a pointer, such as those that `AtomicCell<Box<T>>` stores.
fn writes_no_address(access: Instruction<'_>) -> bool {
    let is_counter = access.atomic().is_some_and(|atomic| {
        atomic.bytes < ADDRESS_BYTES
            || matches!(atomic.operation, Operation::Update(name) if name != "xchg")
    });
    let value = access.memory_access().and_then(|access| access.value);
    is_counter || value.is_none_or(|value| is_number(value, access))
}

/// Whether what `writer` writes is made of constants, and of what a kernel's caller gave it.
fn is_number(value: Operand<'_>, writer: Instruction<'_>) -> bool {
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        let instruction = value.instruction();
        let access = instruction.and_then(|each| each.memory_access());
        let is_number = match (value.source(), access) {
            (Source::Constant, _) => true,
            _ if value.is_pointer() => false,
            (Source::Parameter, _) => writer.function().is_kernel(),
            (_, Some(access)) => is_off_the_heap(writer, access.address),
            // The library's assembly gives only numbers.
            (Source::Call(call), _) if call.intrinsic().is_none() => call.is_assembly(),
            _ => {
                let inputs = instruction.filter(|_| seen.insert(value.id()));
                pending.extend(inputs.iter().flat_map(Instruction::inputs));
                instruction.is_some()
            }
        };
        if !is_number {
            return false;
        }
    }
    true
}

/// Whether what an access reads may be used as an address. Where it cannot be followed, it may.
fn may_become_address(access: Instruction<'_>) -> bool {
    let (mut pending, mut seen) = (vec![access], HashSet::new());
    while let Some(value) = pending.pop() {
        if value.as_operand().is_pointer() {
            return true;
        }
        // An index leads only into what it indexes.
        let users = value.users().filter(|user| user.flow() != Flow::Offset);
        for user in users.filter(|user| seen.insert(user.id())) {
            let is_function = user.is_call() && user.intrinsic().is_none() && !user.is_assembly();
            let is_lost = match user.memory_access() {
                Some(access) => !is_off_the_heap(user, access.address),
                None => is_function || user.flow() == Flow::Return,
            };
            if is_lost {
                return true;
            }
            pending.push(user);
        }
    }
    false
}
