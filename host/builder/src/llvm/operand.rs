//! Any value that an instruction can take: its type, its users, and where an address comes from.

use super::api::Ref;
use super::opcode::{
    ALLOCA, CALL, COMPARE_EXCHANGE, ELEMENT_POINTER, FREEZE, LOAD, PHI, SELECT, STORE, UPDATE,
};
use super::value::{Global, Variable, walk};
use super::{Instruction, Module};

#[derive(Clone, Copy)]
pub struct Operand<'m> {
    pub(super) module: &'m Module,
    pub(super) raw: Ref,
}

/// A value's type, as far as the finishing step cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    F32,
    F64,
    F128,
    Integer(u32),
    Other,
}

/// What an operand is, as far as addresses go.
pub enum Source<'m> {
    Variable(Variable<'m>),
    Parameter,
    Local,
    Call(Instruction<'m>),
    /// An address that is based on these operands, or that is one of them.
    Derived(Vec<Operand<'m>>),
    Constant,
    Other,
}

/// What an instruction does with memory. A call is not looked into.
pub struct MemoryAccess<'m> {
    pub address: Operand<'m>,
    /// What it writes there, if anything.
    pub value: Option<Operand<'m>>,
}

// Values of `LLVMValueKind`.
const ARGUMENT: u32 = 0;
const VARIABLE: u32 = 8;
const EXPRESSION: u32 = 10;
const INSTRUCTION: u32 = 24;

impl<'m> Operand<'m> {
    fn kind(&self) -> u32 {
        // SAFETY: the value is alive.
        unsafe { (self.module.api().LLVMGetValueKind)(self.raw) }
    }

    pub(super) fn beside(&self, raw: Ref) -> Self {
        Self { raw, ..*self }
    }

    /// A number that no other live value has.
    pub fn id(&self) -> usize {
        self.raw.addr()
    }

    pub(super) fn raw_type(&self) -> Ref {
        // SAFETY: the value is alive.
        unsafe { (self.module.api().LLVMTypeOf)(self.raw) }
    }

    pub fn ty(&self) -> Type {
        let (api, ty) = (self.module.api(), self.raw_type());
        // SAFETY: the type is alive, and only an integer is asked for its width.
        unsafe {
            match (api.LLVMGetTypeKind)(ty) {
                2 => Type::F32,
                3 => Type::F64,
                5 => Type::F128,
                8 => Type::Integer((api.LLVMGetIntTypeWidth)(ty)),
                _ => Type::Other,
            }
        }
    }

    pub fn is_pointer(&self) -> bool {
        const POINTER: u32 = 12;
        // SAFETY: the type is alive.
        unsafe { (self.module.api().LLVMGetTypeKind)(self.raw_type()) == POINTER }
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(&self) -> bool {
        // SAFETY: the value is alive.
        unsafe { (self.module.api().LLVMIsUndef)(self.raw) != 0 }
    }

    /// The low 64 bits of a constant integer.
    pub fn constant(&self) -> Option<u64> {
        let (api, raw) = (self.module.api(), self.raw);
        // SAFETY: the value is alive, and its kind is tested before it is read.
        unsafe {
            (!(api.LLVMIsAConstantInt)(raw).is_null()).then(|| (api.LLVMConstIntGetZExtValue)(raw))
        }
    }

    /// The value of a constant integer or float.
    pub fn number(&self) -> Option<f64> {
        let api = self.module.api();
        // SAFETY: the value is alive, and its kind is tested before it is read.
        unsafe {
            if !(api.LLVMIsAConstantFP)(self.raw).is_null() {
                return Some((api.LLVMConstRealGetDouble)(self.raw, &mut 0));
            }
        }
        self.constant().map(|integer| integer as f64)
    }

    pub fn variable(&self) -> Option<Variable<'m>> {
        let Self { module, raw } = *self;
        (self.kind() == VARIABLE).then_some(Variable(Global { module, raw }))
    }

    pub fn instruction(&self) -> Option<Instruction<'m>> {
        let Self { module, raw } = *self;
        (self.kind() == INSTRUCTION).then_some(Instruction { module, raw })
    }

    /// The instructions and constants that take it.
    pub fn users(self) -> impl Iterator<Item = Self> {
        let api = self.module.api();
        // SAFETY: this pair walks a live value's uses.
        unsafe {
            let uses = walk(self.raw, api.LLVMGetFirstUse, api.LLVMGetNextUse);
            uses.map(move |used| self.beside((api.LLVMGetUser)(used)))
        }
    }

    /// Hands all uses to a value of the same type. This one stays.
    pub fn replace_with(&self, other: Self) {
        assert!(self.raw_type() == other.raw_type());
        // SAFETY: both values are alive, and have one type.
        unsafe { (self.module.api().LLVMReplaceAllUsesWith)(self.raw, other.raw) }
    }

    pub fn source(&self) -> Source<'m> {
        // Values of `LLVMOpcode`: `add`, `and`, `or`, `trunc`, `zext`, `ptrtoint`, `inttoptr`, `addrspacecast`.
        const KEEPS_ADDRESSES: [u32; 8] = [8, 23, 24, 30, 31, 39, 40, 60];
        let (Self { module, raw }, api) = (*self, self.module.api());
        // SAFETY: the value is alive, and only an instruction or an expression is asked for its opcode and operands.
        unsafe {
            let code = match self.kind() {
                ARGUMENT => return Source::Parameter,
                VARIABLE => return Source::Variable(Variable(Global { module, raw })),
                EXPRESSION => (api.LLVMGetConstOpcode)(raw),
                INSTRUCTION => (api.LLVMGetInstructionOpcode)(raw),
                _ => return Source::Constant,
            };
            let all = 0..(api.LLVMGetNumOperands)(raw);
            let bases = match code {
                ALLOCA => return Source::Local,
                CALL => return Source::Call(Instruction { module, raw }),
                ELEMENT_POINTER => 0..1,
                SELECT => 1..3,
                PHI | FREEZE => all,
                _ if KEEPS_ADDRESSES.contains(&code) => all,
                _ => return Source::Other,
            };
            let bases = bases.map(|at| self.beside((api.LLVMGetOperand)(raw, at)));
            Source::Derived(bases.collect())
        }
    }
}

impl<'m> Global<'m> {
    pub fn address(&self) -> Operand<'m> {
        let Self { module, raw } = *self;
        Operand { module, raw }
    }
}

impl<'m> Instruction<'m> {
    pub fn as_operand(&self) -> Operand<'m> {
        let Self { module, raw } = *self;
        Operand { module, raw }
    }

    pub fn memory_access(&self) -> Option<MemoryAccess<'m>> {
        let (address, value) = match self.opcode() {
            LOAD => (0, None),
            STORE => (1, Some(0)),
            UPDATE => (0, Some(1)),
            COMPARE_EXCHANGE => (0, Some(2)),
            _ => return None,
        };
        let inputs = self.inputs();
        Some(MemoryAccess {
            address: inputs[address],
            value: value.map(|at| inputs[at]),
        })
    }
}
