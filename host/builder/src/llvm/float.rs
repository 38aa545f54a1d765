//! Float instructions, and the liberties that LLVM may take with each.

use super::Instruction;
use super::opcode::{FADD, FDIV, FMUL, FSUB};

/// Values of `LLVMFastMathFlags`.
#[derive(Clone, Copy)]
pub enum FastMath {
    Reciprocal = 1 << 4,
    Contract = 1 << 5,
    Approximate = 1 << 6,
}

impl Instruction<'_> {
    pub fn is_float_sum_or_product(&self) -> bool {
        [FADD, FSUB, FMUL].contains(&self.code())
    }

    pub fn is_float_division(&self) -> bool {
        self.code() == FDIV
    }

    /// `None` for an instruction that cannot have any.
    fn fast_math(&self) -> Option<u32> {
        let api = self.module.api();
        // SAFETY: the value is a live instruction, and is tested to have flags.
        unsafe {
            ((api.LLVMCanValueUseFastMathFlags)(self.raw) != 0)
                .then(|| (api.LLVMGetFastMathFlags)(self.raw))
        }
    }

    pub fn allows(&self, flag: FastMath) -> bool {
        self.fast_math().is_some_and(|all| all & flag as u32 != 0)
    }

    pub fn allow(&self, flag: FastMath) {
        if let Some(all) = self.fast_math() {
            // SAFETY: the value is a live instruction that has flags.
            unsafe { (self.module.api().LLVMSetFastMathFlags)(self.raw, all | flag as u32) }
        }
    }
}
