//! The parameters that only the runtime can fill in: addresses in the workspace, and offsets into
//! dynamic shared memory.
//!
//! A *workspace* is zeroed memory for one launch alone. The blocks of a reduction or scan leave their
//! results there, and long kept rows spill there.

use std::ops::Range;

use warpsmith_abi::facts::spill_len;
use warpsmith_abi::{Access, Argument, Param, Space, workspace_bytes};

use crate::launch::entry::Entry;
use crate::launch::shape;
use crate::memory::ALIGN;
use crate::{Kernel, Launch, LaunchConfig};

/// Whether a kernel has a workspace, a tally, a tensor map, or a parameter in dynamic shared memory.
pub fn is_needed(kernel: &Kernel, entry: &Entry) -> bool {
    let is_ours = |param: &Param| {
        param.has_workspace()
            || param.has_map()
            || param.access == Access::Accumulate
            || matches!(param.space, Space::Shared | Space::Mailbox)
    };
    entry.spill_at.is_some() || kernel.params().iter().any(is_ours)
}

/// The bytes of workspace that a launch needs.
#[inline]
pub fn workspace_size(launch: &Launch<'_>, entry: &Entry, config: LaunchConfig) -> usize {
    let shares = launch.arguments().map(|argument| share(&argument, config));
    shares.fold(spilled(launch, entry, config), usize::saturating_add)
}

/// The bytes of workspace for what the teams' registers do not hold of kept rows. They come last.
#[inline]
fn spilled(launch: &Launch<'_>, entry: &Entry, config: LaunchConfig) -> usize {
    if entry.spill_at.is_none() {
        return 0;
    }
    let columns = (launch.arguments()).find(|argument| argument.param.is_columnwise());
    let cols = columns.map_or(0, Argument::cols);
    let len = spill_len(
        cols,
        config.block.x as usize,
        launch.kernel().plan().items_per_thread,
    );
    let teams = config.grid.volume() * u128::from(config.block.y);
    let bytes = (len as u128 * teams).saturating_mul(entry.facts.spill_bytes as u128);
    usize::try_from(bytes).unwrap_or(usize::MAX)
}

fn share(argument: &Argument, config: LaunchConfig) -> usize {
    let blocks = usize::try_from(config.grid.volume()).unwrap_or(usize::MAX);
    let bytes = workspace_bytes(argument.param, blocks);
    bytes.checked_next_multiple_of(ALIGN).unwrap_or(usize::MAX)
}

/// Fills in `params`. `workspace` is the address of as many bytes as [`workspace_size`] gives.
pub fn complete(
    launch: &Launch<'_>,
    entry: &Entry,
    config: LaunchConfig,
    workspace: u64,
    params: &mut [u8],
) {
    let mut set = |at: usize, value: u64| params[at..][..8].copy_from_slice(&value.to_le_bytes());
    let (mut shared, mut used) = (0, 0);
    for argument in launch.arguments() {
        if argument.param.space == Space::Shared {
            set(argument.param.offset, shared);
            shared += shape::shared_bytes(&argument) as u64;
        } else if argument.param.has_workspace() {
            set(argument.param.offset + 16, workspace + used as u64);
            used += share(&argument, config);
        }
    }
    if let Some(at) = entry.spill_at {
        set(at, workspace + used as u64);
    }
}

/// The addresses of each `Tally`, which the kernel adds to.
pub fn tallies(launch: &Launch<'_>) -> impl Iterator<Item = Range<u64>> {
    let tallies = launch
        .buffers()
        .iter()
        .filter(|buffer| buffer.access == Access::Accumulate);
    tallies.map(|tally| tally.address..tally.address + tally.bytes as u64)
}
