//! The memory that a guest keeps for each stream, so that a warm call allocates nothing.
//!
//! Work in one stream runs in order, so it can share that. Captured work cannot, since its graph may be
//! replayed in any other.

use std::ops::Range;

use crate::backend::{self, Memory};
use crate::launch::Parts;
use crate::{Device, MemoryKind, Result};

/// How much is zeroed at a time. Zeroing costs a microsecond, which many launches then share.
const ZEROED_BYTES: usize = 256 << 10;

/// The most bytes of blocks that are kept for a stream. Work that needs more takes far longer than an allocation does.
pub const MOST_BYTES: usize = 32 << 20;

const MOST_BLOCKS: usize = 256;

/// Nothing says when the host destroys a stream, so memory is kept for only so many.
const MOST_STREAMS: usize = 64;

/// Uninitialised memory for one stream's work.
pub struct Block {
    pub address: u64,
    pub bytes: usize,
    /// There is none if it is the host's.
    memory: Option<Memory>,
}

impl Block {
    /// From the device's pool, in stream order. A capture makes a node of that.
    pub fn of_pool(device: &Device, stream: &backend::Stream, bytes: usize) -> Result<Self> {
        // The driver calls an absurd size invalid, not too large, and can take seconds to refuse it.
        let memory = match bytes as u64 <= device.info().memory {
            true => device.backend().alloc(stream, bytes)?,
            false => None,
        };
        let memory = memory.ok_or_else(|| MemoryKind::Device.exhausted::<u8>(bytes))?;
        Ok(Self {
            address: memory.address(),
            bytes,
            memory: Some(memory),
        })
    }

    pub fn of_host(address: u64, bytes: usize) -> Self {
        Self {
            address,
            bytes,
            memory: None,
        }
    }

    pub fn is_hosts(&self) -> bool {
        self.memory.is_none()
    }

    /// The emulator checks accesses against whole blocks, so there one may have no room to spare.
    pub fn suits(&self, device: &Device, bytes: usize) -> bool {
        self.bytes == bytes || (self.bytes > bytes && device.is_gpu())
    }

    /// # Safety
    ///
    /// All work that uses it must be ahead in this stream, or have finished.
    pub unsafe fn free(self, stream: &backend::Stream) {
        if let Some(memory) = self.memory {
            // SAFETY: passed on from the caller. After an error the memory leaks.
            _ = unsafe { stream.free(memory) };
        }
    }
}

/// What is kept for each stream, by its id.
#[derive(Default)]
pub struct Workspaces(Vec<(u64, Kept)>);

#[derive(Default)]
pub struct Kept {
    zeroed: Option<Block>,
    /// The addresses there that no launch has been given since they were zeroed.
    clean: Range<u64>,
    /// The blocks that no `GuestStream` has now. The first has been idle longest.
    idle: Vec<Block>,
}

impl Workspaces {
    /// There is none under capture, or for a stream too many.
    pub fn of(&mut self, stream: &backend::Stream) -> Result<Option<&mut Kept>> {
        if stream.is_capturing()? {
            return Ok(None);
        }
        let id = stream.id()?;
        let found = self.0.iter().position(|(known, _)| *known == id);
        if found.is_none() && self.0.len() < MOST_STREAMS {
            return Ok(Some(&mut self.0.push_mut((id, Kept::default())).1));
        }
        Ok(found.map(|at| &mut self.0[at].1))
    }

    /// # Safety
    ///
    /// Every launch must have finished.
    pub unsafe fn free(&mut self, stream: &backend::Stream) {
        for (_, Kept { zeroed, idle, .. }) in self.0.drain(..) {
            for block in zeroed.into_iter().chain(idle) {
                // SAFETY: passed on from the caller.
                unsafe { block.free(stream) };
            }
        }
    }
}

impl Kept {
    /// Whether [`zeroed`](Self::zeroed) can give the zeroed part of this workspace.
    pub fn has_room_for(bytes: Parts<usize>) -> bool {
        bytes.zeroed <= ZEROED_BYTES
    }

    /// The address of so many zeros, for a launch that is submitted before the guest's lock is released.
    pub fn zeroed(
        &mut self,
        device: &Device,
        stream: &backend::Stream,
        bytes: usize,
    ) -> Result<u64> {
        if self.clean.end - self.clean.start < bytes as u64 {
            let start = match &mut self.zeroed {
                Some(block) => block.address,
                none => (none.insert(Block::of_pool(device, stream, ZEROED_BYTES)?)).address,
            };
            // SAFETY: the block has this many bytes, and only earlier work of this stream has used them.
            unsafe { stream.zero(start, ZEROED_BYTES)? };
            self.clean = start..start + ZEROED_BYTES as u64;
        }
        self.clean.start += bytes as u64;
        Ok(self.clean.start - bytes as u64)
    }

    /// The smallest idle block that suits.
    pub fn take(&mut self, device: &Device, bytes: usize) -> Option<Block> {
        let suitable = (0..self.idle.len()).filter(|&at| self.idle[at].suits(device, bytes));
        let best = suitable.min_by_key(|&at| self.idle[at].bytes)?;
        Some(self.idle.remove(best))
    }

    /// Keeps a block of the pool's, and frees the oldest that then have no room.
    ///
    /// # Safety
    ///
    /// The stream must be the one that this is kept for, and the rest is as for [`Block::free`].
    pub unsafe fn keep(&mut self, stream: &backend::Stream, block: Block) {
        self.idle.push(block);
        while self.idle.len() > MOST_BLOCKS
            || self.idle.iter().map(|it| it.bytes).sum::<usize>() > MOST_BYTES
        {
            // SAFETY: that was promised of each.
            unsafe { self.idle.remove(0).free(stream) };
        }
    }
}
