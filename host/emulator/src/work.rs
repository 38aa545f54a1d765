//! The items in a stream's queue.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use crate::machine::Grid;
use crate::memory::{Memory, Port};
use crate::random::Random;
use crate::replay::Replay;
use crate::worker::lock;
use crate::{Access, AccessKind, Allocation, Config, Fault, Space};

/// A point in a stream, and the time at which the stream reached it.
pub type Marker = Arc<OnceLock<Instant>>;

/// A function of the host's, which is told of any fault before it.
pub type Call = Box<dyn FnOnce(Result<(), Fault>) + Send>;

/// What the worker lends to a slice of work.
pub struct Turn<'a> {
    pub memory: &'a Memory,
    pub config: &'a Config,
    pub random: &'a mut Random,
    /// Starts a call, and returns the point at which it has ended.
    pub start: &'a dyn Fn(Call) -> Result<Marker, Fault>,
}

pub enum Work {
    Launch(Box<Grid>),
    Replay(Box<Replay>),
    Call(Call),
    Copy {
        dst: u64,
        src: u64,
        bytes: usize,
    },
    Fill {
        dst: u64,
        byte: u8,
        bytes: usize,
    },
    Write {
        dst: u64,
        data: Vec<u8>,
    },
    Read {
        src: u64,
        bytes: usize,
        into: Arc<Mutex<Vec<u8>>>,
    },
    Free(Allocation),
    Record(Marker),
    Wait(Marker),
}

impl Work {
    pub fn is_runnable(&self) -> bool {
        match self {
            Self::Wait(marker) => marker.get().is_some(),
            Self::Launch(grid) => grid.is_runnable(),
            Self::Replay(replay) => replay.is_runnable(),
            _ => true,
        }
    }

    /// Runs one slice on the worker thread, and returns what is left to do.
    pub fn advance(self, turn: &mut Turn<'_>) -> Result<Option<Self>, Fault> {
        let (memory, config) = (turn.memory, turn.config);
        let access = |kind, address, bytes: usize| Access {
            kind,
            space: Space::Global,
            address,
            width: bytes as u64,
        };
        let (read, write) = (AccessKind::Read, AccessKind::Write);
        let mut port = Port::new(memory);
        match self {
            Self::Launch(mut grid) => {
                let is_done = grid.advance(&mut port, config)?;
                return Ok((!is_done).then_some(Self::Launch(grid)));
            }
            Self::Replay(mut replay) => {
                let is_done = replay.advance(turn)?;
                return Ok((!is_done).then_some(Self::Replay(replay)));
            }
            Self::Call(call) => return Ok(Some(Self::Wait((turn.start)(call)?))),
            // As with a driver, the address of an empty transfer is never looked at.
            Self::Copy { bytes: 0, .. }
            | Self::Fill { bytes: 0, .. }
            | Self::Read { bytes: 0, .. } => {}
            Self::Write { data, .. } if data.is_empty() => {}
            Self::Copy { dst, src, bytes } => {
                let source = port.span(access(read, src, bytes))?;
                Port::new(memory)
                    .span(access(write, dst, bytes))?
                    .copy_from(&source);
            }
            Self::Fill { dst, byte, bytes } => port.span(access(write, dst, bytes))?.fill(byte),
            Self::Write { dst, data } => port.span(access(write, dst, data.len()))?.write(&data),
            Self::Read { src, bytes, into } => {
                *lock(&into) = port.span(access(read, src, bytes))?.to_vec()
            }
            Self::Free(allocation) => drop(allocation),
            Self::Record(marker) => _ = marker.set(Instant::now()),
            Self::Wait(_) => {}
        }
        Ok(None)
    }
}
