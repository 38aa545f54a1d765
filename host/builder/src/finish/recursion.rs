//! Keeps the frames of recursive functions small, since a kernel's recursion has little stack.
//!
//! LLVM inlines a callee with up to 1 KiB of local variables into a function that calls itself, and every
//! level then holds them. `sort_unstable` would so take the scratch array of its last step twenty times over.

use std::collections::BTreeSet;

use crate::llvm::{ALWAYS_INLINE, Module};

/// The most bytes of local variables that a callee may bring into a recursive function.
const INLINED_BYTES: u64 = 128;

/// Runs before anything is inlined.
pub fn limit_inlining(module: &Module) {
    let recursive = (module.functions()).filter(|each| each.has_call_of(&each.name()));
    let mut pending = Vec::from_iter(recursive);
    for function in &pending {
        function.add_text_attribute("inline-max-stacksize", &INLINED_BYTES.to_string());
    }
    // That limit does not hold for `#[inline(always)]`.
    let mut seen = BTreeSet::new();
    while let Some(caller) = pending.pop() {
        for callee in (caller.callees()).filter(|callee| callee.has_attribute(ALWAYS_INLINE)) {
            let mut locals = callee.instructions().filter_map(|each| each.local_bytes());
            if locals.any(|bytes| bytes > INLINED_BYTES) {
                callee.remove_attribute(ALWAYS_INLINE);
            } else if seen.insert(callee.name()) {
                pending.push(callee);
            }
        }
    }
}
