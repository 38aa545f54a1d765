//! Graphs, their nodes, and their executables.
//!
//! The driver does not lock these objects, so every call on one takes `&mut`.

use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};
use std::sync::Arc;

use crate::context::{Owned, Shared};
use crate::module::Packed;
use crate::placed::Placed;
use crate::sys::{self, Handle};
use crate::table::{Table, output};
use crate::{Context, Event, GreenContext, Launch, Result, Stream};

/// What a host node calls, on a thread of the driver's. It must not call CUDA, or panic.
pub type HostFn = Box<dyn Fn() + Send + Sync>;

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

/// What a node does.
#[allow(missing_docs, reason = "each is the driver's node of that name")]
pub enum Work<'a> {
    Empty,
    Kernel(Launch<'a>),
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    /// The node keeps this address.
    Host(&'a HostFn),
    Record(&'a Event),
    Wait(&'a Event),
    /// The node takes a copy.
    Child(&'a mut Graph),
}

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

    /// Captures what `calls` puts in a new stream, whose `CUstream` it is given. Meanwhile the
    /// driver refuses this thread's calls that could not be replayed.
    pub fn capture<T>(
        context: &Arc<Context>,
        green: Option<&Arc<GreenContext>>,
        calls: impl FnOnce(Handle) -> T,
    ) -> Result<(Result<Self>, T)> {
        /// Ends the capture, also if `calls` panics.
        struct Capturing<'a>(&'a Arc<Context>, &'a Stream);

        impl Capturing<'_> {
            fn end(&self) -> Result<Owned> {
                let end = |table: &Table, graph| {
                    // SAFETY: this thread began the capture, and the call only writes its output.
                    unsafe { table.cuStreamEndCapture(self.1.raw(), graph) }
                };
                // SAFETY: the handle is a graph's.
                unsafe { Owned::new(self.0, end, Table::cuGraphDestroy) }
            }
        }

        impl Drop for Capturing<'_> {
            fn drop(&mut self) {
                _ = self.end();
            }
        }

        let stream = Stream::new(context, green, 0)?;
        // The foreign calls, too, need the context to be current.
        context.with(|table| {
            let mode = sys::STREAM_CAPTURE_MODE_THREAD_LOCAL;
            // SAFETY: the stream is alive, and no one else has it.
            unsafe { table.cuStreamBeginCapture(stream.raw(), mode)? };
            let capturing = Capturing(context, &stream);
            let value = calls(stream.raw());
            let ended = std::mem::ManuallyDrop::new(capturing).end();
            Ok((ended.map(|owned| Self(Placed::new(owned, green))), value))
        })
    }

    /// The `GRAPH_NODE_TYPE_` value of each node, and of each in its child graphs.
    pub fn node_types(&mut self) -> Result<Vec<u32>> {
        let (mut types, mut graphs) = (Vec::new(), vec![self.0.raw()]);
        // SAFETY: the graph owns all these handles, and the driver writes no more nodes than counted.
        self.0.owned.with(|table, _| unsafe {
            while let Some(graph) = graphs.pop() {
                let mut count = output(|count| table.cuGraphGetNodes(graph, null_mut(), count))?;
                let mut nodes = vec![null_mut(); count];
                if count > 0 {
                    table.cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)?;
                }
                for node in nodes {
                    let kind = output(|kind| table.cuGraphNodeGetType(node, kind))?;
                    if kind == sys::GRAPH_NODE_TYPE_GRAPH {
                        graphs.push(output(|to| table.cuGraphChildGraphNodeGetGraph(node, to))?);
                    }
                    types.push(kind);
                }
            }
            Ok(types)
        })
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
                Work::Kernel(launch) => with_kernel(launch, |params| {
                    table.cuGraphAddKernelNode(node, graph, after, count, params)
                }),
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

    /// Makes the executable. It keeps the graph, whose handles name its nodes.
    pub fn instantiate(self) -> Result<Executable> {
        // SAFETY: the graph is alive, and the call only writes its output.
        let owned = unsafe {
            Owned::new(
                &self.0.owned.context,
                |_, executable| {
                    self.0.with(|table, graph, _| {
                        table.cuGraphInstantiateWithFlags(executable, graph, 0)
                    })
                },
                Table::cuGraphExecDestroy,
            )?
        };
        let raw = Placed {
            owned,
            green: self.0.green.clone(),
            has_conditionals: self.0.has_conditionals,
        };
        Ok(Executable { raw, _source: self })
    }
}

/// A graph that can be launched. If it is dropped, its launches still run.
pub struct Executable {
    raw: Placed,
    _source: Graph,
}

impl Executable {
    /// Changes what a node does in later launches.
    ///
    /// # Safety
    ///
    /// The node must be of the graph that was instantiated.
    #[inline(always)]
    pub unsafe fn set(&mut self, Node(Shared(node)): Node, work: Work<'_>) -> Result<()> {
        // SAFETY: the handles are alive, and the driver copies what the pointers refer to.
        self.raw.with(
            #[inline(always)]
            |table, graph, context| unsafe {
                match work {
                    Work::Empty => Ok(()),
                    Work::Kernel(launch) => with_kernel(
                        launch,
                        #[inline(always)]
                        |params| table.cuGraphExecKernelNodeSetParams(graph, node, params),
                    ),
                    Work::Copy { to, from, bytes } => {
                        let params = copy(to, from, bytes);
                        table.cuGraphExecMemcpyNodeSetParams(graph, node, &params, context)
                    }
                    Work::Host(call) => {
                        table.cuGraphExecHostNodeSetParams(graph, node, &host(call))
                    }
                    Work::Record(event) => {
                        table.cuGraphExecEventRecordNodeSetEvent(graph, node, event.raw())
                    }
                    Work::Wait(event) => {
                        table.cuGraphExecEventWaitNodeSetEvent(graph, node, event.raw())
                    }
                    Work::Child(child) => {
                        table.cuGraphExecChildGraphNodeSetParams(graph, node, child.0.raw())
                    }
                }
            },
        )
    }

    /// Has later launches run or pass over a kernel or a copy.
    ///
    /// # Safety
    ///
    /// The node must be of the graph that was instantiated.
    pub unsafe fn enable(&mut self, node: Node, is_enabled: bool) -> Result<()> {
        // SAFETY: both handles are alive.
        self.raw.with(|table, graph, _| unsafe {
            table.cuGraphNodeSetEnabled(graph, node.0.0, is_enabled.into())
        })
    }

    /// Queues the set-up that the first launch would otherwise do.
    pub fn upload(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive, and no node runs.
        self.raw
            .submit(|table, graph| unsafe { table.cuGraphUpload(graph, stream.raw()) })
    }

    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// Running every node must be sound, and all that they use must last until they have finished.
    #[inline]
    pub unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: as the caller promises.
        self.raw
            .submit(|table, graph| unsafe { table.cuGraphLaunch(graph, stream.raw()) })
    }
}

