//! Other libraries' calls, as a graph.

use std::ffi::c_void;
use std::sync::Mutex;

use warpsmith_driver::{self as driver, sys};

use super::{Device, Partition, partition};
use crate::Result;
use crate::confined::{self, Deferred};
use crate::stall::Stall;

pub struct Captured {
    pub(super) graph: Mutex<Deferred<driver::Graph>>,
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
