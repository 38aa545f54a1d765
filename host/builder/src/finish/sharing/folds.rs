//! Tells by which kind of operation a loop gives a variable its next value.

use warpsmith_abi::model::Operation;

use super::arithmetic::Series;
use super::body::{Action, Node};
use super::dependence::By;
use super::rules::{Analysis, is_combining};
use super::walks::Walk;
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::{Flow, Operand, Type};

/// How a loop gives a variable its next value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Product,
    /// The least or the greatest so far, or the bits that any element has, or that all have.
    Extreme,
    /// It is only ever set to constants.
    Flag,
    /// It is set to something of an element, whatever it held.
    Pick,
    /// A sum or a product that stops at a bound, or that starts again at some elements.
    Broken,
    /// It is both multiplied and added to, as each half of a complex product is.
    Mixed,
    /// A sum or an extreme that is scaled in each iteration, as a hash or a moving average is.
    Weighted,
    Unknown,
}

impl Analysis<'_, '_> {
    /// The nodes on the ways from a variable to its next value, of those that `pass` on what they are given.
    pub(super) fn cycle(
        &self,
        walk: &Walk,
        variable: usize,
        passes: impl Fn(usize, &Node<'_>) -> bool,
    ) -> Set {
        let nodes = &self.body.nodes;
        let is_edge = |from: usize, to: usize| {
            self.is_inside(walk, to) && !nodes[to].is_truth() && passes(from, &nodes[to])
        };
        let onward = closure([variable], |from| {
            (self.graph.users(from)).filter(move |&to| is_edge(from, to))
        });
        let onward = &onward;
        closure([variable], |to| {
            (nodes[to].inputs()).filter(move |&from| onward.contains(&from) && is_edge(from, to))
        })
    }

    /// All nodes on the ways from a variable to its next value.
    pub(super) fn updates(&self, walk: &Walk, variable: usize) -> Set {
        self.cycle(walk, variable, |_, node| !self.rounds_in_software(node))
    }

    /// A variable, and the `phi`s that hand it its values, such as those of the loops around and within.
    fn phis_of(&self, variable: usize) -> Set {
        let is_phi = |&at: &usize| self.does(at, Action::Plain(Flow::Phi));
        let inputs = |at: usize| self.body.nodes[at].inputs().filter(is_phi);
        closure(Some(variable).filter(is_phi), inputs)
    }

    /// Whether a variable has no value before the loop, as what is in an `Option` has none.
    pub(super) fn is_payload(&self, variable: usize) -> bool {
        let inputs = |at: usize| self.body.nodes[at].instruction.inputs();
        let mut values = self.phis_of(variable).into_iter().flat_map(inputs);
        values.any(|value| value.is_undefined())
    }

    /// Whether a variable only says that the loop has begun, as the tag of an `Option` does, and only has
    /// folds start from their first element.
    pub(super) fn is_tag(&self, walk: &Walk, variable: usize) -> bool {
        let phis = self.phis_of(variable);
        let mut inputs = phis.iter().flat_map(|&at| self.body.nodes[at].inputs());
        let is_harmless = |at: usize| match walk.carried.contains(&at) {
            true => at == variable || (self.is_payload(at) && self.starts_from_element(walk, at)),
            false => !self.is_result(at) && !self.is(at, |node| node.action.is_changing()),
        };
        let users = (self.graph.users(variable)).filter(|&at| self.is_inside(walk, at));
        !phis.is_empty()
            && inputs.all(|at| phis.contains(&at))
            && !walk.by_element.contains(&variable)
            && self.decided_by(walk, users).into_iter().all(is_harmless)
    }

    /// Whether the fold in an `Option` takes in one value for each element, be it the first or a later one.
    fn starts_from_element(&self, walk: &Walk, payload: usize) -> bool {
        let (cycle, fold) = (self.updates(walk, payload), self.fold(walk, payload));
        let nodes = || cycle.iter().map(|&at| &self.body.nodes[at]);
        let is_identity = |value: &Operand<'_>| match fold {
            Fold::Sum => Series::Sum.is_identity(value, nodes()),
            Fold::Product => Series::Product.is_identity(value, nodes()),
            _ => value.number().is_some(),
        };
        let (phis, mut new) = (self.phis_of(payload), Set::new());
        for &step in cycle.iter().filter(|&&at| at != payload) {
            let node = &self.body.nodes[step];
            // LLVM may put the identity in place of `None`, ahead of the step.
            let is_default = node.is_passive() && node.inputs().any(|at| phis.contains(&at));
            for (at, value) in node.operands.iter().zip(node.instruction.inputs()) {
                let is_old = at.is_some_and(|at| cycle.contains(&at));
                if !(is_old
                    || value.ty() == Type::Integer(1)
                    || (is_default && is_identity(&value)))
                {
                    new.insert(value.id());
                }
            }
        }
        matches!(fold, Fold::Sum | Fold::Product | Fold::Extreme) && new.len() == 1
    }

