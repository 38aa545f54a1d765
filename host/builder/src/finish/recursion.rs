//! Keeps the frames of recursive functions small, since a kernel's recursion has little stack.
//!
//! LLVM inlines a callee with up to 1 KiB of local variables into a function that calls itself, and every
//! level then holds them. `sort_unstable` would so take the scratch array of its last step twenty times over.

use std::collections::BTreeSet;

use crate::llvm::{Function, Module};

/// The most bytes of local variables that a callee may bring into a recursive function.
const INLINED_BYTES: u64 = 128;

/// Runs before anything is inlined.
pub fn limit_inlining(module: &Module) {
    let mut pending = Vec::from_iter(module.functions().filter(calls_itself));
    for function in &pending {
        function.add_text_attribute("inline-max-stacksize", &INLINED_BYTES.to_string());
    }
    // That limit does not hold for `#[inline(always)]`.
    let mut seen = BTreeSet::new();
    while let Some(caller) = pending.pop() {
        for callee in callees(&caller).filter(Function::is_always_inlined) {
            if callee.largest_local() > INLINED_BYTES {
                callee.inline_by_cost();
            } else if seen.insert(callee.name()) {
                pending.push(callee);
            }
        }
    }
}

fn calls_itself(function: &Function<'_>) -> bool {
    let name = function.name();
    callees(function).any(|callee| callee.name() == name)
}

fn callees<'m>(function: &Function<'m>) -> impl Iterator<Item = Function<'m>> + use<'m> {
    function.calls().filter_map(|call| call.callee())
}
