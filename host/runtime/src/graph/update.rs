//! Changes to a graph. Replays that are already submitted keep their values and their memory.

#![allow(unsafe_code)]

use std::{mem, ptr};

use bytemuck::Pod;

use super::built::Built;
use super::hazards::{check_graph, check_kind, check_memory};
use super::kernel::{Code, Kernel};
use super::node::{self, Switchable};
use super::recorded::{Held, Kind, Recorded};
use crate::backend::Work;
use crate::builtin::Pattern;
use crate::workspace::Completed;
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
    #[inline]
    pub fn set<'a>(&mut self, node: Node<node::Kernel>, call: impl Into<Launch<'a>>) -> Result<()> {
        self.set_typed(node, &call.into())
    }

    fn set_typed(&mut self, node: Node<node::Kernel>, launch: &Launch<'_>) -> Result<()> {
        let index = self.find(node)?;
        let Recorded {
            kernels, memory, ..
        } = &mut self.nodes[index];
        // New values, which is the commonest change, and the one that must be quick.
        if let (
            Some(built),
            [
                Kernel {
                    code,
                    config,
                    params,
                    source: None,
                },
            ],
        ) = (&mut self.built, kernels.as_mut_slice())
            && let Code::Embedded {
                kernel,
                entries,
                is_plain: true,
                ..
            } = code
            && let Some(entry) = &entries.flat
            && ptr::eq(*kernel, launch.kernel())
            && shape::asks_nothing(launch)
            && has_memory_of(memory, launch)
        {
            let work = Work::Kernel(&entry.function, *config, launch.bytes());
            built.set_kernel(index, work).map_err(refused)?;
            params.copy_from_slice(launch.bytes());
            return Ok(());
        }
        self.set_any(index, launch)
    }

    #[inline(never)]
    fn set_any(&mut self, index: usize, launch: &Launch<'_>) -> Result<()> {
        if self.set_values(index, launch)? {
            return Ok(());
        }
        let spare = self.nodes[index].workspace.as_ref();
        let new = Recorded::launch((&self.device, &mut self.kernels), launch, spare)?;
        self.replace(index, new)
    }

    /// Changes any launch without allocating, if its kernel, memory and shape are the same. Returns
    /// whether they are.
    fn set_values(&mut self, index: usize, launch: &Launch<'_>) -> Result<bool> {
        let Recorded {
            kernels,
            memory,
            workspace,
            ..
        } = &mut self.nodes[index];
        let (Some(built), Some(old)) = (&mut self.built, kernels.last_mut()) else {
            return Ok(false);
        };
        let Code::Embedded {
            kernel, entries, ..
        } = &old.code
        else {
            return Ok(false);
        };
        if !(ptr::eq(*kernel, launch.kernel()) && has_memory_of(memory, launch)) {
            return Ok(false);
        }
        let plain = shape::choose_plain(launch, entries);
        let (entry, config) = plain.map_or_else(|| shape::choose_any(launch, entries), Ok)?;
        if !(ptr::eq(entry, old.entry()) && config == old.config) {
            return Ok(false);
        }
        let address = workspace.as_ref().map_or(0, |held| held.addresses.start);
        let mut params = Completed::new(launch, entry, config, address).params;
        if let Some((at, handle)) = entry.handle_at.zip(old.handle()) {
            params[at..].copy_from_slice(&handle.to_le_bytes());
        }
        (built.set_kernel(index, Work::Kernel(&entry.function, config, &params)))
            .map_err(refused)?;
        old.params.copy_from_slice(&params);
        Ok(true)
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
        check_graph(&self.nodes, &recording.edges.nodes)?;
        let old = self.exchange(0, recording.edges.nodes.clone())?;
        self.updated_from = Some(recording.origins.clone());
        self.leave_behind(&old);
        Ok(())
    }

    /// As [`update`](Self::update), but where that is refused it makes the graph anew.
    pub fn update_or_rebuild(&mut self, recording: &Recording) -> Result<Update> {
        let refusal = match self.update(recording) {
            Err(Error::UpdateRefused(refusal)) => refusal,
            other => return other.map(|()| Update::InPlace),
        };
        let mut nodes = recording.edges.nodes.clone();
        self.built = Some(Built::new(&self.device, &self.partition, &mut nodes)?);
        let old = mem::replace(&mut self.nodes, nodes);
        (self.origins, self.updated_from) = (recording.origins.clone(), None);
        self.leave_behind(&old);
        Ok(Update::Rebuilt(refusal))
    }

    /// After all nodes have been replaced.
    fn leave_behind(&mut self, old: &[Recorded]) {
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
            check_memory(&self.nodes, index, &new)?;
        }
        let is_same_to_journal = has_same_memory && new.source() == old.source();
        self.exchange(index, vec![new])?;
        self.footprint.take_if(|_| !is_same_to_journal);
        Ok(())
    }

    /// Puts nodes in the places from `first` on, and returns the old ones. If it fails, the graph
    /// has the old ones, and is built from them when it is next needed.
    fn exchange(&mut self, first: usize, mut others: Vec<Recorded>) -> Result<Vec<Recorded>> {
        let (mut built, places) = (self.take_built()?, first..first + others.len());
        // Only now, as building the graph again gives it new conditions.
        (others.iter_mut().zip(&self.nodes[first..])).for_each(|(new, old)| new.inherit(old));
        self.nodes[places.clone()].swap_with_slice(&mut others);
        let outcome = if (places.clone()).all(|index| built.admits(index, &self.nodes[index])) {
            (places.clone().zip(&others))
                .try_for_each(|(index, old)| built.change(index, old, &self.nodes[index]))
                .map(|()| built)
        } else {
            Built::new(&self.device, &self.partition, &mut self.nodes)
        };
        match outcome {
            Ok(built) => self.built = Some(built),
            Err(error) => {
                self.nodes[places].swap_with_slice(&mut others);
                return Err(refused(error));
            }
        }
        Ok(others)
    }
}

impl Recorded {
    /// Takes over what a graph has settled for the node in this place.
    fn inherit(&mut self, old: &Self) {
        (self.after, self.is_enabled) = (old.after.clone(), old.is_enabled);
        if let (Some(new), Some(old)) = (self.kernels.last_mut(), old.kernels.last()) {
            if matches!(self.kind, Kind::Conditional(..) | Kind::Turn) {
                new.set_condition(old.condition());
            }
            if let Some(handle) = old.handle() {
                _ = new.set_handle(handle, |_| Ok(()));
            }
        }
    }
}

/// For a launch of the kernel that `memory` was held for.
#[inline(always)]
fn has_memory_of(memory: &[Held], launch: &Launch<'_>) -> bool {
    for (held, buffer) in memory.iter().zip(launch.buffers()) {
        if !held.is(&buffer.into()) {
            return false;
        }
    }
    true
}

/// The driver may have limits of its own.
#[cold]
fn refused(error: Error) -> Error {
    match error {
        Error::Driver(cause) => Refusal::Driver(cause).into(),
        other => other,
    }
}
