//! The rules for a sum or a product that each thread makes of its part, and that threads then combine.
//!
//! The parts add up to the whole only if each element gives the same term in any part, nothing else goes
//! into every part, and no part is bent on its way to the reduction.

use warpsmith_abi::model::Marker;

use super::body::{Action, Node};
use super::control::Set;
use super::dependence::By;
use super::refusal::{Outcome, Problem};
use super::rules::{Analysis, is_combining};
use super::walks::Walk;
use crate::finish::graph::closure;
use crate::llvm::Flow;

/// How the assembly begins that makes an `f32` of an `f16` or a `bf16`.
const WIDENINGS: [&str; 2] = ["cvt.f32.f16 ", "mov.b32 "];

/// The intrinsics that give an integer, and are not linear.
const BENDING: [&str; 7] = ["abs", "umin", "umax", "smin", "smax", "fptoui", "fptosi"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Series {
    Sum,
    Product,
}

impl Series {
    fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Product => 1.0,
        }
    }

    /// The positions of the operands that a node adds, or multiplies.
    fn terms(self, node: &Node<'_>) -> &'static [usize] {
        match (self, node.action, node.instruction.intrinsic().as_deref()) {
            (Self::Sum, Action::Plain(Flow::Add | Flow::Subtract), _)
            | (Self::Sum, _, Some("uadd" | "sadd" | "usub" | "ssub"))
            | (Self::Product, Action::Plain(Flow::Multiply), _)
            | (Self::Product, _, Some("umul" | "smul" | "fma")) => &[0, 1],
            (Self::Sum, _, Some("fma")) => &[2],
            _ => &[],
        }
    }

    /// How many of a node's terms are among these.
    fn count_terms(self, node: &Node<'_>, among: &Set) -> usize {
        let terms = self.terms(node).iter().filter_map(|&at| node.operand(at));
        terms.filter(|term| among.contains(term)).count()
    }
}

impl Analysis<'_, '_> {
    /// The carried variables that are sums or counts, and so grow with the thread's part.
    pub(super) fn sums(&self, walk: &Walk) -> Vec<usize> {
        self.accumulators(walk, Series::Sum)
    }

    fn accumulators(&self, walk: &Walk, series: Series) -> Vec<usize> {
        let accumulates = |&variable: &usize| !self.steps(walk, series, variable).is_empty();
        self.state(walk).filter(accumulates).collect()
    }

