//! Other libraries' calls, as a graph.

use std::ptr::null_mut;
use std::sync::Arc;

use super::{Graph, Placed};
use crate::context::Owned;
use crate::sys::{self, Handle};
use crate::table::{Table, output};
use crate::{Context, GreenContext, Result, Stream};

impl Graph {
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
        // The foreign calls, too, need the context to be current, and a green one to be locked.
        stream.own.with(|table, _| {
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
}
