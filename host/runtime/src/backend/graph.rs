//! Graphs, as they are built. On the emulator, a [`Node`] or a [`Scope`] holds the emulator's number for it.

use warpsmith_driver::{self as driver, sys};
use warpsmith_emulator::{self as emulator, Conditional};

use super::{Device, Node, Partition, Scope, Work, partition};
use crate::backend::no_cuda;
use crate::{MemoryKind, Result};

pub enum Graph {
    Gpu(driver::Graph),
    Emulator(emulator::Graph),
}

impl Device {
    pub fn graph(&self, within: Option<&Partition>) -> Result<Graph> {
        no_cuda::check()?;
        Ok(match self {
            Self::Gpu { context, .. } => {
                Graph::Gpu(driver::Graph::new(context, partition::green(within))?)
            }
            Self::Emulator(emulator) => {
                Graph::Emulator(emulator.graph_on(partition::emulated(within)))
            }
        })
    }

    /// Whether a conditional node can have more than one body, or be a switch.
    pub fn has_switches(&self) -> bool {
        !matches!(self, Self::Gpu { context, .. } if context.version() < 12080)
    }

    /// Whether a conditional node with an empty body ends. Drivers from before switches hang on
    /// one.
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

impl Graph {
    pub fn root(&self) -> Scope {
        match self {
            Self::Gpu(graph) => graph.root(),
            Self::Emulator(graph) => Scope(graph.root()),
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Graph::add`].
    pub unsafe fn add(&mut self, scope: Scope, after: &[Node], work: Work<'_>) -> Result<Node> {
        match self {
            // SAFETY: passed on from the caller.
            Self::Gpu(graph) => work.on_gpu(|work| unsafe { Ok(graph.add(scope, after, work)?) }),
            Self::Emulator(graph) => Ok(Node(graph.add(
                scope.0,
                &numbers(after),
                work.emulated()?,
            )?)),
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
        match self {
            // SAFETY: passed on from the caller.
            Self::Gpu(graph) => unsafe { graph.add_programmatic_edge(scope, first, then)? },
            Self::Emulator(graph) => graph.add_programmatic_edge(first.0, then.0),
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`driver::Graph::add`].
    pub unsafe fn add_child(&mut self, scope: Scope, after: &[Node]) -> Result<(Node, Scope)> {
        Ok(match self {
            // SAFETY: passed on from the caller.
            Self::Gpu(graph) => unsafe { graph.add_child(scope, after)? },
            Self::Emulator(graph) => {
                let (node, child) = graph.add_child(scope.0, &numbers(after))?;
                (Node(node), Scope(child))
            }
        })
    }

    /// # Safety
    ///
    /// As for [`driver::Graph::add_condition`].
    pub unsafe fn add_condition(&mut self, scope: Scope) -> Result<u64> {
        match self {
            // SAFETY: passed on from the caller.
            Self::Gpu(graph) => Ok(unsafe { graph.add_condition(scope)? }),
            Self::Emulator(graph) => {
                (graph.add_condition()).map_err(|_| MemoryKind::Device.exhausted::<u32>(1))
            }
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
                    Conditional::If => sys::CU_GRAPH_COND_TYPE_IF,
                    Conditional::While => sys::CU_GRAPH_COND_TYPE_WHILE,
                    Conditional::Switch => sys::CU_GRAPH_COND_TYPE_SWITCH,
                };
                // SAFETY: passed on from the caller.
                unsafe { graph.add_conditional(scope, after, condition, (kind, bodies))? }
            }
            Self::Emulator(graph) => {
                let (node, bodies) =
                    graph.add_conditional(scope.0, &numbers(after), condition, (kind, bodies))?;
                (Node(node), bodies.into_iter().map(Scope).collect())
            }
        })
    }
}

fn numbers(nodes: &[Node]) -> Vec<usize> {
    nodes.iter().map(|node| node.0).collect()
}
