//! Graphs that can be launched and changed.

use super::work::{copy, host, with_kernel};
use super::{Graph, Node, Work, handle};
use crate::context::Owned;
use crate::sys::Handle;
use crate::table::Table;
use crate::{Result, Stream};

/// A graph that can be launched. If it is dropped, its launches still run.
pub struct Executable {
    owned: Owned,
    source: Graph,
}

impl Graph {
    /// Makes the executable. It keeps the graph, whose handles name its nodes.
    pub fn instantiate(self) -> Result<Executable> {
        let Owned { context, green, .. } = &self.owned;
        // SAFETY: the graph is alive, and the call only writes its output.
        let owned = unsafe {
            let create = |_: &Table, to| {
                (self.owned)
                    .placing(|table, graph, _| table.cuGraphInstantiateWithFlags(to, graph, 0))
            };
            Owned::new(context, green.as_ref(), create, Table::cuGraphExecDestroy)?
        };
        Ok(Executable {
            owned,
            source: self,
        })
    }
}

impl Executable {
    /// Changes what a node does in later launches. A kernel node keeps the attributes that it was added with.
    ///
    /// # Safety
    ///
    /// The node must be of the graph that was instantiated.
    #[inline(always)]
    pub unsafe fn set(&mut self, node: Node, work: Work<'_>) -> Result<()> {
        let node = handle(node.0);
        // SAFETY: the handles are alive, and the driver copies what the pointers refer to.
        self.owned.placing(
            #[inline(always)]
            |table, graph, context| unsafe {
                match work {
                    Work::Empty => Ok(()),
                    Work::Kernel(launch) => with_kernel(
                        launch,
                        self.owned.green.is_some().then_some(context),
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
                        table.cuGraphExecChildGraphNodeSetParams(graph, node, child.owned.raw())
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
        self.owned.placing(|table, graph, _| unsafe {
            table.cuGraphNodeSetEnabled(graph, handle(node.0), is_enabled.into())
        })
    }

    /// Queues the set-up that the first launch would otherwise do.
    pub fn upload(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive, and no node runs.
        self.submit(|table, graph| unsafe { table.cuGraphUpload(graph, stream.raw()) })
    }

    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// Running every node must be sound, and all that they use must last until they have finished.
    #[inline]
    pub unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: as the caller promises.
        self.submit(|table, graph| unsafe { table.cuGraphLaunch(graph, stream.raw()) })
    }

    /// Makes a call that launches or uploads it, in a stream of its context. Only with a conditional
    /// node must that context be current.
    #[inline(always)]
    fn submit(&self, call: impl FnOnce(&Table, Handle) -> Result<()>) -> Result<()> {
        match self.source.has_conditionals {
            true => self.owned.placing(|table, graph, _| call(table, graph)),
            false => self.owned.with(call),
        }
    }
}
