//! Lays out the workspace to which long kept rows spill.

use warpsmith_abi::facts::NO_SPILL;
use warpsmith_abi::reflect::{SPILL_ADDRESS, SPILL_OFFSET};

use crate::llvm::Module;

/// Gives each `keep` its own room, and returns the bytes that they take together for each element.
///
/// It runs after the optimiser, so that only live copies of a `keep` take room, and no two share it.
pub fn place(module: &mut Module) -> usize {
    let mut bytes = 0;
    module.edit(|module| {
        let mut dead = Vec::new();
        for function in module.functions() {
            for call in Vec::from_iter(function.calls()) {
                match call.callee().map(|callee| callee.name()).as_deref() {
                    Some(SPILL_ADDRESS) => call.replace_with_word(
                        function.begin_with_assembly(&format!("{NO_SPILL}$0, 0;")),
                    ),
                    Some(SPILL_OFFSET) => {
                        call.replace_with_constant(bytes);
                        bytes += call.constant_inputs()[0];
                    }
                    _ => continue,
                }
                dead.push(call);
            }
        }
        dead
    });
    bytes as usize
}
