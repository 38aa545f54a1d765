//! Records work as nodes.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::{fmt, panic};

use bytemuck::Pod;

use super::edges::Edges;
use super::handle::Origins;
use super::kernel::Workspace;
use super::recorded::{Kind, Recorded};
use super::tree::{Own, Tree};
use super::{dependents, dot, node};
use crate::backend::no_cuda;
use crate::launch::Preparer;
use crate::memory::{Allocation, RetainedOperand};
use crate::stream::queue::{Sealed, forward};
use crate::sync::{Outcomes, run_callback};
use crate::{
    Arg, Buffer, Device, Error, Function, Graph, GraphError, Launch, LaunchConfig, Node, Partition,
    Queue, ReadableTensor, Result, Signal, Stream, WritableTensor, lock,
};

/// Work that is recorded and not run, from which a [`Graph`] is made or updated.
///
/// A replay gives what the same calls would give in one stream. A node follows the earlier ones
/// that write what it uses, or read what it writes, and the rest run as parallel branches. The
/// recording keeps all that its nodes use alive.
///
/// No driver capture is under way meanwhile, so the program may allocate, wait and drop as always.
#[doc(alias = "CUgraph")]
pub struct Recording {
    pub(super) edges: Edges,
    pub(super) tree: Tree,
    /// What a child graph in it holds that the body of a conditional node cannot.
    pub(super) unfit_for_body: Option<&'static str>,
    pub(super) preparer: Preparer,
    /// The keys of the signals that it gives or waits for.
    signals: Vec<usize>,
    pub(super) partition: Option<Partition>,
    pub(super) device: Device,
}

impl Device {
    /// A recording with no nodes.
    pub fn recording(&self) -> Recording {
        Recording::new(self, None)
    }

    /// A graph of what `record` records, with whatever that returns, such as nodes to change later.
    pub fn record<T>(
        &self,
        record: impl FnOnce(&mut Recording) -> Result<T>,
    ) -> Result<(Graph, T)> {
        self.recording().complete(record)
    }
}

impl Partition {
    /// A recording with no nodes. Its graph runs here, and only this partition's streams replay it.
    pub fn recording(&self) -> Recording {
        Recording::new(self.device(), Some(self))
    }

    /// As [`Device::record`], for a graph that runs here.
    pub fn record<T>(
        &self,
        record: impl FnOnce(&mut Recording) -> Result<T>,
    ) -> Result<(Graph, T)> {
        self.recording().complete(record)
    }
}

impl Stream {
    /// A recording whose graph this stream can replay: for its partition, or else for its device.
    pub fn recording(&self) -> Recording {
        Recording::new(self.device(), self.partition())
    }
}

impl Recording {
    fn new(device: &Device, partition: Option<&Partition>) -> Self {
        let mut edges = Edges::default();
        if !device.has_dependent_launch() {
            edges.use_default_edges();
        }
        Self {
            edges,
            tree: Tree::new(),
            unfit_for_body: None,
            preparer: Preparer::for_recording(device, partition),
            signals: Vec::new(),
            partition: partition.cloned(),
            device: device.clone(),
        }
    }

    fn complete<T>(mut self, record: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Graph, T)> {
        let value = record(&mut self)?;
        Ok((self.instantiate()?, value))
    }

