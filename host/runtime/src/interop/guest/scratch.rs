//! The memory that one `GuestStream` has for scratch and workspaces.
//!
//! A block comes from the first of these that has one: the stream's own idle blocks, [what the guest
//! keeps](super::workspaces), the host's allocator, and the device's pool. Each is used only in this stream, so a
//! block may be given out again as soon as no more work can name it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::workspaces::{Block, Kept, MOST_BYTES, Workspaces};
use crate::backend;
use crate::launch::Parts;
use crate::memory::{ALIGN, Allocation};
use crate::{Device, InteropError, MemoryKind, Result};

/// Gives the address of so many bytes, if it has them.
pub type Allocator<'a> = dyn FnMut(usize) -> Option<u64> + 'a;

#[derive(Default)]
pub struct Scratch<'a> {
    held: SmallVec<[Held; 2]>,
    pub allocator: Option<&'a mut Allocator<'a>>,
    pub never_allocates: bool,
    /// Whether work is being held back, so that its memory can be neither freed nor shared with other threads' work.
    pub is_batched: bool,
    /// The bytes to [`add`](Self::add) before the last request is made again. The host's allocator may use the guest,
    /// and so is not called under the guest's lock.
    pub wanted: Option<usize>,
}

struct Held {
    block: Block,
    /// If the guest is to keep it afterwards, the bytes that were asked for. A larger block that happened to be idle must not
    /// use up the room for the others, or they would be allocated in every call.
    kept_for: Option<usize>,
    /// That of the last buffer that was made of it.
    buffer: Option<Arc<Allocation>>,
}

/// A stream, with the guest's state.
pub struct Site<'a> {
    pub device: &'a Device,
    pub stream: &'a backend::Stream,
    pub workspaces: &'a mut Workspaces,
}

impl Held {
    fn is_idle(&self) -> bool {
        (self.buffer.as_ref()).is_none_or(|buffer| Arc::strong_count(buffer) == 1)
    }
}

