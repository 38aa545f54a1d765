//! A pipeline's control flow, without the ways that lead only to a panic.
//!
//! A *meeting* is an instruction that several threads must reach together. A block is *live* if it leads to one.

use std::collections::HashMap;

use warpsmith_abi::reflect::{BEGIN_ROLE, END_ROLE, TOGETHER};

use super::is_call_of;
use crate::Result;
use crate::finish::control::{Control, Set, reversed};
use crate::finish::graph::closure;
use crate::llvm::{Block, Flow, Function, Instruction, Module};

pub struct Map<'m> {
    /// By their numbers here.
    blocks: Vec<Vec<Instruction<'m>>>,
    numbers: HashMap<usize, usize>,
    /// Every edge.
    successors: Vec<Vec<usize>>,
    /// The blocks that begin by ending a role, and those that are not live and lead straight to one.
    ends: Set,
    pub live: Set,
    /// The edges between live blocks.
    pub control: Control,
}

/// The producer's part of a kernel, or the consumers'.
pub struct Role<'m> {
    /// The call of [`BEGIN_ROLE`].
    pub begin: Instruction<'m>,
    /// Where its threads go when that gives true.
    pub landing: usize,
    /// Its live blocks.
    pub blocks: Set,
}

/// Whether all threads of a warp or more must run it at once.
pub fn is_meeting(instruction: &Instruction<'_>) -> bool {
    let text = instruction.assembly().or_else(|| {
        instruction
            .callee()
            .filter(|each| each.is_intrinsic())
            .map(|each| each.name())
    });
    is_call_of(instruction, TOGETHER) || text.is_some_and(|text| text.contains(".sync"))
}

/// Leaves no branch of more than two ways, and starts a block wherever a role ends or only a panic can follow.
pub fn prepare(module: &mut Module, kernel: &str) -> Result<()> {
    module.run_passes_on(kernel, "lower-switch,loop-simplify")?;
    for block in module.function(kernel).iter().flat_map(Function::blocks) {
        let all = &block.instructions;
        let cut = match all.iter().position(|each| is_call_of(each, END_ROLE)) {
            None if block.ends_with(Flow::Unreachable) => {
                all.iter().rposition(is_meeting).map(|last| last + 1)
            }
            end => end,
        };
        if let Some(cut @ 1..) = cut {
            all[cut].split_before();
        }
    }
    Ok(())
}

impl<'m> Map<'m> {
    /// The kernel must be [prepared](prepare).
    pub fn of(kernel: Function<'m>) -> Self {
        let all = kernel.blocks();
        let numbers = HashMap::<_, _>::from_iter(all.iter().map(|block| block.id).zip(0..));
        let successors: Vec<Vec<_>> = (all.iter())
            .map(|block| block.successors.iter().map(|id| numbers[id]).collect())
            .collect();
        let predecessors = reversed(&successors);
        let having = |test: &dyn Fn(&Instruction<'_>) -> bool| {
            Set::from_iter((0..all.len()).filter(|&at| all[at].instructions.iter().any(test)))
        };
        let ends = having(&|each| is_call_of(each, END_ROLE));
        let is_open = |at: &usize| !ends.contains(at);
        let checked = closure([0], |at| successors[at].iter().copied().filter(is_open));
        let leading_to = |blocks: Set| {
            closure(&blocks & &checked, |at| {
                predecessors[at]
                    .iter()
                    .copied()
                    .filter(|at| checked.contains(at))
            })
        };
        let (live, returning) = (
            leading_to(having(&is_meeting)),
            leading_to(having(&|each| each.flow() == Flow::Return)),
        );

        let leads_straight = |at: &usize| successors[*at].len() == 1 && !live.contains(at);
        let ends = closure(ends.clone(), |at| {
            predecessors[at].iter().copied().filter(leads_straight)
        });

        let exit = all.len();
        let mut edges = vec![Vec::new(); exit + 1];
        for &at in &live {
            let kept = successors[at]
                .iter()
                .filter(|to| live.contains(to) || returning.contains(to));
            edges[at] = kept
                .map(|&to| if live.contains(&to) { to } else { exit })
                .collect();
        }
        // A block that ends the live ones, or lies in a loop that never ends, needs a way out too.
        edges[..exit]
            .iter_mut()
            .filter(|to| to.is_empty())
            .for_each(|to| to.push(exit));
        let backward = reversed(&edges);
        let ending = closure([exit], |at| backward[at].iter().copied());
        (0..exit)
            .filter(|at| !ending.contains(at))
            .for_each(|at| edges[at].push(exit));
        Self {
            blocks: all.into_iter().map(|block| block.instructions).collect(),
            control: Control::new(edges),
            numbers,
            successors,
            ends,
            live,
        }
    }

    pub fn number(&self, block: Block<'m>) -> usize {
        self.numbers[&block.id()]
    }

    pub fn instructions(&self, block: usize) -> &[Instruction<'m>] {
        &self.blocks[block]
    }

    /// By every edge, not just the live ones.
    pub fn successors(&self, block: usize) -> &[usize] {
        &self.successors[block]
    }

    pub fn terminator(&self, block: usize) -> Instruction<'m> {
        *self.blocks[block].last().expect("a block has a terminator")
    }

    pub fn first_meeting(&self, block: usize) -> Option<Instruction<'m>> {
        self.blocks[block].iter().copied().find(is_meeting)
    }

    /// A block and all that it leads to.
    pub fn from(&self, block: usize) -> Set {
        closure([block], |at| self.successors[at].iter().copied())
    }

    /// All that can run after an instruction.
    pub fn following(&self, instruction: Instruction<'m>) -> Vec<Instruction<'m>> {
        let block = self.number(instruction.block());
        let rest = self.blocks[block]
            .iter()
            .skip_while(|each| each.id() != instruction.id());
        let later = self.successors[block]
            .iter()
            .flat_map(|&next| self.from(next));
        rest.skip(1)
            .chain(later.flat_map(|at| &self.blocks[at]))
            .copied()
            .collect()
    }

    /// The blocks that a live one branches to, from which it can only panic.
    pub fn panics(&self, block: usize) -> impl Iterator<Item = usize> {
        (self.successors[block].iter().copied())
            .filter(|to| !self.live.contains(to) && !self.ends.contains(to))
    }

    /// The live blocks between a branch and the first block that all its ways lead to.
    pub fn between(&self, branch: usize) -> Set {
        let join = self.control.join[branch];
        self.control.after(branch, |at| at == join)
    }

    pub fn roles(&self) -> impl Iterator<Item = Role<'m>> {
        self.live.iter().filter_map(|&at| {
            let begin = *self.blocks[at]
                .iter()
                .find(|each| is_call_of(each, BEGIN_ROLE))?;
            let landing = *self.successors[at]
                .iter()
                .find(|to| self.ends.contains(to))?;
            let blocks = self.control.after(at, |at| at == self.control.exit());
            Some(Role {
                begin,
                landing,
                blocks,
            })
        })
    }
}
