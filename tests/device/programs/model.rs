//! What a program means: each step runs at once, on the CPU, and a graph's nodes run in order.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_fixtures::mixing::{blend, draw};

use super::doubts::{Doubts, Failure, Stain};
use super::program::{Form, Id, Kind, Node, Op, Part, SIGNALS, Step, Target, flatten, ops};

/// A stream and a time.
pub type Point = (Id, u64);

pub struct Memory {
    pub values: Vec<u32>,
    pub stains: Vec<Stain>,
    pub is_pinned: bool,
}

#[derive(Clone)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// Places among its [`ops`].
    pub disabled: BTreeSet<usize>,
    /// For each signal, the times that it had been given when this last waited for it.
    pub seen: [u64; SIGNALS],
    /// Whether a node has had other memory since the nodes were recorded.
    pub has_moved: bool,
}

impl Graph {
    pub fn new(nodes: &[Node]) -> Self {
        Self {
            nodes: nodes.to_vec(),
            disabled: BTreeSet::new(),
            seen: [0; SIGNALS],
            has_moved: false,
        }
    }

    pub fn waits_for(&self, signal: usize) -> bool {
        (self.nodes.iter()).any(|node| matches!(node, Node::Wait(own) if *own == signal))
    }

    pub fn gives(&self, signal: usize) -> bool {
        (self.nodes.iter()).any(|node| matches!(node, Node::Signal(own) if *own == signal))
    }

    pub fn op(&self, place: usize) -> Option<&Op> {
        let ops = flatten(&self.nodes)
            .into_iter()
            .filter_map(|node| match node {
                Node::Op(op) => Some(op),
                _ => None,
            });
        ops.into_iter().nth(place)
    }
}

#[derive(Default)]
pub struct Model {
    /// Dropped memory too, which a graph may still use.
    pub memory: BTreeMap<Id, Memory>,
    /// The memory that is not dropped.
    pub held: BTreeSet<Id>,
    pub streams: BTreeSet<Id>,
    pub events: BTreeMap<Id, Point>,
    pub graphs: BTreeMap<Id, Graph>,
    /// How often each has been given, and where last.
    pub signals: [(u64, Option<Point>); SIGNALS],
    /// What the callbacks of each stream and graph have logged.
    pub logs: BTreeMap<Id, Vec<u32>>,
    pub doubts: Doubts,
    /// The kinds of step and of outcome that have occurred.
    pub seen: BTreeSet<String>,
}

impl Model {
    /// Whether all that a step names exists.
    pub fn allows(&self, step: &Step) -> bool {
        let is_stream = |stream| self.streams.contains(stream);
        let is_graph = |graph| self.graphs.contains_key(graph);
        let holds = |part: &Part| self.held.contains(&part.memory);
        let holds_all = |nodes| {
            let mut uses = flatten(nodes).into_iter().flat_map(Node::uses);
            uses.all(|(part, _)| holds(part))
        };
        let op_at = |graph, place| self.graphs.get(graph)?.op(place);
        match step {
            Step::NewStream(_) | Step::NewPinned(..) | Step::Drop(_) | Step::SignalEvent(..) => {
                true
            }
            Step::NewBuffer(stream, ..)
            | Step::Call(stream, ..)
            | Step::RecordEvent(stream, _)
            | Step::Signal(stream, _)
            | Step::Synchronize(Target::Stream(stream)) => is_stream(stream),
            Step::Run(stream, op) | Step::Relay(stream, op) => {
                is_stream(stream) && op.parts().all(holds)
            }
            Step::Write(stream, part, _) | Step::Read(stream, part) => {
                is_stream(stream) && holds(part)
            }
            Step::Guard(memory, _) => self.held.contains(memory),
            Step::WaitEvent(stream, event) => is_stream(stream) && self.events.contains_key(event),
            Step::Synchronize(Target::Event(event)) => self.events.contains_key(event),
            Step::Synchronize(Target::Device) => true,
            Step::Record(_, nodes) => holds_all(nodes),
            Step::Replay(stream, graph) | Step::Upload(stream, graph) => {
                is_stream(stream) && is_graph(graph)
            }
            Step::Set(graph, place, op) => {
                op_at(graph, *place).is_some_and(|old| old.kind.is_like(op.kind))
                    && op.parts().all(holds)
            }
            Step::Enable(graph, place, _) => op_at(graph, *place).is_some(),
            Step::Update(graph, nodes, _) => is_graph(graph) && holds_all(nodes),
        }
    }

