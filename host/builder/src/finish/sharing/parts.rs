//! The rules for what a loop carries from one iteration to the next, and so makes of one thread's part.

use warpsmith_abi::model::Marker;

use super::body::{Action, Node};
use super::dependence::By;
use super::refusal::{Outcome, Problem};
use super::rules::{Analysis, is_combining};
use super::walks::Walk;
use crate::finish::control::Set;
use crate::llvm::Flow;

impl Analysis<'_, '_> {
    /// The carried variables, without those that go their own way from a thread's index, as a generator
    /// of random numbers does. Whoever wrote those knew of the threads.
    pub(super) fn state<'a>(&'a self, walk: &'a Walk) -> impl Iterator<Item = usize> + 'a {
        let threads = (self.body)
            .find(|node| matches!(node.action, Action::ThreadIndex { .. } | Action::BlockIndex));
        let (seeded, fed) = (
            self.numbers_from(threads),
            self.numbers_from(walk.indices.clone()),
        );
        (walk.carried.iter().copied()).filter(move |at| fed.contains(at) || !seeded.contains(at))
    }

    /// A `break` ends only one thread's part. That is harmless only in a search that changes nothing.
    pub(super) fn check_exits(&self, walk: &Walk) -> Outcome {
        let has_effect =
            |at| self.is_result(at) || self.is_global_store(at) || self.atomic(at) == Some(false);
        let matters = self.state(walk).next().is_some() || walk.nodes(self.body).any(has_effect);
        // `Iterator::zip` and `take` leave by a counter, which is the better thing to name.
        if walk
            .early_exits
            .iter()
            .all(|at| !walk.by_element.contains(at))
        {
            self.check_counters(walk)?;
        }
        walk.refuse_if(matters && !walk.early_exits.is_empty(), Problem::Leaves)
    }

    /// State that no element feeds, and that nothing reads after the loop, can only stand for a position.
    pub(super) fn check_counters(&self, walk: &Walk) -> Outcome {
        let is_counter = |counter: usize| {
            let alone = self
                .graph
                .spread([counter], By::Data, |at| walk.by_element.contains(&at));
            let is_read_later =
                |&at: &usize| self.is(at, |node| !walk.blocks.contains(&node.block));
            let is_effect =
                |&at: &usize| self.is_result(at) || self.is(at, |node| node.action.is_changing());
            !walk.by_element.contains(&counter)
                && !alone.iter().any(is_read_later)
                && (self.graph.reach([counter], By::DataAndControl).iter()).any(is_effect)
        };
        walk.refuse_if(self.state(walk).any(is_counter), Problem::Counts)
    }

    /// What depends on which other elements this thread has, until threads combine it.
    pub(super) fn partial_values(&self, walk: &Walk, by: By) -> Set {
        let picked = walk
            .steps
            .iter()
            .chain(&walk.indices)
            .filter(|_| !walk.is_regular);
        let sources = self
            .state(walk)
            .chain(walk.early_exits.iter().chain(picked).copied());
        let makes_whole = |node: &Node<'_>| is_combining(node) && !walk.is_common_to(node);
        self.graph
            .spread(sources, by, |at| self.is(at, makes_whole))
    }

    pub(super) fn check_partial_values(&self, walk: &Walk) -> Outcome {
        let partial = self.partial_values(walk, By::DataAndControl);
        // Its author combines them with shuffles of their own, which this cannot follow.
        if partial.iter().any(|&at| self.does(at, Action::Shuffle)) {
            return Ok(());
        }
        walk.refuse(
            partial.iter().copied().filter(|&at| self.is_result(at)),
            Problem::Partial,
        )?;
        // Each thread would end a chain at another place.
        let is_cut = |node: &Node<'_>| {
            node.is(Marker::HasNext)
                && node.constant(1) == 0
                && !walk.blocks.contains(&node.block)
                && node.operand(3).is_some_and(|at| partial.contains(&at))
        };
        walk.refuse(self.body.find(is_cut), Problem::Partial)?;

        self.check_order(walk)?;
        self.check_sums(walk)?;
        self.check_decisions(walk)?;
        self.check_running_values(walk)?;
        self.check_terms(walk)?;
        self.check_linearity(walk)?;
        self.check_folds(walk)?;

