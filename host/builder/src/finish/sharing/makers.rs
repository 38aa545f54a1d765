//! Tells by which operation a loop makes a variable, or a field of an array, of one thread's elements.

use warpsmith_abi::model::{Marker, Operation};

use super::body::{Action, Node};
use super::folds::Fold;
use super::operations::Part;
use super::rules::Analysis;
use super::trial::{Candidates, only};
use super::walks::Walk;
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::opcode::FSUB;
use crate::llvm::{Flow, IntegerOp};

/// A sum is taken to wrap if fewer than 2 to this power of its terms can make it.
const HEADROOM: u32 = 31;

impl Analysis<'_, '_> {
    /// What a variable holds after the loop. There is no answer for one that other rules judge.
    pub(super) fn part_in_variable(
        &self,
        walk: &Walk,
        variable: usize,
        fold: Fold,
    ) -> Option<Part> {
        let cycle = self.updates(walk, variable);
        let own = self.values_of(walk, variable);
        let tests_itself = |node: &Node<'_>| {
            let is_test =
                |at: usize| own.contains(&at) && !self.does(at, Action::Plain(Flow::Move));
            node.action == Action::Plain(Flow::Select) && node.operand(0).is_some_and(is_test)
        };
        let made = match fold {
            _ if self.is_pick(walk, variable) => self.part_in_pick(walk, variable),
            // The index that breaks a tie leaves the value as it was.
            _ if self
                .deciders(walk, variable)
                .iter()
                .any(|&at| !self.is_pick(walk, at)) =>
            {
                None
            }
            Fold::Flag | Fold::Pick | Fold::Weighted => return None,
            _ if self.is_packed(walk, variable) => {
                let steps = cycle
                    .iter()
                    .copied()
                    .filter(|&at| !self.body.nodes[at].moves_bits(&cycle));
                self.part_by_steps(&steps.collect(), &cycle)
            }
            Fold::Sum | Fold::Product
                if self.alternates(&cycle, &own, variable)
                    || (fold == Fold::Sum && cycle.iter().any(|&at| self.is(at, tests_itself))) =>
            {
                None
            }
            Fold::Sum | Fold::Product => self.part_by_steps(&cycle, &cycle),
            Fold::Mixed if walk.carried.iter().filter(|at| cycle.contains(at)).count() > 1 => {
                Some(Part::Complex)
            }
            Fold::Extreme => self.extreme(walk, &cycle, variable),
            Fold::Mixed | Fold::Broken | Fold::Unknown => None,
        };
        Some(made.unwrap_or(Part::Unknown))
    }

    /// The other state that a variable's next value depends on, such as the values that have been seen.
    pub(super) fn deciders(&self, walk: &Walk, variable: usize) -> Vec<usize> {
        let errors = self.rounding_errors(walk);
        let decides = |&other: &usize| {
            let is_array = other >= self.body.nodes.len();
            let users = self
                .graph
                .users(other)
                .filter(|&at| self.is_inside(walk, at));
            other != variable
                && !errors.contains(&other)
                && (is_array
                    || (self.fold(walk, other) != Fold::Flag
                        && !self.in_one_product(walk, other).contains(&variable)))
                && self.decided_by(walk, users).contains(&variable)
        };
        match walk.carried.contains(&variable) {
            true => self.state(walk).filter(decides).collect(),
            false => Vec::new(),
        }
    }

    /// Whether a variable is only set beside the best value so far, as its index is.
    pub(super) fn is_pick(&self, walk: &Walk, variable: usize) -> bool {
        let is_chosen = |at: usize| self.body.nodes[at].is_passive();
        let is_of_key =
            |&key: &usize| self.is_inside(walk, key) && self.fold(walk, key) == Fold::Extreme;
        let is_set = || match self.fold(walk, variable) {
            Fold::Pick => true,
            // It breaks ties by comparing indices.
            Fold::Extreme => {
                self.positions(walk).contains(&variable)
                    && self.updates(walk, variable).into_iter().all(is_chosen)
            }
            _ => false,
        };
        self.deciders(walk, variable).iter().any(is_of_key) && is_set()
    }

    /// Whether a variable is a small array, which LLVM keeps in one integer.
    pub(super) fn is_packed(&self, walk: &Walk, variable: usize) -> bool {
        let cycle = self.updates(walk, variable);
        cycle.iter().any(|&at| self.body.nodes[at].joins(&cycle))
    }

    /// The part that these nodes make of the `old` values, if all that compute do so by one operation.
    fn part_by_steps(&self, nodes: &Set, old: &Set) -> Option<Part> {
        let steps = nodes.iter().map(|&at| &self.body.nodes[at]);
        let steps = Vec::from_iter(steps.filter(|node| !node.is_passive()));
        let operation = only(steps.iter().map(|step| step.operation_on(old)))?;
        let may_wrap = |step: &&Node<'_>| {
            let inputs = step.operands.iter().zip(step.instruction.inputs());
            let terms = inputs.filter(|(at, _)| at.is_none_or(|at| !old.contains(&at)));
            let bits = terms.map(|(_, term)| term.significant_bits()).max();
            step.width()
                .is_some_and(|width| bits.unwrap_or(width) + HEADROOM > width)
        };
        Some(match operation {
            Operation::Sum if steps.iter().any(may_wrap) => Part::Wrapping(operation),
            Operation::Product
                if steps
                    .iter()
                    .any(|step| step.instruction.integer_op() == Some(IntegerOp::Mul)) =>
            {
                Part::Wrapping(operation)
            }
            _ => Part::By(operation),
        })
    }

    /// Whether an iteration subtracts a variable from something, or divides something by it.
    fn alternates(&self, cycle: &Set, own: &Set, variable: usize) -> bool {
        let onward = |(from, is_inverse): (usize, bool)| {
            let is_next = move |to: &usize| cycle.contains(to) && own.contains(to);
            self.graph.users(from).filter(is_next).map(move |to| {
                let node = &self.body.nodes[to];
                let inverts = node.instruction.opcode() == FSUB
                    || node.instruction.integer_op() == Some(IntegerOp::Sub)
                    || node.is_intrinsic(&["usub", "ssub"])
                    || node.action == Action::Plain(Flow::Divide);
                (to, is_inverse != (inverts && node.operand(1) == Some(from)))
            })
        };
        closure([(variable, false)], onward).contains(&(variable, true))
    }

    /// Each value from the loop's body that these nodes take in, and whether a choice takes it as it is.
    fn candidates(&self, walk: &Walk, old: &Set, end: usize) -> Vec<(Candidates, bool)> {
        let mut all = Vec::new();
        for node in old.iter().chain([&end]).map(|&at| &self.body.nodes[at]) {
            let values = match node.action {
                Action::Plain(Flow::Load { .. }) => &[][..],
                Action::Plain(Flow::Select) => &node.operands[1..],
                Action::Plain(Flow::Store) => &node.operands[..1],
                _ => &node.operands,
            };
            let is_new = |&at: &usize| !old.contains(&at) && self.is_inside(walk, at);
            let is_chosen = node.is_passive() || node.action == Action::Plain(Flow::Store);
            let new = values.iter().flatten().copied().filter(is_new);
            all.extend(new.map(|new| {
                (
                    Candidates {
                        old: old.clone(),
                        new,
                        end,
                    },
                    is_chosen,
                )
            }));
        }
        all
    }

    /// Which extreme, or which bits, the `old` nodes keep on their way to `end`.
    fn extreme(&self, walk: &Walk, old: &Set, end: usize) -> Option<Part> {
        let is_load = |node: &&Node<'_>| matches!(node.action, Action::Plain(Flow::Load { .. }));
        let nodes = old.iter().map(|&at| &self.body.nodes[at]);
        let steps = Vec::from_iter(nodes.filter(|node| !node.is_passive() && !is_load(node)));
        let candidates = self.candidates(walk, old, end);
        // An `Option` takes its first element as it is.
        let is_first = !steps.is_empty() && self.is_payload(end);
        let chosen = candidates
            .iter()
            .filter(|&&(_, is_chosen)| is_chosen && !is_first);
        let by_choice = chosen.map(|(each, _)| self.order_of_choice(walk, each));
        let operation = only(steps.iter().map(|step| step.merges_by()).chain(by_choice))?;
        let takes_bits = only(candidates.iter().map(|(each, _)| self.bit(each.new))).is_some();
        Some(match takes_bits && !steps.is_empty() {
            true => Part::Verdict {
                rises: matches!(operation, Operation::Max | Operation::Or),
            },
            false => Part::By(operation),
        })
    }

    /// What a variable holds that is set beside the best value so far. Where values tie, an index is the
    /// least or the greatest of theirs, since a thread's indices rise. Of anything else nothing is known.
    fn part_in_pick(&self, walk: &Walk, pick: usize) -> Option<Part> {
        let candidates = |variable: usize| {
            let all = self.candidates(walk, &self.updates(walk, variable), variable);
            all.into_iter().map(|(each, _)| each)
        };
        let keys = self.deciders(walk, pick).into_iter();
        let keys = Vec::from_iter(
            keys.filter(|&at| self.is_inside(walk, at))
                .flat_map(candidates),
        );
        let rises = candidates(pick).map(|index| {
            (self.is_index(walk, index.new))
                .then(|| keys.iter().all(|key| self.takes_ties(walk, key, &index)))
        });
        only(rises).map(|rises| Part::Index {
            rises,
            has_key: false,
        })
    }

    /// Whether a value is the element's index, or that plus something from outside the loop.
    fn is_index(&self, walk: &Walk, at: usize) -> bool {
        let node = &self.body.nodes[at];
        let mut inputs = node.inputs().filter(|&at| self.is_inside(walk, at));
        walk.indices.contains(&at)
            || ((node.converts() || node.action == Action::Plain(Flow::Add))
                && inputs.all(|at| self.is_index(walk, at)))
    }

    /// If a value is 0 or else one other, that other. Merging such bits is the same as comparing them.
    fn bit(&self, at: usize) -> Option<u64> {
        let node = &self.body.nodes[at];
        match node.action {
            _ if node.instruction.as_operand().significant_bits() == 1 => Some(1),
            Action::Plain(Flow::Select | Flow::Phi) => {
                let values = node.instruction.inputs().into_iter();
                let values = values.skip(usize::from(node.action == Action::Plain(Flow::Select)));
                only(
                    values
                        .map(|each| each.constant())
                        .filter(|&each| each != Some(0)),
                )
            }
            _ if node.merges_by() == Some(Operation::And) && node.operand(1).is_none() => {
                Some(node.constant(1) as u64).filter(|mask| mask.is_power_of_two())
            }
            _ if node.converts() => self.bit(node.operand(0)?),
            _ => None,
        }
    }

    /// What a node in the loop makes of the elements of an array that it writes.
    pub(super) fn part_in_array(&self, walk: &Walk, array: usize, store: usize) -> Option<Part> {
        let (nodes, node) = (&self.body.nodes, &self.body.nodes[store]);
        if node.action != Action::Plain(Flow::Store)
            || !self.deciders(walk, self.graph.contents(array)).is_empty()
        {
            return None;
        }
        let is_old = |&at: &usize| {
            matches!(nodes[at].action, Action::Plain(Flow::Load { .. }))
                && nodes[at].operand(0) == node.operand(1)
        };
        let loads = Set::from_iter(walk.nodes(self.body).filter(is_old));
        let Some(value) = node.operand(0) else {
            let rises = node.instruction.inputs()[0].number()? != 0.0;
            return (!rises || self.starts_from_zeros(walk, array))
                .then_some(Part::Verdict { rises });
        };
        let is_number = |at: usize| {
            self.is(at, |node| {
                !node.is_truth() && !self.rounds_in_software(node)
            })
        };
        let onward = self.in_iteration(walk, loads.clone());
        let mut old = closure(Some(value).filter(|at| onward.contains(at)), |to| {
            nodes[to]
                .inputs()
                .filter(|&at| onward.contains(&at) && is_number(at))
        });
        old.extend(&loads);
        let is_chosen =
            (self.candidates(walk, &old, store).iter()).any(|&(_, is_chosen)| is_chosen);
        match is_chosen || old.iter().any(|&at| nodes[at].merges_by().is_some()) {
            true => self.extreme(walk, &old, store),
            false => self.part_by_steps(&(&old - &loads), &old),
        }
    }

    /// If a value is 0 or 1 by what the loop has met: whether it is 1 for a thread with no elements.
    pub(super) fn verdict_of_empty(&self, walk: &Walk, at: usize) -> Option<bool> {
        let (body, node) = (self.body, &self.body.nodes[at]);
        let bit = |position: usize| match node.instruction.inputs()[position].number()? {
            0.0 => Some(false),
            1.0 => Some(true),
            _ => None,
        };
        let input = || self.verdict_of_empty(walk, node.operand(0)?);
        match node.action {
            Action::Marker(Marker::HasNext) if walk.steps.contains(&at) => Some(false),
            Action::Plain(Flow::Phi) if walk.carried.contains(&at) => {
                let is_before =
                    |from: Option<usize>| from.is_some_and(|at| !walk.blocks.contains(&at));
                let mut values = self
                    .updates(walk, at)
                    .into_iter()
                    .flat_map(|at| body.nodes[at].instruction.inputs());
                let has_bits =
                    values.all(|value| value.number().is_none_or(|x| x == 0.0 || x == 1.0));
                bit(body.incoming(at).position(is_before)?)
                    .filter(|_| has_bits && self.fold(walk, at) == Fold::Flag)
            }
            _ if self.is_inside(walk, at) => None,
            Action::Plain(Flow::Phi) if node.operands.len() == 2 => {
                let ended = body
                    .incoming(at)
                    .position(|from| from == Some(walk.head(body)))?;
                bit(ended).filter(|&own| bit(1 - ended) == Some(!own))
            }
            Action::Plain(Flow::Select) if bit(1)? != bit(2)? => Some(input()? == bit(1)?),
            _ if node.is_truth() && node.is_xor() => Some(input()? != bit(1)?),
            Action::Plain(Flow::Resize)
                if node.is_truth() || self.is(node.operand(0)?, Node::is_truth) =>
            {
                input()
            }
            _ => None,
        }
    }
}
