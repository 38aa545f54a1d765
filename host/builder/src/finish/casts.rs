//! Quicker forms of the casts between integers and `f32`.

use crate::llvm::opcode::{SI_TO_FP, UI_TO_FP};
use crate::llvm::{Extension, Instruction, Module, Type};

/// Makes `x as u32` and `x as i32` of an `f32` one instruction. PTX's conversion saturates and gives 0 for a
/// NaN, as Rust's does, but LLVM guards it with comparisons of its own.
pub fn unguard(module: &Module) {
    for call in Vec::from_iter(module.instructions().filter(Instruction::is_call)) {
        let text = match call.callee_name().as_deref() {
            Some("llvm.fptoui.sat.i32.f32") => "cvt.rzi.u32.f32 $0, $1;",
            Some("llvm.fptosi.sat.i32.f32") => "cvt.rzi.s32.f32 $0, $1;",
            _ => continue,
        };
        call.replace_with_assembly(text, "=r,f");
    }
}

/// Makes an `f32` of 8 or 16 bits by putting them in the significand of a constant, and subtracting that. A GPU
/// adds eight times as quickly as it converts.
pub fn by_addition(module: &Module) {
    const UNSIGNED: &str =
        "{ .reg .b32 sum; or.b32 sum, $1, 0x4b000000; sub.rn.f32 $0, sum, 0f4b000000; }";
    const SIGNED: &str =
        "{ .reg .b32 sum; add.s32 sum, $1, 0x4b400000; sub.rn.f32 $0, sum, 0f4b400000; }";
    for cast in Vec::from_iter(
        module
            .instructions()
            .filter(|each| each.result_type() == Type::F32),
    ) {
        let (extension, text) = match cast.opcode() {
            UI_TO_FP => (Extension::Zero, UNSIGNED),
            SI_TO_FP => (Extension::Sign, SIGNED),
            _ => continue,
        };
        if let Some(narrow) = cast.inputs()[0]
            .integer()
            .filter(|each| matches!(each.bits(), 8 | 16))
        {
            let wide = cast.insert_cast(narrow, u32::BITS, extension);
            cast.replace_with_assembly_of(text, "=f,r", &[wide.as_operand()]);
        }
    }
}
