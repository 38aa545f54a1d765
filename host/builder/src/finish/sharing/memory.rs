//! Which memory each instruction of a model may read and write.
//!
//! An *object* is named by the node that makes it: a local variable, an output, one element of an output,
//! a kept row, or what a call allocates. Its fields are not told apart, nor the times of its accesses.

use warpsmith_abi::model::Marker;

use super::body::{Action, Body};
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::Flow;

pub struct Memory {
    /// For each node, the objects that its result may point into.
    pub targets: Vec<Set>,
    /// For each object, those that the pointers in it may point into.
    contents: Vec<Set>,
    /// For each node, the objects that it may read, and those that it may write.
    pub reads: Vec<Set>,
    pub writes: Vec<Set>,
}

impl Memory {
    pub fn of(body: &Body<'_>) -> Self {
        let none = || vec![Set::new(); body.nodes.len()];
        let mut memory = Self {
            targets: none(),
            contents: none(),
            reads: none(),
            writes: none(),
        };
        loop {
            let size = memory.size();
            (0..body.nodes.len()).for_each(|at| memory.visit(body, at));
            if memory.size() == size {
                return memory;
            }
        }
    }

    fn size(&self) -> usize {
        self.targets
            .iter()
            .chain(&self.contents)
            .map(Set::len)
            .sum()
    }

    /// The objects that a node's operand may point into.
    pub fn operand(&self, body: &Body<'_>, at: usize, position: usize) -> Set {
        (body.nodes[at].operand(position)).map_or(Set::new(), |at| self.targets[at].clone())
    }

    /// These objects, and all that pointers in them lead to.
    pub fn reachable(&self, objects: Set) -> Set {
        closure(objects, |object| self.contents[object].clone())
    }

    fn held_in(&self, objects: &Set) -> Set {
        objects
            .iter()
            .flat_map(|&object| &self.contents[object])
            .copied()
            .collect()
    }

    fn visit(&mut self, body: &Body<'_>, at: usize) {
        let node = &body.nodes[at];
        let operand = |position| self.operand(body, at, position);
        let all = || Set::from_iter(node.inputs().flat_map(|at| &self.targets[at]).copied());
        let [mut result, mut reads, mut writes, mut stored] = [const { Set::new() }; 4];
        match node.action {
            // LLVM gives all empty variables one address.
            _ if node.instruction.local_bytes() == Some(0) => {}
            Action::Plain(Flow::Alloca)
            | Action::Marker(Marker::Output | Marker::Element | Marker::Keep) => {
                result.insert(at);
            }
            Action::Marker(Marker::Combine | Marker::Folded) => reads = operand(0),
            Action::Marker(_) => {}
            Action::Plain(Flow::Load { .. }) => {
                reads = operand(0);
                result = self.held_in(&reads);
            }
            Action::Plain(Flow::Store) => (stored, writes) = (operand(0), operand(1)),
            Action::Plain(Flow::Update { .. }) => (reads, writes) = (operand(0), operand(0)),
            Action::Copy => {
                (writes, reads) = (operand(0), operand(1));
                stored = self.held_in(&reads);
            }
            Action::Fill => writes = operand(0),
            Action::Call => {
                // A pointer that lies in an argument is taken to be a shared reference. Otherwise any
                // table that a closure borrows would count as changed.
                let is_lent = |&position: &usize| {
                    (node.operand(position)).is_some_and(|at| body.nodes[at].may_be_pointer())
                        && !node.instruction.only_reads(position)
                };
                let lent = (0..node.operands.len()).filter(is_lent);
                result = lent.flat_map(operand).chain([at]).collect();
                writes = result.clone();
                (reads, stored) = (self.reachable(all()), Set::from([at]));
            }
            Action::Plain(Flow::Offset) => result = operand(0),
            Action::Plain(Flow::Move | Flow::Phi | Flow::Select) => result = all(),
            _ => {}
        }
        if node.may_hold_pointer() {
            self.targets[at].extend(result);
        }
        for &object in &writes {
            self.contents[object].extend(&stored);
        }
        (self.reads[at], self.writes[at]) = (reads, writes);
    }
}
