//! Device memory: the address space, and the allocations in it.

mod heap;
mod port;
mod region;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

pub use port::Port;
use region::Region;
pub use region::Span;

use crate::worker::lock;
use crate::{Extent, OutOfMemory, Space};

/// What memory holds before it is written: no plausible index, pointer or result.
pub const POISON: u8 = 0xcd;
pub const POISON_WORD: u64 = u64::from_ne_bytes([POISON; 8]);

/// The least distance between allocations, so that no stray 32-bit index reaches a neighbour.
const GAP: u64 = 1 << 36;
const FIRST_ALLOCATION: u64 = 16 * GAP;
/// Those of the first 2^23 allocations. The bits of most masks and floats lie outside.
pub const LIKELY_ADDRESSES: Range<u64> = FIRST_ALLOCATION - GAP / 2..1 << 60;
/// Device functions' addresses count up from here.
pub const CODE: u64 = 8 * GAP;
/// How many freed allocations are remembered, to tell a use after free from a wild address.
const REMEMBERED: usize = 1 << 16;

/// The bits of a shared address that are an offset. In a cluster, those above choose a block.
pub const OFFSET_BITS: u32 = 24;

/// The generic address of a space's address zero.
pub fn window(space: Space) -> u64 {
    match space {
        Space::Global | Space::Const => 0,
        Space::Shared => 2 * GAP,
        Space::Local => 4 * GAP,
        Space::Param => 6 * GAP,
    }
}

/// The space that a generic address points into, and the address within it. A window also takes
/// the addresses just below it, so that an underrun is reported in the right space.
#[inline]
pub fn resolve(generic: u64) -> (Space, u64) {
    let space = match generic.wrapping_add(GAP) / (2 * GAP) {
        1 => Space::Shared,
        2 => Space::Local,
        3 => Space::Param,
        _ => Space::Global,
    };
    (space, generic.wrapping_sub(window(space)))
}

/// Whether two addresses are in or around one allocation.
pub fn is_same_allocation(a: u64, b: u64) -> bool {
    a.abs_diff(b) < GAP / 2
}

pub struct Memory {
    capacity: u64,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    live: BTreeMap<u64, Arc<Region>>,
    freed: BTreeMap<u64, Extent>,
    /// How much of the address space has been handed out.
    reserved: u64,
    in_use: u64,
    heap: heap::Heap,
}

impl Table {
    /// The first of `bytes` addresses that nothing has had before.
    fn take_addresses(&mut self, bytes: u64) -> Option<u64> {
        let reserved = (bytes.checked_next_multiple_of(GAP))
            .and_then(|bytes| bytes.checked_add(self.reserved + GAP))
            .filter(|&reserved| reserved <= u64::MAX - 2 * FIRST_ALLOCATION)?;
        Some(FIRST_ALLOCATION + std::mem::replace(&mut self.reserved, reserved))
    }

    fn retire(&mut self, extent: Extent) {
        self.live.remove(&extent.address);
        if self.freed.len() == REMEMBERED {
            self.freed.pop_first();
        }
        self.freed.insert(extent.address, extent);
    }
}

impl Memory {
    pub fn new(capacity: u64) -> Arc<Self> {
        Arc::new(Self {
            capacity,
            table: Mutex::default(),
        })
    }

    pub fn in_use(&self) -> u64 {
        lock(&self.table).in_use
    }

    fn exhausted(&self, table: &Table, requested: u64) -> OutOfMemory {
        OutOfMemory {
            requested,
            in_use: table.in_use,
            capacity: self.capacity,
        }
    }

    /// Global memory that holds poison.
    pub fn alloc(self: &Arc<Self>, bytes: usize) -> Result<Allocation, OutOfMemory> {
        self.map(self.reserve(bytes)?, Space::Global, None)
    }

    /// Sets addresses aside for [`Self::map`], so that variables can hold one another's.
    pub fn reserve(&self, bytes: usize) -> Result<Extent, OutOfMemory> {
        let (mut table, bytes) = (lock(&self.table), bytes as u64);
        let fits = bytes <= self.capacity - table.in_use;
        let address = fits.then(|| table.take_addresses(bytes)).flatten();
        let address = address.ok_or_else(|| self.exhausted(&table, bytes))?;
        Ok(Extent { address, bytes })
    }

    /// Backs a reserved extent with `initial` and then zeros, or else with poison.
    pub fn map(
        self: &Arc<Self>,
        extent: Extent,
        space: Space,
        initial: Option<&[u8]>,
    ) -> Result<Allocation, OutOfMemory> {
        let region = Region::new(
            extent.address,
            extent.bytes as usize,
            space == Space::Const,
            initial,
        );
        let mut table = lock(&self.table);
        let region = region.filter(|_| extent.bytes <= self.capacity - table.in_use);
        let region = Arc::new(region.ok_or_else(|| self.exhausted(&table, extent.bytes))?);
        table.in_use += extent.bytes;
        table.live.insert(extent.address, region.clone());
        Ok(Allocation {
            memory: self.clone(),
            region,
        })
    }
}

impl Region {
    fn extent(&self) -> Extent {
        Extent {
            address: self.address,
            bytes: self.bytes(),
        }
    }
}

/// Device memory, which the host can reach too.
///
/// Dropping it frees it at once, and queued work that then touches it faults.
/// [`Stream::free`](crate::Stream::free) frees it in stream order.
pub struct Allocation {
    memory: Arc<Memory>,
    region: Arc<Region>,
}

impl Allocation {
    /// The device address: a multiple of 256, which no other allocation of this emulator ever has.
    pub fn address(&self) -> u64 {
        self.region.address
    }

    /// The same bytes on the host, aligned to 256 and valid until the allocation is freed.
    ///
    /// The caller must order its accesses against queued work. The one exception is an atomic
    /// access to a word that a running kernel accesses with the same width.
    pub fn host_ptr(&self) -> NonNull<u8> {
        self.region.host_ptr()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (mut table, extent) = (lock(&self.memory.table), self.region.extent());
        table.in_use -= extent.bytes;
        table.retire(extent);
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Allocation({})", self.region.extent())
    }
}
