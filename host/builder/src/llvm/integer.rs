//! Integer instructions: their operands, their promises not to wrap, and new ones beside them.

use super::api::Ref;
use super::opcode::{CALL, ELEMENT_POINTER, FREEZE, LOAD, PHI, SELECT};
use super::{Instruction, Module};

/// An operation that gives an integer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IntegerOp {
    Add,
    Sub,
    Mul,
    Shl,
    LogicalShr,
    ArithmeticShr,
    And,
    Or,
    Xor,
    Truncate,
    Extend(Extension),
    Freeze,
    /// A `phi` or a `select`.
    Merge,
    /// A load, or a call that takes no integer, as when a special register is read.
    Read,
    Other,
}

/// What fills the upper bits of a widened integer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    Zero,
    Sign,
}

/// A scalar integer: a constant, a parameter or an instruction's result.
#[derive(Clone, Copy)]
pub struct Integer<'m> {
    module: &'m Module,
    raw: Ref,
}

impl<'m> Integer<'m> {
    fn new(module: &'m Module, raw: Ref) -> Option<Self> {
        const INTEGER: u32 = 8;
        let api = module.api();
        // SAFETY: the value is a live instruction, or an operand of one.
        let kind = unsafe { (api.LLVMGetTypeKind)((api.LLVMTypeOf)(raw)) };
        (kind == INTEGER).then_some(Self { module, raw })
    }

    pub fn bits(self) -> u32 {
        let api = self.module.api();
        // SAFETY: the value is a live integer.
        unsafe { (api.LLVMGetIntTypeWidth)((api.LLVMTypeOf)(self.raw)) }
    }

    /// The zero-extended value of a constant of up to 64 bits.
    pub fn constant(self) -> Option<u64> {
        let api = self.module.api();
        // SAFETY: the value is alive, and is tested to be a constant that fits.
        unsafe {
            (!(api.LLVMIsAConstantInt)(self.raw).is_null() && self.bits() <= 64)
                .then(|| (api.LLVMConstIntGetZExtValue)(self.raw))
        }
    }

    /// The instruction that computes it, and that instruction's operation.
    pub fn source(self) -> Option<(IntegerOp, Instruction<'m>)> {
        // SAFETY: the value is alive.
        let raw = unsafe { (self.module.api().LLVMIsAInstruction)(self.raw) };
        let module = self.module;
        let instruction = (!raw.is_null()).then_some(Instruction { module, raw })?;
        Some((instruction.integer_op()?, instruction))
    }
}

