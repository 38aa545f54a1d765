//! The device's heap. Each block is an allocation of its own, so its accesses get the same checks.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Memory, Region};
use crate::limits::HEAP_BYTES;
use crate::worker::lock;
use crate::{Extent, FaultKind};

/// A block has this alignment and never a larger one, so code that counts on more is found out.
const ALIGN: u64 = 16;

#[derive(Default)]
pub struct Heap {
    blocks: BTreeSet<u64>,
    in_use: u64,
}

/// The room that a block takes.
fn room(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(ALIGN)
}

impl Memory {
    /// The address of a new block, if there is room.
    pub(super) fn malloc(&self, bytes: u64) -> Option<u64> {
        let mut table = lock(&self.table);
        if bytes > HEAP_BYTES - table.heap.in_use || table.heap.in_use == HEAP_BYTES {
            return None;
        }
        let address = table.take_addresses(ALIGN + bytes)? + ALIGN;
        let region = Region::new(address, bytes as usize, false, None)?;
        table.live.insert(address, Arc::new(region));
        table.heap.blocks.insert(address);
        table.heap.in_use += room(bytes);
        Some(address)
    }

    pub(super) fn free(&self, address: u64) -> Result<Extent, FaultKind> {
        let mut table = lock(&self.table);
        if !table.heap.blocks.remove(&address) {
            let was_freed = table.freed.contains_key(&address);
            return Err(FaultKind::InvalidFree { address, was_freed });
        }
        let extent = table.live[&address].extent();
        table.heap.in_use -= room(extent.bytes);
        table.retire(extent);
        Ok(extent)
    }
}
