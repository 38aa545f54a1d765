//! Quicker forms of the casts between integers and `f32`.

use crate::llvm::opcode::{SI_TO_FP, UI_TO_FP};
use crate::llvm::{Extension, Instruction, Module, Type};

/// Makes the cast of an `f32` to up to 32 bits one instruction. PTX's conversion saturates and gives 0 for a
/// NaN, as Rust's does, but LLVM guards it with comparisons of its own.
pub fn unguard(module: &Module) {
    for call in Vec::from_iter(module.instructions().filter(Instruction::is_call)) {
        let name = call.callee_name().unwrap_or_default();
        let [
            "llvm",
            kind @ ("fptoui" | "fptosi"),
            "sat",
            width @ ("i8" | "i16" | "i32"),
            "f32",
        ] = Vec::from_iter(name.split('.'))[..]
        else {
            continue;
        };
        let (sign, bits) = (&kind[4..5], &width[1..]);
        let constraints = if bits == "32" { "=r,f" } else { "=h,f" };
        call.replace_with_assembly(&format!("cvt.rzi.{sign}{bits}.f32 $0, $1;"), constraints);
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
