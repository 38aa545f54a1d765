//! Chooses the grid, the block and the entry point for a typed call.

mod demand;

use warpsmith_abi::{Argument, Elements, MAX_BLOCK, ParamKind, WARP, WIDE_ACCESS, Work};

use self::demand::Demand;
use crate::embedded::Entries;
use crate::entry::{Entry, MAX_GRID_X};
use crate::{Dim3, Error, Kernel, Launch, LaunchConfig, Result};

/// Any kernel fits a block of this size, however many registers it uses.
const BLOCK: u32 = 256;
/// With fewer threads, large blocks would leave multiprocessors idle for much of the time.
const LARGE_LAUNCH: u64 = 1 << 22;

/// Whether a kernel is quicker in large blocks. On Hopper, one whose threads load 32 bytes gains
/// half a percent, and one whose threads load 16 can lose four.
pub fn suits_large_blocks(kernel: &Kernel, flat: Option<&Entry>) -> Result<bool> {
    let inputs = kernel
        .params()
        .iter()
        .filter(|param| matches!(param.kind, ParamKind::In | ParamKind::InOut));
    let loaded = inputs
        .map(|param| param.size * kernel.plan().lanes)
        .sum::<usize>();
    // A kernel with barriers can tell the size of its block, which must then not depend on the GPU.
    let cooperates = kernel
        .ptx()
        .is_some_and(|ptx| ptx.contains("barrier.") || ptx.contains(".shared"));
    match flat {
        // A lone block would leave its multiprocessor empty each time it ends.
        Some(flat) if kernel.is_plain() && !cooperates && loaded >= 2 * WIDE_ACCESS => {
            Ok(flat.function.resident_blocks(MAX_BLOCK)? >= 2)
        }
        _ => Ok(false),
    }
}

/// The choice for the commonest launch, whose cost on the host matters most: aligned elements in
/// the runtime's own shape, with nothing to zero. All others are for [`choose_any`].
#[inline(always)]
pub fn choose_plain<'a>(
    launch: &Launch<'_>,
    entries: &'a Entries,
) -> Option<(&'a Entry, LaunchConfig)> {
    let kernel = launch.kernel();
    let Elements {
        len,
        is_even,
        is_aligned,
    } = launch.elements()?;
    if !(is_even && is_aligned && kernel.is_plain() && asks_nothing(launch)) {
        return None;
    }
    let threads = demand::threads(kernel, len);
    let (blocks, block) = if entries.suits_large_blocks && threads >= LARGE_LAUNCH {
        (threads.div_ceil(MAX_BLOCK.into()), MAX_BLOCK)
    } else {
        (threads.div_ceil(BLOCK.into()), BLOCK)
    };
    let flat = entries
        .flat
        .as_ref()
        .filter(|_| blocks <= MAX_GRID_X.into())?;
    Some((flat, LaunchConfig::new(blocks.max(1) as u32, block)))
}

/// Whether the call leaves its shape to the runtime, and meets its kernel's conditions.
#[inline(always)]
pub fn asks_nothing(launch: &Launch<'_>) -> bool {
    let shape = launch.shape();
    shape.grid.is_none() && shape.block.is_none() && launch.unmet().is_none()
}

/// Checks the call's arguments and shape, and fills in what the caller left open.
pub fn choose_any<'a>(
    launch: &Launch<'_>,
    entries: &'a Entries,
) -> Result<(&'a Entry, LaunchConfig)> {
    let (kernel, shape, demand) = (launch.kernel(), launch.shape(), Demand::of(launch)?);
    let name = kernel.name();

    let both = entries.flat.iter().chain([&entries.general]);
    let max_threads = both.map(|entry| entry.function.max_threads).min();
    let max_threads = max_threads.unwrap_or(BLOCK) / WARP as u32 * WARP as u32;
    let block = match shape.block.or(kernel.bounds().block.map(dim3)) {
        Some(block) => check_block(kernel, block).map(|()| block)?,
        None => demand.block(kernel, max_threads, shape.grid.is_none()),
    };

    let blocks = demand.blocks(kernel, block);
    let grid = match (shape.grid, blocks) {
        (Some(grid), _) => grid,
        (None, Some(blocks)) => (blocks.min(MAX_GRID_X.into()) as u32).into(),
        (None, None) => return Err(Error::NoGrid { kernel: name }),
    };
    let is_line = (grid.y, grid.z) == (1, 1);
    let work = kernel.plan().work;
    // A block that came back for more would wait for blocks that cannot start until it ends.
    if let (Work::Scan, Some(blocks)) = (work, blocks)
        && !(is_line && u64::from(grid.x) == blocks)
    {
        return Err(Error::WrongGrid {
            kernel: name,
            grid,
            blocks,
        });
    }

    let is_covered = work == Work::Strided || blocks.is_some_and(|blocks| blocks <= grid.x.into());
    let is_flat = is_line && is_covered && demand.is_flat_in(kernel, block);
    let entry = (entries.flat.as_ref().filter(|_| is_flat)).unwrap_or(&entries.general);

    let shared = launch.arguments().map(|argument| shared_bytes(&argument));
    let shared = shared.sum::<u128>() + u128::from(shape.shared_bytes);
    let most = entry.function.max_dynamic_shared_bytes;
    if shared > most.into() {
        return Err(Error::Limit {
            kernel: name.to_owned(),
            what: "the size of dynamic shared memory",
            value: shared,
            min: 0,
            max: most.into(),
        });
    }
    let config = LaunchConfig::new(grid, block).shared_bytes(shared as u32);
    entry.check(config)?;
    Ok((entry, config))
}

/// The dynamic shared memory that an argument takes.
pub fn shared_bytes(argument @ &Argument { param, words, .. }: &Argument) -> u128 {
    match param.kind {
        ParamKind::Shared => {
            (u128::from(words[1]) * param.size as u128).next_multiple_of(WIDE_ACCESS as u128)
        }
        ParamKind::Frames => demand::mailbox(argument).shared_bytes() as u128,
        _ => 0,
    }
}

fn dim3([x, y, z]: [u32; 3]) -> Dim3 {
    Dim3 { x, y, z }
}

fn check_block(kernel: &Kernel, block: Dim3) -> Result<()> {
    let reason = match (kernel.bounds().block.map(dim3), kernel.plan()) {
        (Some(fixed), _) if fixed != block => format!("it was compiled for {fixed}"),
        (_, plan) if plan.allows(block.into()) => return Ok(()),
        (_, plan) if plan.work == Work::Scan => {
            "a scan needs whole warps along x, and one thread along y and z".to_owned()
        }
        _ => "rows need a 1-D block of whole warps, or a block of (32, n)".to_owned(),
    };
    Err(Error::WrongBlock {
        kernel: kernel.name(),
        block,
        reason,
    })
}
