//! Other libraries' calls, as a graph.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::Arc;

use super::Graph;
use crate::sys::{self, Handle};
use crate::table::output;
use crate::{Context, GreenContext, Result, Stream};

impl Graph {
    /// Captures what `calls` puts in a new stream, whose `CUstream` it is given. Meanwhile the
    /// driver refuses this thread's calls that could not be replayed.
    pub fn capture<T>(
        context: &Arc<Context>,
        green: Option<&Arc<GreenContext>>,
        calls: impl FnOnce(Handle) -> T,
    ) -> Result<(Result<Self>, T)> {
        let stream = Stream::new(context, green, 0)?;
        // The foreign calls, too, need the context to be current, and a green one to be locked.
        let (graph, outcome) = stream.own.with(|table, stream| {
            let mode = sys::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
            // SAFETY: the stream is alive, and no one else has it.
            unsafe { table.cuStreamBeginCapture(stream, mode)? };
            // The capture must end even if `calls` panics.
            let outcome = catch_unwind(AssertUnwindSafe(|| calls(stream)));
            // SAFETY: this thread began the capture, and the call only writes a graph's handle.
            let graph =
                unsafe { Self::made_by(context, green, |to| table.cuStreamEndCapture(stream, to)) };
            Ok((graph, outcome))
        })?;
        Ok((graph, outcome.unwrap_or_else(|panic| resume_unwind(panic))))
    }

    /// The `CU_GRAPH_NODE_TYPE_` value of each node, and of each in its child graphs.
    pub fn node_types(&mut self) -> Result<Vec<u32>> {
        let (mut types, mut graphs) = (Vec::new(), vec![self.owned.raw()]);
        // SAFETY: the graph owns all these handles, and the driver writes no more nodes than counted.
        self.owned.with(|table, _| unsafe {
            while let Some(graph) = graphs.pop() {
                let mut count = output(|count| table.cuGraphGetNodes(graph, null_mut(), count))?;
                let mut nodes = vec![null_mut(); count];
                if count > 0 {
                    table.cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)?;
                }
                for node in nodes {
                    let kind = output(|kind| table.cuGraphNodeGetType(node, kind))?;
                    if kind == sys::CU_GRAPH_NODE_TYPE_GRAPH {
                        graphs.push(output(|to| table.cuGraphChildGraphNodeGetGraph(node, to))?);
                    }
                    types.push(kind);
                }
            }
            Ok(types)
        })
    }
}
