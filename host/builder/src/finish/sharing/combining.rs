//! The rules that neither the order of a part's elements nor their number can show in a reduction.

use warpsmith_abi::model::Marker;

use super::arithmetic::Series;
use super::body::{Action, Node};
use super::dependence::By;
use super::folds::Fold;
use super::refusal::{Outcome, Problem};
use super::rules::{Analysis, is_combining};
use super::walks::Walk;
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::{Flow, Operand, Type};

impl Analysis<'_, '_> {
    pub(super) fn check_folds(&self, walk: &Walk) -> Outcome {
        let variables = self.state(walk).filter(|&at| self.is_inside(walk, at));
        let folds = Vec::from_iter(variables.map(|at| (at, self.fold(walk, at))));
        let those = |wanted| {
            let matching = folds.iter().filter(move |&&(_, fold)| fold == wanted);
            Vec::from_iter(matching.map(|&(variable, _)| variable))
        };
        let mut plain = folds.clone();
        plain.retain(|&(variable, _)| !self.is_rescaled(walk, variable));
        for &(variable, fold) in &plain {
            let part = self.own_numbers([variable], |_| false).into_iter();
            let weighted = part.filter(|&at| fold == Fold::Weighted && self.is_reduction(at));
            walk.refuse(weighted, Problem::Weighted)?;
            let is_seeded = fold == Fold::Mixed && self.is_seeded(walk, variable);
            walk.refuse_if(is_seeded, Problem::RepeatedTerm)?;
        }
        self.check_extremes(walk, &those(Fold::Extreme))?;
        self.check_verdicts(walk, &those(Fold::Flag))?;
        self.check_picks(walk, &those(Fold::Pick))?;
        self.check_operations(walk, &plain)?;
        (folds.iter()).try_for_each(|&(variable, fold)| self.check_default(walk, variable, fold))
    }

    /// Whether all threads start a variable from one value that is no part of a product's identity, and
    /// then combine it.
    fn is_seeded(&self, walk: &Walk, variable: usize) -> bool {
        let node = &self.body.nodes[variable];
        let is_seed = |(at, value): (&Option<usize>, Operand<'_>)| match *at {
            Some(at) => !self.is_inside(walk, at) && !self.divergent.contains(&at),
            None => !value.is_undefined() && !value.number().is_some_and(|x| x == 0.0 || x == 1.0),
        };
        (node.operands.iter().zip(node.instruction.inputs())).any(is_seed)
            && (self.own_numbers([variable], |_| false).iter())
                .any(|&at| self.is(at, Node::counts_each))
    }

    fn is_reduction(&self, at: usize) -> bool {
        self.is(at, |node| node.is(Marker::Combine)) || self.is_summing(at) || self.compares(at)
    }

    /// All that depends on what threads have combined of these nodes. Code that sets a part against that
    /// whole, as a softmax does with each thread's greatest, is written for parts.
    pub(super) fn after_reduction_of(&self, nodes: impl IntoIterator<Item = usize>) -> Set {
        let reductions =
            (self.numbers_from(nodes).into_iter()).filter(|&at| self.is(at, is_combining));
        let results = reductions.flat_map(|at| self.graph.users(at));
        self.graph.reach(results, By::DataAndControl)
    }

