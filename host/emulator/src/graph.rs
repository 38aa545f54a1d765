//! Graphs: work with dependencies, described once and launched many times.

use std::ops::Range;
use std::sync::Arc;

use crate::worker::Worker;
use crate::{Allocation, Event, Fault, Function, LaunchConfig, OutOfMemory};

/// A graph, which can be launched as it is. A change reaches later launches only.
///
/// Two launches of it are ordered only by their streams. Its methods panic if they are given
/// another graph's scope, node or condition.
pub struct Graph {
    worker: Arc<Worker>,
    pub(crate) shape: Arc<Shape>,
    /// What each node does, and whether it is enabled.
    pub(crate) tasks: Vec<(Arc<Task>, bool)>,
}

/// Where nodes go: the graph itself, a child graph, or a conditional node's body.
type Scope = usize;

/// A node of a [`Graph`], by its place among them.
type Node = usize;

/// What a node does. In a launch of the graph, `E` is the point that an event stands for.
#[allow(missing_docs, reason = "each is as in a stream")]
pub enum Task<E = Event> {
    Empty,
    Launch(Function, LaunchConfig, Vec<u8>),
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    Call(Arc<dyn Fn() + Send + Sync>),
    /// The event stands for this node from the graph's launch on.
    Record(E),
    /// It waits for what the event stands for when the graph is launched, which may be nothing.
    Wait(E),
}

/// How a conditional node chooses among its bodies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conditional {
    /// The first if the condition is not zero, and otherwise the second, if there is one.
    If,
    /// The only one, for as long as the condition is not zero.
    While,
    /// The one that the condition numbers, if there is one.
    Switch,
}

#[derive(Clone, Default)]
pub(crate) struct Shape {
    pub nodes: Vec<Place>,
    /// The node that each scope is inside, and the nodes that it holds.
    pub scopes: Vec<(Option<usize>, Vec<usize>)>,
    /// The multiprocessors that its kernels run on.
    pub sms: Range<u32>,
    conditions: Vec<Arc<Allocation>>,
}

#[derive(Clone, Default)]
pub(crate) struct Place {
    pub scope: usize,
    /// The edges that lead to it, and how many of those are programmatic.
    pub dependencies: usize,
    pub prerequisites: usize,
    /// The nodes behind its default edges, and those behind its programmatic ones.
    pub dependents: Vec<usize>,
    pub early_dependents: Vec<usize>,
    pub bodies: Vec<usize>,
    /// With the address of the condition.
    pub conditional: Option<(Conditional, u64)>,
}

impl Graph {
    pub(crate) fn new(worker: Arc<Worker>, sms: Range<u32>) -> Self {
        let shape = Shape {
            scopes: vec![(None, Vec::new())],
            sms,
            ..Shape::default()
        };
        Self {
            worker,
            shape: Arc::new(shape),
            tasks: Vec::new(),
        }
    }

    /// The graph itself, as a place for nodes.
    pub fn root(&self) -> Scope {
        0
    }

    /// Adds a node, which follows others of its scope.
    pub fn add(&mut self, scope: Scope, after: &[Node], task: Task) -> Result<Node, Fault> {
        self.check(&task)?;
        let (shape, node) = (Arc::make_mut(&mut self.shape), self.tasks.len());
        for &before in after {
            assert_eq!(shape.nodes[before].scope, scope, "an edge leaves its scope");
            shape.nodes[before].dependents.push(node);
        }
        shape.scopes[scope].1.push(node);
        shape.nodes.push(Place {
            scope,
            dependencies: after.len(),
            ..Place::default()
        });
        self.tasks.push((Arc::new(task), true));
        Ok(node)
    }

    /// Adds an edge between two launches of one scope. `then` may start once each block of `first`
    /// has run `griddepcontrol.launch_dependents` or ended, and only `griddepcontrol.wait` holds it
    /// back further. So if it is disabled, what follows it may overtake `first`.
    pub fn add_programmatic_edge(&mut self, first: Node, then: Node) {
        let shape = Arc::make_mut(&mut self.shape);
        let is_launch = |node: usize| matches!(*self.tasks[node].0, Task::Launch(..));
        assert!(
            first < then
                && shape.nodes[first].scope == shape.nodes[then].scope
                && is_launch(first)
                && is_launch(then),
            "a programmatic edge goes from a launch to a later one of its scope"
        );
        shape.nodes[first].early_dependents.push(then);
        shape.nodes[then].dependencies += 1;
        shape.nodes[then].prerequisites += 1;
    }

    /// Adds a child graph that is still to be filled.
    pub fn add_child(&mut self, scope: Scope, after: &[Node]) -> Result<(Node, Scope), Fault> {
        let node = self.add(scope, after, Task::Empty)?;
        Ok((node, self.add_body(node)))
    }

    /// A condition. It is the address of a `u32`, which a kernel stores to.
    pub fn add_condition(&mut self) -> Result<u64, OutOfMemory> {
        let word = self.worker.memory.alloc(size_of::<u32>())?;
        let address = word.address();
        (Arc::make_mut(&mut self.shape).conditions).push(Arc::new(word));
        Ok(address)
    }

    /// Adds a conditional node, with bodies that are still to be filled.
    pub fn add_conditional(
        &mut self,
        scope: Scope,
        after: &[Node],
        condition: u64,
        (kind, bodies): (Conditional, u32),
    ) -> Result<(Node, Vec<Scope>), Fault> {
        let node = self.add(scope, after, Task::Empty)?;
        Arc::make_mut(&mut self.shape).nodes[node].conditional = Some((kind, condition));
        Ok((node, (0..bodies).map(|_| self.add_body(node)).collect()))
    }

    fn add_body(&mut self, node: Node) -> Scope {
        let shape = Arc::make_mut(&mut self.shape);
        shape.nodes[node].bodies.push(shape.scopes.len());
        shape.scopes.push((Some(node), Vec::new()));
        shape.scopes.len() - 1
    }

    /// Changes what a node does.
    pub fn set(&mut self, node: Node, task: Task) -> Result<(), Fault> {
        self.check(&task)?;
        self.tasks[node].0 = Arc::new(task);
        Ok(())
    }

    /// Has a node do its task, or nothing.
    pub fn enable(&mut self, node: Node, is_enabled: bool) {
        self.tasks[node].1 = is_enabled;
    }

    fn check(&self, task: &Task) -> Result<(), Fault> {
        if let Task::Launch(function, launch, params) = task {
            function.check(*launch, params, &self.worker.memory, &self.shape.sms)?;
        }
        self.worker.healthy()
    }
}