    pub fn see(&mut self, what: impl Into<String>) {
        self.seen.insert(what.into());
    }

    pub fn allocate(&mut self, id: Id, len: usize, is_pinned: bool) {
        let memory = Memory {
            values: vec![0; len],
            stains: vec![Stain::default(); len],
            is_pinned,
        };
        self.memory.insert(id, memory);
        self.held.insert(id);
    }

    pub fn whole(&self, memory: Id) -> Part {
        Part::new(memory, 0..self.memory[&memory].values.len())
    }

    pub fn values(&self, part: &Part) -> Vec<u32> {
        let all = &self.memory[&part.memory].values;
        part.places().map(|place| all[place]).collect()
    }

    pub fn store(&mut self, part: &Part, values: Vec<u32>) {
        let all = &mut self.memory.get_mut(&part.memory).unwrap().values;
        (part.places().zip(values)).for_each(|(place, value)| all[place] = value);
    }

    pub fn scramble(&mut self, part: &Part, salt: u32) {
        let mut values = self.values(part);
        scramble(&mut values, salt);
        self.store(part, values);
    }

    pub fn stains(&mut self, part: &Part) -> impl Iterator<Item = &mut Stain> {
        let all = self.memory.get_mut(&part.memory).unwrap().stains.iter_mut();
        (all.enumerate()).filter_map(|(place, stain)| part.has(place).then_some(stain))
    }

    pub fn give(&mut self, stream: Id, signal: usize) {
        self.signals[signal] = (self.signals[signal].0 + 1, Some((stream, self.doubts.now)));
    }

    /// A signal that the graph waits for, and that has not been given anew.
    pub fn stale_signal(&self, graph: Id) -> Option<usize> {
        let graph = &self.graphs[&graph];
        (0..SIGNALS).find(|&at| graph.waits_for(at) && graph.seen[at] == self.signals[at].0)
    }

    pub fn run(&mut self, stream: Id, op: &Op) {
        let failure = self.compute(op);
        let can_fail = usize::from(matches!(op.kind, Kind::Risk(_)));
        let stain = self.judge(stream, reads(op).collect(), failure, can_fail);
        if stain.is_empty() && self.stains(&op.to).any(|old| !old.is_empty()) {
            self.see("made sound again");
        }
        self.stains(&op.to).for_each(|old| *old = stain.clone());
    }

    pub fn relay(&mut self, stream: Id, copy: &Op) {
        self.run(stream, copy);
        self.scramble(&copy.to, copy.salt);
    }

    pub fn replay(&mut self, stream: Id, id: Id) {
        let graph = self.graphs.get_mut(&id).unwrap();
        for signal in 0..SIGNALS {
            if graph.waits_for(signal) {
                graph.seen[signal] = self.signals[signal].0;
            }
        }
        let mut nodes = graph.nodes.clone();
        for (place, op) in ops(&mut nodes).into_iter().enumerate() {
            if graph.disabled.contains(&place) {
                (op.kind, op.from, op.to) = (Kind::Fill, None, Part::new(op.to.memory, 0..0));
                self.seen.insert("a disabled node".into());
            }
        }
        self.run_nodes(stream, id, &nodes);
    }