    /// The widest range that any thread saw is not the range of the whole.
    fn check_extremes(&self, walk: &Walk, extremes: &[usize]) -> Outcome {
        let parts = Vec::from_iter(extremes.iter().map(|&at| self.own_numbers([at], |_| false)));
        let bends = |node: &Node<'_>| {
            let sources = |at: usize| Vec::from_iter(parts.iter().map(|part| part.contains(&at)));
            let joins = |series: Series| match series.terms(node) {
                &[first, second] => (node.operand(first).map(sources))
                    .zip(node.operand(second).map(sources))
                    .is_some_and(|(a, b)| a != b && a.contains(&true) && b.contains(&true)),
                _ => false,
            };
            !walk.blocks.contains(&node.block)
                && (joins(Series::Sum) || joins(Series::Product) || node.is_intrinsic(&["ctpop"]))
        };
        let is_compared = |&at: &usize| {
            self.is(at, bends)
                && (self.own_numbers([at], |_| false).iter()).any(|&at| self.compares(at))
        };
        let bent = parts.iter().flatten().copied().filter(is_compared);
        walk.refuse(bent, Problem::NotLinear)
    }

    /// A sum of each thread's verdict on its part counts threads, and a bound is for the whole of a sum.
    fn check_verdicts(&self, walk: &Walk, flags: &[usize]) -> Outcome {
        let decided = |from: Vec<usize>| {
            (self.graph).spread(from, By::DataAndControl, |at| {
                self.is_reduction(at) || self.is(at, is_combining)
            })
        };
        let informed = self.after_reduction_of(self.state(walk));
        let numbers = self.state(walk).filter(|at| !flags.contains(at));
        let numbers = self.numbers_from(numbers.chain(walk.indices.iter().copied()));
        let verdicts = decided(
            self.state(walk)
                .chain(walk.early_exits.iter().copied())
                .collect(),
        );
        let counts_threads =
            |&at: &usize| self.is_summing(at) && !numbers.contains(&at) && !informed.contains(&at);
        walk.refuse(
            verdicts.into_iter().filter(counts_threads),
            Problem::OtherOperation,
        )?;

        // Whether any part is zero, infinite or NaN can be a fair question.
        let is_bound = |(at, value): (&Option<usize>, Operand<'_>)| match at {
            Some(at) => !self.divergent.contains(at),
            None => value.number().is_none_or(f64::is_normal),
        };
        let is_threshold = |node: &Node<'_>| {
            node.is_truth()
                && !node.instruction.is_call()
                && !walk.blocks.contains(&node.block)
                && node
                    .operands
                    .iter()
                    .zip(node.instruction.inputs())
                    .any(is_bound)
        };
        let sums = self.numbers_from(self.sums(walk)).into_iter();
        let sums = sums.filter(|at| self.divergent.contains(at) && self.is(*at, is_threshold));
        let is_reduced = |&at: &usize| {
            self.is(at, |node| {
                node.is(Marker::Combine) && (node.is_sum() || !node.counts_each())
            }) && !informed.contains(&at)
        };
        walk.refuse(
            decided(sums.collect()).into_iter().filter(is_reduced),
            Problem::NotLinear,
        )
    }

    /// A thread takes its elements in no stated order, so the first or the last that it finds is any of them.
    /// The index of its best says nothing without the value that made it the best.
    fn check_picks(&self, walk: &Walk, picks: &[usize]) -> Outcome {
        let (body, positions) = (self.body, self.positions(walk));
        let leaving = |at: usize| self.graph.users(at).filter(|&at| !self.is_inside(walk, at));
        let (state, best) = (self.values_of_state(walk), self.decided_by_state(walk));
        let is_found = |&at: &usize| {
            let node = &body.nodes[at];
            !state.contains(&at) && !node.is_truth() && self.memory.writes[at].is_empty()
        };
        let searched = walk.nodes(body).filter(|_| !walk.early_exits.is_empty());
        let found = searched.filter(is_found).flat_map(leaving);

        let (elements, unique) = (
            self.numbers_from(walk.indices.clone()),
            self.at_one_index(walk),
        );
        for pick in picks.iter().copied().chain(found) {
            let is_best = best.contains(&pick);
            let is_arbitrary = match is_best {
                true => positions.contains(&pick),
                // An adapter such as `flatten` keeps an element for its next step.
                false => walk.is_regular && elements.contains(&pick) && !unique.contains(&pick),
            };
            if !is_arbitrary {
                continue;
            }
            let keys = self.state(walk).filter(|at| is_best && !picks.contains(at));
            let with_key = self.graph.spread(keys, By::DataAndControl, |at| at == pick);
            let start = match self.is_inside(walk, pick) {
                true => Vec::from_iter(leaving(pick)),
                false => vec![pick],
            };
            let onward = self.own_numbers(start, |_| false).into_iter();
            let blind = onward.filter(|&at| self.is_reduction(at) && !with_key.contains(&at));
            walk.refuse(blind, Problem::Picked)?;
        }
        Ok(())
    }

    /// What is decided by a test that the index equals something, which holds for one element at most.
    fn at_one_index(&self, walk: &Walk) -> Set {
        let indices = closure(walk.indices.clone(), |from| {
            let keeps =
                |node: &Node<'_>| node.converts() || node.action == Action::Plain(Flow::Add);
            self.graph.users(from).filter(move |&at| self.is(at, keeps))
        });
        let tests = self.body.find(|node| {
            node.action == Action::Plain(Flow::Equal)
                && node.inputs().any(|at| indices.contains(&at))
        });
        self.decided_by(walk, tests)
    }

    /// A thread with no elements gives what `unwrap_or` names after `max` or `reduce`, though the whole has some.
    fn check_default(&self, walk: &Walk, variable: usize, fold: Fold) -> Outcome {
        let body = self.body;
        let cycle = self.updates(walk, variable);
        let steps = || cycle.iter().map(|&at| &body.nodes[at]);
        let is_harmless = |value: &Operand<'_>| match fold {
            Fold::Sum => Series::Sum.is_identity(value, steps()),
            Fold::Product => Series::Product.is_identity(value, steps()),
            Fold::Extreme => steps().all(|step| never_wins(value, step)),
            _ => true,
        };
        let is_for_empty = |block: Option<usize>| {
            let first_step = block.and_then(|block| body.condition(block));
            first_step.is_some_and(|at| {
                body.nodes[at].is(Marker::HasNext)
                    && !self.is_inside(walk, at)
                    && body.nodes[at].operand(0) == body.nodes[walk.steps[0]].operand(0)
            })
        };
        let counts = |value: &Operand<'_>| !value.is_undefined() && !is_harmless(value);
        let has_default = |&at: &usize| {
            let inputs = body.nodes[at].instruction.inputs();
            match body.nodes[at].action {
                Action::Plain(Flow::Phi) => (body.incoming(at).zip(&inputs))
                    .any(|(from, value)| is_for_empty(from) && counts(value)),
                Action::Plain(Flow::Select) => {
                    self.is_payload(variable)
                        && !self.is_inside(walk, at)
                        && (inputs[1..].iter())
                            .any(|value| value.number().is_some() && counts(value))
                }
                _ => false,
            }
        };
        let defaults = (self.graph.users(variable))
            .filter(|&at| at < body.nodes.len())
            .filter(has_default);
        let onward = self.own_numbers(defaults, |_| false).into_iter();
        walk.refuse(onward.filter(|&at| self.is_reduction(at)), Problem::Default)
    }
}

/// Whether a value is at the losing end of its type's range, if this step takes the least or the greatest.
fn never_wins(value: &Operand<'_>, step: &Node<'_>) -> bool {
    let name = step.instruction.intrinsic().unwrap_or_default();
    let bits = match value.ty() {
        Type::Integer(bits) => bits.min(i128::BITS),
        _ => 0,
    };
    let least = || i128::MIN >> (i128::BITS - bits);
    let reaches =
        |sign: f64| (value.number()).is_some_and(|x| x.is_nan() || sign * x >= f32::MAX.into());
    match name.as_str() {
        _ if !step.is_extreme() => true,
        "umax" => value.signed() == Some(0),
        "umin" => value.signed() == Some(-1),
        "smax" => value.signed().is_some_and(|x| x == least()),
        "smin" => value.signed().is_some_and(|x| x == !least()),
        // The bits of a 16-bit float do not show which type it has.
        _ if bits != 0 => true,
        _ if name.starts_with("max") => reaches(-1.0),
        _ => reaches(1.0),
    }
}
