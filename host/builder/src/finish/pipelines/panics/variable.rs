//! The variables in which values cross a pipeline's edges while those are moved.

use crate::finish::control::Set;
use crate::llvm::{Flow, Instruction, Operand};

/// A variable that stands for a value which crosses an edge, and a value of its type.
#[derive(Clone, Copy)]
pub struct Variable<'m> {
    pub address: Operand<'m>,
    pub like: Operand<'m>,
}

impl<'m> Variable<'m> {
    /// The one that an instruction loads or stores, unless that is one of the kernel's `own`.
    pub fn of(instruction: &Instruction<'m>, own: &Set) -> Option<Self> {
        let access = instruction.memory_access()?;
        let variable = access
            .address
            .instruction()
            .filter(|each| each.flow() == Flow::Alloca && !own.contains(&each.id()))?;
        Some(Self {
            address: variable.as_operand(),
            like: access.value.unwrap_or(instruction.as_operand()),
        })
    }

    pub fn stored_by(instruction: &Instruction<'m>, own: &Set) -> Option<Self> {
        Self::of(instruction, own).filter(|_| instruction.flow() == Flow::Store)
    }

    pub fn load(self, before: Instruction<'m>) -> Operand<'m> {
        before.precede_with_load(self.like, self.address)
    }

    pub fn store(self, value: Operand<'m>, before: Instruction<'m>) {
        before.precede_with_store(value, self.address);
    }

    pub fn copy_to(self, other: Self, before: Instruction<'m>) {
        other.store(self.load(before), before);
    }

    /// `ptxas` would keep a register for an undefined value from the kernel's start.
    pub fn clear(self, before: Instruction<'m>) {
        self.store(self.like.zero(), before);
    }
}
