//! Graphs, and how nodes are added to them.
//!
//! The driver does not lock these objects, so every call on one takes `&mut`.

mod capture;
mod executable;
mod work;

use std::ptr::{null, null_mut, with_exposed_provenance_mut};
use std::sync::Arc;

pub use self::executable::Executable;
pub use self::work::{HostFn, Work};
use self::work::{copy, host, with_kernel};
use crate::context::Owned;
use crate::sys::{self, Handle};
use crate::table::{Table, output};
use crate::{Context, GreenContext, Result};

/// A graph. It keeps nothing alive that its nodes use.
pub struct Graph {
    owned: Owned,
    has_conditionals: bool,
}

/// Where nodes go: a [`Graph`] itself, a child graph in it, or a conditional node's body.
/// It holds the address of the `CUgraph`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Scope(pub usize);

/// A node, by the address of its `CUgraphNode`. It dies with its [`Graph`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Node(pub usize);

impl Graph {
    /// A graph with no nodes. Given a green context, they run there, whichever stream launches them.
    pub fn new(context: &Arc<Context>, green: Option<&Arc<GreenContext>>) -> Result<Self> {
        // SAFETY: the call only writes its output.
        unsafe { Self::made_by(context, green, |to| context.gpu.table.cuGraphCreate(to, 0)) }
    }

    /// # Safety
    ///
    /// `create` must write the handle of a new graph.
    unsafe fn made_by(
        context: &Arc<Context>,
        green: Option<&Arc<GreenContext>>,
        create: impl FnOnce(*mut Handle) -> Result<()>,
    ) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let owned =
            unsafe { Owned::new(context, green, |_, to| create(to), Table::cuGraphDestroy) };
        Ok(Self {
            owned: owned?,
            has_conditionals: false,
        })
    }

    /// Returns what a call writes through the pointer. Before that it is given the nodes' context.
    fn get<T: Default>(
        &self,
        call: impl FnOnce(&Table, Handle, *mut T) -> Result<()>,
    ) -> Result<T> {
        (self.owned).placing(|table, _, context| output(|value| call(table, context, value)))
    }

    /// The graph itself, as a place for nodes.
    pub fn root(&self) -> Scope {
        Scope(self.owned.raw().expose_provenance())
    }

    /// Adds a node.
    ///
    /// # Safety
    ///
    /// The scope must be this graph's, and `after` must be distinct nodes of that scope.
    pub unsafe fn add(&mut self, scope: Scope, after: &[Node], work: Work<'_>) -> Result<Node> {
        let (graph, (after, count)) = (handle(scope.0), list(after));
        let is_green = self.owned.green.is_some();
        // SAFETY: the handles are alive, and the driver copies what the pointers refer to.
        let node = self.get(|table, context, node| unsafe {
            match work {
                Work::Empty => table.cuGraphAddEmptyNode(node, graph, after, count),
                Work::Kernel(launch) => {
                    with_kernel(launch, is_green.then_some(context), |params| {
                        table.cuGraphAddKernelNode(node, graph, after, count, params)
                    })?;
                    crate::launch::attributes(launch.config).try_for_each(|attribute| {
                        table.cuGraphKernelNodeSetAttribute(*node, attribute.id, &attribute.value)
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
                    table.cuGraphAddChildGraphNode(node, graph, after, count, child.owned.raw())
                }
            }
        })?;
        Ok(Node(node.expose_provenance()))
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
        let edge = sys::CUgraphEdgeData {
            from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
            type_: sys::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
            ..Default::default()
        };
        let [graph, first, then] = [scope.0, first.0, then.0].map(handle);
        // SAFETY: the handles are alive, and each list has one item.
        self.owned.placing(|table, _, _| unsafe {
            table.cuGraphAddDependencies(graph, &first, &then, &edge, 1)
        })
    }

    /// Adds a child graph that is still to be filled.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add).
    pub unsafe fn add_child(&mut self, scope: Scope, after: &[Node]) -> Result<(Node, Scope)> {
        let empty = &mut Self::new(&self.owned.context, None)?;
        // SAFETY: passed on from the caller. The second call only writes its output.
        unsafe {
            let node = self.add(scope, after, Work::Child(empty))?;
            let child =
                self.get(|table, _, to| table.cuGraphChildGraphNodeGetGraph(handle(node.0), to))?;
            Ok((node, Scope(child.expose_provenance())))
        }
    }

    /// Whether it has a conditional node. Destroying its executable then waits for running kernels.
    pub fn has_conditionals(&self) -> bool {
        self.has_conditionals
    }

    /// The handle through which a kernel decides one conditional node.
    ///
    /// # Safety
    ///
    /// The scope must be this graph's.
    pub unsafe fn add_condition(&mut self, scope: Scope) -> Result<u64> {
        // SAFETY: the handles are alive, and the call only writes its output.
        self.get(|table, context, to| unsafe {
            table.cuGraphConditionalHandleCreate(to, handle(scope.0), context, 0, 0)
        })
    }

    /// Adds a node of a `CU_GRAPH_COND_TYPE_`, with bodies that are still to be filled.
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
        self.has_conditionals = true;
        // The driver wants zeros in the rest of the union, so it is filled in place.
        let mut params = sys::CUgraphNodeParams {
            type_: sys::CU_GRAPH_NODE_TYPE_CONDITIONAL,
            ..Default::default()
        };
        // SAFETY: the handles are alive. On success the driver points to `size` graphs of its own.
        unsafe {
            let node = self.get(|table, context, node| {
                params.__bindgen_anon_1.conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
                    handle: condition,
                    type_: kind,
                    size,
                    phGraph_out: null_mut(),
                    ctx: context.cast(),
                };
                table.cuGraphAddNode(node, handle(scope.0), after, null(), count, &mut params)
            })?;
            let bodies = params.__bindgen_anon_1.conditional.phGraph_out;
            let bodies = std::slice::from_raw_parts(bodies.cast::<Scope>(), size as usize);
            Ok((Node(node.expose_provenance()), bodies.to_vec()))
        }
    }
}

/// The handle of a [`Node`] or a [`Scope`].
#[inline]
fn handle(address: usize) -> Handle {
    with_exposed_provenance_mut(address)
}

/// The driver wants null for no nodes.
fn list(nodes: &[Node]) -> (*const Handle, usize) {
    match nodes {
        [] => (null(), 0),
        _ => (nodes.as_ptr().cast(), nodes.len()),
    }
}