impl Scratch<'_> {
    /// Whether a buffer is one that this has made.
    pub fn has(&self, allocation: &Arc<Allocation>) -> bool {
        let mut buffers = self.held.iter().filter_map(|it| it.buffer.as_ref());
        buffers.any(|own| Arc::ptr_eq(own, allocation))
    }

    /// Uninitialised memory for a buffer, which keeps it.
    pub fn buffer(&mut self, site: Site<'_>, bytes: usize) -> Result<Arc<Allocation>> {
        let kept = self.kept(site.stream, site.workspaces)?;
        let held = self.idle(site.device, site.stream, kept, bytes)?;
        let allocation = Allocation::of_guest(site.device, held.block.address, bytes);
        Ok(Arc::clone(held.buffer.insert(allocation)))
    }

    /// A workspace for the next launch, and how many bytes of it are yet to be zeroed.
    pub fn workspace(
        &mut self,
        site: Site<'_>,
        bytes: Parts<usize>,
    ) -> Result<(Parts<u64>, usize)> {
        let Site { device, stream, .. } = site;
        let mut kept = self.kept(stream, site.workspaces)?;
        if let Some(own) = (kept.as_mut()).filter(|_| !self.is_batched && Kept::has_room_for(bytes))
        {
            let (zeroed, mut scratch) = (own.zeroed(device, stream, bytes.zeroed)?, 0);
            if bytes.scratch > 0 {
                scratch = self
                    .idle(device, stream, kept, bytes.scratch)?
                    .block
                    .address;
            }
            return Ok((Parts { zeroed, scratch }, 0));
        }
        let all = bytes.zeroed.saturating_add(bytes.scratch);
        let zeroed = self.idle(device, stream, kept, all)?.block.address;
        let scratch = zeroed + bytes.zeroed as u64;
        Ok((Parts { zeroed, scratch }, bytes.zeroed))
    }

    fn kept<'w>(
        &self,
        stream: &backend::Stream,
        workspaces: &'w mut Workspaces,
    ) -> Result<Option<&'w mut Kept>> {
        match self.never_allocates {
            true => Ok(None),
            false => workspaces.of(stream),
        }
    }

    /// An idle block with room for so many bytes.
    fn idle(
        &mut self,
        device: &Device,
        stream: &backend::Stream,
        mut kept: Option<&mut Kept>,
        bytes: usize,
    ) -> Result<&mut Held> {
        let suits = |held: &Held| held.is_idle() && held.block.suits(device, bytes);
        let suitable = (0..self.held.len()).filter(|&at| suits(&self.held[at]));
        if let Some(best) = suitable.min_by_key(|&at| self.held[at].block.bytes) {
            return Ok(&mut self.held[best]);
        }
        if !self.is_batched {
            // SAFETY: their work has been submitted, and no buffer of them is left to be given to more.
            unsafe { self.release(stream, kept.as_deref_mut(), Held::is_idle) };
        }
        let taken = self.held.iter().filter_map(|it| it.kept_for);
        let room = MOST_BYTES.saturating_sub(taken.sum());
        let block = match kept.map(|kept| kept.take(device, bytes)) {
            Some(Some(block)) => block,
            Some(None) if bytes <= room => Block::of_pool(device, stream, bytes)?,
            _ => {
                self.wanted = Some(bytes);
                return Err(MemoryKind::Device.exhausted::<u8>(bytes));
            }
        };
        Ok(self.hold(block, Some(bytes)))
    }

    fn hold(&mut self, block: Block, kept_for: Option<usize>) -> &mut Held {
        let at = self.held.len();
        self.held.push(Held {
            block,
            kept_for,
            buffer: None,
        });
        &mut self.held[at]
    }

    /// Gets a block that the guest will not keep.
    pub fn add(&mut self, device: &Device, stream: &backend::Stream, bytes: usize) -> Result<()> {
        // An absurd size must not reach the host, which might panic at it.
        let allocator = (self.allocator.as_mut()).filter(|_| bytes as u64 <= device.info().memory);
        let block = match allocator.and_then(|allocate| allocate(bytes)) {
            Some(address) if address == 0 || !address.is_multiple_of(ALIGN as u64) => {
                let reason = "a guest's allocator must give a multiple of 256".to_owned();
                return Err(InteropError::Memory { address, reason }.into());
            }
            Some(address) => Block::of_host(address, bytes),
            None if self.never_allocates => return Err(MemoryKind::Device.exhausted::<u8>(bytes)),
            None => Block::of_pool(device, stream, bytes)?,
        };
        self.hold(block, None);
        Ok(())
    }

    /// Whether it has anything to [give back](Self::give_back).
    #[inline]
    pub fn is_owing(&self) -> bool {
        self.held.iter().any(|it| !it.block.is_hosts())
    }

    /// # Safety
    ///
    /// No more work may be submitted that uses its blocks.
    pub unsafe fn give_back(&mut self, site: Site<'_>) {
        let has_kept = self.held.iter().any(|it| it.kept_for.is_some());
        let kept = has_kept.then(|| site.workspaces.of(site.stream).ok()?);
        // SAFETY: passed on from the caller.
        unsafe { self.release(site.stream, kept.flatten(), |_| true) }
    }

    /// Gives back the chosen blocks, but for the host's.
    ///
    /// # Safety
    ///
    /// No more work may be submitted that uses them.
    unsafe fn release(
        &mut self,
        stream: &backend::Stream,
        mut kept: Option<&mut Kept>,
        is_chosen: fn(&Held) -> bool,
    ) {
        let is_owed = |held: &Held| !held.block.is_hosts() && is_chosen(held);
        while let Some(at) = self.held.iter().position(is_owed) {
            let Held {
                block, kept_for, ..
            } = self.held.remove(at);
            // SAFETY: only this stream's work has used it, and the rest is the caller's promise.
            unsafe {
                match &mut kept {
                    Some(kept) if kept_for.is_some() => kept.keep(stream, block),
                    _ => block.free(stream),
                }
            }
        }
    }
}
