//! The rules for a sum or a product that each thread makes of its part, and that threads then combine.
//!
//! The parts add up to the whole only if each element gives the same term in any part, nothing else goes
//! into every part, and no part is bent on its way to the reduction.

use warpsmith_abi::model::Operation;

use super::arithmetic::Series;
use super::body::{Action, Node};
use super::dependence::By;
use super::refusal::{Outcome, Problem};
use super::rules::{Analysis, is_combining};
use super::walks::Walk;
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::{Flow, Type};

/// The intrinsics that give an integer, and are not linear.
const BENDING: [&str; 7] = ["abs", "umin", "umax", "smin", "smax", "fptoui", "fptosi"];

impl Analysis<'_, '_> {
    /// The carried variables that are sums or counts, and so grow with the thread's part. They include the
    /// arrays that hold nothing else.
    pub(super) fn sums(&self, walk: &Walk) -> Vec<usize> {
        let arrays = self.carried_arrays(walk).filter(|&array| {
            let fields = self.fields(walk, Series::Sum, array);
            !fields.steps.is_empty() && fields.others.is_empty()
        });
        let mut sums = self.accumulators(walk, Series::Sum);
        sums.extend(arrays.map(|array| self.graph.contents(array)));
        sums
    }

    pub(super) fn accumulators(&self, walk: &Walk, series: Series) -> Vec<usize> {
        let accumulates = |&variable: &usize| !self.steps(walk, series, variable).is_empty();
        self.state(walk).filter(accumulates).collect()
    }

