//! Has single `f32` instructions treat subnormals as zero.
//!
//! LLVM's own way is an attribute of a function, which would reach the float methods that are inlined there.

use crate::llvm::opcode::{FADD, FCMP, FDIV, FMUL, FSUB};
use crate::llvm::{FastMath, Instruction, Module};

pub const ADD: &str = "llvm.nvvm.add.rn.ftz.f";
pub const MULTIPLY: &str = "llvm.nvvm.mul.rn.ftz.f";
pub const FMA: &str = "llvm.nvvm.fma.rn.ftz.f";

/// The check of a kernel's loops knows only LLVM's own arithmetic, so until then there is just this mark.
const MARK: &str = "warpsmith.flush";

/// PTX's name for each value of `LLVMRealPredicate` but the first and the last, which are constants.
const COMPARISONS: [&str; 14] = [
    "eq", "gt", "ge", "lt", "le", "ne", "num", "nan", "equ", "gtu", "geu", "ltu", "leu", "neu",
];

pub fn mark(instruction: Instruction<'_>) {
    instruction.mark(MARK);
}

pub fn apply(module: &mut Module) {
    module.edit(|module| {
        let mut marked = module.marked(MARK);
        marked.retain(|&instruction| replace(instruction).is_some());
        marked
    });
}

fn replace(instruction: Instruction<'_>) -> Option<()> {
    let mut inputs = instruction.inputs();
    let intrinsic = match instruction.opcode() {
        FCMP => {
            let test = COMPARISONS.get(instruction.float_predicate()?.checked_sub(1)?)?;
            instruction
                .replace_with_assembly(&format!("setp.{test}.ftz.f32 $0, $1, $2;"), "=b,f,f");
            return Some(());
        }
        FADD => ADD,
        FSUB => {
            inputs[1] = instruction.precede_with_negation(inputs[1]);
            ADD
        }
        FMUL => MULTIPLY,
        FDIV if instruction.allows(FastMath::Reciprocal) => "llvm.nvvm.div.full.ftz",
        FDIV if inputs[0].number() == Some(1.0) => {
            inputs.remove(0);
            "llvm.nvvm.rcp.rn.ftz.f"
        }
        FDIV => "llvm.nvvm.div.rn.ftz.f",
        _ if instruction.intrinsic()? == "fma" => FMA,
        _ if instruction.allows(FastMath::Approximate) => "llvm.nvvm.sqrt.approx.ftz.f",
        _ => "llvm.nvvm.sqrt.rn.ftz.f",
    };
    let call = instruction.replace_with_call_of(intrinsic, &inputs);
    call.allow_as(instruction);
    Some(())
}
