//! Lays out the workspace to which long kept rows spill.

use warpsmith_abi::reflect::{SPILL_ADDRESS, SPILL_OFFSET};

use super::hidden::NO_SPILL;
use crate::llvm::Module;

/// Gives each `keep` its own room, and returns the bytes that they take together for each element.
///
/// It runs after the optimiser, so that only live copies of a `keep` take room, and no two share it.
/// A launch runs one entry point, so theirs may overlap, after the room of the functions that they call.
pub fn place(module: &mut Module) -> usize {
    let mut most = 0;
    module.edit(|module| {
        let mut dead = Vec::new();
        let mut functions = Vec::from_iter(module.functions());
        functions.sort_by_key(|function| function.is_kernel());
        let mut of_callees = 0;
        for function in functions {
            let mut bytes = of_callees;
            for call in Vec::from_iter(function.calls()) {
                match call.callee_name().as_deref() {
                    Some(SPILL_ADDRESS) => call
                        .replace_with(function.begin_with_assembly(&format!("{NO_SPILL}$0, 0;"))),
                    Some(SPILL_OFFSET) => {
                        call.replace_with_constant(bytes);
                        bytes += call.constant_inputs()[0];
                    }
                    _ => continue,
                }
                dead.push(call);
            }
            most = bytes.max(most);
            if !function.is_kernel() {
                of_callees = bytes;
            }
        }
        dead
    });
    most as usize
}
