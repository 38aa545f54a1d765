//! Graphs, as they are built and as they are launched.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use warpsmith_driver::{self as driver, sys};
use warpsmith_emulator::{self as emulator, Task};
pub use {driver::HostFn, emulator::Conditional};

use super::code::Handle;
use super::stream::{emulated_launch, gpu_launch};
use super::{Device, Event, Function, Partition, Stream, mismatch, partition};
use crate::confined::{self, Deferred};
use crate::stall::{Stall, Stalling};
use crate::{LaunchConfig, MemoryKind, Result, lock};

pub enum Graph {
    Gpu(driver::Graph),
    Emulator(emulator::Graph),
}

/// If it is dropped, its launches still run.
pub enum Executable {
    Gpu(Deferred<Stalling<driver::Executable>>),
    Emulator(emulator::Graph),
}

#[derive(Clone, Copy)]
pub enum Scope {
    Gpu(driver::Scope),
    Emulator(emulator::Scope),
}

#[derive(Clone, Copy)]
pub enum Node {
    Gpu(driver::Node),
    Emulator(emulator::Node),
}

/// What a node does. A graph keeps none of this alive.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Empty,
    Kernel(&'a Function, LaunchConfig, &'a [u8]),
    Copy { to: u64, from: u64, bytes: usize },
    Host(&'a Arc<HostFn>),
    Record(&'a Event),
    Wait(&'a Event),
    Captured(&'a Captured),
}

/// Foreign calls, as a graph.
pub struct Captured {
    graph: Mutex<Deferred<driver::Graph>>,
    types: Vec<u32>,
}

impl Captured {
    pub fn allocates(&self) -> bool {
        let memory = [
            sys::GRAPH_NODE_TYPE_MEM_ALLOC,
            sys::GRAPH_NODE_TYPE_MEM_FREE,
        ];
        self.types.iter().any(|kind| memory.contains(kind))
    }

    pub fn has_conditionals(&self) -> bool {
        self.types.contains(&sys::GRAPH_NODE_TYPE_CONDITIONAL)
    }

    /// Whether a conditional node's body may hold it.
    pub fn suits_a_body(&self) -> bool {
        let allowed = [
            sys::GRAPH_NODE_TYPE_KERNEL,
            sys::GRAPH_NODE_TYPE_MEMCPY,
            sys::GRAPH_NODE_TYPE_MEMSET,
            sys::GRAPH_NODE_TYPE_GRAPH,
            sys::GRAPH_NODE_TYPE_EMPTY,
        ];
        self.types.iter().all(|kind| allowed.contains(kind))
    }
}

impl Device {
    pub fn graph(&self, within: Option<&Partition>) -> Result<Graph> {
        confined::check()?;
        Ok(match self {
            Self::Gpu { context, .. } => {
                Graph::Gpu(driver::Graph::new(context, partition::green(within)?)?)
            }
            Self::Emulator(emulator) => {
                Graph::Emulator(emulator.graph_on(partition::emulated(within)?))
            }
        })
    }

    /// Whether a conditional node can have more than one body, or be a switch.
    pub fn has_switches(&self) -> bool {
        !matches!(self, Self::Gpu { context, .. } if context.version() < 12080)
    }

    /// The PTX that declares or defines `cudaGraphSetConditional`.
    pub fn set_conditional(&self) -> &'static str {
        match self {
            Self::Gpu { .. } => {
                ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);\n"
            }
            Self::Emulator(_) => {
                ".func cudaGraphSetConditional(.param .b64 handle, .param .b32 value) {
                    .reg .b64 %at;
                    .reg .b32 %value;
                    ld.param.b64 %at, [handle];
                    ld.param.b32 %value, [value];
                    st.global.u32 [%at], %value;
                    ret;
                }\n"
            }
        }
    }

    /// Captures what `calls` puts in the `CUstream` that it is given. Only a GPU has one.
    pub fn capture<T>(
        &self,
        within: Option<&Partition>,
        calls: impl FnOnce(*mut c_void) -> T,
    ) -> Result<Option<(Result<Captured>, T)>> {
        confined::check()?;
        let Self::Gpu { context, .. } = self else {
            return Ok(None);
        };
        // It makes a stream.
        let _stall = Stall::begin();
        let (graph, value) = driver::Graph::capture(context, partition::green(within)?, calls)?;
        let captured = graph.and_then(|mut graph| {
            Ok(Captured {
                types: graph.node_types()?,
                graph: Mutex::new(graph.into()),
            })
        });
        Ok(Some((captured.map_err(Into::into), value)))
    }
}

