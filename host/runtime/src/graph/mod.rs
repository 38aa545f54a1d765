//! Graphs: work that is recorded once, and replayed with one call.
//!
//! The recorded nodes are the truth. Every rule is checked on them, the same on each device, and
//! the device's executable is only built from them.
//!
//! | To follow | Read |
//! |---|---|
//! | Recording | `recording` makes a `recorded` node of each prepared launch, and `edges` orders it |
//! | Instantiation | `built` makes the device's graph, with the programmatic edges of `dependents` |
//! | A replay | `replay` claims the memory in the `footprint`, and `reports` gives it room for panics |
//! | An update | `update` checks new nodes with `hazards`, and `change` puts them in |
//!
//! A change leaves some of what was worked out from the nodes stale. The next replay or upload renews it.
//!
//! | A change of | `built` | `footprint` |
//! |---|---|---|
//! | Values, a grid or a kernel | Is told | Stays |
//! | Memory, how a node can fail, or whether it is enabled | Is told | `is_released`. Renewing it clears `has_handles` |
//! | Signals or callbacks, which every `update` replaces | Is told | Is made anew, without `has_handles`. So are the `waits` |
//! | What the executable does not admit | Is made anew, with no ring | As above. Any new ring clears `has_handles` |
//! | Anything, if the driver refuses | Is dropped, unless only a `set`'s arguments differed | Stays |

mod built;
mod change;
mod dependents;
mod dot;
mod edges;
mod extent;
mod footprint;
mod handle;
mod hazards;
mod kernel;
mod nesting;
pub mod node;
mod recorded;
mod recording;
mod replay;
mod reports;
mod retire;
mod signal;
mod strided;
mod tree;
mod update;
mod upstream;
mod waits;
mod watch;

use std::fmt;
use std::sync::Arc;

use self::built::Built;
use self::footprint::Footprint;
pub use self::handle::Node;
use self::handle::Origins;
use self::recorded::Recorded;
pub use self::recording::Recording;
pub use self::signal::{Signal, TimedSignal};
pub use self::update::Update;
use self::waits::Waits;
use crate::backend::no_cuda;
use crate::device::partition;
use crate::launch::Preparer;
use crate::sync::StreamProgress;
use crate::{Device, GraphError, Partition, Result, Stream};

/// Work that is ready for [`Stream::replay`], which submits all of it with one call of the driver.
///
/// ```
/// # use warpsmith_kernels as kernels;
/// # let device = warpsmith::Device::auto()?;
/// # let stream = device.stream()?;
/// let mut data = stream.zeros::<f32>(1000)?;
/// let (mut graph, step) = device.record(|g| g.launch(kernels::increment(&mut data, 1.0)))?;
/// stream.replay(&mut graph)?;
/// graph.set(step, kernels::increment(&mut data, 2.0))?;
/// stream.replay(&mut graph)?;
/// assert_eq!(stream.download(&data)?, [3.0; 1000]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
///
/// It keeps all that its nodes use alive. If it is dropped, its replays still run.
#[doc(alias = "CUgraphExec", alias = "executable graph")]
pub struct Graph {
    /// The device's form of the nodes. There is none after a change has failed, until it is next needed.
    built: Option<Built>,
    nodes: Vec<Recorded>,
    origins: Origins,
    updated_from: Option<Origins>,
    /// What a replay claims and tracks. A change of memory releases it, until the next replay.
    footprint: Footprint,
    waits: Arc<Waits>,
    /// The stream and the submission of the last replay, which follows all others.
    last: Option<(Arc<StreamProgress>, u64)>,
    preparer: Preparer,
    partition: Option<Partition>,
    device: Device,
}

impl Recording {
    /// Makes the graph. Its kernels are already loaded.
    #[doc(alias = "cuGraphInstantiate")]
    pub fn instantiate(self) -> Result<Graph> {
        let (nodes, origins) = self.tree.flatten(self.edges.nodes);
        Ok(Graph {
            built: Some(Built::new(&self.device, &self.partition, &nodes)?),
            footprint: Footprint::of(&nodes),
            waits: Waits::default().renewed(&nodes),
            nodes,
            origins,
            updated_from: None,
            last: None,
            preparer: self.preparer,
            partition: self.partition,
            device: self.device,
        })
    }
}

impl Graph {
    /// Has a stream do the set-up that would otherwise slow the first replay. No node runs.
    #[doc(alias = "cuGraphUpload")]
    pub fn upload(&mut self, stream: &Stream) -> Result<()> {
        self.check_stream(stream)?;
        let _state = stream.state()?;
        (self.ready(stream, 1)?.executable).upload(&stream.progress.stream)
    }

    /// The nodes and edges, in Graphviz's language. A disabled node is dashed, and an edge whose
    /// launches overlap is labelled `programmatic`.
    #[doc(alias = "cuGraphDebugDotPrint")]
    pub fn to_dot(&self) -> String {
        match &self.built {
            Some(built) => dot::of(&self.nodes, &built.leaders),
            None => dot::of(&self.nodes, &dependents::leaders(&self.nodes)),
        }
    }

    /// A graph's nodes run where they were recorded for, whatever the stream.
    #[inline]
    fn check_stream(&self, stream: &Stream) -> Result<()> {
        stream.device().check_owns(&self.device, "the graph")?;
        partition::check_same(
            ("the graph", &self.partition),
            ("the stream", &stream.partition),
        )
    }

    fn take_built(&mut self) -> Result<Built> {
        let build = || Built::new(&self.device, &self.partition, &self.nodes);
        self.built.take().map_or_else(build, Ok)
    }

    #[inline(always)]
    fn find<Kind>(&self, node: Node<Kind>) -> Result<usize> {
        no_cuda::check()?;
        let count = self.nodes.len();
        match self.origins.find(node, count) {
            Some(index) => Ok(index),
            None => (self.updated_from.as_ref())
                .and_then(|origins| origins.find(node, count))
                .ok_or_else(|| GraphError::ForeignNode.into()),
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("device", &self.device.info().id)
            .field("nodes", &self.nodes.len())
            .finish_non_exhaustive()
    }
}
