//! Any value that an instruction can take, for following an address to where it comes from or goes.

use super::api::Ref;
use super::opcode::{
    ALLOCA, CALL, COMPARE_EXCHANGE, ELEMENT_POINTER, FREEZE, LOAD, PHI, SELECT, STORE, UPDATE,
};
use super::value::{Global, Variable, walk};
use super::{Instruction, Module};

#[derive(Clone, Copy)]
pub struct Operand<'m> {
    module: &'m Module,
    raw: Ref,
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

    fn beside(&self, raw: Ref) -> Self {
        Self { raw, ..*self }
    }

    /// A number that no other live value has.
    pub fn id(&self) -> usize {
        self.raw.addr()
    }

    pub fn is_pointer(&self) -> bool {
        const POINTER: u32 = 12;
        let api = self.module.api();
        // SAFETY: the value is alive.
        unsafe { (api.LLVMGetTypeKind)((api.LLVMTypeOf)(self.raw)) == POINTER }
    }

    pub fn instruction(&self) -> Option<Instruction<'m>> {
        let Self { module, raw } = *self;
        (self.kind() == INSTRUCTION).then_some(Instruction { module, raw })
    }

    /// The instructions and constants that take it.
    pub fn users(&self) -> Vec<Self> {
        let api = self.module.api();
        // SAFETY: this pair walks a live value's uses.
        unsafe {
            let uses = walk(self.raw, api.LLVMGetFirstUse, api.LLVMGetNextUse);
            uses.map(|used| self.beside((api.LLVMGetUser)(used)))
                .collect()
        }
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
            Source::Derived(
                bases
                    .map(|at| self.beside((api.LLVMGetOperand)(raw, at)))
                    .collect(),
            )
        }
    }
}

impl<'m> Variable<'m> {
    pub fn address(&self) -> Operand<'m> {
        let Global { module, raw } = self.0;
        Operand { module, raw }
    }
}

impl<'m> Instruction<'m> {
    pub fn as_operand(&self) -> Operand<'m> {
        let Self { module, raw } = *self;
        Operand { module, raw }
    }

    /// Its operands, or a call's arguments.
    pub fn taken(&self) -> Vec<Operand<'m>> {
        let inputs = self.inputs().into_iter();
        inputs.map(|raw| self.as_operand().beside(raw)).collect()
    }

    pub fn memory_access(&self) -> Option<MemoryAccess<'m>> {
        let (address, value) = match self.code() {
            LOAD => (0, None),
            STORE => (1, Some(0)),
            UPDATE => (0, Some(1)),
            COMPARE_EXCHANGE => (0, Some(2)),
            _ => return None,
        };
        let taken = self.taken();
        Some(MemoryAccess {
            address: taken[address],
            value: value.map(|at| taken[at]),
        })
    }
}