    /// What the loop makes of a value by choices, conversions, remainders and the series' own operation.
    pub(super) fn onward(&self, walk: &Walk, series: Series, start: usize) -> Set {
        let passes = |from: usize, node: &Node<'_>| {
            node.hands_on(from) || node.reduces_modulo(from) || series.has_term(node, from)
        };
        closure([start], |from| {
            (self.graph.users(from))
                .filter(move |&at| self.is_inside(walk, at) && passes(from, &self.body.nodes[at]))
        })
    }

    /// The additions or multiplications by which a variable, through choices and inner loops, gives its next value.
    fn steps(&self, walk: &Walk, series: Series, variable: usize) -> Vec<usize> {
        let is_step = |&at: &usize| {
            self.is(at, |node| !series.terms(node).is_empty())
                && self.onward(walk, series, at).contains(&variable)
        };
        let onward = self.onward(walk, series, variable);
        onward.into_iter().filter(is_step).collect()
    }

    /// Whether a variable is multiplied or divided with other state, as in a running mean or a rescaled sum.
    /// Those are written for parts of any size.
    pub(super) fn is_rescaled(&self, walk: &Walk, variable: usize) -> bool {
        let own = self.values_of(walk, variable);
        let others = self.state(walk).filter(|&other| other != variable);
        let others = Set::from_iter(others.flat_map(|other| self.values_of(walk, other)));
        let scales = |node: &Node<'_>| {
            let has_factor = |among| Series::Product.count_terms(node, among) > 0;
            node.is_float() && has_factor(&own) && has_factor(&others)
        };
        own.iter().any(|&at| self.is(at, scales))
    }

    /// A variable, and all that one iteration computes from it.
    pub(super) fn values_of(&self, walk: &Walk, variable: usize) -> Set {
        let mut values = self.next_from(walk, variable);
        // Those are the next iteration's.
        values.retain(|at| !walk.carried.contains(at));
        values.insert(variable);
        values
    }

    /// The differences between a sum's old and new values, which compensated summation keeps.
    pub(super) fn rounding_errors(&self, walk: &Walk) -> Set {
        let of_sum = |sum: usize| {
            let values = self.values_of(walk, sum);
            let is_error = |node: &Node<'_>| {
                node.is_float()
                    && node.action == Action::Plain(Flow::Subtract)
                    && Series::Sum.count_terms(node, &values) == 2
            };
            Vec::from_iter(self.body.find(is_error))
        };
        self.in_iteration(walk, self.sums(walk).into_iter().flat_map(of_sum))
    }

    /// A variable's value so far depends on the part, so no sum may take it in, nor any variable a sum's.
    pub(super) fn check_running_values(&self, walk: &Walk) -> Outcome {
        let (sums, errors) = (self.sums(walk), self.rounding_errors(walk));
        let variables = Vec::from_iter(self.state(walk).filter(|&at| self.is_inside(walk, at)));
        let is_running = |&&at: &&usize| !errors.contains(&at) && !self.is_tag(walk, at);
        for &from in variables.iter().filter(is_running) {
            let is_counter = !walk.by_element.contains(&from);
            let (by, problem) = match is_counter {
                true => (By::DataAndControl, Problem::Counts),
                false => (By::Data, Problem::Partial),
            };
            let stops = |at: usize| {
                (at != from && walk.carried.contains(&at))
                    || errors.contains(&at)
                    || self.is(at, |node| {
                        !walk.blocks.contains(&node.block) || (node.is_truth() && !is_counter)
                    })
            };
            let takes_in = |&to: &usize| {
                (to != from && variables.contains(&to) && walk.by_element.contains(&to))
                    && (is_counter || sums.contains(&from) || sums.contains(&to))
                    && !self.in_one_product(walk, from).contains(&to)
                    || (is_counter && self.is_inside(walk, to) && self.atomic(to).is_some())
            };
            let is_taken_in = self.graph.spread([from], by, stops).iter().any(takes_in);
            walk.refuse_if(is_taken_in && !self.is_rescaled(walk, from), problem)?;
        }
        Ok(())
    }

    /// The numbers that come of these nodes in the same thread, up to where threads combine them.
    pub(super) fn own_numbers(
        &self,
        from: impl IntoIterator<Item = usize>,
        stops: impl Fn(&Node<'_>) -> bool,
    ) -> Set {
        (self.graph).spread(from, By::Data, |at| {
            self.ends_number(at) || self.is(at, &stops)
        })
    }

    /// Whether what a node gives is no longer a number of one thread's part.
    pub(super) fn ends_number(&self, at: usize) -> bool {
        self.is(at, |node| {
            node.is_truth()
                || is_combining(node)
                || node.action == Action::Plain(Flow::Offset)
                || self.atomic(at).is_some()
                || self.rounds_in_software(node)
        })
    }

    /// Whether it takes a float's bits to narrow it, for a GPU that lacks the instruction beside it. That
    /// instruction stands for both ways, since adding and shifting the bits would look like arithmetic.
    pub(super) fn rounds_in_software(&self, node: &Node<'_>) -> bool {
        let is_narrowed = |float| self.graph.users(float).any(|at| self.is(at, Node::narrows));
        node.action == Action::Plain(Flow::Move)
            && node.instruction.result_type() == Type::Integer(32)
            && node.operand(0).is_some_and(is_narrowed)
    }

    /// Whether a node may add up a value from each thread, as a loop of compare-and-swaps can.
    pub(super) fn adds_up(&self, at: usize) -> bool {
        self.atomic(at) == Some(false) || self.is(at, Node::is_sum)
    }

    /// Whether a node is sure to add up a value from each thread.
    pub(super) fn is_summing(&self, at: usize) -> bool {
        matches!(self.operation(at), Some(Operation::Sum | Operation::Xor))
    }

    /// A first value, or a term from outside the loop, would go into every part.
    pub(super) fn check_terms(&self, walk: &Walk) -> Outcome {
        for series in [Series::Sum, Series::Product] {
            // The first value of a small array is that of all its elements together.
            let is_array = |at: usize| self.is_folded(walk, at) && self.is_packed(walk, at);
            let variables = self.accumulators(walk, series).into_iter();
            for variable in variables.filter(|&at| !is_array(at)) {
                // A term that depends on the variable makes it some other fold, such as a sum of exponentials,
                // whose identity only its author knows.
                let own = self.values_of(walk, variable);
                let is_pure = (self.steps(walk, series, variable).iter())
                    .all(|&at| series.count_terms(&self.body.nodes[at], &own) == 1)
                    && self.in_one_product(walk, variable).is_empty();
                let counts_each = |&at: &usize| {
                    let is_own = matches!(
                        (series, self.operation(at)),
                        (Series::Product, Some(Operation::Product)) | (_, Some(Operation::Own))
                    );
                    (is_pure && is_own && self.is(at, Node::counts_each))
                        || (series == Series::Sum && self.adds_up(at))
                };
                let part = self.own_numbers([variable], |_| false);
                let is_repeated = |&at: &usize| {
                    (self.with_common_term(series, &part, variable, at).iter()).any(counts_each)
                };
                let nodes = part
                    .iter()
                    .copied()
                    .filter(|&at| at < self.body.nodes.len());
                // A first value has no line of its own.
                let place = |at: usize| match self.body.nodes[at].action {
                    Action::Plain(Flow::Phi) => walk.steps[0],
                    _ => at,
                };
                walk.refuse(nodes.filter(is_repeated).map(place), Problem::RepeatedTerm)?;
            }
            (self.carried_arrays(walk))
                .try_for_each(|array| self.check_first_values(walk, series, array))?;
        }
        Ok(())
    }

    /// If a node brings into a thread's part what its neighbours bring into theirs: all that then holds it.
    fn with_common_term(&self, series: Series, part: &Set, variable: usize, at: usize) -> Set {
        let (body, node) = (self.body, &self.body.nodes[at]);
        let differs = |at: usize| self.divergent.contains(&at);
        let is_common = |position: usize| match node.operand(position) {
            Some(term) => !part.contains(&term) && !differs(term),
            None => {
                let value = node.instruction.inputs()[position];
                let uses = part.iter().filter_map(|&at| body.nodes.get(at));
                !value.is_undefined() && !series.is_identity(&value, uses)
            }
        };
        if node.action == Action::Plain(Flow::Phi) {
            let all_come =
                |from| !differs(self.graph.runs(from)) && !differs(body.terminator(from));
            let mut edges = body.incoming(at).enumerate();
            if edges.any(|(position, from)| from.is_some_and(all_come) && is_common(position)) {
                let onward = self.own_numbers([at], |_| false);
                if onward.contains(&variable) {
                    return onward;
                }
            }
        } else if differs(at)
            && !differs(self.graph.runs(node.block))
            && series
                .terms(node)
                .iter()
                .any(|&position| is_common(position))
        {
            // LLVM turns `if is_leader() { sum += x }` into an addition and a choice.
            return self.own_numbers([at], |node| {
                node.action == Action::Plain(Flow::Select) && node.operand(0).is_some_and(differs)
            });
        }
        Set::new()
    }

    /// The square roots or quotients of the parts do not add up to those of the whole.
    pub(super) fn check_linearity(&self, walk: &Walk) -> Outcome {
        let parts_of = |walk: &Walk| {
            let mut sums = self.sums(walk);
            sums.retain(|&sum| !self.is_rescaled(walk, sum));
            self.own_numbers(sums, |_| false)
        };
        let parts = parts_of(walk);
        let siblings = self.of_level(walk.level).filter(|other| !other.is_own);
        let factors = Set::from_iter(siblings.flat_map(parts_of));
        let bends = |node: &Node<'_>| match node.action {
            _ if Series::Product.count_terms(node, &factors) == 2 => true,
            Action::Plain(Flow::Divide) => {
                (!node.is_float() && !node.operand(0).is_some_and(|at| self.splits(node, at)))
                    || node.operand(1).is_some_and(|at| parts.contains(&at))
            }
            _ => node.is_float_function() || node.is_intrinsic(&BENDING),
        };
        let is_added_up = |&at: &usize| {
            (!self.is_inside(walk, at) && self.is(at, bends))
                && (self.own_numbers([at], |_| false).iter()).any(|&at| self.adds_up(at))
        };
        walk.refuse(
            parts.iter().copied().filter(is_added_up),
            Problem::NotLinear,
        )
    }
}
