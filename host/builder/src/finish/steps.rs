//! Gives a loop over a range or a slice its plain step back.
//!
//! An iterator's `next` moves on only if it has an element. LLVM can write that as `i + (i < n)` ahead of the branch
//! on `i < n`. It then finds neither the loop's step nor its length, and does not unroll it.

use std::collections::HashMap;

use super::control::{dominators, reversed};
use super::graph::closure;
use crate::llvm::opcode::{BRANCH, PHI, SELECT};
use crate::llvm::{Extension, Instruction, IntegerOp, Module};

/// Where a choice by a branch's test is used on only one side of that branch, gives it the test's value there.
pub fn restore(module: &Module) {
    for function in module.functions().filter(|each| each.is_defined()) {
        let blocks = function.blocks();
        let places = HashMap::<_, _>::from_iter(blocks.iter().map(|block| block.id).zip(0..));
        let forward = Vec::from_iter(
            blocks
                .iter()
                .map(|block| block.successors.iter().map(|id| places[id]).collect()),
        );
        let backward = reversed(&forward);
        let above = dominators(0, &forward, &backward);
        for (at, block) in blocks.iter().enumerate() {
            let (&[.., end], &[taken, other]) = (&block.instructions[..], &forward[at][..]) else {
                continue;
            };
            let is_choice = |each: &Instruction<'_>| {
                (each.opcode() == SELECT
                    || each.integer_op() == Some(IntegerOp::Extend(Extension::Zero)))
                    && end.opcode() == BRANCH
                    && each.inputs()[0].id() == end.inputs()[0].id()
            };
            for &choice in block.instructions.iter().filter(|each| is_choice(each)) {
                let uses = Vec::from_iter(uses_beyond(choice).into_iter().map(|id| places[&id]));
                let has_all = |side: usize| {
                    backward[side] == [at]
                        && uses
                            .iter()
                            .all(|&each| closure([each], |each| [above[each]]).contains(&side))
                };
                if let Some(side) = [other, taken].into_iter().position(has_all) {
                    choice.set_input(0, module.integer(1, side as u64));
                }
            }
        }
    }
}

/// The ids of the blocks that use a value, or a sum or an address that its own block makes of it.
fn uses_beyond(value: Instruction<'_>) -> Vec<usize> {
    let mut uses = Vec::new();
    for user in value.users() {
        if user.opcode() == PHI {
            let ways = user
                .incoming()
                .into_iter()
                .filter(|(each, _)| each.id() == value.id());
            uses.extend(ways.map(|(_, from)| from.id()));
        } else if user.block() == value.block()
            && (user.integer_op() == Some(IntegerOp::Add) || user.indexing().is_some())
        {
            uses.extend(uses_beyond(user));
        } else {
            uses.push(user.block().id());
        }
    }
    uses
}
