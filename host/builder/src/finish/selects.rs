//! Chooses between branches and selections round floats, where LLVM would choose as for a CPU.

use crate::Result;
use crate::llvm::opcode::{BRANCH, FCMP};
use crate::llvm::{Instruction, Module};

/// Keeps LLVM from taking a square root ahead of the test that guards it. That of a negative number is a slow call.
pub fn keep_roots_guarded(module: &Module) {
    let roots = module
        .functions()
        .filter(|each| each.name().starts_with("llvm.sqrt."));
    roots.for_each(|root| root.remove_attribute("speculatable"));
}

/// Turns short branches on a comparison of floats into selections, as in `if x > 1.0 { x - 2.0 } else if ..`.
///
/// LLVM does that for any other condition, and `ptxas` only for a branch that has none inside it. So each
/// comparison is hidden behind a `freeze` while LLVM looks.
pub fn flatten(module: &mut Module) -> Result<()> {
    let is_comparison = |value: Instruction<'_>| value.opcode() == FCMP;
    let branches = (module.instructions())
        .filter(|each| each.opcode() == BRANCH && first_input(*each).is_some_and(is_comparison));
    let branches = Vec::from_iter(branches);
    if branches.is_empty() {
        return Ok(());
    }
    branches.iter().for_each(Instruction::freeze_first_input);
    // The back end emits nothing for those that are left.
    module.run_passes("function(simplifycfg)", None)
}

fn first_input(instruction: Instruction<'_>) -> Option<Instruction<'_>> {
    instruction.inputs().first()?.instruction()
}
