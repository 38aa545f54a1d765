//! What a kernel does with mutable statics. The runtime orders launches by it, as by their buffers.

use std::collections::HashSet;

use warpsmith_abi::reflect::{CONSTANT_SECTION, SHARED_SECTION};
use warpsmith_abi::{Static, digest};

use super::resident::{Memory, memory_of};
use crate::Result;
use crate::llvm::{Instruction, Module, Operand, Operation, Source, Variable};

/// The statics that one launch can change for the next.
pub fn lasting(module: &Module) -> impl Iterator<Item = Variable<'_>> {
    module.variables().filter(|variable| {
        !variable.is_constant()
            && variable.is_defined()
            && !variable.is_shared()
            && ![SHARED_SECTION, CONSTANT_SECTION].contains(&variable.section().as_str())
            && !variable.name().starts_with("llvm.")
            && variable.size() > 0
    })
}

/// Whether `test` holds for each load, store and atomic of a static, and its address goes nowhere else.
fn is_only_accessed(variable: &Variable<'_>, test: impl Fn(Instruction<'_>) -> bool) -> bool {
    let (mut pending, mut seen) = (vec![variable.address()], HashSet::new());
    while let Some(address) = pending.pop() {
        for user in address.users() {
            let instruction = user.instruction();
            let is_accounted_for = match instruction.and_then(|user| user.memory_access()) {
                Some(access) => {
                    access.value.is_none_or(|value| value.id() != address.id())
                        && instruction.is_some_and(&test)
                }
                None => {
                    pending.extend(seen.insert(user.id()).then_some(user));
                    matches!(user.source(), Source::Derived(_))
                }
            };
            if !is_accounted_for {
                return false;
            }
        }
    }
    true
}

fn is_load(instruction: Instruction<'_>) -> bool {
    (instruction.memory_access()).is_some_and(|access| access.value.is_none())
}

/// Those of a module that holds one kernel, and is not yet optimised.
pub fn used(kernel: &Module) -> Result<Vec<Static>> {
    if lasting(kernel).next().is_none() {
        return Ok(Vec::new());
    }
    // Until they are inlined, even the loads of `core`'s atomics are calls that take the address.
    let mut inlined = kernel.clone();
    super::sharing::answer(&inlined, false);
    inlined.run_passes(
        &format!("always-inline,{},globaldce", super::SIMPLIFY),
        None,
    )?;
    let statics = lasting(&inlined).map(|variable| Static {
        id: digest(&variable.name()),
        // What a pointer there leads to is part of the static, and may be written.
        is_written: !is_only_accessed(&variable, |access| {
            is_load(access) && !access.as_operand().is_pointer()
        }),
    });
    Ok(statics.collect())
}

/// Whether a value is made of constants, and of what a kernel's caller gave it. Any other integer could
/// be a pointer's bits, as those that `AtomicCell<Box<T>>` stores are.
fn is_number(value: Operand<'_>, is_in_kernel: bool) -> bool {
    let is_given = |address: Operand<'_>| {
        let memory = memory_of(address);
        is_in_kernel && !memory.is_empty() && memory.iter().all(Memory::is_lasting)
    };
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        let instruction = value.instruction();
        let is_plain = match (
            value.source(),
            instruction.and_then(|it| it.memory_access()),
        ) {
            (Source::Constant, _) => true,
            _ if value.is_pointer() => false,
            (Source::Parameter, _) => is_in_kernel,
            (_, Some(access)) => is_given(access.address),
            // The library's assembly gives only plain data.
            (Source::Call(call), _) if call.intrinsic().is_none() => call.is_assembly(),
            _ => {
                let inputs = instruction.filter(|_| seen.insert(value.id()));
                pending.extend(inputs.iter().flat_map(Instruction::taken));
                instruction.is_some()
            }
        };
        if !is_plain {
            return false;
        }
    }
    true
}

/// Whether an optimised module may put an address in a static, and so pass it to any thread of any launch.
pub fn may_hold_addresses(module: &Module) -> bool {
    const ADDRESS_BYTES: u32 = 8;
    let in_kernels = module.kernels().flat_map(|kernel| kernel.instructions());
    let in_kernels = HashSet::<_>::from_iter(in_kernels.map(|instruction| instruction.id()));
    let writes_a_number = |access: Instruction<'_>| {
        let value = access.memory_access().and_then(|access| access.value);
        access.atomic().is_some_and(|atomic| {
            atomic.bytes < ADDRESS_BYTES
                || matches!(atomic.operation, Operation::Update(name) if name != "xchg")
                || value.is_some_and(|value| is_number(value, in_kernels.contains(&access.id())))
        })
    };
    lasting(module).any(|variable| {
        variable.alignment() >= ADDRESS_BYTES
            && !is_only_accessed(&variable, |access| {
                is_load(access) || writes_a_number(access)
            })
    })
}
