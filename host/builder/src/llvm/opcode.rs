//! What an instruction does.

use super::Instruction;

// Values of `LLVMOpcode`.
pub const FADD: u32 = 9;
pub const FSUB: u32 = 11;
pub const FMUL: u32 = 13;
pub const FDIV: u32 = 16;
pub const FREM: u32 = 19;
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
pub const FCMP: u32 = 43;
pub const PHI: u32 = 44;
pub const CALL: u32 = 45;
pub const SELECT: u32 = 46;
pub const FENCE: u32 = 55;
pub const COMPARE_EXCHANGE: u32 = 56;
pub const UPDATE: u32 = 57;
pub const FNEG: u32 = 66;
pub const FREEZE: u32 = 68;

/// What an instruction does, as far as the finishing step cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    FNeg,
    FRem,
    /// Any other arithmetic on floats, a comparison of them, or a change of their width.
    FloatArithmetic,
    /// Gives one of its inputs: `phi`, `select` or `freeze`.
    Choice,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    Call,
    Other,
}

impl Instruction<'_> {
    pub(super) fn code(&self) -> u32 {
        // SAFETY: the value is a live instruction.
        unsafe { (self.module.api().LLVMGetInstructionOpcode)(self.raw) }
    }

    pub fn opcode(&self) -> Opcode {
        match self.code() {
            FADD | FSUB | FMUL | FDIV | FP_TRUNCATE | FP_EXTEND | FCMP => Opcode::FloatArithmetic,
            FREM => Opcode::FRem,
            FP_TO_UI => Opcode::FpToUi,
            FP_TO_SI => Opcode::FpToSi,
            UI_TO_FP => Opcode::UiToFp,
            SI_TO_FP => Opcode::SiToFp,
            PHI | SELECT | FREEZE => Opcode::Choice,
            CALL => Opcode::Call,
            FNEG => Opcode::FNeg,
            _ => Opcode::Other,
        }
    }
}
