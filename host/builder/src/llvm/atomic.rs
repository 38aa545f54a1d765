//! Atomic instructions, and where their addresses come from.

use std::collections::HashSet;

use super::api::{Ref, take_message};
use super::opcode::{
    ALLOCA, COMPARE_EXCHANGE, ELEMENT_POINTER, FENCE, LOAD, PHI, SELECT, STORE, UPDATE,
};
use super::value::Global;
use super::{Function, Instruction};

/// The operations of `atomicrmw`, in the order of `LLVMAtomicRMWBinOp`.
const UPDATES: [&str; 11] = [
    "xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Load,
    Store,
    /// An `atomicrmw`, by LLVM's name for its operation.
    Update(&'static str),
    CompareExchange,
}

/// An atomic access that `core` can make.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Atomic {
    pub operation: Operation,
    /// The type of the address, as LLVM writes it.
    pub pointer: String,
    /// The type of the value, as LLVM writes it.
    pub value: String,
    pub bytes: u32,
    pub acquires: bool,
    pub releases: bool,
    pub is_sequential: bool,
}

impl Instruction<'_> {
    pub fn is_alloca(&self) -> bool {
        self.code() == ALLOCA
    }

    /// Whether it is a fence that orders nothing between threads.
    pub fn is_compiler_fence(&self) -> bool {
        // SAFETY: the value is a live fence.
        self.code() == FENCE
            && unsafe { (self.module.api().LLVMIsAtomicSingleThread)(self.raw) != 0 }
    }

    pub fn atomic(&self) -> Option<Atomic> {
        // Values of `LLVMAtomicOrdering`.
        const NOT_ATOMIC: u32 = 0;
        const ACQUIRE: u32 = 4;
        const RELEASE: u32 = 5;
        const BOTH: u32 = 6;
        const SEQUENTIAL: u32 = 7;
        let (api, raw) = (self.module.api(), self.raw);
        // SAFETY: the value is a live instruction, and is asked only what its opcode has.
        unsafe {
            let operand = |index| (api.LLVMGetOperand)(raw, index);
            let (operation, pointer, value) = match self.code() {
                LOAD => (Operation::Load, operand(0), raw),
                STORE => (Operation::Store, operand(1), operand(0)),
                COMPARE_EXCHANGE => (Operation::CompareExchange, operand(0), operand(1)),
                UPDATE => {
                    let name = UPDATES.get((api.LLVMGetAtomicRMWBinOp)(raw) as usize)?;
                    (Operation::Update(name), operand(0), operand(1))
                }
                _ => return None,
            };
            let orderings = if operation == Operation::CompareExchange {
                [
                    api.LLVMGetCmpXchgSuccessOrdering,
                    api.LLVMGetCmpXchgFailureOrdering,
                ]
                .map(|get| get(raw))
            } else {
                [(api.LLVMGetOrdering)(raw); 2]
            };
            let is = |any: &[u32]| orderings.iter().any(|ordering| any.contains(ordering));
            let type_of = |value| {
                take_message(
                    (api.LLVMPrintTypeToString)((api.LLVMTypeOf)(value)),
                    api.LLVMDisposeMessage,
                )
            };
            (!is(&[NOT_ATOMIC])).then(|| Atomic {
                operation,
                pointer: type_of(pointer),
                value: type_of(value),
                bytes: (api.LLVMGetAlignment)(raw),
                acquires: is(&[ACQUIRE, BOTH, SEQUENTIAL]),
                releases: is(&[RELEASE, BOTH, SEQUENTIAL]),
                is_sequential: is(&[SEQUENTIAL]),
            })
        }
    }

    /// Whether an atomic's address is sure to lie in a static, or in memory that a kernel was given.
    pub fn is_off_the_stack(&self) -> bool {
        let (module, api) = (self.module, self.module.api());
        let mut pending = vec![self.inputs()[usize::from(self.code() == STORE)]];
        let mut seen: HashSet<Ref> = HashSet::new();
        while let Some(raw) = pending.pop() {
            // SAFETY: the value is alive, and its kind is tested before it is used as one.
            unsafe {
                if !seen.insert(raw) || !(api.LLVMIsAConstant)(raw).is_null() {
                    continue;
                }
                if !(api.LLVMIsAArgument)(raw).is_null() {
                    let raw = (api.LLVMGetParamParent)(raw);
                    if Function(Global { module, raw }).is_kernel() {
                        continue;
                    }
                    return false;
                }
            }
            let source = Instruction { module, raw };
            match source.code() {
                ELEMENT_POINTER => pending.push(source.inputs()[0]),
                SELECT => pending.extend(&source.inputs()[1..]),
                PHI => pending.extend(source.inputs()),
                _ => return false,
            }
        }
        true
    }
}
