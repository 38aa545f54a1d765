//! The worker's checked way into global and constant memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{GAP, Memory, Region, Span, Table};
use crate::worker::lock;
use crate::{Access, AccessKind, Extent, FaultKind, Space};

/// How many regions are found without taking the table's lock.
const CACHED: usize = 8;

/// Only the worker thread may make one, and the threads of its trials, which never write through theirs:
/// `region` rests on that. It lasts for one slice of work, and keeps the host bytes that it has found alive,
/// so a concurrent free cannot pull them away.
pub struct Port<'a> {
    memory: &'a Memory,
    /// Each with whether it has been found for writing.
    recent: Vec<(Arc<Region>, bool)>,
}

impl<'a> Port<'a> {
    pub fn new(memory: &'a Memory) -> Self {
        Self {
            memory,
            recent: Vec::new(),
        }
    }

    pub fn memory(&self) -> &'a Memory {
        self.memory
    }

    /// The allocation that `address` is in or around, and a number that changes whenever a later port writes to it.
    #[cold]
    pub fn allocation_near(&self, address: u64) -> Option<(Extent, u64)> {
        let access = Access {
            kind: AccessKind::Read,
            space: Space::Global,
            address,
            width: 1,
        };
        let region = lock(&self.memory.table).nearest(access);
        region
            .ok()
            .map(|it| (it.extent(), it.version.load(Relaxed)))
    }

    /// The bytes of `access`, if it is allowed.
    #[inline(always)]
    pub fn span(&mut self, access: Access) -> Result<Span<'_>, FaultKind> {
        let holds = |(region, _): &(Arc<Region>, _)| {
            access.address.wrapping_sub(region.address) < region.bytes()
        };
        let index = match self.recent.iter().position(holds) {
            Some(index) => index,
            None => self.fetch(access)?,
        };
        let (region, is_written) = &mut self.recent[index];
        if access.kind != AccessKind::Read && !std::mem::replace(is_written, true) {
            region.version.fetch_add(1, Relaxed);
        }
        if region.is_const && access.kind != AccessKind::Read {
            return Err(FaultKind::ReadOnly(Access {
                space: Space::Const,
                ..access
            }));
        }
        if !region.is_const && access.space == Space::Const {
            return Err(FaultKind::OutOfBounds {
                access,
                nearest: None,
            });
        }
        region
            .span(access.address.wrapping_sub(region.address), access.width)
            .ok_or_else(|| FaultKind::OutOfBounds {
                access,
                nearest: Some(region.extent()),
            })
    }

    /// The same for bytes of global memory that no kernel's thread asks for.
    pub fn global(
        &mut self,
        kind: AccessKind,
        address: u64,
        bytes: usize,
    ) -> Result<Span<'_>, FaultKind> {
        self.span(Access {
            kind,
            space: Space::Global,
            address,
            width: bytes as u64,
        })
    }

    /// The address of a new block of the device's heap, if there is room.
    pub fn malloc(&self, bytes: u64) -> Option<u64> {
        self.memory.malloc(bytes)
    }

    /// Frees a block of the heap, and says where it was.
    pub fn free(&mut self, address: u64) -> Result<Extent, FaultKind> {
        self.recent.retain(|(region, _)| region.address != address);
        self.memory.free(address)
    }

    /// Caches the region that is nearest to `access`.
    #[cold]
    fn fetch(&mut self, access: Access) -> Result<usize, FaultKind> {
        let region = lock(&self.memory.table).nearest(access)?;
        if self.recent.len() == CACHED {
            self.recent.remove(0);
        }
        self.recent.push((region, false));
        Ok(self.recent.len() - 1)
    }
}

impl Table {
    fn nearest(&self, access: Access) -> Result<Arc<Region>, FaultKind> {
        // Each allocation answers for half of the gap on either side.
        let reach = access.address.saturating_add(GAP / 2);
        let is_near = |extent: Extent| reach - extent.address < extent.bytes + GAP;
        match (
            self.live.range(..=reach).next_back(),
            self.freed.range(..=reach).next_back(),
        ) {
            (Some((_, region)), _) if is_near(region.extent()) => Ok(region.clone()),
            (_, Some((_, &allocation))) if is_near(allocation) => {
                Err(FaultKind::UseAfterFree { access, allocation })
            }
            _ => Err(FaultKind::OutOfBounds {
                access,
                nearest: None,
            }),
        }
    }
}
