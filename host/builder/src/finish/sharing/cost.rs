//! What a kernel's elements cost, which decides how many a thread takes, and which.

use warpsmith_abi::facts::Facts;
use warpsmith_abi::model::Level;

use super::body::{Action, Node};
use super::rules::Analysis;
use super::walks::Walk;
use crate::llvm::Flow;

/// The instructions for an element beside which a thread's start, and its narrow accesses, count for little.
const HEAVY: usize = 256;
/// The same in a launch that cannot fill the GPU, which lasts as long as one thread does.
const COSTLY: usize = 32;
/// With fewer such loads, the kernel's own wide accesses count for more.
const NEIGHBOURS: usize = 3;
/// What a function that was too long to inline is taken to cost.
const CALL: usize = 64;

impl Analysis<'_, '_> {
    pub fn add_cost(&self, facts: &mut Facts) {
        for cost in self.of_level(Level::Elements).map(|walk| self.cost(walk)) {
            facts.is_heavy |= cost.is_none_or(|cost| cost >= HEAVY);
            facts.is_costly |= cost.is_none_or(|cost| cost >= COSTLY);
        }
    }

    /// Whether its elements load much from places that follow from their indices. Those loads are narrow, and
    /// are coalesced only if neighbouring threads have neighbouring elements.
    pub fn is_stencil(&self) -> bool {
        self.of_level(Level::Elements).any(|walk| {
            let positions = self.positions(walk);
            let is_shifted = |at: usize| {
                let index = self.body.nodes[at].operand(1);
                self.does(at, Action::Plain(Flow::Offset))
                    && positions.contains(&at)
                    && !index.is_some_and(|at| walk.indices.contains(&at))
            };
            let loads = walk.nodes(self.body).filter(|&at| {
                let node = &self.body.nodes[at];
                matches!(node.action, Action::Plain(Flow::Load { .. }))
                    && self.memory.reads[at].is_empty()
                    && node.operand(0).is_some_and(is_shifted)
            });
            loads.count() >= NEIGHBOURS
        })
    }

    /// The instructions on the cheapest way through an iteration, so that a rare slow path does not count.
    /// There is no answer if the iteration has a loop of its own.
    fn cost(&self, walk: &Walk) -> Option<usize> {
        let (body, mut blocks) = (self.body, walk.blocks.iter().copied());
        let Some(first) = blocks.next() else {
            return Some(0);
        };
        let own = |block: usize| {
            body.nodes[body.blocks[block].clone()]
                .iter()
                .map(weight)
                .sum()
        };
        let inside = |block: usize| {
            let earlier = body.control.predecessors[block].iter().copied();
            earlier.filter(|from| walk.blocks.contains(from))
        };
        // Blocks are in reverse postorder, so only a loop's edge leads back.
        let mut totals: Vec<usize> = vec![0; body.blocks.len()];
        totals[first] = own(first);
        for block in blocks {
            if inside(block).any(|from| from >= block) {
                return None;
            }
            totals[block] = own(block) + inside(block).map(|from| totals[from]).min().unwrap_or(0);
        }
        Some(inside(first).map(|last| totals[last]).min().unwrap_or(0))
    }
}

fn weight(node: &Node<'_>) -> usize {
    match node.action {
        Action::Plain(Flow::Phi | Flow::Move | Flow::Resize | Flow::Alloca) => 0,
        Action::Marker(_) | Action::Hint => 0,
        Action::Call if node.calls_the_library() => 0,
        Action::Call => CALL,
        _ => 1,
    }
}
