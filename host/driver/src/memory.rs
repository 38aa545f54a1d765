//! Device memory pools, and pinned host memory.

use std::sync::Arc;

use crate::context::Owned;
use crate::table::{Table, output};
use crate::{Context, Result, Stream, sys};

/// A pool of device memory. If it is dropped, it lasts until its allocations are freed.
pub struct Pool(Owned);

impl Pool {
    /// A pool that keeps up to `keep` freed bytes for reuse.
    pub fn new(context: &Arc<Context>, mut keep: u64) -> Result<Self> {
        let props = sys::CUmemPoolProps {
            allocType: sys::CU_MEM_ALLOCATION_TYPE_PINNED,
            location: sys::CUmemLocation {
                type_: sys::CU_MEM_LOCATION_TYPE_DEVICE,
                id: context.gpu.id,
            },
            ..Default::default()
        };
        // SAFETY: the pointers outlive the calls, and this attribute is a `u64`.
        unsafe {
            let create = |table: &Table, pool| table.cuMemPoolCreate(pool, &props);
            let pool = Owned::new(context, None, create, Table::cuMemPoolDestroy)?;
            pool.with(|table, pool| {
                table.cuMemPoolSetAttribute(pool, sys::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &mut keep)
            })?;
            Ok(Self(pool))
        }
    }

    /// Allocates uninitialised memory, which is usable from this point of the stream on.
    pub fn alloc(&self, stream: &Stream, bytes: usize) -> Result<u64> {
        output(|address| {
            // SAFETY: both handles are alive, and the call only writes its output.
            stream.with(|table, stream| unsafe {
                table.cuMemAllocFromPoolAsync(address, bytes, self.0.raw(), stream)
            })
        })
    }

    /// Gives unused memory back to the system.
    pub fn trim(&self) -> Result<()> {
        // SAFETY: memory in use is left alone.
        self.0
            .with(|table, pool| unsafe { table.cuMemPoolTrimTo(pool, 0) })
    }
}

/// Uninitialised pinned memory, which kernels reach at its host address.
///
/// Dropping it waits for all running kernels.
pub struct HostMemory(Owned);

impl HostMemory {
    /// Allocates and pins `bytes`.
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the call only writes its output.
        unsafe {
            let create = |table: &Table, pointer| table.cuMemHostAlloc(pointer, bytes, flags);
            Owned::new(context, None, create, Table::cuMemFreeHost).map(Self)
        }
    }

    /// The first byte.
    pub fn as_ptr(&self) -> *mut u8 {
        self.0.raw().cast()
    }
}
