//! Graphs, and how nodes are added to them.
//!
//! The driver does not lock these objects, so every call on one takes `&mut`.

mod capture;
mod executable;
mod placed;
mod work;

use std::ptr::null;
use std::sync::Arc;

pub use self::executable::Executable;
use self::placed::Placed;
pub use self::work::{HostFn, Work};
use self::work::{copy, host, with_kernel};
use crate::context::{Owned, Shared};
use crate::sys::{self, Handle};
use crate::table::Table;
use crate::{Context, GreenContext, Result};

/// A graph. It keeps nothing alive that its nodes use.
pub struct Graph(Placed);

/// Where nodes go: a [`Graph`] itself, a child graph in it, or a conditional node's body.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Scope(Shared);

/// A node. It dies with its [`Graph`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Node(Shared);

impl Graph {
    /// A graph with no nodes. Given a green context, they run there, whichever stream launches them.
    pub fn new(context: &Arc<Context>, green: Option<&Arc<GreenContext>>) -> Result<Self> {
        // SAFETY: the call only writes its output.
        unsafe {
            Owned::new(
                context,
                |table, graph| table.cuGraphCreate(graph, 0),
                Table::cuGraphDestroy,
            )
        }
        .map(|owned| Self(Placed::new(owned, green)))
    }

    /// The graph itself, as a place for nodes.
    pub fn root(&self) -> Scope {
        Scope(Shared(self.0.raw()))
    }

    /// Adds a node.
    ///
    /// # Safety
    ///
    /// The scope must be this graph's, and `after` must be distinct nodes of that scope.
    pub unsafe fn add(&mut self, scope: Scope, after: &[Node], work: Work<'_>) -> Result<Node> {
        let (graph, (after, count)) = (scope.0.0, list(after));
        // SAFETY: the handles are alive, and the driver copies what the pointers refer to.
        let node = self.0.get(|table, context, node| unsafe {
            match work {
                Work::Empty => table.cuGraphAddEmptyNode(node, graph, after, count),
                Work::Kernel(launch) => {
                    with_kernel(launch, self.0.is_green().then_some(context), |params| {
                        table.cuGraphAddKernelNode(node, graph, after, count, params)
                    })
                }
                Work::Copy { to, from, bytes } => {
                    let params = copy(to, from, bytes);
                    table.cuGraphAddMemcpyNode(node, graph, after, count, &params, context)
                }
                Work::Host(call) => {
                    table.cuGraphAddHostNode(node, graph, after, count, &host(call))
                }
                Work::Record(event) => {
                    table.cuGraphAddEventRecordNode(node, graph, after, count, event.raw())
                }
                Work::Wait(event) => {
                    table.cuGraphAddEventWaitNode(node, graph, after, count, event.raw())
                }
                Work::Child(child) => {
                    table.cuGraphAddChildGraphNode(node, graph, after, count, child.0.raw())
                }
            }
        })?;
        Ok(Node(Shared(node)))
    }

    /// Adds an edge with which `then` may be launched once `first` allows it, and must wait for
    /// `first` itself, with `griddepcontrol.wait`.
    ///
    /// # Safety
    ///
    /// The scope must be this graph's, and the nodes kernels of that scope with no edge between them.
    pub unsafe fn add_programmatic_edge(
        &mut self,
        scope: Scope,
        first: Node,
        then: Node,
    ) -> Result<()> {
        let edge = sys::EdgeData {
            from_port: sys::GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
            kind: sys::GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
            ..Default::default()
        };
        // SAFETY: the handles are alive, and each list has one item.
        self.0.with(|table, _, _| unsafe {
            table.cuGraphAddDependencies(scope.0.0, &first.0.0, &then.0.0, &edge, 1)
        })
    }

    /// Adds a child graph that is still to be filled.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add).
    pub unsafe fn add_child(&mut self, scope: Scope, after: &[Node]) -> Result<(Node, Scope)> {
        let empty = &mut Self::new(&self.0.owned.context, None)?;
        // SAFETY: passed on from the caller. The second call only writes its output.
        unsafe {
            let node = self.add(scope, after, Work::Child(empty))?;
            let child =
                (self.0).get(|table, _, to| table.cuGraphChildGraphNodeGetGraph(node.0.0, to))?;
            Ok((node, Scope(Shared(child))))
        }
    }

    /// Whether it has a conditional node. Destroying its executable then waits for running kernels.
    pub fn has_conditionals(&self) -> bool {
        self.0.has_conditionals
    }

    /// The handle through which a kernel decides one conditional node.
    ///
    /// # Safety
    ///
    /// The scope must be this graph's.
    pub unsafe fn add_condition(&mut self, scope: Scope) -> Result<u64> {
        // SAFETY: the handles are alive, and the call only writes its output.
        self.0.get(|table, context, handle| unsafe {
            table.cuGraphConditionalHandleCreate(handle, scope.0.0, context, 0, 0)
        })
    }

    /// Adds a node of a `GRAPH_COND_TYPE_`, with bodies that are still to be filled.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add). The condition must be new, and of that scope.
    pub unsafe fn add_conditional(
        &mut self,
        scope: Scope,
        after: &[Node],
        condition: u64,
        (kind, size): (u32, u32),
    ) -> Result<(Node, Vec<Scope>)> {
        let (after, count) = list(after);
        self.0.has_conditionals = true;
        let mut params = sys::ConditionalNodeParams {
            node_type: sys::GRAPH_NODE_TYPE_CONDITIONAL,
            handle: condition,
            kind,
            size,
            ..Default::default()
        };
        // SAFETY: the handles are alive. On success the driver points to `size` graphs of its own.
        unsafe {
            let node = self.0.get(|table, context, node| {
                params.context = context;
                table.cuGraphAddNode(node, scope.0.0, after, null(), count, &mut params)
            })?;
            let bodies = std::slice::from_raw_parts(params.bodies.cast::<Scope>(), size as usize);
            Ok((Node(Shared(node)), bodies.to_vec()))
        }
    }
}

/// The driver wants null for no nodes.
fn list(nodes: &[Node]) -> (*const Handle, usize) {
    match nodes {
        [] => (null(), 0),
        _ => (nodes.as_ptr().cast(), nodes.len()),
    }
}