    /// The additions or multiplications by which a variable, through choices and inner loops, gives its next value.
    fn steps(&self, walk: &Walk, series: Series, variable: usize) -> Vec<usize> {
        let passes = |from: usize, node: &Node<'_>| match node.action {
            Action::Plain(Flow::Phi | Flow::Move) => true,
            Action::Plain(Flow::Select) => node.operand(0) != Some(from),
            _ => series.count_terms(node, &Set::from([from])) > 0,
        };
        let onward = |start: usize| {
            closure([start], |from| {
                (self.graph.users(from)).filter(move |&at| {
                    self.is_inside(walk, at) && passes(from, &self.body.nodes[at])
                })
            })
        };
        let is_step = |&at: &usize| {
            self.is(at, |node| !series.terms(node).is_empty()) && onward(at).contains(&variable)
        };
        onward(variable).into_iter().filter(is_step).collect()
    }

    /// Whether a variable is multiplied or divided with other state, as in a running mean or a rescaled sum.
    /// Those are written for parts of any size.
    fn is_rescaled(&self, walk: &Walk, variable: usize) -> bool {
        let own = self.values_of(walk, variable);
        let others = self.state(walk).filter(|&other| other != variable);
        let others = Set::from_iter(others.flat_map(|other| self.values_of(walk, other)));
        let scales = |node: &Node<'_>| {
            let has_factor = |among| Series::Product.count_terms(node, among) > 0;
            let has_input = |among: &Set| node.inputs().any(|at| among.contains(&at));
            node.is_float()
                && match node.action {
                    Action::Plain(Flow::Divide) => has_input(&own) && has_input(&others),
                    _ => has_factor(&own) && has_factor(&others),
                }
        };
        own.iter().any(|&at| self.is(at, scales))
    }

    /// A variable, and all that one iteration computes from it.
    fn values_of(&self, walk: &Walk, variable: usize) -> Set {
        let mut values = self.next_from(walk, variable);
        // Those are the next iteration's.
        values.retain(|at| !walk.carried.contains(at));
        values.insert(variable);
        values
    }

    /// The differences between a sum's old and new values, which compensated summation keeps.
    fn rounding_errors(&self, walk: &Walk) -> Set {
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
        for &from in variables.iter().filter(|from| !errors.contains(from)) {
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
                    || (is_counter && self.is_inside(walk, to) && self.atomic(to).is_some())
            };
            let is_taken_in = self.graph.spread([from], by, stops).iter().any(takes_in);
            walk.refuse_if(is_taken_in && !self.is_rescaled(walk, from), problem)?;
        }
        Ok(())
    }

    /// The numbers that come of these nodes in the same thread, up to where threads combine them.
    fn own_numbers(
        &self,
        from: impl IntoIterator<Item = usize>,
        stops: impl Fn(&Node<'_>) -> bool,
    ) -> Set {
        self.graph.spread(from, By::Data, |at| {
            self.is(at, |node| {
                node.is_truth()
                    || is_combining(node)
                    || node.action == Action::Plain(Flow::Offset)
                    || self.atomic(at).is_some()
                    || stops(node)
            })
        })
    }

    /// Whether a node adds up a value from each thread.
    fn adds_up(&self, at: usize) -> bool {
        self.atomic(at) == Some(false)
            || self.is(at, |node| node.is(Marker::Combine) && node.constant(3) != 0)
    }

    /// A first value, or a term from outside the loop, would go into every part.
    pub(super) fn check_terms(&self, walk: &Walk) -> Outcome {
        for series in [Series::Sum, Series::Product] {
            for variable in self.accumulators(walk, series) {
                // A term that depends on the variable makes it some other fold, such as a sum of exponentials,
                // whose identity only its author knows.
                let own = self.values_of(walk, variable);
                let is_pure = (self.steps(walk, series, variable).iter())
                    .all(|&at| series.count_terms(&self.body.nodes[at], &own) == 1);
                let counts_each = |&at: &usize| {
                    let counts =
                        |node: &Node<'_>| node.is(Marker::Combine) && node.constant(2) != 0;
                    (is_pure && self.is(at, counts)) || (series == Series::Sum && self.adds_up(at))
                };
                let part = self.own_numbers([variable], |_| false);
                let is_repeated = |&at: &usize| {
                    let onward = self.with_common_term(series, &part, variable, at);
                    onward.iter().any(counts_each)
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
        }
        let mut arrays = self
            .body
            .find(|node| node.action == Action::Plain(Flow::Alloca));
        let is_repeated = |array| self.has_sums(walk, array) && self.starts_filled(walk, array);
        walk.refuse_if(arrays.any(is_repeated), Problem::RepeatedTerm)
    }

    /// Whether a local array holds sums from one iteration to the next, which are then added up.
    fn has_sums(&self, walk: &Walk, array: usize) -> bool {
        let (body, contents) = (self.body, self.graph.contents(array));
        let old = Set::from_iter(self.graph.users(contents));
        let adds = |at: usize| {
            let node = &body.nodes[at];
            node.action == Action::Plain(Flow::Store)
                && self.memory.writes[at].contains(&array)
                && (node.operand(0))
                    .is_some_and(|new| Series::Sum.count_terms(&body.nodes[new], &old) == 1)
        };
        walk.carried.contains(&contents)
            && walk.nodes(body).any(adds)
            && (self.own_numbers([contents], |_| false).iter()).any(|&at| self.adds_up(at))
    }

    /// Whether every thread puts one value other than zero in a local array, or in one that is copied to it,
    /// before the loop.
    fn starts_filled(&self, walk: &Walk, array: usize) -> bool {
        let body = self.body;
        let writes = |object: usize| {
            (0..body.nodes.len()).filter(move |&at| {
                let block = body.nodes[at].block;
                self.memory.writes[at].contains(&object)
                    && walk.blocks.first().is_some_and(|&first| block < first)
                    && !self.divergent.contains(&self.graph.runs(block))
            })
        };
        let sources = closure([array], |object| {
            let copies = writes(object).filter(|&at| body.nodes[at].action == Action::Copy);
            copies.flat_map(|at| self.memory.reads[at].clone())
        });
        sources.into_iter().flat_map(writes).any(|at| {
            let node = &body.nodes[at];
            let is_common = |position: usize| match node.operand(position) {
                Some(value) => !self.divergent.contains(&value),
                None => {
                    let value = &node.instruction.inputs()[position];
                    !value.is_undefined() && value.number() != Some(0.0)
                }
            };
            match node.action {
                Action::Plain(Flow::Store) => is_common(0),
                Action::Fill => is_common(1),
                Action::Copy => self.memory.reads[at].is_empty() && is_common(1),
                _ => false,
            }
        })
    }

    /// If a node brings into a thread's part what its neighbours bring into theirs: all that then holds it.
    fn with_common_term(&self, series: Series, part: &Set, variable: usize, at: usize) -> Set {
        let (body, node) = (self.body, &self.body.nodes[at]);
        let differs = |at: usize| self.divergent.contains(&at);
        let is_common = |position: usize| match node.operand(position) {
            Some(term) => !part.contains(&term) && !differs(term),
            None => {
                !node.instruction.inputs()[position].is_undefined()
                    && node.instruction.inputs()[position].number() != Some(series.identity())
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
        let mut sums = self.sums(walk);
        sums.retain(|&sum| !self.is_rescaled(walk, sum));
        let parts = self.own_numbers(sums, |_| false);
        // A quotient and its remainder lose nothing, as when a wide sum goes to two narrow atomics.
        let keeps_remainder = |dividend: usize| {
            let is_rest = |node: &Node<'_>| {
                matches!(node.action, Action::Plain(Flow::Remainder | Flow::Resize))
            };
            self.graph.users(dividend).any(|at| self.is(at, is_rest))
        };
        let bends = |node: &Node<'_>| match node.action {
            _ if Series::Product.count_terms(node, &parts) == 2 => true,
            Action::Plain(Flow::Divide) => {
                (!node.is_float() && !node.operand(0).is_some_and(keeps_remainder))
                    || node.operand(1).is_some_and(|at| parts.contains(&at))
            }
            Action::Plain(Flow::Other) | Action::Call if node.instruction.is_call() => {
                let name = node.instruction.intrinsic().unwrap_or_default();
                let text = node.instruction.assembly().unwrap_or_default();
                let widens = WIDENINGS.iter().any(|opcode| text.starts_with(opcode));
                (node.is_float() && name != "fma" && !widens) || BENDING.contains(&name.as_str())
            }
            _ => false,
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
