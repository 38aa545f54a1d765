//! Takes out the branches and the guards that LLVM keeps round floats for a CPU's sake.

use crate::Result;
use crate::llvm::opcode::{BRANCH, FCMP};
use crate::llvm::{Instruction, Module};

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

/// Makes `x as u32` and `x as i32` of an `f32` one instruction. PTX's conversion saturates and gives 0 for a
/// NaN, as Rust's does, but LLVM guards it with comparisons of its own.
pub fn unguard_casts(module: &Module) {
    for call in Vec::from_iter(module.instructions().filter(Instruction::is_call)) {
        let text = match call.callee_name().as_deref() {
            Some("llvm.fptoui.sat.i32.f32") => "cvt.rzi.u32.f32 $0, $1;",
            Some("llvm.fptosi.sat.i32.f32") => "cvt.rzi.s32.f32 $0, $1;",
            _ => continue,
        };
        call.replace_with_assembly(text, "=r,f");
    }
}