    /// Whether a test of a variable's value decides its next one.
    fn compares_itself(&self, walk: &Walk, variable: usize) -> bool {
        let tests = self.values_of(walk, variable).into_iter();
        let tests = tests.filter(|&at| self.is(at, Node::is_truth));
        self.decided_by(walk, tests).contains(&variable)
    }

    /// What is computed from the elements' indices, and not from what lies there.
    pub(super) fn positions(&self, walk: &Walk) -> Set {
        let stops = |node: &Node<'_>| {
            node.is_truth()
                || is_combining(node)
                || matches!(
                    node.action,
                    Action::Plain(Flow::Offset) | Action::CooperativeLoad
                )
        };
        (self.graph).spread(walk.indices.clone(), By::Data, |at| self.is(at, stops))
    }

    /// What these nodes decide or feed until the iteration ends.
    pub(super) fn decided_by(&self, walk: &Walk, from: impl IntoIterator<Item = usize>) -> Set {
        self.graph.spread(from, By::DataAndControl, |at| {
            walk.carried.contains(&at) || self.is(at, |node| !walk.blocks.contains(&node.block))
        })
    }

    pub(super) fn fold(&self, walk: &Walk, variable: usize) -> Fold {
        let nodes = &self.body.nodes;
        if nodes[variable].is_truth() {
            return Fold::Flag;
        }
        if self.is_weighted(walk, variable) {
            return Fold::Weighted;
        }
        let (cycle, own) = (self.updates(walk, variable), self.values_of(walk, variable));
        // LLVM writes `flag & u32::from(test)` as a choice between 0 and `flag & 1`.
        let is_lowest_bit =
            |node: &Node<'_>| node.merges_by() == Some(Operation::And) && node.constant(1) == 1;
        let steps = cycle.iter().map(|&at| &nodes[at]);
        let steps = Vec::from_iter(steps.filter(|node| !node.is_passive() && !is_lowest_bit(node)));
        let has = |series: Series| {
            steps
                .iter()
                .any(|node| series.count_terms(node, &cycle) > 0)
        };
        let is_new = |at: usize| !own.contains(&at);
        let bounds = |node: &Node<'_>| {
            node.saturates()
                || (node.is_extreme() && node.inputs().filter(|&at| !is_new(at)).count() == 1)
        };
        let merges = |node: &Node<'_>| {
            node.is_extreme()
                || (node.merges_by().is_some()
                    && (node.inputs()).any(|at| is_new(at) && self.is_inside(walk, at)))
        };
        let is_arithmetic = |node: &Node<'_>| {
            node.is_extreme()
                || [Series::Sum, Series::Product]
                    .iter()
                    .any(|each| !each.terms(node).is_empty())
        };

        if steps.is_empty() {
            let mut values = cycle.iter().flat_map(|&at| {
                let node = &nodes[at];
                node.inputs().filter(move |&input| node.hands_on(input))
            });
            if !values.any(|at| !cycle.contains(&at) && self.is_inside(walk, at)) {
                Fold::Flag
            } else if self.compares_itself(walk, variable) {
                Fold::Extreme
            } else {
                Fold::Pick
            }
        } else if steps.iter().all(|node| merges(node)) {
            Fold::Extreme
        } else if !steps.iter().all(|node| is_arithmetic(node)) {
            Fold::Unknown
        } else if self.starts_again(walk, &cycle) || steps.iter().any(|node| bounds(node)) {
            Fold::Broken
        } else if has(Series::Sum) && has(Series::Product) {
            Fold::Mixed
        } else if has(Series::Sum) {
            Fold::Sum
        } else {
            Fold::Product
        }
    }

    /// All that one iteration computes from the state that it began with.
    pub(super) fn values_of_state(&self, walk: &Walk) -> Set {
        Set::from_iter(self.state(walk).flat_map(|at| self.values_of(walk, at)))
    }

    /// What an iteration decides by testing its state.
    pub(super) fn decided_by_state(&self, walk: &Walk) -> Set {
        let state = self.values_of_state(walk).into_iter();
        let tests = state.filter(|&at| self.is_inside(walk, at) && self.is(at, Node::is_truth));
        // A carried truth would end the search at once.
        self.decided_by(walk, tests.flat_map(|at| self.graph.users(at)))
    }

    /// Whether an element alone can have a variable's value replaced. An `Option` is set by its own tag.
    fn starts_again(&self, walk: &Walk, cycle: &Set) -> bool {
        let by_state = self.decided_by_state(walk);
        cycle.iter().any(|at| {
            let node = &self.body.nodes[*at];
            let values = match node.action {
                Action::Plain(Flow::Phi) => &node.operands[..],
                Action::Plain(Flow::Select) => &node.operands[1..],
                _ => &[],
            };
            !walk.carried.contains(at)
                && !by_state.contains(at)
                && (values.iter()).any(|value| value.is_none_or(|at| !cycle.contains(&at)))
        })
    }

    /// Whether each iteration scales a variable by one factor, and also takes an element into it.
    fn is_weighted(&self, walk: &Walk, variable: usize) -> bool {
        let nodes = &self.body.nodes;
        let scales = |from: usize, node: &Node<'_>| {
            let is_fixed =
                |&at: &usize| node.operand(at).is_none_or(|at| !self.is_inside(walk, at));
            (Series::Product.has_term(node, from)
                && Series::Product.terms(node).iter().any(is_fixed))
                || (node.is_intrinsic(&["fshl", "fshr"]) && is_fixed(&2))
        };
        let takes_in = |from: usize, node: &Node<'_>| {
            Series::Sum.has_term(node, from)
                || node.is_extreme()
                || node.action == Action::Plain(Flow::Or)
        };
        let cycle = self.cycle(walk, variable, |from, node| {
            node.hands_on(from)
                || node.reduces_modulo(from)
                || scales(from, node)
                || takes_in(from, node)
        });
        let state = self.values_of_state(walk);
        let is_element = |at: usize| walk.by_element.contains(&at) && !state.contains(&at);
        let any = |test: &dyn Fn(usize, &Node<'_>) -> bool| {
            let mut each = cycle.iter().map(|&at| &nodes[at]);
            each.any(|node| {
                node.inputs()
                    .any(|from| cycle.contains(&from) && test(from, node))
            })
        };
        any(&scales)
            && any(&|from, node| {
                (takes_in(from, node) || node.is_intrinsic(&["fma"]))
                    && node.inputs().any(is_element)
            })
    }

    /// The variables that make up one product with this one, as the halves of a complex number do.
    pub(super) fn in_one_product(&self, walk: &Walk, variable: usize) -> Set {
        match self.fold(walk, variable) {
            Fold::Mixed => self.cycle(walk, variable, |_, _| true),
            _ => Set::new(),
        }
    }
}
