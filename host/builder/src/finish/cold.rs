//! Keeps a panic's operands out of the hot path.
//!
//! The checks of an unrolled loop share one block that panics, with a `phi` for each index. A `phi` is a move
//! ahead of each branch, which every thread executes and which holds a register. So each check gets its own block.

use crate::llvm::{Instruction, Module};

/// A longer block builds the arguments of `core::fmt`, beside which a move costs nothing.
const MOST_INSTRUCTIONS: usize = 8;

/// It runs after the optimiser, which would merge the blocks again.
pub fn separate(module: &mut Module) {
    // Any other call could be a barrier, which must not be copied.
    let is_cold = |call: &Instruction<'_>| call.callee().is_some_and(|f| f.has_attribute("cold"));
    module.copy_dead_ends(|body| match body {
        [operands @ .., call] if body.len() <= MOST_INSTRUCTIONS => {
            is_cold(call) && !operands.iter().any(Instruction::is_call)
        }
        _ => false,
    });
}
