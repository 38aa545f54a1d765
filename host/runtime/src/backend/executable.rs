//! Graphs that can be launched and changed.

use std::hint;

use warpsmith_driver as driver;
use warpsmith_emulator as emulator;

use super::graph::Graph;
use super::{Node, Stream, Work, mismatch};
use crate::Result;
use crate::confined::Deferred;
use crate::stall::{Stall, Stalling};

/// If it is dropped, its launches still run.
pub enum Executable {
    Gpu(Deferred<Stalling<driver::Executable>>),
    Emulator(emulator::Graph),
}

impl Graph {
    pub fn instantiate(self) -> Result<Executable> {
        Ok(match self {
            Self::Gpu(graph) => {
                let stalls = graph.has_conditionals();
                let _stall = stalls.then(Stall::begin);
                Executable::Gpu(Stalling::new(graph.instantiate()?, stalls).into())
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
        match (self, node) {
            (Self::Gpu(graph), Node::Gpu(node)) => {
                // SAFETY: passed on from the caller.
                work.on_gpu(
                    #[inline(always)]
                    |work| unsafe { Ok(graph.set(node, work)?) },
                )
            }
            (Self::Emulator(graph), Node::Emulator(node)) => {
                hint::cold_path();
                Ok(graph.set(node, work.emulated()?)?)
            }
            _ => Err(mismatch()),
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Executable::enable`].
    pub unsafe fn enable(&mut self, node: Node, is_enabled: bool) -> Result<()> {
        match (self, node) {
            // SAFETY: passed on from the caller.
            (Self::Gpu(graph), Node::Gpu(node)) => unsafe { graph.enable(node, is_enabled)? },
            (Self::Emulator(graph), Node::Emulator(node)) => graph.enable(node, is_enabled),
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    pub fn upload(&mut self, stream: &Stream) -> Result<()> {
        match (self, stream) {
            (Self::Gpu(graph), Stream::Gpu(stream)) => Ok(graph.upload(stream)?),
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
            (Self::Gpu(graph), Stream::Gpu(stream)) => unsafe { Ok(graph.launch(stream)?) },
            (Self::Emulator(graph), Stream::Emulator(stream)) => Ok(stream.replay(graph)?),
            _ => Err(mismatch()),
        }
    }
}
