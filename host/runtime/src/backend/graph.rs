//! Graphs, as they are built.

use warpsmith_driver::{self as driver, sys};
use warpsmith_emulator::{self as emulator, Conditional};

use super::{Device, Partition, Work, mismatch, partition};
use crate::{MemoryKind, Result, confined};

pub enum Graph {
    Gpu(driver::Graph),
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

    /// Whether a conditional node with an empty body ends. The driver that added switches mended that.
    pub fn ends_empty_bodies(&self) -> bool {
        self.has_switches()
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
}
