//! The memory that a launch needs beyond its arguments, and what is zeroed before it.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use warpsmith_abi::facts::spill_len;
use warpsmith_abi::{Argument, INLINE_BYTES, ParamKind, workspace_bytes};

use crate::allocation::{ALIGN, Allocation};
use crate::entry::Entry;
use crate::{Launch, LaunchConfig, Result, Stream, shape};

/// How much is zeroed at a time. Zeroing costs a microsecond, which many launches then share.
const BATCH: usize = 256 << 10;

/// Where the blocks of a reduction or scan leave their results, and long kept rows spill. One stream's
/// launches share it, and only that stream ever uses it.
#[derive(Default)]
pub struct Workspace {
    allocation: Option<Arc<Allocation>>,
    /// The addresses that no launch has been given since they were zeroed.
    clean: Range<u64>,
}

impl Workspace {
    /// The address of this many zeros, for the next work in `stream`, which must be the workspace's own.
    pub fn take(&mut self, stream: &Stream, bytes: usize) -> Result<u64> {
        if self.clean.end - self.clean.start < bytes as u64 {
            self.zero(stream, bytes.max(BATCH))?;
        }
        let address = self.clean.start;
        self.clean.start += bytes as u64;
        Ok(address)
    }

    #[allow(unsafe_code)]
    fn zero(&mut self, stream: &Stream, bytes: usize) -> Result<()> {
        self.clean = 0..0;
        let address = match &self.allocation {
            Some(allocation) if allocation.bytes >= bytes => allocation.address(),
            _ => {
                let allocation =
                    Allocation::on_device::<u8>(stream.device(), &stream.track, bytes)?;
                // The old one is freed in this stream, and so after its last use.
                self.allocation.insert(allocation).address()
            }
        };
        // SAFETY: it has this many bytes, and only earlier work of this stream has used them.
        unsafe { stream.track.stream.zero(address, bytes) }?;
        self.clean = address..address + bytes as u64;
        Ok(())
    }
}

/// The bytes of workspace that a launch needs.
#[inline]
pub fn size(launch: &Launch<'_>, entry: &Entry, config: LaunchConfig) -> usize {
    if launch.kernel().is_plain() {
        return 0;
    }
    let shares = launch.arguments().map(|argument| share(&argument, config));
    shares.fold(spilled(launch, entry, config), usize::saturating_add)
}

/// The bytes of it for what the teams' registers do not hold of kept rows. They come last.
#[inline]
pub fn spilled(launch: &Launch<'_>, entry: &Entry, config: LaunchConfig) -> usize {
    if entry.spill_at.is_none() {
        return 0;
    }
    let mut matrices = (launch.arguments()).filter(|argument| argument.param.kind.is_matrix());
    let rows = matrices.find(|matrix| matrix.param.kind.is_rowwise());
    let cols = rows.map_or(0, |rows| rows.words[2] as usize);
    let len = spill_len(cols, config.block.x as usize, launch.kernel().plan().slots);
    let teams = config.grid.volume() * u128::from(config.block.y);
    let bytes = (len as u128 * teams).saturating_mul(entry.facts.spill_bytes as u128);
    usize::try_from(bytes).unwrap_or(usize::MAX)
}

fn share(argument: &Argument, config: LaunchConfig) -> usize {
    let blocks = usize::try_from(config.grid.volume()).unwrap_or(usize::MAX);
    let bytes = workspace_bytes(argument.param, blocks);
    bytes.checked_next_multiple_of(ALIGN).unwrap_or(usize::MAX)
}

/// What a node keeps: inline for usual kernels.
pub type Params = SmallVec<[u8; 64]>;

/// Inline for every call that is, with its handle.
pub type AllParams = SmallVec<[u8; INLINE_BYTES + size_of::<u64>()]>;

/// A launch with nothing left open but its handle.
pub struct Completed {
    pub params: AllParams,
    /// The address and bytes of each tally, which must be zeroed first.
    pub tallies: SmallVec<[(u64, usize); 4]>,
}

impl Completed {
    /// `workspace` is the address of as many bytes as [`size`] gives.
    #[inline(always)]
    pub fn new(launch: &Launch<'_>, entry: &Entry, config: LaunchConfig, workspace: u64) -> Self {
        let mut params = SmallVec::from_slice(launch.bytes());
        if let Some(at) = entry.handle_at.or(entry.spill_at) {
            params.resize(at + size_of::<u64>(), 0);
        }
        let (mut tallies, mut shared, mut used) = (SmallVec::new(), 0, 0);
        if launch.kernel().is_plain() {
            return Self { params, tallies };
        }
        for argument in launch.arguments() {
            let Argument {
                param,
                offset,
                words,
            } = argument;
            let mut set = |word: usize, value: u64| {
                params[offset + 8 * word..][..8].copy_from_slice(&value.to_le_bytes());
            };
            match param.kind {
                ParamKind::Tally => tallies.push((words[0], words[1] as usize * param.size)),
                ParamKind::Shared => {
                    set(0, shared);
                    shared += shape::shared_bytes(&argument) as u64;
                }
                kind if kind.has_workspace() => {
                    set(2, workspace + used as u64);
                    used += share(&argument, config);
                }
                _ => {}
            }
        }
        if let Some(at) = entry.spill_at {
            params[at..][..8].copy_from_slice(&(workspace + used as u64).to_le_bytes());
        }
        Self { params, tallies }
    }
}
