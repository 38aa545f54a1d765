//! The loops of a model that walk over a thread's share, and what passes between their iterations.

use warpsmith_abi::model::{Group, Level, Marker};

use super::body::{Action, Body, Node};
use super::dependence::{By, Dependence};
use super::memory::Memory;
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::Flow;

pub struct Walk {
    pub level: Level,
    /// Its author asked for the thread's own part.
    pub is_own: bool,
    /// The nodes that ask for another index. It has several if it steps several walks together.
    pub steps: Vec<usize>,
    /// The blocks of its iterations. There are none if it takes just one step.
    pub blocks: Set,
    /// Each iteration takes one element, and no other loop takes any of its elements.
    pub is_regular: bool,
    /// The branches that leave it before its share has ended.
    pub early_exits: Vec<usize>,
    /// The variables, in registers or in memory, that one iteration leaves to the next.
    pub carried: Vec<usize>,
    pub indices: Vec<usize>,
    /// All that depends on its indices, and so on its elements.
    pub by_element: Set,
}

impl Walk {
    pub fn all(body: &Body<'_>, memory: &Memory, graph: &Dependence) -> Vec<Self> {
        let mut walks = Vec::<Self>::new();
        for step in body.markers(Marker::HasNext) {
            let walk = Self::of_step(body, step);
            match walks.iter_mut().find(|other| other.is_in_step(body, &walk)) {
                Some(other) => {
                    other.is_own &= walk.is_own;
                    other.steps.push(step);
                    other.indices.extend(walk.indices);
                }
                None => walks.push(walk),
            }
        }
        for walk in &mut walks {
            walk.by_element = graph.reach(walk.indices.clone(), By::DataAndControl);
            walk.find_state(body, memory, graph);
        }
        // A loop then comes before any that it lies in.
        walks.sort_by_key(|walk| walk.blocks.len());
        walks
    }

    fn of_step(body: &Body<'_>, step: usize) -> Self {
        let (node, token) = (&body.nodes[step], body.nodes[step].operand(0));
        let with_token = |marker| {
            body.markers(marker)
                .filter(move |&at| body.nodes[at].operand(0) == token)
        };
        let begin = token
            .map(|at| &body.nodes[at])
            .filter(|begin| begin.is(Marker::Begin));
        // An iterator that lies in memory or in an `Option` does not show where it began.
        let origins = closure(token, |at| body.nodes[at].inputs());
        let origin = origins
            .iter()
            .map(|&at| &body.nodes[at])
            .find(|node| node.is(Marker::Begin));
        let level = origin.map_or(Level::Elements, |begin| begin.level(0));
        let blocks = match origin.map(|begin| begin.block) {
            // `Iterator::max` takes a row's first element apart. Only the loop over the rows repeats that step.
            Some(begin) if begin == node.block && level == Level::Columns => Set::new(),
            begin => body.control.cycle(node.block, begin),
        };
        Self {
            level,
            is_own: node.constant(1) != 0,
            steps: vec![step],
            is_regular: begin.is_some()
                && !blocks.is_empty()
                && with_token(Marker::HasNext).count() == 1,
            blocks,
            early_exits: Vec::new(),
            carried: Vec::new(),
            indices: with_token(Marker::Index).collect(),
            by_element: Set::new(),
        }
    }

    /// Whether two walks take their steps in turn, as `Iterator::zip` has them do. They then stay at one index.
    fn is_in_step(&self, body: &Body<'_>, other: &Self) -> bool {
        let [own, others] = [self, other].map(|walk| walk.head(body));
        let repeats_alone = |step: usize, other: usize| {
            let is_barred = |block| block == other || !self.blocks.contains(&block);
            body.control.after(step, is_barred).contains(&step)
        };
        (self.is_regular
            && other.is_regular
            && self.level == other.level
            && self.blocks == other.blocks)
            && !repeats_alone(own, others)
            && !repeats_alone(others, own)
    }

    fn find_state(&mut self, body: &Body<'_>, memory: &Memory, graph: &Dependence) {
        let is_inside = |at: usize| self.blocks.contains(&body.nodes[at].block);
        let leaves = |&block: &usize| {
            body.control.successors[block]
                .iter()
                .any(|next| !self.blocks.contains(next))
                && !body
                    .condition(block)
                    .is_some_and(|at| self.steps.contains(&at))
        };
        let early_exits = self
            .blocks
            .iter()
            .copied()
            .filter(leaves)
            .map(|block| body.terminator(block));

        let is_at_head = |&at: &usize| {
            is_inside(at)
                && body
                    .control
                    .dominates(body.nodes[at].block, self.head(body))
        };
        let phis = body
            .find(|node| node.action == Action::Plain(Flow::Phi))
            .filter(is_at_head);
        // What is in an `Option` that starts as `None` is not set before the loop, but is read after it.
        let is_read_later = |phi: usize| {
            let mut users = graph.users(phi).filter(|&at| at < body.nodes.len());
            users.any(|at| !is_inside(at) && body.nodes[at].action != Action::Plain(Flow::Phi))
        };
        let phis = phis.filter(|&at| self.is_set_before(body, at) || is_read_later(at));
        // Rust has a variable set before it is used, so one that is declared outside is also written there.
        let written = |inside: bool| {
            let nodes = (0..body.nodes.len()).filter(|&at| is_inside(at) == inside);
            Set::from_iter(nodes.flat_map(|at| &memory.writes[at]).copied())
        };
        let objects = (&written(true) & &written(false)).into_iter();
        let variables =
            objects.filter(|&object| !matches!(body.nodes[object].action, Action::Marker(_)));
        let carried = phis.chain(variables.map(|object| graph.contents(object)));
        (self.early_exits, self.carried) = (early_exits.collect(), carried.collect());
    }

    /// Whether a `phi` at its head can have a value from before the loop. One that cannot stands for a
    /// variable of the loop's body that some paths leave unset, such as what is in an `Option`.
    fn is_set_before(&self, body: &Body<'_>, phi: usize) -> bool {
        let is_phi = |&at: &usize| body.nodes[at].action == Action::Plain(Flow::Phi);
        let is_outside = |&at: &usize| !self.blocks.contains(&body.nodes[at].block);
        let web = closure([phi], |at| {
            body.nodes[at].inputs().filter(is_phi).filter(is_outside)
        });
        web.into_iter().any(|at| {
            let node = &body.nodes[at];
            let mut entering = (body.incoming(at).enumerate())
                .filter(|(_, from)| from.is_some_and(|from| !self.blocks.contains(&from)));
            entering.any(|(position, _)| match node.operand(position) {
                Some(value) => is_outside(&value) && !is_phi(&value),
                None => !node.instruction.inputs()[position].is_undefined(),
            })
        })
    }

    /// The block of its first step.
    pub fn head(&self, body: &Body<'_>) -> usize {
        body.nodes[self.steps[0]].block
    }

    /// Whether all threads of a team, or of a block, run each of its iterations.
    pub fn is_collective(&self) -> bool {
        matches!(self.level, Level::Rows | Level::Tiles)
    }

    /// Whether a node combines threads that all have the same part of it. A team's threads have the same
    /// rows, so combining theirs makes nothing whole.
    pub fn is_common_to(&self, node: &Node<'_>) -> bool {
        self.is_collective() && node.group() == Some(Group::Team)
    }

    pub fn nodes<'a>(&'a self, body: &'a Body<'_>) -> impl Iterator<Item = usize> + 'a {
        self.blocks
            .iter()
            .flat_map(|&block| body.blocks[block].clone())
    }
}
