//! Atomic instructions, and where their addresses come from.

use std::collections::HashSet;

use super::opcode::{COMPARE_EXCHANGE, ELEMENT_POINTER, FENCE, LOAD, PHI, SELECT, STORE, UPDATE};
use super::{Instruction, Operand, Source};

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
    pub fn is_fence(&self) -> bool {
        self.opcode() == FENCE
    }

    /// Whether it is a fence that orders nothing between threads.
    pub fn is_compiler_fence(&self) -> bool {
        // SAFETY: the value is a live fence.
        self.is_fence() && unsafe { (self.module.api().LLVMIsAtomicSingleThread)(self.raw) != 0 }
    }

    pub fn atomic(&self) -> Option<Atomic> {
        // Values of `LLVMAtomicOrdering`.
        const NOT_ATOMIC: u32 = 0;
        const ACQUIRE: u32 = 4;
        const RELEASE: u32 = 5;
        const BOTH: u32 = 6;
        const SEQUENTIAL: u32 = 7;
        let (api, raw, access) = (self.module.api(), self.raw, self.memory_access()?);
        // SAFETY: the value is a live instruction, and is asked only what its opcode has.
        unsafe {
            let operation = match self.opcode() {
                LOAD => Operation::Load,
                STORE => Operation::Store,
                UPDATE => {
                    Operation::Update(UPDATES.get((api.LLVMGetAtomicRMWBinOp)(raw) as usize)?)
                }
                _ => Operation::CompareExchange,
            };
            let orderings = if self.opcode() == COMPARE_EXCHANGE {
                [
                    api.LLVMGetCmpXchgSuccessOrdering,
                    api.LLVMGetCmpXchgFailureOrdering,
                ]
                .map(|get| get(raw))
            } else {
                [(api.LLVMGetOrdering)(raw); 2]
            };
            let is = |any: &[u32]| orderings.iter().any(|ordering| any.contains(ordering));
            let type_of = |value: Operand<'_>| {
                api.take_message((api.LLVMPrintTypeToString)(value.raw_type()))
            };
            (!is(&[NOT_ATOMIC])).then(|| Atomic {
                operation,
                pointer: type_of(access.address),
                value: type_of(access.value.unwrap_or(self.as_operand())),
                bytes: (api.LLVMGetAlignment)(raw),
                acquires: is(&[ACQUIRE, BOTH, SEQUENTIAL]),
                releases: is(&[RELEASE, BOTH, SEQUENTIAL]),
                is_sequential: is(&[SEQUENTIAL]),
            })
        }
    }

    /// Whether an atomic's address is sure to lie in a static, or in memory that a kernel was given.
    pub fn is_off_the_stack(&self) -> bool {
        let mut pending = Vec::from_iter(self.memory_access().map(|access| access.address));
        let mut seen = HashSet::new();
        while let Some(value) = pending.pop() {
            if let Some(source) = value.instruction()
                && seen.insert(source.id())
            {
                match source.opcode() {
                    ELEMENT_POINTER => pending.push(source.inputs()[0]),
                    SELECT => pending.extend(&source.inputs()[1..]),
                    PHI => pending.extend(source.inputs()),
                    _ => return false,
                }
            } else if matches!(value.source(), Source::Parameter) && !self.function().is_kernel() {
                return false;
            }
        }
        true
    }
}
