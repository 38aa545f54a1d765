//! The memory that a stream's launches share for their own use.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use crate::launch::Parts;
use crate::memory::Allocation;
use crate::{Result, Stream};

/// How much of a workspace is zeroed at a time. Zeroing costs a microsecond, which many launches then share.
const BATCH: usize = 256 << 10;

/// Where blocks leave their parts of a result, long kept rows spill, and operands are repacked. Only its own
/// stream ever uses it.
#[derive(Default)]
pub struct Workspace {
    allocations: Parts<Option<Arc<Allocation>>>,
    /// The addresses that no launch has been given since they were zeroed.
    clean: Range<u64>,
}

impl Workspace {
    /// The addresses of this many bytes, for the next work in `stream`, which must be the workspace's own.
    pub fn take(&mut self, stream: &Stream, bytes: Parts<usize>) -> Result<Parts<u64>> {
        if self.clean.end - self.clean.start < bytes.zeroed as u64 {
            self.zero(stream, bytes.zeroed.max(BATCH))?;
        }
        let zeroed = self.clean.start;
        self.clean.start += bytes.zeroed as u64;
        let scratch = match bytes.scratch {
            0 => 0,
            bytes => at_least(&mut self.allocations.scratch, stream, bytes)?,
        };
        Ok(Parts { zeroed, scratch })
    }

    fn zero(&mut self, stream: &Stream, bytes: usize) -> Result<()> {
        self.clean = 0..0;
        let address = at_least(&mut self.allocations.zeroed, stream, bytes)?;
        // SAFETY: the allocation has this many bytes, and only earlier work of this stream has used them.
        unsafe { stream.progress.stream.zero(address, bytes) }?;
        self.clean = address..address + bytes as u64;
        Ok(())
    }
}

/// The address of an allocation, which is replaced if it is too small.
fn at_least(kept: &mut Option<Arc<Allocation>>, stream: &Stream, bytes: usize) -> Result<u64> {
    match kept {
        Some(allocation) if allocation.bytes >= bytes => Ok(allocation.address()),
        _ => {
            let allocation = Allocation::on_device::<u8>(stream.device(), &stream.progress, bytes)?;
            // The old allocation is freed in this stream, and so after its last use.
            Ok(kept.insert(allocation).address())
        }
    }
}
