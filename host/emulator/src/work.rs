//! The items in a stream's queue.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use crate::machine::Grid;
use crate::memory::{Memory, Port};
use crate::random::Random;
use crate::replay::Replay;
use crate::worker::lock;
use crate::{AccessKind, Allocation, Config, Fault, FaultKind, Profile};

/// A point in a stream, and the time at which the stream reached it.
pub type Marker = Arc<OnceLock<Instant>>;

/// A function of the host's, which is told of any fault before it.
pub type Call = Box<dyn FnOnce(Result<(), Fault>) + Send>;

/// A copy or a fill, which takes one slice.
type Transfer = dyn FnOnce(&Memory) -> Result<(), FaultKind> + Send;

/// What the worker lends to a slice of work.
pub struct WorkerContext<'a> {
    pub memory: &'a Memory,
    pub config: &'a Config,
    pub random: &'a mut Random,
    pub profiles: &'a Mutex<Vec<Profile>>,
    pub finished_blocks: &'a AtomicU64,
    pub accepted_trials: &'a AtomicU64,
    /// Starts a call, and returns the point at which it has ended.
    pub start: &'a dyn Fn(Call) -> Result<Marker, Fault>,
}

pub enum Work {
    Launch(Box<Grid>),
    Replay(Box<Replay>),
    Call(Call),
    Transfer(Box<Transfer>),
    Free(Allocation),
    Record(Marker),
    Wait(Marker),
}

impl Work {
    /// As with a driver, the address of a transfer of no bytes is never looked at.
    pub fn transfer(
        bytes: usize,
        run: impl FnOnce(&Memory) -> Result<(), FaultKind> + Send + 'static,
    ) -> Self {
        Self::Transfer(Box::new(move |memory| match bytes {
            0 => Ok(()),
            _ => run(memory),
        }))
    }

    pub fn copy(to: u64, from: u64, bytes: usize) -> Self {
        Self::transfer(bytes, move |memory| {
            let (mut reader, mut writer) = (Port::new(memory), Port::new(memory));
            let source = reader.global(AccessKind::Read, from, bytes)?;
            (writer.global(AccessKind::Write, to, bytes)).map(|span| span.copy_from(&source))
        })
    }

    pub fn is_runnable(&self) -> bool {
        match self {
            Self::Wait(marker) => marker.get().is_some(),
            Self::Launch(grid) => grid.is_runnable(),
            Self::Replay(replay) => replay.is_runnable(),
            _ => true,
        }
    }

    /// Runs one slice on the worker thread, and returns what is left to do.
    pub fn advance(self, worker: &mut WorkerContext<'_>) -> Result<Option<Self>, Fault> {
        match self {
            Self::Launch(mut grid) => {
                let (blocks, trials) = (grid.finished_blocks(), grid.accepted_trials());
                let is_done = grid.advance(&mut Port::new(worker.memory), worker.config)?;
                (worker.finished_blocks)
                    .fetch_add(grid.finished_blocks() - blocks, Ordering::Relaxed);
                (worker.accepted_trials)
                    .fetch_add(grid.accepted_trials() - trials, Ordering::Relaxed);
                if is_done && worker.config.profile {
                    let profile = grid.profile();
                    lock(worker.profiles).push(profile);
                }
                return Ok((!is_done).then_some(Self::Launch(grid)));
            }
            Self::Replay(mut replay) => {
                let is_done = replay.advance(worker)?;
                return Ok((!is_done).then_some(Self::Replay(replay)));
            }
            Self::Call(call) => return Ok(Some(Self::Wait((worker.start)(call)?))),
            Self::Transfer(run) => run(worker.memory)?,
            Self::Free(allocation) => drop(allocation),
            Self::Record(marker) => _ = marker.set(Instant::now()),
            Self::Wait(_) => {}
        }
        Ok(None)
    }
}
