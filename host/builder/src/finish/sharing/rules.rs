//! The rules that keep a kernel's results from depending on how its work is shared out.

use warpsmith_abi::model::{Group, Level, Marker, Operation};

use super::body::{Action, Body, Node};
use super::dependence::{By, Dependence};
use super::memory::Memory;
use super::refusal::{Outcome, Problem, refuse};
use super::walks::Walk;
use crate::finish::control::Set;
use crate::llvm::{self, Flow};

pub struct Analysis<'b, 'm> {
    pub(super) body: &'b Body<'m>,
    pub(super) memory: Memory,
    pub(super) graph: Dependence,
    pub(super) walks: Vec<Walk>,
    /// What may differ between the threads of a team, or of a block in a kernel without rows.
    pub(super) divergent: Set,
    /// What may differ between any two threads of the launch.
    varying: Set,
    /// What is computed from the index of the thread or the block.
    pub(super) named: Set,
    /// What depends on a shuffle, and so may be the same across a warp though its inputs are not.
    shuffled: Set,
}

/// Whether it gives all threads of a warp, a team or a block one result.
pub(super) fn is_combining(node: &Node<'_>) -> bool {
    matches!(
        node.action,
        Action::Marker(Marker::Combine) | Action::Vote | Action::Barrier
    )
}

impl<'b, 'm> Analysis<'b, 'm> {
    pub fn of(body: &'b Body<'m>) -> Self {
        let memory = Memory::of(body);
        let graph = Dependence::of(body, &memory);
        let walks = Walk::all(body, &memory, &graph);
        let [divergent, varying, named, shuffled] = [const { Set::new() }; 4];
        let mut this = Self {
            body,
            memory,
            graph,
            walks,
            divergent,
            varying,
            named,
            shuffled,
        };

        let threads = || body.find(|node| matches!(node.action, Action::ThreadIndex { .. }));
        let blocks = || body.find(|node| node.action == Action::BlockIndex);
        let atomics = || (0..body.nodes.len()).filter(|&at| this.atomic(at).is_some());
        let steps = |is_collective| {
            let walks = this
                .walks
                .iter()
                .filter(move |walk| walk.is_collective() == is_collective);
            walks
                .flat_map(|walk| walk.steps.iter().chain(&walk.indices))
                .copied()
        };
        // In a team's loop an atomic's result is as divergent as its inputs, or the rules refuse it.
        let tickets = atomics().filter(|&at| this.collective_around(at).is_none());
        let divergent = threads().chain(steps(false)).chain(tickets);
        let divergent = this.differing_by(divergent);
        let varying = threads()
            .chain(blocks())
            .chain(steps(false))
            .chain(steps(true))
            .chain(atomics());
        this.varying = this.graph.reach(varying, By::DataAndControl);
        this.named = this.graph.reach(threads().chain(blocks()), By::Data);
        let shuffles = body.find(|node| node.action == Action::Shuffle);
        this.shuffled = this.graph.reach(shuffles, By::Data);
        this.divergent = divergent;
        this
    }

    /// What differs between threads because these nodes do, short of where the threads combine it.
    pub(super) fn differing_by(&self, nodes: impl IntoIterator<Item = usize>) -> Set {
        let combines = |at: usize| self.is(at, is_combining);
        let mut differing = self.graph.spread(nodes, By::DataAndControl, combines);
        differing.retain(|&at| !combines(at));
        differing
    }

    /// `has_rows` says whether the kernel works by row.
    pub fn check(&self, has_rows: bool) -> Outcome {
        let teams = self
            .body
            .find(|node| node.group() == Some(Group::Team) && !has_rows);
        refuse(teams, Problem::NoTeam, None)?;
        let positions = self
            .body
            .find(|node| node.is(Marker::Position) && node.constant(1) == 0);
        for at in positions {
            let token = |at: usize| self.body.nodes[at].operand(0);
            let walk = self
                .walks
                .iter()
                .find(|walk| token(walk.steps[0]) == token(at));
            refuse([at].into_iter(), Problem::Counts, walk)?;
        }
        for walk in &self.walks {
            if !walk.is_own {
                self.check_exits(walk)?;
                self.check_counters(walk)?;
                self.check_partial_values(walk)?;
                self.check_attendance(walk)?;
            }
            self.check_repeats(walk)?;
            self.check_writer(walk)?;
        }
        for walk in self.walks.iter().filter(|walk| !walk.is_own) {
            self.check_copies(walk)?;
            self.check_group_parts(walk)?;
        }
        self.check_collectives()
    }

