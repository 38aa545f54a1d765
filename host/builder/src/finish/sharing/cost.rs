//! Whether a kernel's elements cost so much each that a thread should take only one.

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
/// What a function that was too long to inline is taken to cost.
const CALL: usize = 64;

impl Analysis<'_, '_> {
    pub fn add_cost(&self, facts: &mut Facts) {
        for cost in self.of_level(Level::Elements).map(|walk| self.cost(walk)) {
            facts.is_heavy |= cost.is_none_or(|cost| cost >= HEAVY);
            facts.is_costly |= cost.is_none_or(|cost| cost >= COSTLY);
        }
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
