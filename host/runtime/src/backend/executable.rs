//! Graphs that can be launched and changed.

use std::hint;

use warpsmith_driver as driver;
use warpsmith_emulator as emulator;

use super::graph::Graph;
use super::{Node, Stream, Work, mismatch};
use crate::Result;
use crate::backend::implicit_sync::{ImplicitSync, SyncOnDrop};
use crate::backend::no_cuda::Deferred;

/// An instantiated graph. If it is dropped, its launches still run.
pub enum Executable {
    Gpu(Deferred<SyncOnDrop<driver::Executable>>),
    Emulator(emulator::Graph),
}

impl Graph {
    pub fn instantiate(self) -> Result<Executable> {
        Ok(match self {
            Self::Gpu(graph) => {
                let syncs = graph.has_conditionals();
                let _sync = syncs.then(ImplicitSync::begin);
                Executable::Gpu(SyncOnDrop::new(graph.instantiate()?, syncs).into())
            }
            Self::Emulator(graph) => Executable::Emulator(graph),
        })
    }
}

impl Executable {
    /// # Safety
    ///
    /// As for [`driver::Executable::set`].
    #[inline(always)]
    pub unsafe fn set(&mut self, node: Node, work: Work<'_>) -> Result<()> {
        match self {
            // SAFETY: passed on from the caller.
            Self::Gpu(graph) => work.on_gpu(
                #[inline(always)]
                |work| unsafe { Ok(graph.value.set(node, work)?) },
            ),
            Self::Emulator(graph) => {
                hint::cold_path();
                Ok(graph.set(node.0, work.emulated()?)?)
            }
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Executable::enable`].
    pub unsafe fn enable(&mut self, node: Node, is_enabled: bool) -> Result<()> {
        match self {
            // SAFETY: passed on from the caller.
            Self::Gpu(graph) => unsafe { graph.value.enable(node, is_enabled)? },
            Self::Emulator(graph) => graph.enable(node.0, is_enabled),
        }
        Ok(())
    }

    pub fn upload(&mut self, stream: &Stream) -> Result<()> {
        match (self, stream) {
            (Self::Gpu(graph), Stream::Gpu(stream)) => Ok(graph.value.upload(stream)?),
            (Self::Emulator(_), Stream::Emulator(_)) => Ok(()),
            _ => Err(mismatch()),
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Executable::launch`].
    pub unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        match (self, stream) {
            // SAFETY: passed on from the caller.
            (Self::Gpu(graph), Stream::Gpu(stream)) => unsafe { Ok(graph.value.launch(stream)?) },
            (Self::Emulator(graph), Stream::Emulator(stream)) => Ok(stream.replay(graph)?),
            _ => Err(mismatch()),
        }
    }
}
