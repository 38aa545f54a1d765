//! The memory that a launch needs beyond its arguments, and what is zeroed before it.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use warpsmith_abi::{Argument, INLINE_BYTES, ParamKind, workspace_bytes};

use crate::allocation::Allocation;
use crate::entry::Entry;
use crate::{Launch, LaunchConfig, Result, Stream, shape};

/// That of an allocation, and so enough for any element.
const ALIGN: usize = 256;

/// Where the blocks of a reduction or scan leave their results. One stream's launches share it,
/// and only that stream ever uses it.
#[derive(Default)]
pub struct Workspace(Option<Arc<Allocation>>);

impl Workspace {
    /// The address of at least this many bytes. `stream` must be the workspace's own.
    pub fn reserve(&mut self, stream: &Stream, bytes: usize) -> Result<u64> {
        match &self.0 {
            _ if bytes == 0 => Ok(0),
            Some(allocation) if allocation.bytes >= bytes => Ok(allocation.address()),
            _ => {
                let allocation =
                    Allocation::on_device::<u8>(stream.device(), &stream.track, bytes)?;
                // The old one is freed in this stream, and so after its last use.
                Ok(self.0.insert(allocation).address())
            }
        }
    }
}

/// The bytes of workspace that a launch needs.
pub fn size(launch: &Launch<'_>, config: LaunchConfig) -> usize {
    (launch.arguments()).fold(0, |sum, next| share(&next, config).saturating_add(sum))
}

fn share(argument: &Argument, config: LaunchConfig) -> usize {
    let blocks = usize::try_from(config.grid.volume()).unwrap_or(usize::MAX);
    let bytes = workspace_bytes(argument.param, blocks);
    bytes.checked_next_multiple_of(ALIGN).unwrap_or(usize::MAX)
}

/// What a node keeps: inline for usual kernels.
pub type Params = SmallVec<[u8; 64]>;

/// A launch with nothing left open but its handle.
pub struct Completed {
    pub params: SmallVec<[u8; INLINE_BYTES + size_of::<u64>()]>,
    /// The address and bytes of each tally, and of the workspace. Their number is the kernel's own.
    pub zeroed: SmallVec<[(u64, usize); 4]>,
}

impl Completed {
    /// `workspace` is the address of as many bytes as [`size`] gives.
    pub fn new(launch: &Launch<'_>, entry: &Entry, config: LaunchConfig, workspace: u64) -> Self {
        let mut params: SmallVec<_> =
            smallvec![0; entry.handle_at.map_or(launch.bytes().len(), |at| at + 8)];
        params[..launch.bytes().len()].copy_from_slice(launch.bytes());
        let (mut zeroed, mut shared, mut used) = (SmallVec::new(), 0, 0);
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
                ParamKind::Tally => zeroed.push((words[0], words[1] as usize * param.size)),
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
        zeroed.extend((used > 0).then_some((workspace, used)));
        Self { params, zeroed }
    }
}
