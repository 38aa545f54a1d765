//! Changes to a graph. Replays that are already submitted keep their values and their memory.

#![allow(unsafe_code)]

use std::{hint, mem, ptr};

use bytemuck::Pod;

use super::built::Built;
use super::change::{Change, refused};
use super::footprint::Footprint;
use super::hazards::{check_graph, check_kind, check_memory};
use super::kernel::{Code, Kernel, hold_buffers};
use super::node::{self, Switchable};
use super::recorded::Recorded;
use crate::backend::Work;
use crate::builtin::Pattern;
use crate::held::Held;
use crate::operand::Ours;
use crate::{Arg, Error, Function, Graph, Launch, LaunchConfig, Node, Readable, Recording};
use crate::{Refusal, Result, Writable, confined, partition, shape, transfer};

/// What [`Graph::update_or_rebuild`] did.
#[derive(Clone, Debug)]
pub enum Update {
    /// It changed the nodes that differ.
    InPlace,
    /// It made the graph anew, for this reason. Only the new recording's nodes are in it.
    Rebuilt(Refusal),
}

impl Graph {
    /// Changes a launch: its values, its memory, its grid and block, or even its kernel. The call
    /// is checked as any launch is.
    ///
    /// It fails with [`Refusal::Race`] if the new memory would conflict with a parallel branch.
    #[inline(always)]
    pub fn set<'a>(&mut self, node: Node<node::Kernel>, call: impl Into<Launch<'a>>) -> Result<()> {
        // As in `Stream::launch`, these checks are nearly free here.
        let launch = &call.into();
        match Ours::new(launch.buffers()).filter(|_| shape::asks_nothing(launch)) {
            Some(buffers) => self.set_plain(node, launch, buffers),
            None => self.set_any(node, launch),
        }
    }

    /// A short way for the commonest change: new values for a plain kernel.
    fn set_plain(
        &mut self,
        node: Node<node::Kernel>,
        launch: &Launch<'_>,
        buffers: Ours<'_>,
    ) -> Result<()> {
        if let Some(index) = self.origins.find(node, self.nodes.len())
            && let Some(Recorded {
                kernels, memory, ..
            }) = self.nodes.get_mut(index)
            && let (Some(built), [old]) = (&mut self.built, &mut **kernels)
            && let Code::Embedded {
                kernel,
                is_plain: true,
                ..
            } = old.code
            && ptr::eq(kernel, launch.kernel())
            && Held::are(memory, buffers)
            && !confined::is_active()
        {
            return set_params(built, index, old, launch.bytes());
        }
        hint::cold_path();
        self.set_any(node, launch)
    }

    /// It allocates nothing if the kernel and the shape stay the same.
    #[inline(never)]
    fn set_any(&mut self, node: Node<node::Kernel>, launch: &Launch<'_>) -> Result<()> {
        let index = self.find(node)?;
        let node = &self.nodes[index];
        if let Some(built) = &mut self.built
            && let Some(params) = node.params_for(launch)?
        {
            let mut swapped = None;
            if !node.has_memory_of(launch) {
                let entries = self.kernels.get(&self.device, launch.kernel())?;
                let held = hold_buffers::<[Held; 8]>(&self.device, entries, launch)?;
                let held = swapped.insert(held);
                check_memory(&self.nodes, index, node, held)?;
            }
            let node = &mut self.nodes[index];
            let last = node.kernels.last_mut().expect("it has parameters");
            set_params(built, index, last, &params)?;
            if let Some(held) = swapped {
                node.swap_memory(launch, held);
                self.footprint.iter_mut().for_each(Footprint::release);
            }
            return Ok(());
        }
        let new = Recorded::launch(
            (&self.device, &mut self.kernels),
            launch,
            node.workspace.as_ref(),
        )?;
        self.replace(index, new)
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
        self.replace(
            index,
            Recorded::launch_raw(&self.device, function, config, args)?,
        )
    }

    /// As [`set`](Self::set), for a copy. Each side must stay device memory, or stay pinned.
    pub fn set_copy<T: Pod>(
        &mut self,
        node: Node<node::Copy>,
        to: &mut (impl Writable<T> + ?Sized),
        from: &(impl Readable<T> + ?Sized),
    ) -> Result<()> {
        let index = self.find(node)?;
        self.replace(index, Recorded::copy(&self.device, to, from)?)
    }

    /// As [`set`](Self::set), for a fill.
    pub fn set_fill<T: Pod>(
        &mut self,
        node: Node<node::Fill>,
        to: &mut (impl Writable<T> + ?Sized),
        value: T,
    ) -> Result<()> {
        let index = self.find(node)?;
        let new = Recorded::fill(&self.device, transfer::written(to), Pattern::of(&value))?;
        self.replace(index, new)
    }

    /// Has later replays run a node, or pass over it. Its edges stay, and its memory keeps the
    /// values that it has. The setting outlasts every change but a rebuild.
    pub fn enable(&mut self, node: Node<impl Switchable>, is_enabled: bool) -> Result<()> {
        let index = self.find(node)?;
        if self.nodes[index].is_enabled != is_enabled {
            let mut built = self.take_built()?;
            let node = &mut self.nodes[index];
            node.is_enabled = is_enabled;
            (built.switch(index, node).map_err(refused))
                .inspect_err(|_| node.is_enabled ^= true)?;
            (self.built, self.footprint) = (Some(built), None);
        }
        Ok(())
    }

    /// Takes every node's values from a recording of the same shape: the same kinds of node in the
    /// same order, needing no order that the graph's edges do not give. Only the nodes that differ
    /// cost a call of the driver.
    ///
    /// Otherwise it fails with [`Error::UpdateRefused`], and the graph is as it was.
    pub fn update(&mut self, recording: &Recording) -> Result<()> {
        confined::check()?;
        self.device.check_owns(&recording.device, "the recording")?;
        partition::check_same(
            ("the recording", &recording.partition),
            ("the graph", &self.partition),
        )?;
        let (nodes, origins) = recording.flattened();
        check_graph(&self.nodes, &nodes)?;
        let mut change = Change::between(&self.nodes, &nodes);
        self.make(&mut change)?;
        self.updated_from = Some(origins);
        if !change.nodes.is_empty() {
            self.leave_behind(change.nodes.iter().map(|(index, node)| (*index, node)));
        }
        Ok(())
    }

    /// As [`update`](Self::update), but where that is refused it makes the graph anew.
    pub fn update_or_rebuild(&mut self, recording: &Recording) -> Result<Update> {
        let refusal = match self.update(recording) {
            Err(Error::UpdateRefused(refusal)) => refusal,
            other => return other.map(|()| Update::InPlace),
        };
        let (nodes, origins) = recording.flattened();
        let mut nodes = nodes.into_owned();
        self.built = Some(Built::new(&self.device, &self.partition, &mut nodes)?);
        let old = mem::replace(&mut self.nodes, nodes);
        (self.origins, self.updated_from) = (origins, None);
        self.leave_behind(old.iter().enumerate());
        Ok(Update::Rebuilt(refusal))
    }

    /// After these nodes, each with its place, have been replaced.
    fn leave_behind<'a>(&mut self, old: impl Iterator<Item = (usize, &'a Recorded)>) {
        self.footprint = None;
        self.waits = self.waits.renewed(&self.nodes);
        self.retire(old);
    }

    fn replace(&mut self, index: usize, mut new: Recorded) -> Result<()> {
        let old = &self.nodes[index];
        (new.parent, new.label) = (old.parent, old.label.clone());
        new.has_plain_edges = old.has_plain_edges;
        check_kind(index, old, &new)?;
        let has_same_memory = new.has_same_memory(old);
        if !has_same_memory {
            check_memory(&self.nodes, index, &new, &new.memory)?;
        }
        let is_same_to_journal = has_same_memory && new.source() == old.source();
        self.make(&mut Change::of(index, new))?;
        self.footprint.take_if(|_| !is_same_to_journal);
        Ok(())
    }
}

/// Changes the parameters of a node's last kernel.
#[inline(always)]
fn set_params(built: &mut Built, index: usize, kernel: &mut Kernel, params: &[u8]) -> Result<()> {
    let work = Work::Kernel(&kernel.entry().function, kernel.config, params);
    built.set_kernel(index, work).map_err(refused)?;
    kernel.params.copy_from_slice(params);
    Ok(())
}
