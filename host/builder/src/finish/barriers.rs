//! Has the barriers of a kernel that can panic watch for one, so that a panic cannot hang its block.

use std::collections::BTreeSet;

use warpsmith_abi::barrier_assembly;
use warpsmith_abi::report::HANDLE;

use super::calls::CallGraph;
use crate::Result;
use crate::llvm::Module;

/// The device library's barrier that watches. It must last until [`watch`].
pub const WATCHFUL: &str = "__warpsmith_watchful_barrier";

/// Runs once the optimiser has shown which kernels can panic.
pub fn watch(module: &mut Module) -> Result<()> {
    let graph = CallGraph::of(module);
    let kernels = Vec::from_iter(module.kernels().map(|kernel| kernel.name()));
    // Recursion gets a check of the stack, which can panic too.
    let panics = |name: &&str| *name == HANDLE || graph.recurses(name, true);
    let each_kernel = kernels.iter().map(|kernel| graph.within(kernel, true));
    let exposed = BTreeSet::from_iter(each_kernel.filter(|all| all.iter().any(panics)).flatten());
    // LLVM has its own spelling of operands.
    let counting = format!(barrier_assembly!(counting), "${0}", "${1}");
    module.edit(|module| {
        let Some(watchful) = module.make_internal(WATCHFUL) else {
            return Vec::new();
        };
        watchful.inline_always();
        let functions = (module.functions()).filter(|each| exposed.contains(each.name().as_str()));
        let mut dead = Vec::new();
        for call in Vec::from_iter(functions.flat_map(|function| function.calls())) {
            let text = call.assembly().unwrap_or_default();
            if text == barrier_assembly!(sync) {
                call.precede_with_call(watchful, &[]);
                dead.push(call);
            } else if text == counting {
                // It stays, since it has a result to give.
                call.precede_with_call(watchful, &[]);
            }
        }
        dead
    });
    module.run_passes("always-inline,globaldce", None)
}