    fn run_nodes(&mut self, stream: Id, graph: Id, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Op(op) => self.run(stream, op),
                Node::Relay(copy) => self.relay(stream, copy),
                Node::Call(number) => self.logs.entry(graph).or_default().push(*number),
                Node::Signal(signal) => self.give(stream, *signal),
                Node::Child(body) => self.run_nodes(stream, graph, body),
                Node::Conditional(..) => self.run_conditional(stream, node),
                Node::Join | Node::Order(..) | Node::Wait(_) => {}
            }
            self.see(format!("node {}", super::variant(node)));
        }
    }

    /// The host cannot know what ran, so all that any body writes depends on all that any reads.
    /// It may also be left as it was.
    fn run_conditional(&mut self, stream: Id, node: &Node) {
        let node = std::slice::from_ref(node);
        let (failure, all) = (self.compute_nodes(node), flatten(node));
        let can_fail = all.iter().filter(|node| match node {
            Node::Op(op) => matches!(op.kind, Kind::Risk(_)),
            _ => matches!(node, Node::Conditional(Form::While(_), ..)),
        });
        let read = all.iter().flat_map(|node| match node {
            Node::Op(op) => reads(op).collect(),
            Node::Conditional(_, condition, _) => vec![condition],
            _ => Vec::new(),
        });
        let stain = self.judge(stream, read.collect(), failure, can_fail.count());
        let uses = all.iter().flat_map(|node| node.uses());
        for (part, _) in uses.filter(|(_, writes)| *writes) {
            for old in self.stains(part) {
                *old = Stain::new(&**old | &*stain);
            }
        }
    }

    /// The stain on what some work writes.
    fn judge(
        &mut self,
        stream: Id,
        reads: Vec<&Part>,
        failure: Option<Failure>,
        can_fail: usize,
    ) -> Stain {
        let read = reads.iter().flat_map(|part| {
            let all = &self.memory[&part.memory].stains;
            part.places().map(|place| &all[place])
        });
        let stain = self.doubts.judge(stream, read, failure, can_fail);
        if failure.is_none() && self.doubts.lasts(&stain) {
            self.see("spoiled by its input");
        }
        stain
    }

    /// Changes values alone, and returns the gravest failure.
    fn compute_nodes(&mut self, nodes: &[Node]) -> Option<Failure> {
        let failures = nodes.iter().map(|node| match node {
            Node::Op(op) => self.compute(op),
            Node::Child(body) => self.compute_nodes(body),
            Node::Conditional(Form::While(bound), condition, bodies) => {
                let (mut turns, mut failures) = (0, Vec::new());
                let has_panicked = |failures: &[_]| failures.contains(&Some(Failure::Lasting));
                while turns < *bound && self.values(condition)[0] != 0 && !has_panicked(&failures) {
                    failures.push(self.compute_nodes(&bodies[0]));
                    turns += 1;
                }
                let is_stopped = self.values(condition)[0] != 0 && !has_panicked(&failures);
                self.see(match turns {
                    _ if is_stopped => "While stopped",
                    0 => "While ran no turn",
                    1 => "While ran one turn",
                    _ => "While ran several turns",
                });
                failures.push(is_stopped.then_some(Failure::Passing));
                failures.into_iter().fold(None, graver)
            }
            Node::Conditional(form, condition, bodies) => {
                let index = match (form, self.values(condition)[0]) {
                    (Form::Switch, value) => value as usize,
                    (_, value) => usize::from(value == 0),
                };
                self.see(match index {
                    _ if index >= bodies.len() => format!("{form:?} ran nothing"),
                    0 => format!("{form:?} ran its first body"),
                    _ => format!("{form:?} ran a later body"),
                });
                self.compute_nodes(bodies.get(index)?)
            }
            _ => None,
        });
        failures.fold(None, graver)
    }

    fn compute(&mut self, op: &Op) -> Option<Failure> {
        self.see(super::variant(&op.kind));
        match &op.from {
            _ if op.to.len() == 0 => self.see("an empty view"),
            Some(from) if from.memory == op.to.memory => self.see("two views of one memory"),
            _ => {}
        }
        if op.to.block.is_some() {
            self.see("wrote a block with gaps");
        }
        let from = (op.from.as_ref()).map_or(Vec::new(), |from| self.values(from));
        let (mut to, drawn) = (self.values(&op.to), |i| draw(&from, i, op.salt));
        match op.kind {
            Kind::Stir | Kind::Mix | Kind::Risk(_) => {
                (0..to.len()).for_each(|i| to[i] = blend(to[i], drawn(i)));
            }
            Kind::Spread(mask) => (0..to.len()).for_each(|i| to[i] = drawn(i) & mask),
            Kind::Total | Kind::Tally => {
                to.fill(0);
                for value in (0..from.len()).map(drawn) {
                    if let Some(bin) = (value as usize).checked_rem(to.len()) {
                        to[bin] = to[bin].wrapping_add(value);
                    }
                }
            }
            Kind::Copy => to.copy_from_slice(&from),
            Kind::Fill => to.fill(op.salt),
        }
        let last = to.len().checked_sub(1)?;
        self.store(&op.to, to);
        matches!(op.kind, Kind::Risk(mask) if drawn(last) & mask == 0).then_some(Failure::Lasting)
    }
}

fn reads(op: &Op) -> impl Iterator<Item = &Part> {
    op.from.iter().chain(op.kind.updates().then_some(&op.to))
}

fn graver(a: Option<Failure>, b: Option<Failure>) -> Option<Failure> {
    if a < b { b } else { a }
}

/// What the host does to memory.
pub fn scramble(values: &mut [u32], salt: u32) {
    for (i, value) in (0..).zip(values) {
        *value = blend(*value, salt ^ i);
    }
}
