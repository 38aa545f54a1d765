//! Hides the constants of addresses that are made of nothing else, such as one within a `None`.
//!
//! The back end infers no address space for such an address. If a `phi` merges it with one that has a
//! space, the `phi` loses that operand, and the next pass crashes.

use std::collections::BTreeMap;

use crate::finish::graph::closure;
use crate::llvm::opcode::{ELEMENT_POINTER, PHI, SELECT};
use crate::llvm::{Instruction, Module, Operand, Source};

pub fn hide_constant_bases(module: &Module) {
    let derived = (module.instructions()).filter(|each| !bases(each).is_empty());
    let derived = BTreeMap::from_iter(derived.map(|each| (each.id(), each)));
    let is_root = |base: &Operand<'_>| !derived.contains_key(&base.id()) && !is_number(base);
    let roots = (derived.values()).filter(|each| bases(each).iter().any(|(_, base)| is_root(base)));
    let rooted = closure(roots.map(Instruction::id), |id| {
        let users = derived[&id].users().map(|user| user.id());
        users.filter(|user| derived.contains_key(user))
    });
    let is_rootless = |each: &Instruction<'_>| !rooted.contains(&each.id());
    for instruction in Vec::from_iter(module.instructions().filter(is_rootless)) {
        for (position, _) in (bases(&instruction).iter()).filter(|(_, base)| is_number(base)) {
            instruction.freeze_constant_input(*position);
        }
    }
}

/// The addresses that an instruction's own is based on, each with its position among the inputs.
fn bases<'m>(instruction: &Instruction<'m>) -> Vec<(usize, Operand<'m>)> {
    let positions = match instruction.opcode() {
        ELEMENT_POINTER => 0..1,
        SELECT => 1..3,
        PHI => 0..usize::MAX,
        _ => return Vec::new(),
    };
    let inputs = instruction.inputs().into_iter().enumerate();
    (inputs.filter(|(at, input)| positions.contains(at) && input.is_pointer())).collect()
}

/// Whether it is a constant that leads to no variable: null, dangling or undefined.
fn is_number(address: &Operand<'_>) -> bool {
    match address.source() {
        Source::Constant => true,
        Source::Derived(bases) => address.instruction().is_none() && bases.iter().all(is_number),
        _ => false,
    }
}