        // Each thread may add its part to a `Global`, or store it in a place of its own. One that a later
        // loop picks by its element is that element's.
        let others = (self.walks.iter()).filter(|other| {
            !other.is_own && !other.is_collective() && other.blocks.is_disjoint(&walk.blocks)
        });
        let by_element = self.numbers_from(others.flat_map(|other| other.indices.clone()));
        let is_an_elements = |at: usize| by_element.contains(&at) && !self.named.contains(&at);
        let is_one_for_all = |&at: &usize| {
            let node = &self.body.nodes[at];
            let is_chosen = |branch: usize| {
                let is_named = |at: usize| {
                    self.named.contains(&at)
                        && self.divergent.contains(&at)
                        && !partial.contains(&at)
                };
                self.body
                    .condition(branch)
                    .is_some_and(|at| is_named(at) && self.does(at, Action::Plain(Flow::Equal)))
            };
            let address = node.operands.last().copied().flatten();
            if self.is_global_store(at) {
                !address.is_some_and(|at| self.divergent.contains(&at) && !is_an_elements(at))
            } else {
                self.body.control.is_controlled_by(node.block, is_chosen)
            }
        };
        let values = self
            .partial_values(walk, By::Data)
            .into_iter()
            .filter(|_| !walk.is_collective());
        let shared = values.filter(|&at| self.is_global_store(at) || self.atomic(at).is_some());
        walk.refuse(shared.filter(is_one_for_all), Problem::Partial)
    }

    /// What is computed from these nodes by arithmetic, and not merely chosen by a test of them.
    pub(super) fn numbers_from(&self, nodes: impl IntoIterator<Item = usize>) -> Set {
        let stops = |node: &Node<'_>| node.is_truth() || is_combining(node);
        self.graph.spread(nodes, By::Data, |at| self.is(at, stops))
    }

    pub(super) fn is_inside(&self, walk: &Walk, at: usize) -> bool {
        self.is(at, |node| walk.blocks.contains(&node.block))
    }

    /// What is computed from the walk's sums by arithmetic.
    fn numbers_from_sums(&self, walk: &Walk) -> impl Iterator<Item = usize> {
        self.numbers_from(self.sums(walk)).into_iter()
    }

    /// What is computed from these nodes until the iteration ends.
    pub(super) fn in_iteration(&self, walk: &Walk, from: impl IntoIterator<Item = usize>) -> Set {
        let ends = |at| walk.carried.contains(&at) || !self.is_inside(walk, at);
        self.graph.spread(from, By::Data, ends)
    }

    /// What one iteration computes from a carried variable in registers.
    pub(super) fn next_from(&self, walk: &Walk, variable: usize) -> Set {
        let users = (self.graph.users(variable)).filter(|&at| self.is_inside(walk, at));
        self.in_iteration(walk, users)
    }

    /// The element before this one, or a running value, is another in each way of sharing them out.
    fn check_order(&self, walk: &Walk) -> Outcome {
        let is_previous = |variable: usize| {
            let next = self.next_from(walk, variable);
            let chooses = self.decided_by(walk, next.clone());
            variable < self.body.nodes.len()
                && !next.is_empty()
                && !chooses.contains(&variable)
                && !self.is_tag(walk, variable)
        };
        let running = self.numbers_from_sums(walk);
        let is_stored = |&at: &usize| self.is_global_store(at) && self.is_inside(walk, at);
        walk.refuse(running.filter(is_stored), Problem::Partial)?;
        walk.refuse_if(self.state(walk).any(is_previous), Problem::Previous)
    }

    /// Whether a node keeps the least or the greatest of the threads' values, or merges their bits.
    pub(super) fn compares(&self, at: usize) -> bool {
        self.atomic(at) == Some(true)
            || self.is(at, |node| node.is(Marker::Combine) && !node.counts_each())
    }

    /// The greatest or least of the threads' sums is no property of the whole.
    fn check_sums(&self, walk: &Walk) -> Outcome {
        let compares =
            |&at: &usize| self.compares(at) && !self.is(at, |node| walk.is_common_to(node));
        walk.refuse(
            self.numbers_from_sums(walk).filter(compares),
            Problem::Partial,
        )
    }

    /// A test of one thread's part must not decide what is counted or stored, unless that is the part itself.
    fn check_decisions(&self, walk: &Walk) -> Outcome {
        let (body, graph) = (self.body, &self.graph);
        let spread = |from: Vec<usize>| {
            graph.spread(from, By::DataAndControl, |at| self.is(at, is_combining))
        };
        let (partial, values) = (
            self.partial_values(walk, By::DataAndControl),
            self.partial_values(walk, By::Data),
        );
        // Whether any thread's count is above zero is a fair question.
        let is_threshold = |&at: &usize| {
            self.is(at, |node| {
                node.is_truth()
                    && !(matches!(node.action, Action::Plain(Flow::Equal | Flow::Unequal))
                        && node.operand(1).is_none()
                        && node.constant(1) == 0)
            })
        };
        let thresholds = spread(self.numbers_from_sums(walk).filter(is_threshold).collect());
        let is_decided = |&at: &usize| {
            let runs = graph.runs(body.nodes[at].block);
            let is_effect = self.is_global_store(at) || self.atomic(at).is_some();
            let counts = self.atomic(at) == Some(false);
            !values.contains(&at)
                && ((counts && partial.contains(&runs))
                    || (is_effect && thresholds.contains(&runs)))
        };
        walk.refuse((0..body.nodes.len()).filter(is_decided), Problem::Partial)?;

        // Each thread of a team would count the row by what it saw of it.
        let verdicts = spread(walk.early_exits.clone());
        let outer = self
            .walks
            .iter()
            .filter(|outer| outer.is_collective() && !walk.is_collective() && !outer.is_own);
        let is_counted =
            |at| verdicts.contains(&at) || (thresholds.contains(&at) && !values.contains(&at));
        let mut counts = outer.flat_map(|outer| self.sums(outer));
        walk.refuse_if(counts.any(is_counted), Problem::Partial)
    }
}
