//! Has a thread that a panic ends give its memory back to the heap. See [`warpsmith_abi::heap`].

use warpsmith_abi::heap::{ABANDON, BLOCKS, DEFINITIONS, DISOWN, REQUESTS};

use super::calls::CallGraph;
use super::statics;
use crate::Result;
use crate::llvm::{Flow, Function, Linkage, Module};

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
    // A block that a static leads to outlives its thread, in safe code too.
    let is_tracked = !allocating.is_empty() && !statics::may_hold_addresses(module);
    module.edit(|module| {
        for definition in DEFINITIONS.iter().filter_map(|name| module.function(name)) {
            definition.set_linkage(Linkage::Internal);
        }
        for (request, definition, _) in REQUESTS {
            if let Some((request, definition)) =
                module.function(request).zip(module.function(definition))
            {
                request.replace_with(definition);
            }
        }
        if is_tracked {
            watch_ends(
                module,
                allocating.iter().filter_map(|name| module.function(name)),
            );
            return Vec::new();
        }
        let asking = module
            .function(BLOCKS)
            .map_or(Vec::new(), |blocks| blocks.call_sites());
        asking.iter().for_each(|call| call.replace_with_constant(0));
        asking
    });
    module.run_passes("globaldce", None)
}

fn watch_ends<'m>(module: &'m Module, kernels: impl Iterator<Item = Function<'m>>) {
    let Some((abandon, disown)) = module.function(ABANDON).zip(module.function(DISOWN)) else {
        return;
    };
    let exits =
        (module.instructions()).filter(|call| call.assembly().is_some_and(|text| text == "exit;"));
    let returns =
        (kernels.flat_map(|kernel| kernel.instructions())).filter(|end| end.flow() == Flow::Return);
    let ends = (exits.map(|exit| (exit, abandon))).chain(returns.map(|end| (end, disown)));
    for (end, callee) in Vec::from_iter(ends) {
        end.precede_with_call(callee);
    }
}

/// The PTX with which a kernel makes a thread's empty list of blocks, if it has one.
pub fn empty_list(kernel: Function<'_>) -> Option<&'static str> {
    let mut callees = kernel.calls().filter_map(|call| call.callee());
    callees.any(|callee| callee.name() == DISOWN).then_some(
        ".local .align 8 .b8 warpsmith_blocks[8];\n\tcvta.local.u64 $0, warpsmith_blocks;\n\tst.u64 [$0], 0;",
    )
}
