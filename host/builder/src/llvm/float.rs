//! Float instructions, and their fast-math flags.

use super::opcode::{FADD, FCMP, FDIV, FMUL, FSUB};
use super::{Instruction, Operand, Type};

/// Values of `LLVMFastMathFlags`.
#[derive(Clone, Copy)]
pub enum FastMath {
    Reciprocal = 1 << 4,
    Contract = 1 << 5,
    Approximate = 1 << 6,
}

impl<'m> Instruction<'m> {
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

    fn add_fast_math(&self, flags: u32) {
        if let Some(all) = self.fast_math() {
            // SAFETY: the value is a live instruction that has flags.
            unsafe { (self.module.api().LLVMSetFastMathFlags)(self.raw, all | flags) }
        }
    }

    pub fn allow(&self, flag: FastMath) {
        self.add_fast_math(flag as u32);
    }

    pub fn allow_as(&self, other: Self) {
        self.add_fast_math(other.fast_math().unwrap_or(0));
    }

    /// Whether it is `+`, `-`, `*` or `/` on floats.
    pub fn is_float_operator(&self) -> bool {
        matches!(self.opcode(), FADD | FSUB | FMUL | FDIV)
    }

    /// Puts the same operator without flags wherever the result is used. The C API cannot clear a flag.
    pub fn replace_with_exact(&self) {
        assert!(self.is_float_operator());
        let (build, inputs) = (self.module.api().LLVMBuildBinOp, self.inputs());
        // SAFETY: the builder has a position, and the operands are those of such an operator.
        self.replace_with(self.insert(|builder| unsafe {
            build(
                builder,
                self.opcode(),
                inputs[0].raw,
                inputs[1].raw,
                c"".as_ptr(),
            )
        }));
    }

    /// The value of `LLVMRealPredicate`, if it compares floats.
    pub fn float_predicate(&self) -> Option<usize> {
        let get = self.module.api().LLVMGetFCmpPredicate;
        // SAFETY: the value is a live comparison of floats.
        (self.opcode() == FCMP).then(|| unsafe { get(self.raw) } as usize)
    }

    /// Negates a float before it.
    pub fn precede_with_negation(&self, value: Operand<'m>) -> Operand<'m> {
        assert!(matches!(value.ty(), Type::F32 | Type::F64));
        let negate = self.module.api().LLVMBuildFNeg;
        // SAFETY: the builder has a position, and the value is a live float.
        self.insert(|builder| unsafe { negate(builder, value.raw, c"".as_ptr()) })
    }
}
