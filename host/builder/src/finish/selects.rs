//! Takes out the branches and the guards that LLVM keeps round floats for a CPU's sake.

use crate::Result;
use crate::llvm::opcode::{BRANCH, FCMP, SI_TO_FP, UI_TO_FP};
use crate::llvm::{Extension, Instruction, Module, Type};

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

/// Makes an `f32` of 8 or 16 bits by way of 32. A GPU converts from those four times as fast, or more.
pub fn widen_casts(module: &Module) {
    for cast in Vec::from_iter(
        module
            .instructions()
            .filter(|each| each.result_type() == Type::F32),
    ) {
        let (extension, text) = match cast.opcode() {
            UI_TO_FP => (Extension::Zero, "cvt.rn.f32.u32 $0, $1;"),
            SI_TO_FP => (Extension::Sign, "cvt.rn.f32.s32 $0, $1;"),
            _ => continue,
        };
        if let Some(narrow) = cast.inputs()[0]
            .integer()
            .filter(|each| matches!(each.bits(), 8 | 16))
        {
            cast.replace_with_assembly_of(
                text,
                "=f,r",
                &[cast.insert_cast(narrow, 32, extension).as_operand()],
            );
        }
    }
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
