//! What a model shows that the kernel's launch has to allow for.

use warpsmith_abi::facts::{Facts, Team};
use warpsmith_abi::model::{Group, Level, Marker};

use super::body::{Action, Node};
use super::dependence::By;
use super::rules::Analysis;
use super::walks::Walk;
use crate::finish::control::{Control, Set};
use crate::llvm::FastMath;

/// The threads that an instruction works across, if the runtime's choice of team matters to it.
fn team_of(node: &Node<'_>) -> Team {
    match (node.action, node.group()) {
        (Action::Barrier, _) | (_, Some(Group::Block)) => Team::Block,
        (Action::Shuffle | Action::Vote, _) | (_, Some(Group::Warp)) => Team::Warp,
        _ => Team::Any,
    }
}

impl Analysis<'_, '_> {
    pub fn add_facts(&self, facts: &mut Facts) {
        let body = self.body;
        self.add_cost(facts);
        for walk in self.of_level(Level::Elements).filter(|walk| !walk.is_own) {
            let picks = |at: usize| self.is_pick(walk, at) && !self.is_folded(walk, at);
            facts.needs_rising_indices |= self.state(walk).any(picks);
        }
        let outputs = body.markers(Marker::Output).zip(0..u64::BITS);
        for (_, bit) in outputs.filter(|&(output, _)| self.overwrites(output)) {
            facts.overwrites |= 1 << bit;
        }

        // A function that was not inlined may be called for each row.
        let is_by_row = |node: &Node<'_>| {
            !body.is_kernel
                || self
                    .of_level(Level::Rows)
                    .any(|rows| rows.blocks.contains(&node.block))
        };
        let collectives =
            Set::from_iter(body.find(|node| team_of(node) != Team::Any && is_by_row(node)));
        facts.team =
            (collectives.iter().map(|&at| team_of(&body.nodes[at]))).fold(facts.team, Team::max);
        for walk in self.of_level(Level::Columns).filter(|walk| !walk.is_own) {
            let combining = &self.partial_values(walk, By::DataAndControl) & &collectives;
            let combined = self.graph.reach(combining, By::DataAndControl);
            facts.is_team_required |= combined.into_iter().any(|at| self.is_result(at));
        }
    }

    /// Whether some threads of a warp or a block could branch round its reduction. Whether any do depends on
    /// the launch, as it does under CUDA's usual guard.
    pub fn may_miss_reduction(&self) -> bool {
        let body = self.body;
        let mut reductions =
            body.find(|node| matches!(node.group(), Some(Group::Warp | Group::Block)));
        reductions.any(|at| {
            let node = &body.nodes[at];
            body.control.is_controlled_by(node.block, |branch| {
                self.divergent.contains(&body.terminator(branch))
                    && !(node.group() == Some(Group::Warp) && body.parts_whole_warps(branch))
            })
        })
    }

    pub(super) fn of_level(&self, level: Level) -> impl Iterator<Item = &Walk> {
        self.walks.iter().filter(move |walk| walk.level == level)
    }

    /// Whether every path through the kernel writes all of an output.
    fn overwrites(&self, output: usize) -> bool {
        let body = self.body;
        let of_output = |marker| {
            body.markers(marker)
                .filter(move |&at| self.memory.operand(body, at, 0) == Set::from([output]))
        };
        let (block, edges) = (|at: usize| body.nodes[at].block, &body.control.successors);
        // The walks that write all of the output that they cover, inner ones first.
        let mut complete = Vec::<&Walk>::new();
        for walk in &self.walks {
            // Tiles of two outputs may run out apart.
            let is_whole = walk.is_regular
                && (walk.steps.iter()).all(|&step| body.nodes[step].constant(2) != 0)
                && walk.early_exits.is_empty()
                && (walk.level != Level::Tiles || walk.steps.len() == 1);
            let is_its_element = |&at: &usize| {
                body.nodes[at].level(1) == walk.level && walk.by_element.contains(&at)
            };
            let inner = complete
                .iter()
                .filter(|inner| walk.is_collective() && !inner.is_collective());
            let writes = Set::from_iter(
                of_output(Marker::Element)
                    .filter(is_its_element)
                    .map(block)
                    .chain(inner.map(|inner| inner.head(body))),
            );
            let head = walk.head(body);
            // A team's first thread writes its row's element alone.
            let is_barred = |from: usize, to: usize| {
                (walk.level == Level::Rows && body.for_followers(from) == Some(to))
                    || writes.contains(&to)
                    || !walk.blocks.contains(&to)
            };
            if is_whole && !Control::along(edges, head, is_barred).contains(&head) {
                complete.push(walk);
            }
        }
        let outermost = complete
            .iter()
            .filter(|walk| matches!(walk.level, Level::Elements | Level::Rows | Level::Tiles));
        let writes = Set::from_iter(
            outermost
                .map(|walk| walk.head(body))
                .chain(of_output(Marker::Everyone).map(block)),
        );
        // A thread past the buffers' end has nothing to write.
        let is_barred = |from, to| body.past_the_end(from) == Some(to) || writes.contains(&to);
        writes.contains(&0) || !Control::along(edges, 0, is_barred).contains(&body.control.exit())
    }

    /// Whether a kept chain could give other values, or repeat an effect, if it were computed again.
    pub fn spills(&self) -> bool {
        let body = self.body;
        body.markers(Marker::Captures).any(|keep| {
            let room = self.memory.operand(body, keep, 0);
            let is_filling = |walk: &&Walk| {
                walk.nodes(body)
                    .any(|at| !self.memory.writes[at].is_disjoint(&room))
            };
            let Some(filling) = self.of_level(Level::Columns).find(is_filling) else {
                return true;
            };
            let is_changing = |at: usize| {
                let is_local = !self.memory.reads[at].is_empty();
                (body.nodes[at].action.is_changing() && !is_local)
                    || body.changing_calls.contains(&at)
                    // Each pass could fuse it with other arithmetic.
                    || body.nodes[at].instruction.allows(FastMath::Contract)
            };
            let captured = self.memory.reachable(self.memory.operand(body, keep, 1));
            let mut later = self.later_in_row(keep).into_iter();
            // The rest of the row's code lies elsewhere.
            !body.is_kernel
                || filling.nodes(body).any(is_changing)
                || later.any(|at| !self.memory.writes[at].is_disjoint(&captured))
                || (filling
                    .nodes(body)
                    .filter(|&at| body.nodes[at].is(Marker::InPlace)))
                .any(|read| self.is_read_after_store(read))
        })
    }

    /// The nodes that can run after this one, before the team takes its next row.
    fn later_in_row(&self, at: usize) -> Vec<usize> {
        let (body, block) = (self.body, self.body.nodes[at].block);
        let blocks = body.control.after(block, |to| {
            self.of_level(Level::Rows).any(|rows| rows.head(body) == to)
        });
        let nodes = blocks
            .into_iter()
            .flat_map(|block| body.blocks[block].clone());
        nodes.chain(at + 1..body.blocks[block].end).collect()
    }

    /// Whether any kept values are read in a pass after one that stores to the buffer that this reads.
    fn is_read_after_store(&self, read: usize) -> bool {
        let (body, buffer) = (self.body, |at| self.memory.operand(self.body, at, 0));
        let is_kept = |at: usize| {
            self.memory.reads[at]
                .iter()
                .any(|&object| body.nodes[object].is(Marker::Keep))
        };
        let is_unknown = |at| buffer(at).is_empty();
        // A call that was not inlined may do the store.
        let stores = body
            .find(|node| node.is(Marker::Element) || node.action == Action::Call)
            .filter(|&at| {
                let written = if body.nodes[at].action == Action::Call {
                    self.memory.reads[at].clone()
                } else {
                    buffer(at)
                };
                is_unknown(read) || !written.is_disjoint(&buffer(read))
            });
        stores.into_iter().any(|store| {
            let pass = self
                .of_level(Level::Columns)
                .find(|walk| walk.blocks.contains(&body.nodes[store].block));
            let is_same_pass = |at: usize| {
                pass.is_some_and(|pass| {
                    at < store && pass.is_regular && pass.blocks.contains(&body.nodes[at].block)
                })
            };
            (body.nodes[store].action == Action::Call && is_kept(store))
                || self
                    .later_in_row(store)
                    .into_iter()
                    .any(|at| is_kept(at) && !is_same_pass(at))
        })
    }
}
