//! Gives `core`'s atomics their ordering, and makes them work on the stack.
//!
//! LLVM drops the ordering of a read-modify-write, and PTX has no atomic access to local memory.
//! Each access with either trouble becomes a call of a small function, which is then inlined.

use std::collections::BTreeMap;

use crate::Result;
use crate::llvm::opcode::ALLOCA;
use crate::llvm::{Atomic, Module, Operation};

pub fn mend(module: &mut Module) -> Result<()> {
    let mut helpers = BTreeMap::new();
    module.edit(|module| {
        let has_stack = module.instructions().any(|each| each.opcode() == ALLOCA);
        let mut dead = Vec::new();
        for instruction in module.instructions() {
            // It has done its work in the optimiser, and the back end would abort on it.
            if instruction.is_compiler_fence() {
                dead.push(instruction);
            }
            let Some(atomic) = instruction.atomic() else {
                continue;
            };
            let may_be_local =
                has_stack && atomic.pointer == "ptr" && !instruction.is_off_the_stack();
            let is_update = !matches!(atomic.operation, Operation::Load | Operation::Store);
            if may_be_local || is_update && (atomic.acquires || atomic.releases) {
                // PTX allows this name, should LLVM leave the call as it is.
                let name = format!("atomic${}", helpers.len());
                instruction
                    .replace_with_call(helpers.entry((atomic, may_be_local)).or_insert(name));
                dead.push(instruction);
            }
        }
        dead
    });
    if helpers.is_empty() {
        return Ok(());
    }
    let text: String = (helpers.iter())
        .map(|((atomic, may_be_local), name)| helper(name, atomic, *may_be_local))
        .collect();
    module.define(&text)?;
    for name in helpers.values() {
        module.make_internal(name);
    }
    module.run_passes("always-inline", None)
}

/// A function with the instruction's operands and result.
fn helper(name: &str, atomic: &Atomic, may_be_local: bool) -> String {
    let Atomic { pointer, value, .. } = atomic;
    let (result, params) = match atomic.operation {
        Operation::Load => (value.clone(), format!("{pointer} %p")),
        Operation::Store => ("void".to_owned(), format!("{value} %v, {pointer} %p")),
        Operation::Update(_) => (value.clone(), format!("{pointer} %p, {value} %v")),
        Operation::CompareExchange => (
            format!("{{{value}, i1}}"),
            format!("{pointer} %p, {value} %expected, {value} %v"),
        ),
    };
    let give = |name| match atomic.operation {
        Operation::Store => "ret void".to_owned(),
        _ => format!("ret {result} {name}"),
    };
    let body = if may_be_local {
        // The assembly keeps LLVM from finding out later that the atomic's address is local.
        format!(
            "%is_local = call i1 @llvm.nvvm.isspacep.local(ptr %p)
             br i1 %is_local, label %local, label %other
             local: {} {}
             other: %q = call ptr asm \"mov.b64 $0, $1;\", \"=l,l\"(ptr %p) {} {}",
            on_stack(atomic),
            give("%on_stack"),
            ordered(atomic, "%q"),
            give("%ordered"),
        )
    } else {
        format!("{} {}", ordered(atomic, "%p"), give("%ordered"))
    };
    format!("define {result} @{name}({params}) alwaysinline {{ {body} }}\n")
}

/// Sets `%ordered`. An update is relaxed, between the fences that PTX's memory model asks for.
fn ordered(atomic: &Atomic, address: &str) -> String {
    let (value, bytes) = (&atomic.value, atomic.bytes);
    let ordering = match (atomic.is_sequential, atomic.acquires, atomic.releases) {
        (true, ..) => "seq_cst",
        (_, true, _) => "acquire",
        (_, _, true) => "release",
        _ => "monotonic",
    };
    let address = format!("{} {address}", atomic.pointer);
    let update = match atomic.operation {
        Operation::Load => {
            return format!("%ordered = load atomic {value}, {address} {ordering}, align {bytes}");
        }
        Operation::Store => {
            return format!("store atomic {value} %v, {address} {ordering}, align {bytes}");
        }
        Operation::Update(name) => format!("atomicrmw {name} {address}, {value} %v monotonic"),
        Operation::CompareExchange => {
            format!("cmpxchg {address}, {value} %expected, {value} %v monotonic monotonic")
        }
    };
    let before = match (atomic.is_sequential, atomic.releases) {
        (true, _) => "fence seq_cst",
        (_, true) => "fence release",
        _ => "",
    };
    let after = if atomic.acquires { "fence acquire" } else { "" };
    format!("{before} %ordered = {update}, align {bytes} {after}")
}

/// Sets `%on_stack`. No other thread can reach a stack, so ordinary accesses serve.
fn on_stack(atomic: &Atomic) -> String {
    let value = &atomic.value;
    let load = |name| format!("{name} = load {value}, ptr %p");
    let store = |name| format!("store {value} {name}, ptr %p");
    match atomic.operation {
        Operation::Load => load("%on_stack"),
        Operation::Store => store("%v"),
        Operation::Update("xchg") => format!("{} {}", load("%on_stack"), store("%v")),
        Operation::Update(name) => {
            let keep_if = |test| {
                format!(
                    "%keep = icmp {test} {value} %on_stack, %v
                     %new = select i1 %keep, {value} %on_stack, {value} %v"
                )
            };
            let new = match name {
                "nand" => format!("%and = and {value} %on_stack, %v %new = xor {value} %and, -1"),
                "max" => keep_if("sgt"),
                "min" => keep_if("slt"),
                "umax" => keep_if("ugt"),
                "umin" => keep_if("ult"),
                _ => format!("%new = {name} {value} %on_stack, %v"),
            };
            format!("{} {new} {}", load("%on_stack"), store("%new"))
        }
        Operation::CompareExchange => format!(
            "{} %same = icmp eq {value} %old, %expected
             %new = select i1 %same, {value} %v, {value} %old {}
             %half = insertvalue {{{value}, i1}} poison, {value} %old, 0
             %on_stack = insertvalue {{{value}, i1}} %half, i1 %same, 1",
            load("%old"),
            store("%new"),
        ),
    }
}
