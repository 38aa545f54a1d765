//! Changes to a graph. Replays that are already submitted keep their values and their memory.

#![allow(unsafe_code)]

use std::{hint, iter, mem};

use bytemuck::Pod;
use smallvec::SmallVec;

use super::built::Built;
use super::change::refused;
use super::hazards::{check_graph, check_kind, check_memory};
use super::kernel::{Workspace, retain};
use super::node::{self, Switchable};
use super::recorded::Recorded;
use crate::backend::no_cuda;
use crate::device::partition;
use crate::launch::Operands;
use crate::memory::RetainedOperand;
use crate::{
    Arg, Error, Function, Graph, Launch, LaunchConfig, Node, ReadableTensor, Recording, Refusal,
    Result, WritableTensor,
};

/// What [`Graph::update_or_rebuild`] did.
#[derive(Clone, Debug)]
pub enum Update {
    /// It changed the nodes that differ, and every [`Node`] still names its own.
    InPlace,
    /// It made the graph anew, for this reason. Only the new recording's nodes are in it.
    Rebuilt(Refusal),
}

impl Graph {
    /// Changes a launch: its values, its memory, its grid and block, or even its kernel. The call
    /// is checked as any launch is.
    ///
    /// It fails with [`Refusal::Race`] if the new memory would conflict with a parallel branch.
    #[doc(alias = "cuGraphExecKernelNodeSetParams")]
    #[inline(always)]
    pub fn set<'a>(&mut self, node: Node<node::Kernel>, call: impl Into<Launch<'a>>) -> Result<()> {
        self.set_call(node, &call.into())
    }

    fn set_call(&mut self, node: Node<node::Kernel>, call: &Launch<'_>) -> Result<()> {
        let index = self.find(node)?;
        let (device, old, mut workspace) = (&self.device, &self.nodes[index], None);
        let launch = self.preparer.prepare(device, call, &mut |bytes| {
            let new = Workspace::new(device, bytes, old.workspace.as_ref())?;
            Ok(workspace.insert(new).addresses())
        })?;

        // A frame loop sets new arguments for every frame, and must not allocate. So if nothing else
        // differs, no new node is made. Kernels that zero or copy memory for the launch would differ with it.
        let (kernel, ahead) = old.kernels.split_last().expect("a launch has a kernel");
        let has_same_memory = are_same(&old.memory, launch.operands.clone());
        let differs_only_in_arguments = kernel.is_launch_of(launch.entry, launch.config)
            && old.workspace == workspace
            && launch.copies.is_empty()
            && (has_same_memory || (ahead.is_empty() && launch.tallies.is_empty()));
        let Some(built) = self.built.as_mut().filter(|_| differs_only_in_arguments) else {
            hint::cold_path();
            let new = Recorded::launch(device, launch, workspace)?;
            return self.replace(index, new);
        };
        let (last, mut new_memory) = (ahead.len(), None);
        if !has_same_memory {
            let memory = new_memory.insert(SmallVec::<[RetainedOperand; 8]>::new());
            retain(device, launch.operands, memory)?;
            check_memory(&self.nodes, index, old, memory)?;
        }
        let params = launch.params.get();
        (built.set_kernel(index, last, kernel, params)).map_err(refused)?;
        let node = &mut self.nodes[index];
        (node.kernels.as_mut_slice()[last].params).copy_from_slice(params);
        if let Some(memory) = new_memory {
            node.memory.clear();
            node.memory.extend(memory);
            self.footprint.release();
        }
        Ok(())
    }

    /// As [`set`](Self::set), with a kernel of a [`Module`](crate::Module).
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_raw`](crate::Stream::launch_raw), at every replay.
    pub unsafe fn set_raw(
        &mut self,
        node: Node<node::Kernel>,
        function: &Function,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<()> {
        let index = self.find(node)?;
        let launch = (self.preparer).prepare_raw(&self.device, function, &config, args)?;
        let new = Recorded::launch(&self.device, launch, None)?;
        self.replace(index, new)
    }

    /// As [`set`](Self::set), for a copy. Each side must stay device memory, or stay pinned. A
    /// copy that was recorded as dense cannot become strided.
    #[doc(alias = "cuGraphExecMemcpyNodeSetParams")]
    pub fn set_copy<T: Pod>(
        &mut self,
        node: Node<node::Copy>,
        to: &mut (impl WritableTensor<T> + ?Sized),
        from: &(impl ReadableTensor<T> + ?Sized),
    ) -> Result<()> {
        let index = self.find(node)?;
        let new = Recorded::copy(&self.device, to, from, Some(&self.nodes[index]))?;
        self.replace(index, new)
    }

    /// As [`set`](Self::set), for a fill.
    #[doc(alias = "cuGraphExecMemsetNodeSetParams")]
    pub fn set_fill<T: Pod>(
        &mut self,
        node: Node<node::Fill>,
        to: &mut (impl WritableTensor<T> + ?Sized),
        value: T,
    ) -> Result<()> {
        let index = self.find(node)?;
        let new = Recorded::fill(&self.device, to, value)?;
        self.replace(index, new)
    }

    /// Has later replays run a node, or pass over it. Its edges stay, and its memory keeps the
    /// values that it has. The setting outlasts every change but a rebuild.
    #[doc(alias = "cuGraphNodeSetEnabled")]
    pub fn enable(&mut self, node: Node<impl Switchable>, is_enabled: bool) -> Result<()> {
        let index = self.find(node)?;
        if self.nodes[index].is_enabled != is_enabled {
            let mut built = self.take_built()?;
            (built.switch(index, &self.nodes[index], is_enabled)).map_err(refused)?;
            self.nodes[index].is_enabled = is_enabled;
            self.built = Some(built);
            self.footprint.release();
        }
        Ok(())
    }

    /// Takes every node's values from a recording of the same shape: the same kinds of node in the
    /// same order, needing no order that the graph's edges do not give. Only the nodes that differ
    /// cost a call of the driver. The graph then has the recording's [choices](crate::tune::Choices).
    ///
    /// Otherwise it fails with [`Error::UpdateRefused`], and the graph is as it was.
    #[doc(alias = "cuGraphExecUpdate")]
    pub fn update(&mut self, recording: &Recording) -> Result<()> {
        no_cuda::check()?;
        self.device.check_owns(&recording.device, "the recording")?;
        partition::check_same(
            ("the recording", &recording.partition),
            ("the graph", &self.partition),
        )?;
        let (nodes, origins) = recording.flattened();
        check_graph(&self.nodes, &nodes)?;
        self.change(nodes.iter().enumerate())?;
        self.updated_from = Some(origins);
        self.preparer.take_choices(&recording.preparer);
        Ok(())
    }

    /// As [`update`](Self::update), but where that is refused it makes the graph anew.
    pub fn update_or_rebuild(&mut self, recording: &Recording) -> Result<Update> {
        let refusal = match self.update(recording) {
            Err(Error::UpdateRefused(refusal)) => refusal,
            other => return other.map(|()| Update::InPlace),
        };
        let (nodes, origins) = recording.flattened();
        let nodes = nodes.into_owned();
        self.built = Some(Built::new(&self.device, &self.partition, &nodes)?);
        let old = mem::replace(&mut self.nodes, nodes);
        (self.origins, self.updated_from) = (origins, None);
        self.preparer.take_choices(&recording.preparer);
        self.leave_behind(old.iter().enumerate());
        Ok(Update::Rebuilt(refusal))
    }

    /// Checks a new node for one place, and puts it there.
    fn replace(&mut self, index: usize, mut new: Recorded) -> Result<()> {
        let old = &self.nodes[index];
        (new.parent, new.label) = (old.parent, old.label.clone());
        new.has_default_edges = old.has_default_edges;
        check_kind(index, old, &new)?;
        if !new.has_same_memory(old) {
            check_memory(&self.nodes, index, &new, &new.memory)?;
        }
        self.change(iter::once((index, &new)))
    }
}

/// As `Iterator::eq`, which would not be inlined.
#[inline(always)]
fn are_same<'a>(memory: &[RetainedOperand], operands: impl Operands<'a>) -> bool {
    let mut memory = memory.iter();
    for operand in operands {
        match memory.next() {
            Some(retained) if retained == operand => {}
            _ => return false,
        }
    }
    memory.next().is_none()
}
