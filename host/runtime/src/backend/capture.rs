//! Other libraries' calls, as a graph.

use std::ffi::c_void;
use std::sync::Mutex;

use warpsmith_driver::{self as driver, sys};

use super::{Device, Partition, partition};
use crate::Result;
use crate::backend::implicit_sync::ImplicitSync;
use crate::backend::no_cuda::{self, Deferred};

pub struct Captured {
    pub(super) graph: Mutex<Deferred<driver::Graph>>,
    types: Vec<u32>,
}

impl Captured {
    pub fn allocates(&self) -> bool {
        let memory = [
            sys::CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            sys::CU_GRAPH_NODE_TYPE_MEM_FREE,
        ];
        self.types.iter().any(|kind| memory.contains(kind))
    }

    pub fn has_conditionals(&self) -> bool {
        self.types.contains(&sys::CU_GRAPH_NODE_TYPE_CONDITIONAL)
    }

    /// Whether a conditional node's body may hold it.
    pub fn suits_a_body(&self) -> bool {
        let allowed = [
            sys::CU_GRAPH_NODE_TYPE_KERNEL,
            sys::CU_GRAPH_NODE_TYPE_MEMCPY,
            sys::CU_GRAPH_NODE_TYPE_MEMSET,
            sys::CU_GRAPH_NODE_TYPE_GRAPH,
            sys::CU_GRAPH_NODE_TYPE_EMPTY,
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
        no_cuda::check()?;
        let Self::Gpu { context, .. } = self else {
            return Ok(None);
        };
        // A capture makes a stream, which may wait for every kernel.
        let _sync = ImplicitSync::begin();
        let (graph, value) = driver::Graph::capture(context, partition::green(within), calls)?;
        let captured = graph.and_then(|mut graph| {
            Ok(Captured {
                types: graph.node_types()?,
                graph: Mutex::new(graph.into()),
            })
        });
        Ok(Some((captured.map_err(Into::into), value)))
    }
}
