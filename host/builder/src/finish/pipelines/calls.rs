//! Leaves a kernel with a pipeline no calls.
//!
//! It must show every branch and every panic to be checked. And where roles have different numbers of registers, a call can
//! make `ptxas` 13.0 fail to allocate them, or crash.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_abi::report::HANDLE;

use super::map::is_meeting;
use super::{MARKERS, is_call_of};
use crate::Result;
use crate::finish::calls::{CallGraph, POINTER};
use crate::finish::formatting::FORMATTED_PANIC;
use crate::finish::graph::closure;
use crate::llvm::{Function, Instruction, Module};

/// Has all that returns inlined. A panic stays a call for now, which is short to move.
pub fn begin(module: &Module) {
    if (MARKERS.iter()).all(|marker| module.calls_of(marker).is_empty()) {
        return;
    }
    let graph = CallGraph::of(module);
    let returning = |name: &str| {
        module
            .function(name)
            .filter(|each| each.is_defined() && !each.has_attribute("noreturn"))
    };
    let kernels = Vec::from_iter(module.kernels().map(|kernel| kernel.name()));
    let has_markers = |name: &&str| {
        graph
            .reach(name, true)
            .iter()
            .any(|each| MARKERS.contains(each))
    };
    let roots = kernels.iter().map(String::as_str).filter(has_markers);
    for name in closure(roots, |name| {
        graph.callees(name).filter(|name| returning(name).is_some())
    }) {
        if let Some(function) =
            returning(name).filter(|each| !each.is_kernel() && !graph.recurses(name, false))
        {
            function.inline_always();
        }
    }
}

/// The panics whose messages need `core::fmt`, which calls through pointers.
pub fn formatting<'m>(module: &'m Module, kernel: Function<'m>) -> Vec<Instruction<'m>> {
    let graph = CallGraph::of(module);
    let formats = |callee: Function<'_>| {
        let name = callee.name();
        callee.has_attribute("noreturn")
            && (graph.within(&name, false).iter()).any(|each| each.contains(FORMATTED_PANIC))
    };
    Vec::from_iter((kernel.calls()).filter(|call| call.callee().is_some_and(formats)))
}

/// A call that cannot be inlined, or that leads to one.
pub fn lasting<'m>(module: &'m Module, kernel: Function<'m>) -> Option<Instruction<'m>> {
    let graph = CallGraph::of(module);
    let is_request = |name: &str| name == HANDLE || MARKERS.contains(&name);
    // A function that never returns is inlined only after the checks, which would not see these.
    let is_checked = |call: Instruction<'_>| {
        is_meeting(&call) || MARKERS.iter().any(|marker| is_call_of(&call, marker))
    };
    let lasts = |name: &str| {
        let is_hidden = |each: Function<'_>| match each.is_defined() {
            true => each.calls().any(is_checked),
            false => !each.is_intrinsic() && !is_request(name),
        };
        name == POINTER
            || module.function(name).is_some_and(is_hidden)
            || graph.recurses(name, false)
    };
    let mut seen = BTreeSet::new();
    kernel.calls().find(|call| match call.callee_name() {
        Some(name) => {
            seen.insert(name.clone()) && graph.within(&name, false).into_iter().any(lasts)
        }
        None => call.is_indirect_call(),
    })
}

/// Inlines what is left, none of which is [lasting]. All calls of one panic share a copy.
pub fn end(module: &mut Module, name: &str) -> Result<()> {
    // No function recurses, so no chain of calls is longer than this.
    for _ in 0..module.functions().count() {
        let mut callees = BTreeMap::<String, Vec<Instruction<'_>>>::new();
        for call in module.function(name).iter().flat_map(Function::calls) {
            if let Some(callee) = call.callee().filter(|callee| callee.is_defined()) {
                callees.entry(callee.name()).or_default().push(call);
            }
        }
        if callees.is_empty() {
            break;
        }
        for calls in callees.values() {
            let callee = calls[0].callee().expect("it is called by name");
            if callee.has_attribute("noreturn") {
                merge(calls);
            }
            callee.inline_always();
        }
        module.run_passes_on(name, "simplifycfg,mem2reg")?;
        module.run_passes("always-inline", None)?;
    }
    Ok(())
}

/// Has the first of these calls, which never return, stand for all.
fn merge(calls: &[Instruction<'_>]) {
    let first = calls[0];
    let variables = Vec::from_iter(
        first
            .inputs()
            .into_iter()
            .map(|input| first.add_variable_like(input)),
    );
    for call in calls {
        (call.inputs().into_iter().zip(&variables))
            .for_each(|(input, &variable)| call.precede_with_store(input, variable));
        call.split_before().redirect(call.block(), first.block());
    }
    for (position, (input, variable)) in first.inputs().into_iter().zip(variables).enumerate() {
        first.set_input(position, first.precede_with_load(input, variable));
    }
}
