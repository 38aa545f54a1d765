//! The rule that a part reaches a stock operation only if it was built by that same operation.
//!
//! A user's own operation is taken at its word, as is a loop of compare-and-swaps.

use std::collections::BTreeSet;

use warpsmith_abi::model::{Marker, Operation};

use super::arithmetic::Series;
use super::body::{Action, Node};
use super::control::Set;
use super::folds::Fold;
use super::refusal::{Outcome, Problem};
use super::rules::Analysis;
use super::walks::Walk;
use crate::finish::graph::closure;
use crate::llvm::opcode::{FNEG, FSUB};
use crate::llvm::{Flow, IntegerOp, Type};

/// A sum of at most so many bits is taken to wrap.
const NARROW: u32 = 16;

/// What is known of how a value was made of one thread's elements.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    By(Operation),
    /// It has two values, and says whether the part has some element. That raises it, or else lowers it.
    Verdict {
        rises: bool,
    },
    /// The least or the greatest, and it is not known which.
    Extreme,
    /// A half of a complex product.
    Complex,
    /// A product to which something is added. A logarithm that was inlined begins so.
    Shifted,
    /// A function of a sum or a product, such as a logarithm, which may make one of the other.
    Transformed,
    /// A narrow sum in a wider type.
    Widened,
    Unknown,
}

impl Part {
    fn suits(self, operation: Operation) -> bool {
        use Operation::{And, Max, Min, Or, Product, Sum, Xor};
        match self {
            Self::By(own) => own == operation,
            Self::Verdict { rises: true } => matches!(operation, Max | Or),
            Self::Verdict { rises: false } => matches!(operation, Min | And | Product),
            Self::Extreme => matches!(operation, Min | Max | And | Or),
            Self::Complex => operation == Product,
            Self::Transformed => matches!(operation, Sum | Product | Xor),
            Self::Shifted | Self::Widened | Self::Unknown => false,
        }
    }

    /// What it is once a node after the loop has worked on `input`, which holds it.
    fn after(self, node: &Node<'_>, input: usize) -> Self {
        use Operation::{And, Max, Min, Or, Product, Sum};
        let transforms = node.is_float_function() || node.action == Action::Plain(Flow::Remainder);
        match self {
            Self::By(Sum | Product) | Self::Complex | Self::Shifted if transforms => {
                Self::Transformed
            }
            Self::By(Sum) if widens_narrow_integer(node) => Self::Widened,
            Self::By(Product) if !Series::Sum.terms(node).is_empty() => Self::Shifted,
            Self::By(Min | Max | And | Or) | Self::Verdict { .. } => {
                match (keeps_order(node, input), self) {
                    (Some(true), _) => self,
                    (Some(false), Self::By(Min)) => Self::By(Max),
                    (Some(false), Self::By(Max)) => Self::By(Min),
                    (Some(false), Self::By(And)) => Self::By(Or),
                    (Some(false), Self::By(Or)) => Self::By(And),
                    (Some(false), Self::Verdict { rises }) => Self::Verdict { rises: !rises },
                    _ => Self::Extreme,
                }
            }
            _ => self,
        }
    }
}

/// Whether a node widens an integer of few bits, other than to pack it with others.
fn widens_narrow_integer(node: &Node<'_>) -> bool {
    let is_packed = |flow| matches!(flow, Flow::Or | Flow::Multiply);
    node.converts()
        && !node.instruction.is_call()
        && matches!(node.instruction.input_type(), Type::Integer(..=NARROW))
        && node.instruction.integer_op() != Some(IntegerOp::Truncate)
        && !node.instruction.users().all(|user| is_packed(user.flow()))
}

/// Whether a node's value rises with one of its inputs or falls, if that is known.
fn keeps_order(node: &Node<'_>, input: usize) -> Option<bool> {
    let is_first = node.operand(0) == Some(input);
    let constant = || node.instruction.inputs()[usize::from(is_first)];
    match node.action {
        _ if node.hands_on(input) || node.is_extreme() => Some(true),
        Action::Copy | Action::Marker(_) | Action::Atomic { .. } => Some(true),
        Action::Plain(Flow::Load { .. } | Flow::Store | Flow::Update { .. }) => Some(true),
        Action::Plain(Flow::Add | Flow::Or) => Some(true),
        _ if node.is_intrinsic(&["sqrt", "fptoui", "fptosi"]) => Some(true),
        _ if node.instruction.opcode() == FNEG => Some(false),
        _ if node.is_xor() => (constant().signed() == Some(-1)).then_some(false),
        Action::Plain(Flow::Subtract) => Some(is_first),
        Action::Plain(Flow::Multiply | Flow::Divide) if is_first => match constant().signed() {
            Some(factor) => Some(factor > 0),
            None => constant().number().map(|factor| factor > 0.0),
        },
        _ => None,
    }
}

