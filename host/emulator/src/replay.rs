//! One launch of a graph: which nodes have started, and which runs next.

use std::sync::Arc;

use crate::graph::{Conditional, Graph, Shape, Task};
use crate::machine::Grid;
use crate::memory::Port;
use crate::work::{Marker, Work, WorkerContext};
use crate::{AccessKind, Fault};

pub struct Replay {
    shape: Arc<Shape>,
    steps: Vec<Step>,
    progress: Vec<Progress>,
    /// For each scope, the nodes that have not finished.
    unfinished: Vec<usize>,
    active: Vec<(usize, Phase)>,
}

/// What a node still waits for.
#[derive(Clone, Default)]
struct Progress {
    /// The edges that keep it from starting.
    waiting: usize,
    /// The nodes before its programmatic edges that have not finished.
    prerequisites: usize,
    has_allowed_dependents: bool,
}

/// A node's task, with its event resolved. It holds no event, since that would hold the worker.
type Step = Task<Marker>;

enum Phase {
    Working(Work),
    /// Its own work is done, and a body may be next.
    Entering,
    /// A body has finished.
    Returning,
}

impl Replay {
    /// Records the graph's events, and binds its waits.
    pub fn new(graph: &Graph) -> Self {
        let steps = graph.tasks.iter().map(|(task, is_enabled)| match &**task {
            _ if !is_enabled => Step::Empty,
            Task::Empty => Step::Empty,
            Task::Launch(function, launch, params) => {
                Step::Launch(function.clone(), *launch, params.clone())
            }
            &Task::Copy { to, from, bytes } => Step::Copy { to, from, bytes },
            Task::Call(call) => Step::Call(Arc::clone(call)),
            Task::Record(event) => Step::Record(event.renew()),
            Task::Wait(event) => event.marker().map_or(Step::Empty, Step::Wait),
        });
        let mut replay = Self {
            steps: steps.collect(),
            progress: vec![Progress::default(); graph.shape.nodes.len()],
            unfinished: vec![0; graph.shape.scopes.len()],
            active: Vec::new(),
            shape: Arc::clone(&graph.shape),
        };
        replay.enter(&graph.shape, 0);
        replay
    }

    pub fn is_runnable(&self) -> bool {
        self.active.is_empty() || self.active.iter().any(|(_, phase)| phase.is_runnable())
    }

    /// Gives a node that the seed picks one slice, and returns whether the graph has finished.
    pub fn advance(&mut self, worker: &mut WorkerContext<'_>) -> Result<bool, Fault> {
        let (count, shape) = (self.active.len(), Arc::clone(&self.shape));
        let first = worker.random.below(count);
        let mut order = (first..count).chain(0..first);
        if let Some(pick) = order.find(|&pick| self.active[pick].1.is_runnable()) {
            let (node, phase) = self.active.swap_remove(pick);
            let is_returning = matches!(phase, Phase::Returning);
            let rest = match phase {
                Phase::Working(work) => work.advance(worker)?,
                _ => None,
            };
            if let Some(rest) = rest {
                if matches!(&rest, Work::Launch(grid) if grid.allows_dependents()) {
                    self.allow_dependents(&shape, node);
                }
                self.active.push((node, Phase::Working(rest)));
            } else if let Some(body) = next_body(&shape, node, is_returning, worker)? {
                self.enter(&shape, body);
            } else {
                self.finish(&shape, node);
            }
        }
        Ok(self.active.is_empty())
    }

    fn enter(&mut self, shape: &Shape, scope: usize) {
        let nodes = &shape.scopes[scope].1;
        self.unfinished[scope] = nodes.len();
        for &node in nodes {
            self.progress[node] = Progress {
                waiting: shape.nodes[node].dependencies,
                prerequisites: shape.nodes[node].prerequisites,
                has_allowed_dependents: false,
            };
            self.start_if_ready(node);
        }
        self.leave_if_done(shape, scope);
    }

    fn finish(&mut self, shape: &Shape, node: usize) {
        let place = &shape.nodes[node];
        for &next in &place.early_dependents {
            self.progress[next].prerequisites -= 1;
            if self.progress[next].prerequisites == 0
                && let Some((_, Phase::Working(Work::Launch(grid)))) =
                    self.active.iter_mut().find(|(active, _)| *active == next)
            {
                grid.release();
            }
        }
        self.allow_dependents(shape, node);
        self.pass_edges(&place.dependents);
        self.unfinished[place.scope] -= 1;
        self.leave_if_done(shape, place.scope);
    }

    fn allow_dependents(&mut self, shape: &Shape, node: usize) {
        if !std::mem::replace(&mut self.progress[node].has_allowed_dependents, true) {
            self.pass_edges(&shape.nodes[node].early_dependents);
        }
    }

    fn pass_edges(&mut self, to: &[usize]) {
        for &next in to {
            self.progress[next].waiting -= 1;
            self.start_if_ready(next);
        }
    }

    fn leave_if_done(&mut self, shape: &Shape, scope: usize) {
        if let (0, Some(parent)) = (self.unfinished[scope], shape.scopes[scope].0) {
            self.active.push((parent, Phase::Returning));
        }
    }

    fn start_if_ready(&mut self, node: usize) {
        if self.progress[node].waiting > 0 {
            return;
        }
        let work = match &self.steps[node] {
            Step::Empty => return self.active.push((node, Phase::Entering)),
            Step::Launch(function, launch, params) => {
                let mut grid = Grid::new(function.clone(), *launch, params, self.shape.sms.clone());
                let has_dependents = !self.shape.nodes[node].early_dependents.is_empty();
                grid.link(self.progress[node].prerequisites > 0, has_dependents);
                Work::Launch(Box::new(grid))
            }
            &Step::Copy { to, from, bytes } => Work::copy(to, from, bytes),
            Step::Call(call) => {
                let call = Arc::clone(call);
                Work::Call(Box::new(move |_| call()))
            }
            Step::Record(marker) => Work::Record(marker.clone()),
            Step::Wait(marker) => Work::Wait(marker.clone()),
        };
        self.active.push((node, Phase::Working(work)));
    }
}

impl Phase {
    fn is_runnable(&self) -> bool {
        !matches!(self, Self::Working(work) if !work.is_runnable())
    }
}

fn next_body(
    shape: &Shape,
    node: usize,
    is_returning: bool,
    worker: &WorkerContext<'_>,
) -> Result<Option<usize>, Fault> {
    let place = &shape.nodes[node];
    let index = match place.conditional {
        Some((kind, address)) if kind == Conditional::While || !is_returning => {
            let mut port = Port::new(worker.memory);
            let value = port.global(AccessKind::Read, address, 4)?.load(0, 4);
            match kind {
                Conditional::Switch => value as usize,
                Conditional::If | Conditional::While => usize::from(value == 0),
            }
        }
        _ if is_returning => return Ok(None),
        _ => 0,
    };
    Ok(place.bodies.get(index).copied())
}
