//! What a kernel does with mutable statics. The runtime orders launches by it, as by their buffers.

use std::collections::HashSet;

use warpsmith_abi::reflect::{CONSTANT_SECTION, SHARED_SECTION};
use warpsmith_abi::{Static, digest};

use crate::Result;
use crate::llvm::{Instruction, Module, Source, Variable};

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
pub fn is_only_accessed(variable: &Variable<'_>, test: impl Fn(Instruction<'_>) -> bool) -> bool {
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