    /// Whether a node of the graph is an instruction that passes the test.
    pub(super) fn is(&self, at: usize, test: impl Fn(&Node<'m>) -> bool) -> bool {
        self.body.nodes.get(at).is_some_and(test)
    }

    /// Whether a node of the graph is an instruction that does this.
    pub(super) fn does(&self, at: usize, action: Action) -> bool {
        self.is(at, |node| node.action == action)
    }

    /// If it updates atomically what other threads can see: whether twice is the same as once.
    pub(super) fn atomic(&self, at: usize) -> Option<bool> {
        match self.body.nodes.get(at)?.action {
            Action::Atomic { is_idempotent } => Some(is_idempotent),
            Action::Plain(Flow::Update { is_idempotent }) if self.memory.writes[at].is_empty() => {
                Some(is_idempotent)
            }
            _ => None,
        }
    }

    /// The operation by which a reduction or an atomic combines the threads' values. A swap has none.
    pub(super) fn operation(&self, at: usize) -> Option<Operation> {
        const ATOMICS: [(&[&str], Operation); 6] = [
            (&["add", "sub"], Operation::Sum),
            (&["min", "umin"], Operation::Min),
            (&["max", "umax"], Operation::Max),
            (&["and"], Operation::And),
            (&["or"], Operation::Or),
            (&["xor"], Operation::Xor),
        ];
        let node = self.body.nodes.get(at)?;
        if node.is(Marker::Combine) {
            return Some(Operation::ALL[node.constant(3)]);
        }
        self.atomic(at)?;
        let is_named = |names: &[&str]| match node.instruction.atomic().map(|each| each.operation) {
            Some(llvm::Operation::Update(name)) => names.contains(&name),
            _ => node.has_opcode_part(names),
        };
        let mut all = ATOMICS.into_iter();
        all.find_map(|(names, operation)| is_named(names).then_some(operation))
    }

    /// Whether it writes an owned output, or hands a value to code that is checked apart from this.
    pub(super) fn is_result(&self, at: usize) -> bool {
        let is_output = |&object: &usize| self.body.nodes[object].is_output();
        (self.does(at, Action::Plain(Flow::Return)) && !self.body.is_kernel)
            || (self.memory.writes.get(at)).is_some_and(|objects| objects.iter().any(is_output))
    }

    pub(super) fn is_global_store(&self, at: usize) -> bool {
        self.does(at, Action::CooperativeStore { is_shared: false })
    }

    fn collective_around(&self, at: usize) -> Option<&Walk> {
        let block = self.body.nodes[at].block;
        (self.walks.iter()).find(|walk| walk.is_collective() && walk.blocks.contains(&block))
    }

    /// Whether a branch that differs among `threads` lets some of them miss this block, and all like it.
    fn is_skipped(
        &self,
        block: usize,
        threads: &Set,
        is_like: impl Fn(usize) -> bool,
        is_exempt: impl Fn(usize) -> bool,
    ) -> bool {
        let control = &self.body.control;
        control.is_controlled_by(block, |branch| {
            threads.contains(&self.body.terminator(branch))
                && !is_exempt(branch)
                && control
                    .after(branch, &is_like)
                    .contains(&control.join[branch])
        })
    }

    /// The part of a thread that skips a loop is never done.
    fn check_attendance(&self, walk: &Walk) -> Outcome {
        let threads = match walk.level {
            Level::Columns | Level::Places => &self.divergent,
            _ => &self.varying,
        };
        let is_like = |block| {
            (self.walks.iter())
                .any(|other| other.level == walk.level && other.head(self.body) == block)
        };
        let is_own_step = |at: usize| {
            self.walks
                .iter()
                .any(|other| other.steps.contains(&at) && !other.is_regular)
        };
        let is_exempt = |branch: usize| {
            walk.blocks.contains(&branch)
                || self.shuffled.contains(&self.body.terminator(branch))
                || self.body.condition(branch).is_some_and(is_own_step)
                || (walk.level == Level::Elements && self.body.past_the_end(branch).is_some())
        };
        let is_skipped = self.is_skipped(walk.head(self.body), threads, is_like, is_exempt);
        walk.refuse_if(is_skipped, Problem::Skipped)
    }

    /// A total or a scan needs every thread of the launch, and a team's reduction all of the team.
    fn check_collectives(&self) -> Outcome {
        let (body, buffer) = (self.body, |at| self.memory.operand(self.body, at, 0));
        let has = |block: usize, test: &dyn Fn(usize) -> bool| body.blocks[block].clone().any(test);
        let missed = body.markers(Marker::Everyone).filter(|&at| {
            let is_same = |other: usize| {
                body.nodes[other].is(Marker::Everyone) && buffer(other) == buffer(at)
            };
            self.is_skipped(
                body.nodes[at].block,
                &self.varying,
                |block| has(block, &is_same),
                |_| false,
            )
        });
        refuse(missed, Problem::MissesTotal, None)?;
        let teams = body.find(|node| node.group() == Some(Group::Team));
        let missed = teams.filter(|&at| {
            self.divergent
                .contains(&self.graph.runs(body.nodes[at].block))
        });
        refuse(missed, Problem::MissesTeam, None)
    }

    /// Whether all threads of the team do just the same here.
    fn is_uniform(&self, at: usize) -> bool {
        let node = &self.body.nodes[at];
        !node
            .inputs()
            .chain([self.graph.runs(node.block)])
            .any(|at| self.divergent.contains(&at))
    }

    /// Whether it stores to an element of a `Global` what it has computed from that same element.
    fn is_read_and_stored(&self, at: usize) -> bool {
        let address = |node: &Node<'_>| node.instruction.input_ids().pop();
        let is_read = |node: &Node<'_>| {
            node.action == Action::CooperativeLoad && address(node) == address(&self.body.nodes[at])
        };
        self.is_global_store(at)
            && (self.graph.reach(self.body.find(is_read), By::Data)).contains(&at)
    }

