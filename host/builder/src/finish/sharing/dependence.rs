//! What each value of a model depends on, by data and by control.
//!
//! The graph has a node for each instruction, one for the contents of each object, and one for whether each
//! block runs.

use std::collections::HashMap;

use super::body::{Action, Body};
use super::memory::Memory;
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::Flow;

/// Which edges a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Data,
    DataAndControl,
}

pub struct Dependence {
    instructions: usize,
    data: Vec<Vec<usize>>,
    control: Vec<Vec<usize>>,
}

impl Dependence {
    pub fn of(body: &Body<'_>, memory: &Memory) -> Self {
        let instructions = body.nodes.len();
        let none = || vec![Vec::new(); 2 * instructions + body.blocks.len()];
        let mut graph = Self {
            instructions,
            data: none(),
            control: none(),
        };
        // Only one thread touches an output's element, and nothing passes through it to another.
        let is_variable = |&&object: &&usize| !body.nodes[object].is_output();
        for (at, node) in body.nodes.iter().enumerate() {
            node.inputs().for_each(|input| graph.data[input].push(at));
            for &object in memory.reads[at].iter().filter(is_variable) {
                graph.data[instructions + object].push(at);
            }
            graph.data[at].extend(
                memory.writes[at]
                    .iter()
                    .filter(is_variable)
                    .map(|object| instructions + object),
            );
            if !memory.writes[at].is_empty() {
                let runs = graph.runs(node.block);
                graph.control[runs].push(at);
            }
        }
        for (block, controllers) in body.control.controllers.iter().enumerate() {
            let runs = graph.runs(block);
            for &branch in controllers {
                let outer = graph.runs(branch);
                graph.control[outer].push(runs);
                if body.past_the_end(branch).is_none() {
                    graph.control[body.terminator(branch)].push(runs);
                }
            }
            graph.add_choices(body, block);
        }
        graph
    }

    /// Has each `phi` of a block depend on the branches that choose among its values. In a loop those
    /// include the exits, which choose the iteration whose value is the last.
    fn add_choices(&mut self, body: &Body<'_>, block: usize) {
        let control = &body.control;
        let mut phis = (body.blocks[block].clone())
            .take_while(|&at| body.nodes[at].action == Action::Plain(Flow::Phi))
            .peekable();
        if phis.peek().is_none() {
            return;
        }
        let is_near = |&branch: &usize| control.dominates(control.dominator[block], branch);
        let near = |each: usize| control.controllers[each].iter().copied().filter(is_near);
        let mut branches = closure(control.predecessors[block].clone(), near);
        branches.retain(|&branch| control.successors[branch].len() > 1);
        let mut exits = closure(near(block), near);
        exits.retain(|&branch| control.dominates(block, branch));
        let onward = Vec::from_iter(
            branches
                .iter()
                .map(|&branch| control.after(branch, |each| each == block)),
        );
        for at in phis {
            let values: HashMap<_, _> = body
                .incoming(at)
                .zip(body.nodes[at].instruction.input_ids())
                .filter_map(|(from, id)| Some((from?, id)))
                .collect();
            for (&branch, onward) in branches.iter().zip(&onward) {
                let ways = values
                    .iter()
                    .filter(|&(&from, _)| from == branch || onward.contains(&from));
                if Set::from_iter(ways.map(|(_, &id)| id)).len() > 1 {
                    self.control[body.terminator(branch)].push(at);
                }
            }
            exits
                .iter()
                .for_each(|&exit| self.control[body.terminator(exit)].push(at));
        }
    }

    /// The node for an object's contents.
    pub fn contents(&self, object: usize) -> usize {
        self.instructions + object
    }

    /// The node for whether a block runs.
    pub fn runs(&self, block: usize) -> usize {
        2 * self.instructions + block
    }

    /// The nodes that take this one's value.
    pub fn users(&self, at: usize) -> impl Iterator<Item = usize> {
        self.data[at].iter().copied()
    }

    /// All that depends on these nodes, and they themselves.
    pub fn reach(&self, from: impl IntoIterator<Item = usize>, by: By) -> Set {
        self.spread(from, by, |_| false)
    }

    /// The same, where nothing passes through a node that `stops`.
    pub fn spread(
        &self,
        from: impl IntoIterator<Item = usize>,
        by: By,
        stops: impl Fn(usize) -> bool,
    ) -> Set {
        closure(from, |at| {
            let (data, control) = match by {
                _ if stops(at) => Default::default(),
                By::Data => (&self.data[at][..], &[][..]),
                By::DataAndControl => (&self.data[at][..], &self.control[at][..]),
            };
            data.iter().chain(control).copied()
        })
    }
}
