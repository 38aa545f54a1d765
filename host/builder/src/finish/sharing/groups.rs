//! The rules for what a warp, a team or a block has made of its threads' parts.
//!
//! Each of its threads then holds a copy of one result, which covers only that group's share of the work.

use warpsmith_abi::model::{Group, Level, Marker};

use super::arithmetic::Series;
use super::body::{Action, Node};
use super::dependence::By;
use super::refusal::{Outcome, Problem};
use super::rules::{Analysis, is_combining};
use super::walks::Walk;
use crate::finish::control::Set;
use crate::llvm::Flow;

impl Analysis<'_, '_> {
    /// A group's result, or the buffers' length, counts once for each thread that adds it.
    pub(super) fn check_copies(&self, walk: &Walk) -> Outcome {
        let body = self.body;
        let sources = self.state(walk).chain(walk.indices.iter().copied());
        let fed = self.graph.reach(sources, By::DataAndControl);
        let is_shared = |at: usize| self.is(at, |node| node.has_opcode_part(&["shared"]));
        let adds_in_shared = (fed.iter()).any(|&at| self.atomic(at).is_some() && is_shared(at));
        let is_result = |&at: &usize| match body.nodes[at].action {
            Action::CooperativeLoad => adds_in_shared && is_shared(at),
            Action::Marker(Marker::Length) => true,
            _ => is_combining(&body.nodes[at]) && fed.contains(&at),
        };
        let results = Vec::from_iter((0..body.nodes.len()).filter(is_result));
        self.check_copies_of(walk, results.iter().copied(), &self.divergent)?;

        // All threads that combine values within an iteration have come to that iteration.
        let within = (results.into_iter())
            .filter(|&at| self.is_inside(walk, at) && self.is(at, is_combining))
            .filter(|_| !walk.is_collective());
        let threads = body.find(|node| matches!(node.action, Action::ThreadIndex { .. }));
        let own = threads.chain(walk.indices.iter().copied());
        self.check_copies_of(walk, within, &self.differing_by(own))
    }

    fn check_copies_of(
        &self,
        walk: &Walk,
        results: impl Iterator<Item = usize>,
        differing: &Set,
    ) -> Outcome {
        let differs = |at: usize| differing.contains(&at);
        let all_run = |node: &Node<'_>| !differs(self.graph.runs(node.block));
        // Whoever divides by the size of the block knows of the copies.
        let extents = self.body.find(|node| node.action == Action::Extent);
        // A vote takes that size only for the mask of its lanes.
        let sized = (self.graph).spread(extents, By::Data, |at| self.does(at, Action::Vote));
        let ends = |at: usize| {
            self.is(at, |node| match node.action {
                // LLVM packs a small array into one integer, whose other element may differ.
                Action::Plain(Flow::Or) => false,
                Action::Plain(Flow::Store) => {
                    !all_run(node) || node.operand(1).is_some_and(differs)
                }
                _ => differs(at) || sized.contains(&at) || is_combining(node),
            })
        };
        let users = (results.filter(|&at| !differs(at))).flat_map(|at| self.graph.users(at));
        let copies = self.graph.spread(users, By::Data, ends);

        // A `Fold` could be one to which copies do not matter, unless the loop shows it to be a product.
        let multiplies = !self.accumulators(walk, Series::Product).is_empty();
        let counts_copies = |&at: &usize| {
            (self.is_summing(at) || (multiplies && self.is(at, |node| node.counts_each())))
                && self.is(at, |node| all_run(node) && !node.inputs().any(differs))
                && !self.reads_chosen_value(at)
        };
        let counting = copies.into_iter().filter(counts_copies);
        walk.refuse(counting, Problem::RepeatedResult)
    }

    /// What a warp or a block has combined is still only a part of what the whole grid shares out.
    pub(super) fn check_group_parts(&self, walk: &Walk) -> Outcome {
        if matches!(walk.level, Level::Columns | Level::Places) {
            return Ok(());
        }
        let named = (self.body)
            .find(|node| matches!(node.action, Action::ThreadIndex { .. } | Action::BlockIndex));
        let named = self.graph.reach(named, By::DataAndControl);
        let is_named = |at: usize| {
            named.contains(&at) || self.is(at, |node| named.contains(&self.graph.runs(node.block)))
        };
        let after_groups = |parts: Set| {
            let combining = parts.into_iter().filter(|&at| {
                self.is(at, |node| {
                    is_combining(node) && node.group() != Some(Group::Team)
                }) && !self.is_inside(walk, at)
            });
            let users = combining.flat_map(|at| self.graph.users(at));
            self.graph.spread(users, By::Data, is_named)
        };
        let parts = after_groups(self.partial_values(walk, By::DataAndControl));
        let sums = after_groups(self.numbers_from(self.sums(walk)));

        let is_taken_for_whole = |&at: &usize| {
            // Only a `Total` gives its threads nothing back.
            let is_last = self.atomic(at).is_some() || self.graph.users(at).next().is_none();
            self.is_result(at)
                || self.is_global_store(at)
                || (is_last && self.is_summing(at))
                || (is_last && self.compares(at) && sums.contains(&at))
        };
        let unnamed = parts.into_iter().filter(|&at| !is_named(at));
        walk.refuse(unnamed.filter(is_taken_for_whole), Problem::GroupPart)
    }
}