impl<'m> Instruction<'m> {
    pub fn integer_result(&self) -> Option<Integer<'m>> {
        Integer::new(self.module, self.raw)
    }

    pub fn integer_op(&self) -> Option<IntegerOp> {
        self.integer_result()?;
        // Values of `LLVMOpcode`.
        Some(match self.code() {
            8 => IntegerOp::Add,
            10 => IntegerOp::Sub,
            12 => IntegerOp::Mul,
            20 => IntegerOp::Shl,
            21 => IntegerOp::LogicalShr,
            22 => IntegerOp::ArithmeticShr,
            23 => IntegerOp::And,
            24 => IntegerOp::Or,
            25 => IntegerOp::Xor,
            30 => IntegerOp::Truncate,
            31 => IntegerOp::Extend(Extension::Zero),
            32 => IntegerOp::Extend(Extension::Sign),
            FREEZE => IntegerOp::Freeze,
            PHI | SELECT => IntegerOp::Merge,
            LOAD => IntegerOp::Read,
            CALL if self.integer_inputs().is_empty() => IntegerOp::Read,
            _ => IntegerOp::Other,
        })
    }

    /// The inputs that are integers, in order.
    pub fn integer_inputs(&self) -> Vec<Integer<'m>> {
        (self.inputs().into_iter())
            .filter_map(|raw| Integer::new(self.module, raw))
            .collect()
    }

    /// Whether it adds indices to a pointer.
    pub fn is_address(&self) -> bool {
        self.code() == ELEMENT_POINTER
    }

    /// Whether it is an `or` that promises that its operands share no bit.
    pub fn is_disjoint_or(&self) -> bool {
        // SAFETY: the value is a live `or`.
        self.integer_op() == Some(IntegerOp::Or)
            && unsafe { (self.module.api().LLVMGetIsDisjoint)(self.raw) != 0 }
    }

    /// Whether it is a zero extension that promises that its operand is not negative.
    pub fn extends_non_negative(&self) -> bool {
        // SAFETY: the value is a live `zext`.
        self.integer_op() == Some(IntegerOp::Extend(Extension::Zero))
            && unsafe { (self.module.api().LLVMGetNNeg)(self.raw) != 0 }
    }

    fn can_promise_no_wrap(&self) -> bool {
        use IntegerOp::{Add, Mul, Shl, Sub};
        matches!(self.integer_op(), Some(Add | Sub | Mul | Shl))
    }

    /// Whether it promises the same result if its operands are first widened in this way.
    pub fn never_wraps(&self, extension: Extension) -> bool {
        let get = match extension {
            Extension::Zero => self.module.api().LLVMGetNUW,
            Extension::Sign => self.module.api().LLVMGetNSW,
        };
        // SAFETY: the value is a live instruction that has these flags.
        self.can_promise_no_wrap() && unsafe { get(self.raw) != 0 }
    }

    pub fn set_never_wraps(&self, extension: Extension, promise: bool) {
        let set = match extension {
            Extension::Zero => self.module.api().LLVMSetNUW,
            Extension::Sign => self.module.api().LLVMSetNSW,
        };
        assert!(self.can_promise_no_wrap());
        // SAFETY: the value is a live instruction that has these flags.
        unsafe { set(self.raw, promise.into()) }
    }

    /// Puts a value in the place of an input of the same width.
    pub fn set_integer_input(&self, index: usize, value: Integer<'m>) {
        let old = Integer::new(self.module, self.inputs()[index]);
        assert!(old.map(Integer::bits) == Some(value.bits()));
        // SAFETY: both values are alive, and the operand keeps its type.
        unsafe { (self.module.api().LLVMSetOperand)(self.raw, index as u32, value.raw) }
    }

    /// Puts an integer wherever the result is used. The instruction itself stays.
    pub fn replace_with_integer(&self, value: Integer<'m>) {
        assert!(self.integer_result().map(Integer::bits) == Some(value.bits()));
        // SAFETY: both values are alive, and have one type.
        unsafe { (self.module.api().LLVMReplaceAllUsesWith)(self.raw, value.raw) }
    }

    /// Runs `build` with a builder that inserts before this instruction, which is no `phi`.
    fn insert_before(&self, build: impl FnOnce(Ref) -> Ref) -> Integer<'m> {
        let (module, api) = (self.module, self.module.api());
        assert!(self.code() != PHI);
        // SAFETY: the value is a live instruction, and the builder lasts as long as `build` runs.
        unsafe {
            let builder = (api.LLVMCreateBuilderInContext)(module.context.raw);
            (api.LLVMPositionBuilderBefore)(builder, self.raw);
            let raw = build(builder);
            (api.LLVMDisposeBuilder)(builder);
            Integer { module, raw }
        }
    }

    /// Inserts a wrapping sum before it.
    pub fn insert_sum(&self, a: Integer<'m>, b: Integer<'m>) -> Integer<'m> {
        assert!(a.bits() == b.bits());
        let add = self.module.api().LLVMBuildAdd;
        // SAFETY: both are live integers of one type.
        self.insert_before(|builder| unsafe { add(builder, a.raw, b.raw, c"".as_ptr()) })
    }

    /// Inserts a truncation or an extension before it, unless the value has that width.
    pub fn insert_cast(&self, value: Integer<'m>, bits: u32, extension: Extension) -> Integer<'m> {
        let (api, is_signed) = (self.module.api(), extension == Extension::Sign);
        // SAFETY: the value is a live integer, and the new type is an integer's too.
        self.insert_before(|builder| unsafe {
            let ty = (api.LLVMIntTypeInContext)(self.module.context.raw, bits);
            (api.LLVMBuildIntCast2)(builder, value.raw, ty, is_signed.into(), c"".as_ptr())
        })
    }

    /// Inserts a copy of a 32-bit or 64-bit value before it. LLVM knows nothing about the copy,
    /// which is a `mov` in assembly, and `ptxas` removes it.
    pub fn insert_opaque_copy(&self, value: Integer<'m>) -> Integer<'m> {
        let (module, api) = (self.module, self.module.api());
        let (text, constraints) = match value.bits() {
            32 => ("mov.b32 $0, $1;", "=r,r"),
            64 => ("mov.b64 $0, $1;", "=l,l"),
            bits => unreachable!("no register for an opaque copy has {bits} bits"),
        };
        // SAFETY: the value is alive, and the assembly takes and gives its type.
        let raw = unsafe {
            let mut ty = (api.LLVMTypeOf)(value.raw);
            let ty = (api.LLVMFunctionType)(ty, &mut ty, 1, 0);
            let assembly = module.assembly(ty, text, constraints);
            module.build_call(self.raw, ty, assembly, &mut [value.raw])
        };
        for attribute in module.no_effects() {
            Instruction { module, raw }.add_attribute(attribute);
        }
        Integer { module, raw }
    }
}