    /// Whether a node reads a local variable that some threads have changed under a condition.
    pub(super) fn reads_chosen_value(&self, at: usize) -> bool {
        let nodes = &self.body.nodes;
        (0..nodes.len()).any(|writer| {
            !self.memory.writes[writer].is_disjoint(&self.memory.reads[at])
                && nodes[writer].block != nodes[at].block
                && self.divergent.contains(&writer)
        })
    }

    /// What is written once for a row or a tile is done by each thread that shares it.
    fn check_repeats(&self, walk: &Walk) -> Outcome {
        if !walk.is_collective() {
            return Ok(());
        }
        let is_repeated = |&at: &usize| {
            (self.atomic(at) == Some(false) || self.is_read_and_stored(at)) && self.is_uniform(at)
        };
        walk.refuse(
            walk.nodes(self.body).filter(is_repeated),
            Problem::RepeatedAtomic,
        )?;

        // A choice that differs within the team, such as `is_leader`, can pick one thread's copy.
        let is_choice = |at| {
            self.divergent.contains(&at)
                && self.is(at, |node| {
                    matches!(node.action, Action::Plain(Flow::Phi | Flow::Select))
                })
        };
        let copies = walk
            .carried
            .iter()
            .copied()
            .filter(|at| !self.divergent.contains(at));
        let copies = self.graph.spread(copies, By::Data, |at| {
            is_choice(at) || self.is(at, is_combining)
        });
        let counts_each = |&at: &usize| {
            (self.is(at, Node::counts_each) && !self.reads_chosen_value(at)) || is_repeated(&at)
        };
        walk.refuse(copies.into_iter().filter(counts_each), Problem::RepeatedSum)
    }

    /// Only a team's first thread writes the element of a row, so one that an element picks may write nothing.
    fn check_writer(&self, walk: &Walk) -> Outcome {
        let elements = self.body.find(|node| {
            let runs = self.graph.runs(node.block);
            let is_picked = walk.blocks.contains(&node.block)
                || (walk.by_element.contains(&runs) && self.divergent.contains(&runs));
            walk.level == Level::Columns
                && node.is(Marker::Element)
                && node.level(1) == Level::Rows
                && is_picked
        });
        let is_output = |&at: &usize| !self.memory.operand(self.body, at, 0).is_empty();
        walk.refuse(elements.filter(is_output), Problem::Partial)
    }
}