impl Analysis<'_, '_> {
    pub(super) fn check_operations(&self, walk: &Walk, folds: &[(usize, Fold)]) -> Outcome {
        // What compensated summation keeps beside a sum is a term of that sum.
        let errors = self.rounding_errors(walk);
        let variables = (folds.iter().filter(|(at, _)| !errors.contains(at)))
            .filter_map(|&(at, fold)| Some((at, self.part_in_variable(walk, at, fold)?)));
        let arrays = (self.carried_arrays(walk))
            .filter_map(|at| Some((self.graph.contents(at), self.part_in_array(walk, at)?)));
        let verdicts = (self.body.find(|node| !node.is_truth()))
            .filter_map(|at| Some((at, !self.verdict_of_empty(walk, at)?)))
            .map(|(at, rises)| (at, Part::Verdict { rises }));
        (variables.chain(arrays).chain(verdicts))
            .try_for_each(|(at, part)| self.check_part(walk, at, part))
    }

    fn check_part(&self, walk: &Walk, start: usize, part: Part) -> Outcome {
        let nodes = &self.body.nodes;
        // Threads may keep counts in narrow bins because each has few elements.
        let is_array = start >= nodes.len();
        let onward = |(from, part): (usize, Part)| {
            let users = (self.graph.users(from)).filter(move |_| !self.ends_number(from));
            users.map(move |to| match nodes.get(to) {
                Some(node) if !self.is_inside(walk, to) => match part.after(node, from) {
                    Part::Widened if is_array => (to, part),
                    changed => (to, changed),
                },
                _ => (to, part),
            })
        };
        let reached = closure([(start, part)], onward);
        let informed = self.after_reduction_of([start]);
        let is_float = self.is(start, Node::is_float);
        let is_wrong = |&(at, part): &(usize, Part)| {
            let Some(operation) = nodes.get(at).and_then(|_| self.operation(at)) else {
                return false;
            };
            // Atomics compare only integers, and the bits of negative floats are in the opposite order.
            let is_of_bits = is_float && self.atomic(at).is_some();
            let part = match part {
                Part::By(Operation::Min | Operation::Max) if is_of_bits => Part::Extreme,
                // An inlined function has ways round its work, for zero or infinity.
                _ if reached.contains(&(at, Part::Transformed)) => Part::Transformed,
                _ => part,
            };
            operation != Operation::Own
                && !part.suits(operation)
                && !informed.contains(&at)
                && !walk.is_common_to(&nodes[at])
        };
        match reached.iter().copied().find(is_wrong) {
            Some((at, Part::Widened)) => walk.refuse([at].into_iter(), Problem::Widened),
            wrong => walk.refuse(wrong.map(|(at, _)| at).into_iter(), Problem::OtherOperation),
        }
    }

