//! Has a thread that a panic ends give its memory back to the heap. See [`warpsmith_abi::heap`].

use std::collections::HashSet;

use warpsmith_abi::heap::{ABANDON, BLOCKS, DEFINITIONS, DISOWN, REQUESTS};

use super::calls::CallGraph;
use super::handovers;
use crate::Result;
use crate::llvm::{Flow, Function, Module};

/// Exchanges the names of the allocator's requests with `malloc` and `free`. It is called on either side
/// of the optimiser, which removes an unused allocation only under those names.
pub fn swap_names(module: &Module) {
    for (request, _, system_call) in REQUESTS {
        let both = [(request, system_call), (system_call, request)];
        let found = both.map(|(old, new)| Some((module.function(old)?, new)));
        (found.iter().flatten()).for_each(|(function, _)| function.set_name(""));
        (found.iter().flatten()).for_each(|(function, new)| function.set_name(new));
    }
}

/// Connects the requests that the optimiser has left to the device library, and has each thread that
/// may own blocks deal with them as it ends.
pub fn connect(module: &mut Module) -> Result<()> {
    swap_names(module);
    let graph = CallGraph::of(module);
    let [(allocate, ..), _] = REQUESTS;
    let allocating = Vec::from_iter(
        (module.kernels().map(|kernel| kernel.name()))
            .filter(|kernel| graph.reach(kernel, true).contains(allocate)),
    );
    module.edit(|module| {
        for definition in DEFINITIONS {
            module.make_internal(definition);
        }
        for (request, definition, _) in REQUESTS {
            if let Some((request, definition)) =
                module.function(request).zip(module.function(definition))
            {
                request.replace_with(definition);
            }
        }
        if !allocating.is_empty() {
            watch_ends(module, &allocating);
            return Vec::new();
        }
        let asking = module.calls_of(BLOCKS);
        asking.iter().for_each(|call| call.replace_with_constant(0));
        asking
    });
    module.run_passes("globaldce", None)
}

fn watch_ends(module: &Module, kernels: &[String]) {
    let Some((abandon, disown)) = module.function(ABANDON).zip(module.function(DISOWN)) else {
        return;
    };
    let exits =
        (module.instructions()).filter(|call| call.assembly().is_some_and(|text| text == "exit;"));
    let kernels = kernels.iter().filter_map(|name| module.function(name));
    let returns =
        (kernels.flat_map(|kernel| kernel.instructions())).filter(|end| end.flow() == Flow::Return);
    let graph = CallGraph::of(module);
    let allocator = HashSet::<_>::from_iter(
        DEFINITIONS
            .iter()
            .flat_map(|name| graph.within(name, false)),
    );
    let handovers = handovers::find(module, |each| {
        allocator.contains(each.function().name().as_str())
    });
    let at_panic = if handovers.is_some() { abandon } else { disown };
    let disowning = returns.chain(handovers.unwrap_or_default());
    let ends = (exits.map(|exit| (exit, at_panic))).chain(disowning.map(|end| (end, disown)));
    for (end, callee) in Vec::from_iter(ends) {
        end.precede_with_call(callee, &[]);
    }
}

/// The PTX with which a kernel makes a thread's empty list of blocks, if it has one.
pub fn empty_list(kernel: Function<'_>) -> Option<&'static str> {
    kernel.has_call_of(DISOWN).then_some(
        ".local .align 8 .b8 warpsmith_blocks[8];\n\tcvta.local.u64 $0, warpsmith_blocks;\n\tst.u64 [$0], 0;",
    )
}
