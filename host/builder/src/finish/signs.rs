//! Keeps `-x` and `abs` exact. In Rust they change the sign bit alone, and LLVM turns that arithmetic
//! on a float's bits into them too. PTX's `neg` and `abs` may return any NaN for a NaN.
//!
//! Where only arithmetic takes the result, no NaN can be told from another and they cost nothing, so
//! they stay. Elsewhere they take one instruction, as the integer operation does.

use std::collections::HashSet;

use crate::llvm::opcode::{CALL, FLOAT_ARITHMETIC, FNEG, FP_TO_SI, FP_TO_UI, FREEZE, PHI, SELECT};
use crate::llvm::{Instruction, Module, Type};

pub fn mend(module: &Module) {
    let exposed: Vec<_> = (module.instructions())
        .filter_map(|instruction| Some((instruction, exact(instruction)?)))
        .filter(|&(instruction, _)| shows_its_bits(instruction))
        .collect();
    for (instruction, (assembly, constraints)) in exposed {
        // LLVM would turn an integer instruction of its own back.
        instruction.replace_with_assembly(assembly, constraints);
    }
}

fn exact(instruction: Instruction<'_>) -> Option<(&'static str, &'static str)> {
    let is_abs = instruction.intrinsic().as_deref() == Some("fabs");
    Some(match (instruction.opcode(), instruction.result_type()) {
        (FNEG, Type::F32) => ("xor.b32 $0, $1, 0x80000000;", "=f,f"),
        (FNEG, Type::F64) => ("xor.b64 $0, $1, 0x8000000000000000;", "=d,d"),
        (_, Type::F32) if is_abs => ("and.b32 $0, $1, 0x7fffffff;", "=f,f"),
        (_, Type::F64) if is_abs => ("and.b64 $0, $1, 0x7fffffffffffffff;", "=d,d"),
        _ => return None,
    })
}

/// Whether the result can reach anything but arithmetic.
fn shows_its_bits(instruction: Instruction<'_>) -> bool {
    let (mut pending, mut seen) = (vec![instruction], HashSet::new());
    while let Some(value) = pending.pop() {
        for user in value.users().filter(|user| seen.insert(user.id())) {
            match (user.opcode(), user.intrinsic().as_deref()) {
                (FNEG | PHI | SELECT | FREEZE, _) | (_, Some("fabs" | "copysign")) => {
                    pending.push(user)
                }
                (FP_TO_SI | FP_TO_UI, _) => {}
                (opcode, _) if FLOAT_ARITHMETIC.contains(&opcode) => {}
                // Assembly that takes a float is one of PTX's own instructions on floats.
                (CALL, intrinsic) if intrinsic.is_some() || user.is_assembly() => {}
                _ => return true,
            }
        }
    }
    false
}
