//! Chooses the grid, the block and the entry point for a typed call.

mod demand;
mod grid_stride;

use warpsmith_abi::facts::{Facts, Team};
use warpsmith_abi::{
    Argument, Form, MAX_BLOCK, STREAMING_LOAD, Space, Striding, WARP, WIDE_ACCESS, Work,
};

use self::demand::Demand;
use crate::launch::embedded::Entries;
use crate::launch::entry::{Entry, MAX_GRID_X};
use crate::{Dim3, Error, Kernel, Launch, LaunchConfig, Result};

/// Any kernel fits a block of this size, however many registers it uses.
const BLOCK: u32 = 256;
/// A thread works out a slot's addresses before it loads anything, and small blocks overlap that best.
const SLOTS_BLOCK: u32 = 128;
/// With fewer threads, large blocks would leave multiprocessors idle for much of the time.
const LARGE_LAUNCH: u64 = 1 << 22;

/// Whether an elementwise launch of this form is quicker in large blocks. On Hopper, one whose threads load
/// 32 bytes gains half a percent, and one whose threads load 16 can lose four.
pub fn suits_large_blocks(kernel: &Kernel, form: Form, entry: &Entry) -> Result<bool> {
    let loaded = form
        .plan(kernel.plan())
        .map_or(0, |plan| plan.read * plan.items_per_thread);
    // A kernel with barriers can tell the size of its block, which must then not depend on the GPU.
    // A lone block would leave its multiprocessor empty each time it ends.
    Ok(kernel.plan().work == Work::Elements
        && kernel.bounds().max_block.is_none()
        && kernel.statics().is_empty()
        && loaded >= STREAMING_LOAD
        && !kernel.compiled().cooperates
        && entry.function.resident_blocks(MAX_BLOCK, 0)? >= 2)
}

/// Refuses a call that was found wrong when its arguments were packed.
#[inline(always)]
pub fn check_packed(launch: &Launch<'_>) -> Result<()> {
    let kernel = launch.kernel().name();
    if let Some(&unmet) = launch.unmet() {
        return Err(Error::Requirement { kernel, unmet });
    }
    if let Some(&cause) = launch.view_error() {
        return Err(Error::Views {
            kernel,
            cause: Box::new(cause),
        });
    }
    Ok(())
}

/// Checks the call's arguments and shape, and fills in what the caller left open.
///
/// The answer is reused, so it may depend on no more of the call than
/// [`LastChoice`](super::choice::LastChoice) compares.
pub fn choose(
    launch: &Launch<'_>,
    entries: &Entries,
    multiprocessors: u32,
) -> Result<(Form, LaunchConfig)> {
    let (kernel, shape) = (launch.kernel(), launch.shape());
    let (name, facts) = (kernel.name(), entries.get(Form::General).facts);
    let demand = Demand::of(launch, facts)?;
    let is_free = shape.grid.is_none() && demand::fixed_items(kernel, facts).is_none();

    let block = match shape.block.or(kernel.bounds().block.map(dim3)) {
        Some(block) => check_block(kernel, facts, block).map(|()| block)?,
        None if is_free && gains_by_large_blocks(launch, facts, demand, entries) => {
            MAX_BLOCK.into()
        }
        None if is_free && gains_by_small_blocks(launch) => {
            SLOTS_BLOCK.min(entries.max_threads).into()
        }
        None => demand.block(kernel, facts, entries.max_threads, shape.grid.is_none()),
    };

    let form = demand.form(launch, facts, block);
    let blocks = demand.blocks(kernel, facts, form, block);
    let grid = match (shape.grid, blocks) {
        (Some(grid), _) => grid,
        // A pipeline fills its multiprocessor, and loads its next tile while it stores the last.
        (None, Some(blocks)) if kernel.plan().work == Work::Products => {
            (blocks.min(multiprocessors.into()) as u32).into()
        }
        (None, Some(blocks)) => (blocks.min(MAX_GRID_X.into()) as u32).into(),
        (None, None) => return Err(Error::NoGrid { kernel: name }),
    };
    if facts.needs_rising_indices && grid.volume().saturating_mul(block.volume()) < WARP as u128 {
        return Err(Error::WrongBlock {
            kernel: name,
            block,
            reason: "its loop settles ties by the elements' order, which needs at least 32 threads in the launch".to_owned(),
        });
    }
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

    let is_covered =
        work == Work::GridStride || blocks.is_some_and(|blocks| blocks <= grid.x.into());
    let form = if work == Work::Unknown || (is_line && is_covered) {
        form
    } else {
        form.general()
    };
    let entry = entries.get(form);

    let mut config = shape.with_extents(grid, block);
    if work == Work::Products {
        config.shared_bytes = entry.function.max_dynamic_shared_bytes;
    } else if entries.needs_completion {
        let shared = launch.arguments().map(|argument| shared_bytes(&argument));
        config.shared_bytes =
            entry.check_shared(shared.sum::<u128>() + u128::from(shape.shared_bytes))?;
    }
    entry.check(config)?;
    Ok((form, config))
}

fn gains_by_small_blocks(launch: &Launch<'_>) -> bool {
    let kernel = launch.kernel();
    matches!(launch.striding(), Striding::ByVector(_))
        && kernel.plan().work == Work::Elements
        && !kernel.compiled().cooperates
}

fn gains_by_large_blocks(
    launch: &Launch<'_>,
    facts: Facts,
    demand: Demand,
    entries: &Entries,
) -> bool {
    let kernel = launch.kernel();
    let Demand::Elements { len, is_aligned } = demand else {
        return false;
    };
    is_aligned
        && launch.striding() == Striding::Dense
        && demand::threads(kernel.plan(), len) >= LARGE_LAUNCH
        && entries.suits_large_blocks[demand::form_of_elements(kernel, facts, len) as usize]
}

/// The dynamic shared memory that an argument takes.
pub fn shared_bytes(argument @ &Argument { param, words, .. }: &Argument) -> u128 {
    match param.space {
        Space::Shared => {
            (u128::from(words[1]) * param.size as u128).next_multiple_of(WIDE_ACCESS as u128)
        }
        Space::Mailbox => demand::mailbox(argument).shared_bytes() as u128,
        _ => 0,
    }
}

fn dim3([x, y, z]: [u32; 3]) -> Dim3 {
    Dim3 { x, y, z }
}

fn check_block(kernel: &Kernel, facts: Facts, block: Dim3) -> Result<()> {
    let team = Some(facts.team).filter(|_| facts.is_team_required);
    let reason = match (kernel.bounds().block.map(dim3), kernel.plan()) {
        (Some(fixed), _) if fixed != block => format!("it was compiled for {fixed}"),
        _ if team == Some(Team::Warp) && block.x != WARP as u32 => {
            "it combines a row's parts across one warp, which needs a block of (32, n). `team::reduce` suits any".to_owned()
        }
        _ if team == Some(Team::Block) && block.y != 1 => {
            "it combines a row's parts across the block, which needs a 1-D block. `team::reduce` suits any".to_owned()
        }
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