/// Calls a method that adds a node, and wraps what it returns.
macro_rules! add {
    ($graph:expr, $scope:expr, $after:expr, $variant:ident, $method:ident($($arg:expr),*)) => {{
        let Scope::$variant(scope) = $scope else { return Err(mismatch()) };
        let after = $after.iter().map(|node| match node {
            Node::$variant(node) => Ok(*node),
            _ => Err(mismatch()),
        });
        $graph.$method(scope, &after.collect::<Result<Vec<_>>>()?, $($arg),*)
    }};
}

impl Graph {
    pub fn root(&self) -> Scope {
        match self {
            Self::Gpu(graph) => Scope::Gpu(graph.root()),
            Self::Emulator(graph) => Scope::Emulator(graph.root()),
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Graph::add`].
    pub unsafe fn add(&mut self, scope: Scope, after: &[Node], work: Work<'_>) -> Result<Node> {
        match self {
            // SAFETY: passed on from the caller.
            Self::Gpu(graph) => work.on_gpu(|work| unsafe {
                Ok(Node::Gpu(add!(graph, scope, after, Gpu, add(work))?))
            }),
            Self::Emulator(graph) => {
                let task = work.emulated()?;
                Ok(Node::Emulator(add!(
                    graph,
                    scope,
                    after,
                    Emulator,
                    add(task)
                )?))
            }
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Graph::add_programmatic_edge`].
    pub unsafe fn add_programmatic_edge(
        &mut self,
        scope: Scope,
        first: Node,
        then: Node,
    ) -> Result<()> {
        match (self, scope, first, then) {
            // SAFETY: passed on from the caller.
            (Self::Gpu(graph), Scope::Gpu(scope), Node::Gpu(first), Node::Gpu(then)) => unsafe {
                graph.add_programmatic_edge(scope, first, then)?
            },
            (Self::Emulator(graph), _, Node::Emulator(first), Node::Emulator(then)) => {
                graph.add_programmatic_edge(first, then)
            }
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`driver::Graph::add`].
    pub unsafe fn add_child(&mut self, scope: Scope, after: &[Node]) -> Result<(Node, Scope)> {
        Ok(match self {
            Self::Gpu(graph) => {
                // SAFETY: passed on from the caller.
                let (node, child) = unsafe { add!(graph, scope, after, Gpu, add_child())? };
                (Node::Gpu(node), Scope::Gpu(child))
            }
            Self::Emulator(graph) => {
                let (node, child) = add!(graph, scope, after, Emulator, add_child())?;
                (Node::Emulator(node), Scope::Emulator(child))
            }
        })
    }

    /// # Safety
    ///
    /// As for [`driver::Graph::add_condition`].
    pub unsafe fn add_condition(&mut self, scope: Scope) -> Result<u64> {
        match (self, scope) {
            // SAFETY: passed on from the caller.
            (Self::Gpu(graph), Scope::Gpu(scope)) => Ok(unsafe { graph.add_condition(scope)? }),
            (Self::Emulator(graph), _) => {
                (graph.add_condition()).map_err(|_| MemoryKind::Device.exhausted::<u32>(1))
            }
            _ => Err(mismatch()),
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Graph::add_conditional`].
    pub unsafe fn add_conditional(
        &mut self,
        scope: Scope,
        after: &[Node],
        condition: u64,
        (kind, bodies): (Conditional, u32),
    ) -> Result<(Node, Vec<Scope>)> {
        Ok(match self {
            Self::Gpu(graph) => {
                let kind = match kind {
                    Conditional::If => sys::GRAPH_COND_TYPE_IF,
                    Conditional::While => sys::GRAPH_COND_TYPE_WHILE,
                    Conditional::Switch => sys::GRAPH_COND_TYPE_SWITCH,
                };
                // SAFETY: passed on from the caller.
                let (node, bodies) = unsafe {
                    add!(
                        graph,
                        scope,
                        after,
                        Gpu,
                        add_conditional(condition, (kind, bodies))
                    )?
                };
                (
                    Node::Gpu(node),
                    bodies.into_iter().map(Scope::Gpu).collect(),
                )
            }
            Self::Emulator(graph) => {
                let shape = (kind, bodies);
                let (node, bodies) = add!(
                    graph,
                    scope,
                    after,
                    Emulator,
                    add_conditional(condition, shape)
                )?;
                (
                    Node::Emulator(node),
                    bodies.into_iter().map(Scope::Emulator).collect(),
                )
            }
        })
    }

    pub fn instantiate(self) -> Result<Executable> {
        Ok(match self {
            Self::Gpu(graph) => {
                let stalls = graph.has_conditionals();
                let _stall = stalls.then(Stall::begin);
                Executable::Gpu(Stalling::new(graph.instantiate()?, stalls).into())
            }
            Self::Emulator(graph) => Executable::Emulator(graph),
        })
    }
}

impl Executable {
    /// # Safety
    ///
    /// As for [`driver::Executable::set`].
    #[inline(always)]
    pub unsafe fn set(&mut self, node: Node, work: Work<'_>) -> Result<()> {
        match (self, node) {
            (Self::Gpu(graph), Node::Gpu(node)) => {
                // SAFETY: passed on from the caller.
                work.on_gpu(
                    #[inline(always)]
                    |work| unsafe { Ok(graph.set(node, work)?) },
                )
            }
            (Self::Emulator(graph), Node::Emulator(node)) => Ok(graph.set(node, work.emulated()?)?),
            _ => Err(mismatch()),
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Executable::enable`].
    pub unsafe fn enable(&mut self, node: Node, is_enabled: bool) -> Result<()> {
        match (self, node) {
            // SAFETY: passed on from the caller.
            (Self::Gpu(graph), Node::Gpu(node)) => unsafe { graph.enable(node, is_enabled)? },
            (Self::Emulator(graph), Node::Emulator(node)) => graph.enable(node, is_enabled),
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    pub fn upload(&mut self, stream: &Stream) -> Result<()> {
        match (self, stream) {
            (Self::Gpu(graph), Stream::Gpu(stream)) => Ok(graph.upload(stream)?),
            (Self::Emulator(_), Stream::Emulator(_)) => Ok(()),
            _ => Err(mismatch()),
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Executable::launch`].
    pub unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        match (self, stream) {
            // SAFETY: passed on from the caller.
            (Self::Gpu(graph), Stream::Gpu(stream)) => unsafe { Ok(graph.launch(stream)?) },
            (Self::Emulator(graph), Stream::Emulator(stream)) => Ok(stream.replay(graph)?),
            _ => Err(mismatch()),
        }
    }
}

impl Work<'_> {
    #[inline(always)]
    fn on_gpu<T>(self, call: impl FnOnce(driver::Work<'_>) -> Result<T>) -> Result<T> {
        let mut child;
        call(match self {
            Self::Empty => driver::Work::Empty,
            Self::Kernel(
                Function {
                    handle: Handle::Gpu(function),
                    ..
                },
                config,
                params,
            ) => driver::Work::Kernel(gpu_launch(function, config, params)),
            Self::Copy { to, from, bytes } => driver::Work::Copy { to, from, bytes },
            Self::Host(call) => driver::Work::Host(call),
            Self::Record(Event::Gpu(event)) => driver::Work::Record(event),
            Self::Wait(Event::Gpu(event)) => driver::Work::Wait(event),
            Self::Captured(captured) => {
                child = lock(&captured.graph);
                driver::Work::Child(&mut child)
            }
            _ => return Err(mismatch()),
        })
    }

    #[inline(always)]
    fn emulated(self) -> Result<Task> {
        Ok(match self {
            Self::Empty => Task::Empty,
            Self::Kernel(
                Function {
                    handle: Handle::Emulator(function),
                    ..
                },
                config,
                params,
            ) => Task::Launch(function.clone(), emulated_launch(config), params.to_vec()),
            Self::Copy { to, from, bytes } => Task::Copy {
                dst: to,
                src: from,
                bytes,
            },
            Self::Host(call) => {
                // As on a GPU, keeping it alive is the runtime's job.
                let call = Arc::downgrade(call);
                Task::Call(Arc::new(move || call.upgrade().map_or((), |call| call())))
            }
            Self::Record(Event::Emulator(event)) => Task::Record(event.clone()),
            Self::Wait(Event::Emulator(event)) => Task::Wait(event.clone()),
            _ => return Err(mismatch()),
        })
    }
}
