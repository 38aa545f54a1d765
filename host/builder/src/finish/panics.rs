//! Connects panics to the host, and makes one of a stack overflow. See [`warpsmith_abi::report`].
//!
//! PTX has no thread-local variables, and only an entry point can read a launch's parameters. So
//! what a panic needs is passed down from call to call, once the optimiser has removed what it can.

use std::collections::BTreeSet;

use warpsmith_abi::heap::BLOCKS;
use warpsmith_abi::report::{HANDLE, STACK_NOTE};

use super::calls::{CallGraph, POINTER};
use super::formatting::FLOAT_FORMATTING;
use super::heap;
use super::hidden::NO_HANDLE;
use crate::llvm::{Instruction, Linkage, Module, NO_EFFECTS};

/// The device library's function that measures the stack. It must last until [`connect`].
pub const CHECK_STACK: &str = "__warpsmith_check_stack";

/// The stack for functions that call themselves by name. Each byte is set aside for every thread
/// that a GPU can hold.
const RECURSION_BYTES: u64 = 16 << 10;
/// The stack for those that could only through pointers, as most of `core::fmt` could.
const POINTER_RECURSION_BYTES: u64 = 8 << 10;
/// For registers that are saved or spilled between two checks, which the PTX does not show.
const SPARE_BYTES: u64 = 3 << 10;

/// Has a loop ask for the handle only once. It runs before anything is optimised.
pub fn prepare(module: &Module) {
    if let Some(handle) = module.function(HANDLE) {
        handle.add_attributes(&NO_EFFECTS);
    }
}

/// The stack that a module's recursion may take, if the driver cannot bound its stack.
pub struct Stack(Option<u64>);

/// Passes the handle to all functions that need it, and checks the stack in those that may recurse.
/// It leaves dead code.
pub fn connect(module: &mut Module) -> Stack {
    let mut graph = CallGraph::of(module);
    let (checked, stack) = recursion(&graph);
    limit_registers(module, &graph);
    if module.make_internal(CHECK_STACK).is_none() {
        return stack;
    }
    checked.iter().for_each(|name| graph.add(name, CHECK_STACK));

    let mut needy: BTreeSet<_> = (graph.callers())
        .filter(|name| graph.reach(name, true).contains(HANDLE))
        .collect();
    if needy.contains(POINTER) {
        // A call of a pointer must suit all that it may call.
        needy.extend(graph.callees(POINTER));
    }
    module.edit(|module| pass_down(module, &needy, &checked, stack.0.unwrap_or(0)));
    stack
}

/// To format a float or to use the heap, the driver would take so many registers that a large block has no room.
fn limit_registers(module: &Module, graph: &CallGraph) {
    for kernel in module.kernels() {
        let is_bounded = ["nvvm.reqntid", "nvvm.maxntid", "nvvm.minctasm"]
            .iter()
            .any(|key| kernel.has_text_attribute(key));
        let reached = graph.reach(&kernel.name(), true);
        let is_greedy = |name: &&str| name.contains(FLOAT_FORMATTING) || *name == BLOCKS;
        if !is_bounded && reached.iter().any(is_greedy) {
            kernel.add_text_attribute("nvvm.maxnreg", "64");
        }
    }
}

/// The functions that must check the stack, and how much they may take.
fn recursion(graph: &CallGraph) -> (BTreeSet<String>, Stack) {
    // An overflow must be able to report itself.
    let reporters = graph.reach(CHECK_STACK, false);

    let checked: BTreeSet<_> = (graph.callers())
        .filter(|&name| name != POINTER && !reporters.contains(name) && graph.recurses(name, true))
        .map(str::to_owned)
        .collect();
    let bytes = if checked.iter().any(|name| graph.recurses(name, false)) {
        Some(RECURSION_BYTES)
    } else if !checked.is_empty() {
        Some(POINTER_RECURSION_BYTES)
    } else {
        graph.callees(POINTER).next().map(|_| 0)
    };
    (checked, Stack(bytes))
}

/// Gives each needy function the handle, the depth if any is checked, and the list of blocks on the
/// heap if any asks for it. Returns the old calls.
fn pass_down<'m>(
    module: &'m Module,
    needy: &BTreeSet<&str>,
    checked: &BTreeSet<String>,
    max_bytes: u64,
) -> Vec<Instruction<'m>> {
    let has_list = module.function(BLOCKS).is_some();
    let count = 1 + usize::from(!checked.is_empty()) + usize::from(has_list);
    let functions: Vec<_> = (module.functions())
        .filter(|function| function.is_defined() && needy.contains(function.name().as_str()))
        .collect();
    let functions = functions.into_iter().map(|function| {
        if function.is_kernel() {
            let handle = function.begin_with_assembly(&format!("{NO_HANDLE}$0, 0;"));
            let mut words = vec![module.word(0); count];
            words[0] = handle;
            if let Some(list) = heap::empty_list(function) {
                words[count - 1] = function.begin_with_assembly(list);
            }
            (function, words)
        } else if function.is_exported() {
            // Other PTX calls it as it was declared, and has no handle to give.
            let (name, (inner, words)) = (function.name(), function.add_params(count));
            inner.set_name(&format!("{name}$inner"));
            inner.set_linkage(Linkage::Internal);
            function.set_name(&name);
            function.forward_to(inner);
            (inner, words)
        } else {
            function.add_params(count)
        }
    });

    let mut dead = Vec::new();
    for (function, mut words) in functions.collect::<Vec<_>>() {
        let calls: Vec<_> = function.calls().collect();
        if checked.contains(&function.name())
            && let Some(check) = module.function(CHECK_STACK)
        {
            let inputs = [&[words[1], module.word(max_bytes)], &*words].concat();
            words[1] = function.begin_with_call(check, &inputs);
        }
        for call in calls {
            match call.callee_name() {
                Some(name) if name == HANDLE => call.replace_with(words[0]),
                Some(name) if name == BLOCKS => call.replace_with(words[count - 1]),
                Some(name) if needy.contains(name.as_str()) => call.add_arguments(&words),
                None if call.is_indirect_call() && needy.contains(POINTER) => {
                    call.add_arguments(&words)
                }
                _ => continue,
            }
            dead.push(call);
        }
    }
    dead
}

impl Stack {
    /// Tells the host what a thread needs: after the last check that passes, each function can
    /// still be entered once.
    pub fn note(&self, ptx: &mut String) {
        let Some(recursion) = self.0 else { return };
        let frames = ptx
            .lines()
            .filter(|line| line.trim_start().starts_with(".local"));
        let sizes = frames.filter_map(|line| line.split(['[', ']']).nth(1)?.parse::<u64>().ok());
        let bytes = recursion + sizes.sum::<u64>() + SPARE_BYTES;
        *ptx += &format!("{STACK_NOTE}{bytes}\n");
    }
}
