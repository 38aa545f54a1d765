//! Graphs that can be launched and changed.

use super::work::{copy, host, with_kernel};
use super::{Graph, Node, Placed, Work};
use crate::context::{Owned, Shared};
use crate::table::Table;
use crate::{Result, Stream};

/// A graph that can be launched. If it is dropped, its launches still run.
pub struct Executable {
    raw: Placed,
    _source: Graph,
}

impl Graph {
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
            owned: owned.belonging_to(self.0.owned.green.as_ref()),
            has_conditionals: self.0.has_conditionals,
        };
        Ok(Executable { raw, _source: self })
    }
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
                        self.raw.is_green().then_some(context),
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
