//! Graphs: work that is recorded once, and replayed with one call.
//!
//! The recorded nodes are the truth. Every rule is checked on them, the same on each device, and
//! the device's executable is only built from them.

mod built;
mod change;
mod dependents;
mod dot;
mod edges;
mod error;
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
mod retire;
mod tree;
mod update;
mod upstream;
mod waits;
mod watch;

use std::fmt;
use std::sync::Arc;

use self::built::Built;
pub use self::error::{GraphError, Refusal};
use self::footprint::Footprint;
pub use self::handle::Node;
use self::handle::Origins;
use self::recorded::Recorded;
pub use self::recording::Recording;
pub use self::update::Update;
pub(crate) use self::waits::Waits;
use crate::embedded::KernelCache;
use crate::track::Track;
use crate::{Device, Partition, Result, Stream, confined, partition};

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
pub struct Graph {
    /// There is none after a change has failed, until it is next needed.
    built: Option<Built>,
    nodes: Vec<Recorded>,
    origins: Origins,
    updated_from: Option<Origins>,
    /// After a change of memory it is released or gone, until the next replay.
    footprint: Option<Footprint>,
    waits: Arc<Waits>,
    /// The stream and the ticket of the last replay, which follows all others.
    last: Option<(Arc<Track>, u64)>,
    /// Kept for its room, so that a replay allocates nothing.
    handles: Vec<u64>,
    kernels: KernelCache,
    partition: Option<Partition>,
    device: Device,
}

impl Recording {
    /// Makes the graph. Its kernels are already loaded.
    pub fn instantiate(self) -> Result<Graph> {
        let (mut nodes, origins) = self.tree.flatten(self.edges.nodes);
        Ok(Graph {
            built: Some(Built::new(&self.device, &self.partition, &mut nodes)?),
            footprint: Some(Footprint::of(&nodes)),
            waits: Waits::default().renewed(&nodes),
            nodes,
            origins,
            updated_from: None,
            last: None,
            handles: Vec::new(),
            kernels: self.kernels,
            partition: self.partition,
            device: self.device,
        })
    }
}

impl Graph {
    /// Has a stream do the set-up that would otherwise slow the first replay. No node runs.
    pub fn upload(&mut self, stream: &Stream) -> Result<()> {
        self.check_stream(stream)?;
        let built = self.take_built()?;
        (self.built.insert(built).executable).upload(&stream.track.stream)
    }

    /// The nodes and edges, in Graphviz's language. A disabled node is dashed, and an edge whose
    /// launches overlap is labelled `programmatic`.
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
        confined::check()?;
        (self.built.take()).map_or_else(
            || Built::new(&self.device, &self.partition, &mut self.nodes),
            Ok,
        )
    }

    #[inline(always)]
    fn find<Kind>(&self, node: Node<Kind>) -> Result<usize> {
        confined::check()?;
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