    /// Records a kernel, and loads it. An `unsafe` kernel's promise must hold at every replay.
    #[inline(always)]
    pub fn launch<'a>(&mut self, call: impl Into<Launch<'a>>) -> Result<Node<node::Kernel>> {
        self.launch_call(&call.into())
    }

    fn launch_call(&mut self, call: &Launch<'_>) -> Result<Node<node::Kernel>> {
        no_cuda::check()?;
        let (device, mut workspace) = (&self.device, None);
        let launch = self.preparer.prepare(device, call, &mut |bytes| {
            Ok(workspace
                .insert(Workspace::new(device, bytes, None)?)
                .addresses())
        })?;
        let mut node = Recorded::new(Kind::Launch);
        node.take_launch(device, launch, workspace)?;
        Ok(self.add(node))
    }

    /// Records a kernel of a [`Module`](crate::Module).
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_raw`](crate::Stream::launch_raw), at every replay.
    pub unsafe fn launch_raw(
        &mut self,
        function: &Function,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<Node<node::Kernel>> {
        let launch = (self.preparer).prepare_raw(&self.device, function, &config, args)?;
        let node = Recorded::launch(&self.device, launch, None)?;
        Ok(self.add(node))
    }

    /// Records a copy between any two of buffers, pinned memory and their views.
    pub fn copy<T: Pod>(
        &mut self,
        to: &mut (impl WritableTensor<T> + ?Sized),
        from: &(impl ReadableTensor<T> + ?Sized),
    ) -> Result<Node<node::Copy>> {
        Ok(self.add(Recorded::copy(&self.device, to, from, None)?))
    }

    /// Records setting every element to `value`, which may have up to 64 bytes.
    pub fn fill<T: Pod>(
        &mut self,
        to: &mut (impl WritableTensor<T> + ?Sized),
        value: T,
    ) -> Result<Node<node::Fill>> {
        Ok(self.add(Recorded::fill(&self.device, to, value)?))
    }

    /// Records a host callback, which follows all nodes so far, and which all later ones follow.
    /// It has the limits of [`Stream::call`](crate::Stream::call), and is not called after a fault.
    #[doc(alias = "cuGraphAddHostNode")]
    pub fn call(&mut self, callback: impl FnMut() + Send + 'static) -> Node<node::Other> {
        let (callback, outcomes) = (Mutex::new(callback), Outcomes::default());
        let theirs = Arc::clone(&outcomes);
        let call = move || run_callback(&theirs, || lock(&callback)());
        self.add_barrier(Kind::Call(Arc::new(Box::new(call)), outcomes))
    }

    /// Joins all branches: every later node follows every node so far.
    pub fn join(&mut self) -> Node<node::Other> {
        self.add_barrier(Kind::Join)
    }

    /// Adds an edge to a node from an earlier one of the same graph or body.
    #[doc(alias = "cuGraphAddDependencies")]
    pub fn order<A, B>(&mut self, first: Node<A>, then: Node<B>) -> Result<()> {
        let (earlier, later) = (self.find(first)?, self.find(then)?);
        let reason = if earlier.recording != later.recording {
            "they are not in the same graph or body"
        } else if earlier.index >= later.index {
            "a node can follow only those that were recorded before it"
        } else {
            let after = &mut self.tree.node_mut(&mut self.edges.nodes, later).after;
            if let Err(at) = after.binary_search(&earlier.index) {
                after.insert(at, earlier.index);
            }
            return Ok(());
        };
        let ((nodes, origins), count) = (self.flattened(), self.len());
        let places = [origins.find(first, count), origins.find(then, count)];
        let [first, then] = places.map(|at| at.map(|at| nodes[at].name(at)).unwrap_or_default());
        Err(GraphError::Edge {
            first,
            then,
            reason,
        }
        .into())
    }

    /// Has each replay give a signal once all nodes so far have finished. Later nodes go on
    /// meanwhile.
    pub fn signal(&mut self, signal: &Signal) -> Result<Node<node::Other>> {
        self.add_signal(signal)?;
        let index = (self.edges).add_last(Recorded::new(Kind::Signal(signal.clone())));
        Ok(self.tree.handle(index))
    }

    /// Holds all later nodes back until a signal. Before each replay, a replay that gives it must
    /// have been submitted anew, or [`Stream::signal`](crate::Stream::signal) called.
    ///
    /// These nodes then wait for no more of that replay than they need to. Without this they would
    /// still see its results, by waiting for all of it.
    pub fn wait(&mut self, signal: &Signal) -> Result<Node<node::Other>> {
        self.add_signal(signal)?;
        let index = (self.edges).add(Recorded::new(Kind::Wait(signal.clone())), &[]);
        self.edges.hold_back(index);
        Ok(self.tree.handle(index))
    }

    /// Records, as one node, the work that `calls` submits to the `CUstream` that it is given. That
    /// is how cuBLAS and the like get into a graph. Meanwhile this crate's own calls fail with
    /// [`Error::Confined`], and its drops are put off. The emulator cannot do this.
    ///
    /// # Safety
    ///
    /// At every replay, the work must use no memory of this crate's but `memory`, and write only
    /// what is given there as mutable. All else that it uses, such as a library's handle and
    /// workspace, must stay valid and free of other use while any replay runs. `calls` must not
    /// end the capture, and nothing may use the stream afterwards.
    #[doc(alias = "cuStreamBeginCapture", alias = "stream capture")]
    pub unsafe fn capture<E: From<Error>>(
        &mut self,
        memory: &[Arg<'_>],
        calls: impl FnOnce(*mut c_void) -> Result<(), E>,
    ) -> Result<Node<node::Other>, E> {
        let memory = memory.iter().enumerate().filter_map(|(index, arg)| {
            let name = || format!("memory {index} of the capture");
            Some(RetainedOperand::new(&self.device, arg.operand()?, name))
        });
        let memory = memory.collect::<Result<_>>()?;
        let calls = |stream| no_cuda::run("a capture", || calls(stream));
        let within = self.partition.as_ref().map(Partition::backend);
        let id = self.device.info().id;
        let no_capture = || id.unsupported("it cannot capture the calls of other libraries");
        let captured = self.device.backend().capture(within, calls)?;
        let (captured, (outcome, dropped)) = captured.ok_or_else(no_capture)?;
        drop(dropped);
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        let captured = captured?;
        if captured.allocates() {
            return Err(Error::from(GraphError::CaptureAllocates).into());
        }
        if captured.has_conditionals() {
            let (within, what) = ("a capture", "a conditional node");
            return Err(Error::from(GraphError::Nesting { within, what }).into());
        }
        Ok(self.add(Recorded {
            memory,
            ..Recorded::new(Kind::Captured(Arc::new(captured)))
        }))
    }

    /// Has each kernel of this recording, and of any that it takes in, launched only once those that
    /// it follows are over.
    ///
    /// On `sm_90` and later it is otherwise launched while they run, and waits on the device. That
    /// is quicker and gives the same results, but its waiting blocks take up room that other work
    /// could use.
    #[doc(alias = "programmatic dependent launch", alias = "PDL")]
    pub fn disable_dependent_launch(&mut self) {
        self.edges.use_default_edges();
    }

    /// Names a node in DOT and in errors.
    pub fn label<Kind>(&mut self, node: Node<Kind>, label: &str) -> Result<()> {
        let node = self.find(node)?;
        self.tree.node_mut(&mut self.edges.nodes, node).label = Some(label.to_owned());
        Ok(())
    }

    /// The nodes and edges, in Graphviz's language.
    #[doc(alias = "cuGraphDebugDotPrint")]
    pub fn to_dot(&self) -> String {
        let (nodes, _) = self.flattened();
        dot::of(&nodes, &dependents::leaders(&nodes))
    }

    /// The nodes as a graph has them.
    pub(super) fn flattened(&self) -> (Cow<'_, [Recorded]>, Origins) {
        if self.tree.is_flat() {
            return (Cow::Borrowed(&self.edges.nodes), Origins::new(self.tree.id));
        }
        let (nodes, origins) = self.tree.clone().flatten(self.edges.nodes.clone());
        (Cow::Owned(nodes), origins)
    }

    fn find<Kind>(&self, node: Node<Kind>) -> Result<Own, GraphError> {
        self.tree.find(node).ok_or(GraphError::ForeignNode)
    }

    #[inline(always)]
    fn add<Kind>(&mut self, node: Recorded) -> Node<Kind> {
        self.tree.handle(self.edges.add(node, &[]))
    }

    fn add_barrier(&mut self, kind: Kind) -> Node<node::Other> {
        let index = self.edges.add_last(Recorded::new(kind));
        self.edges.hold_back(index);
        self.tree.handle(index)
    }

    fn add_signal(&mut self, signal: &Signal) -> Result<()> {
        signal.check_device(&self.device)?;
        if self.signals.contains(&signal.key()) {
            let signal = signal.name().to_owned();
            return Err(GraphError::SignalTwice { signal }.into());
        }
        self.signals.push(signal.key());
        Ok(())
    }
}

impl Sealed for Recording {}

impl Queue for Recording {
    forward!(self => self);

    fn device(&self) -> &Device {
        &self.device
    }

    fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::new(Allocation::for_graph::<T>(&self.device, len)?, len);
        let zeroing = Recorded::fill(&self.device, &mut buffer.cast_mut()?, 0_u8)?;
        self.add::<node::Fill>(zeroing);
        Ok(buffer)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("nodes", &self.edges.nodes.len())
            .finish_non_exhaustive()
    }
}
