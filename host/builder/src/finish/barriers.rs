//! Has the barriers of a kernel that can panic watch for one, so that a panic cannot hang its block.

use std::collections::BTreeSet;

use warpsmith_abi::barrier_assembly;
use warpsmith_abi::report::HANDLE;

use super::calls::CallGraph;
use crate::Result;
use crate::llvm::{Linkage, Module};

/// The device library's barrier that watches. It must last until [`watch`].
pub const WATCHFUL: &str = "__warpsmith_watchful_barrier";

/// Runs once the optimiser has shown which kernels can panic.
pub fn watch(module: &mut Module) -> Result<()> {
    let graph = CallGraph::of(module);
    let mut exposed = BTreeSet::new();
    for kernel in module.kernels() {
        let reached = graph.reach(&kernel.name(), true);
        // Recursion gets a check of the stack, which can panic too.
        if reached.contains(HANDLE) || reached.iter().any(|name| graph.recurses(name, true)) {
            exposed.extend(
                reached
                    .into_iter()
                    .map(str::to_owned)
                    .chain([kernel.name()]),
            );
        }
    }
    // LLVM has its own spelling of operands.
    let counting = format!(barrier_assembly!(counting), "${0}", "${1}");
    module.edit(|module| {
        let Some(watchful) = module.function(WATCHFUL) else {
            return Vec::new();
        };
        watchful.set_linkage(Linkage::Internal);
        watchful.inline_always();
        let functions = module
            .functions()
            .filter(|function| exposed.contains(&function.name()));
        let mut dead = Vec::new();
        for call in functions
            .flat_map(|function| function.calls())
            .collect::<Vec<_>>()
        {
            let text = call.assembly().unwrap_or_default();
            if text == barrier_assembly!(plain) {
                call.precede_with_call(watchful);
                dead.push(call);
            } else if text == counting {
                // It stays, since it has a result to give.
                call.precede_with_call(watchful);
            }
        }
        dead
    });
    module.run_passes("always-inline,globaldce", None)
}