    /// What a variable holds after the loop. There is no answer for one that other rules judge, or none can.
    fn part_in_variable(&self, walk: &Walk, variable: usize, fold: Fold) -> Option<Part> {
        let cycle = self.updates(walk, variable);
        let nodes = || cycle.iter().map(|&at| &self.body.nodes[at]);
        let own = self.values_of(walk, variable);
        let tests_itself = |node: &Node<'_>| {
            let is_test =
                |at: usize| own.contains(&at) && !self.does(at, Action::Plain(Flow::Move));
            node.is_extreme()
                || (node.action == Action::Plain(Flow::Select)
                    && node.operand(0).is_some_and(is_test))
        };
        let is_or = |node: &Node<'_>| node.action == Action::Plain(Flow::Or);
        // LLVM keeps a small array in one integer, whose elements are not told apart.
        let packs = |node: &Node<'_>| {
            is_or(node) && node.inputs().filter(|at| cycle.contains(at)).count() == 2
        };
        let steps = || nodes().filter(|node| !node.is_passive());
        Some(match fold {
            Fold::Flag | Fold::Pick | Fold::Weighted => return None,
            _ if nodes().any(packs) => return None,
            // Bits that are set by index differ between threads, and so may be added.
            Fold::Unknown if steps().all(is_or) => return None,
            Fold::Unknown if steps().all(|node| node.merges_by().is_some()) => Part::Extreme,
            Fold::Sum | Fold::Product if self.alternates(&cycle, &own, variable) => Part::Unknown,
            Fold::Sum if steps().all(Node::is_xor) => Part::By(Operation::Xor),
            Fold::Sum if !nodes().any(|node| node.is_xor() || tests_itself(node)) => {
                Part::By(Operation::Sum)
            }
            Fold::Product => Part::By(Operation::Product),
            Fold::Mixed if walk.carried.iter().filter(|at| cycle.contains(at)).count() > 1 => {
                Part::Complex
            }
            Fold::Extreme => self.extreme(variable, &cycle),
            Fold::Sum | Fold::Mixed | Fold::Broken | Fold::Unknown => Part::Unknown,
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

    /// Which extreme a variable holds.
    fn extreme(&self, variable: usize, cycle: &Set) -> Part {
        let nodes = &self.body.nodes;
        let mut operations = BTreeSet::new();
        for &at in cycle.iter().filter(|&&at| at != variable) {
            let node = &nodes[at];
            let is_new = |at: usize| node.hands_on(at) && !cycle.contains(&at);
            match self.keeps(at) {
                Some(operation) => operations.insert(operation),
                // An `Option` takes its first element as it is.
                None if node.inputs().any(is_new) && !self.is_payload(variable) => {
                    return Part::Extreme;
                }
                None => false,
            };
        }
        let takes_bits = |&at: &usize| {
            let mut new = nodes[at].inputs().filter(|at| !cycle.contains(at));
            nodes[at].is_passive() || new.all(|at| self.is_bit(at))
        };
        let has_steps = cycle.iter().any(|&at| !nodes[at].is_passive());
        match Vec::from_iter(operations)[..] {
            [operation] if has_steps && cycle.iter().all(takes_bits) => Part::Verdict {
                rises: matches!(operation, Operation::Max | Operation::Or),
            },
            [operation] => Part::By(operation),
            _ => Part::Extreme,
        }
    }

    /// The operation of a node that keeps the least or the greatest of two values, or merges their bits.
    fn keeps(&self, at: usize) -> Option<Operation> {
        let node = &self.body.nodes[at];
        match (node.action, &node.operands[..]) {
            (Action::Plain(Flow::Select), &[Some(test), Some(taken), Some(other)]) => {
                self.body.nodes[test].prefers(taken, other)
            }
            _ => node.merges_by(),
        }
    }

    /// Whether a value is 0 or else one other, so that merging its bits is the same as comparing it.
    fn is_bit(&self, at: usize) -> bool {
        let node = &self.body.nodes[at];
        let is_constant = |at: usize| node.operand(at).is_none();
        let is_last_bit = |bits| node.constant(1) + 1 == bits as usize;
        match node.action {
            _ if node.is_truth() => true,
            Action::Plain(Flow::Select | Flow::Phi)
                if node.inputs().all(|at| self.is(at, Node::is_truth)) =>
            {
                true
            }
            Action::Plain(Flow::Remainder) if is_constant(1) => node.constant(1).is_power_of_two(),
            Action::Plain(Flow::Divide) => {
                matches!(node.instruction.result_type(), Type::Integer(bits) if is_last_bit(bits))
            }
            _ if node.converts() || node.is_xor() || node.merges_by().is_some() => {
                node.inputs().all(|at| self.is_bit(at))
            }
            _ => false,
        }
    }

    /// What the elements of an array hold, if the loop changes them all by one kind of step.
    fn part_in_array(&self, walk: &Walk, array: usize) -> Option<Part> {
        for (series, operation) in [
            (Series::Sum, Operation::Sum),
            (Series::Product, Operation::Product),
        ] {
            let fields = self.fields(walk, series, array);
            let is_xor = |&at: &usize| self.graph.users(at).any(|at| self.is(at, Node::is_xor));
            if !fields.steps.is_empty() && fields.others.is_empty() {
                return (!fields.steps.iter().any(is_xor)).then_some(Part::By(operation));
            }
        }
        let body = self.body;
        let is_old = |&at: &usize| self.memory.reads[at].contains(&array);
        let operation = |store: usize| {
            let node = &body.nodes[store];
            let new = (node.operand(0)).filter(|_| node.action == Action::Plain(Flow::Store))?;
            if body.nodes[new].inputs().any(|at| is_old(&at)) {
                return self.keeps(new);
            }
            // `if new > array[i] { array[i] = new }` stays a branch.
            let &[branch] = &body.control.predecessors[node.block][..] else {
                return None;
            };
            let test = &body.nodes[body.condition(branch)?];
            let old = test.inputs().find(is_old)?;
            match body.control.successors[branch][0] == node.block {
                true => test.prefers(new, old),
                false => test.prefers(old, new),
            }
        };
        let stores = (walk.nodes(body)).filter(|&at| self.memory.writes[at].contains(&array));
        let operations: BTreeSet<_> = stores.map(operation).collect::<Option<_>>()?;
        match Vec::from_iter(operations)[..] {
            [operation @ (Operation::Min | Operation::Max)] => Some(Part::By(operation)),
            [] => None,
            _ => Some(Part::Extreme),
        }
    }

    /// If a value is 0 or 1 by what the loop has met: whether it is 1 for a thread with no elements.
    fn verdict_of_empty(&self, walk: &Walk, at: usize) -> Option<bool> {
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