/// The driver wants null for no nodes.
fn list(nodes: &[Node]) -> (*const Handle, usize) {
    match nodes {
        [] => (null(), 0),
        _ => (nodes.as_ptr().cast(), nodes.len()),
    }
}

#[inline(always)]
fn with_kernel<T>(launch: Launch<'_>, call: impl FnOnce(&sys::KernelNodeParams) -> T) -> T {
    let mut packed = Packed::new(launch.params);
    call(&sys::KernelNodeParams {
        function: launch.function.raw(),
        grid: launch.grid,
        block: launch.block,
        shared_bytes: launch.shared_bytes,
        extra: packed.extra(),
        ..Default::default()
    })
}

fn copy(to: u64, from: u64, bytes: usize) -> sys::Memcpy3d {
    let side = |address| sys::Memcpy3dSide {
        memory_type: sys::MEMORYTYPE_UNIFIED,
        address,
        ..Default::default()
    };
    sys::Memcpy3d {
        from: side(from),
        to: side(to),
        extent: [bytes, 1, 1],
    }
}

fn host(call: &HostFn) -> sys::HostNodeParams {
    unsafe extern "C" fn enter(call: *mut c_void) {
        // SAFETY: whoever launched the graph keeps the function alive.
        unsafe { (*call.cast::<HostFn>())() }
    }
    sys::HostNodeParams {
        function: enter,
        data: from_ref(call).cast_mut().cast(),
    }
}
