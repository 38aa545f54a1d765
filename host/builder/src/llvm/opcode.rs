//! What an instruction does, as values of `LLVMOpcode`.

use super::Instruction;

pub const BRANCH: u32 = 2;
pub const ADD: u32 = 8;
pub const FADD: u32 = 9;
pub const SUB: u32 = 10;
pub const FSUB: u32 = 11;
pub const MUL: u32 = 12;
pub const FMUL: u32 = 13;
pub const UDIV: u32 = 14;
pub const SDIV: u32 = 15;
pub const FDIV: u32 = 16;
pub const UREM: u32 = 17;
pub const SREM: u32 = 18;
pub const FREM: u32 = 19;
pub const SHL: u32 = 20;
pub const AND: u32 = 23;
pub const OR: u32 = 24;
pub const XOR: u32 = 25;
pub const ALLOCA: u32 = 26;
pub const LOAD: u32 = 27;
pub const STORE: u32 = 28;
pub const ELEMENT_POINTER: u32 = 29;
pub const FP_TO_UI: u32 = 33;
pub const FP_TO_SI: u32 = 34;
pub const UI_TO_FP: u32 = 35;
pub const SI_TO_FP: u32 = 36;
pub const FP_TRUNCATE: u32 = 37;
pub const FP_EXTEND: u32 = 38;
pub const ICMP: u32 = 42;
pub const FCMP: u32 = 43;
pub const PHI: u32 = 44;
pub const CALL: u32 = 45;
pub const SELECT: u32 = 46;
pub const FENCE: u32 = 55;
pub const COMPARE_EXCHANGE: u32 = 56;
pub const UPDATE: u32 = 57;
pub const FNEG: u32 = 66;
pub const FREEZE: u32 = 68;

/// Arithmetic on floats but for `fneg` and `frem`, their comparison, and changes of their width.
pub const FLOAT_ARITHMETIC: [u32; 7] = [FADD, FSUB, FMUL, FDIV, FP_TRUNCATE, FP_EXTEND, FCMP];

impl Instruction<'_> {
    pub fn opcode(&self) -> u32 {
        // SAFETY: the value is a live instruction.
        unsafe { (self.module.api().LLVMGetInstructionOpcode)(self.raw) }
    }

    pub fn is_call(&self) -> bool {
        self.opcode() == CALL
    }
}
