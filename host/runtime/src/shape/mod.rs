//! Chooses the grid, the block and the entry point for a typed call.

mod demand;
mod strided;

use std::hint;

use warpsmith_abi::facts::{Facts, Team};
use warpsmith_abi::{Argument, BULK_LOAD, Form, MAX_BLOCK, ParamKind, WARP, WIDE_ACCESS, Work};

use self::demand::Demand;
use crate::embedded::Entries;
use crate::entry::{Entry, MAX_GRID_X};
use crate::{Dim3, Error, Kernel, Launch, LaunchConfig, Result};

/// Any kernel fits a block of this size, however many registers it uses.
const BLOCK: u32 = 256;
/// With fewer threads, large blocks would leave multiprocessors idle for much of the time.
const LARGE_LAUNCH: u64 = 1 << 22;

/// Whether a plain launch of this form is quicker in large blocks. On Hopper, one whose threads load
/// 32 bytes gains half a percent, and one whose threads load 16 can lose four.
pub fn suits_large_blocks(kernel: &Kernel, form: Form, entry: &Entry) -> Result<bool> {
    let loaded = form
        .plan(kernel.plan())
        .map_or(0, |plan| plan.read * plan.slots);
    // A kernel with barriers can tell the size of its block, which must then not depend on the GPU.
    let cooperates = |ptx: &str| {
        let mut code = ptx.lines().filter(|line| !line.starts_with(".file "));
        code.any(|line| line.contains("barrier.") || line.contains(".shared"))
    };
    // A lone block would leave its multiprocessor empty each time it ends.
    Ok(kernel.is_plain()
        && loaded >= BULK_LOAD
        && !kernel.ptx().is_some_and(cooperates)
        && entry.function.resident_blocks(MAX_BLOCK)? >= 2)
}

/// Checks the call's arguments and shape, and fills in what the caller left open.
#[inline]
pub fn choose(launch: &Launch<'_>, entries: &Entries) -> Result<(Form, LaunchConfig)> {
    let plain = plain_threads(launch).and_then(|threads| choose_plain(launch, threads, entries));
    plain.map_or_else(|| choose_any(launch, entries), Ok)
}

/// The threads of a *plain* launch, which is the commonest: aligned elements in the runtime's own
/// shape, with nothing to zero.
#[inline(always)]
pub fn plain_threads(launch: &Launch<'_>) -> Option<u64> {
    let (kernel, all) = (launch.kernel(), launch.elements()?);
    (all.is_even && all.is_aligned && kernel.is_plain() && asks_nothing(launch))
        .then(|| demand::threads(kernel.plan(), all.len))
}

#[inline(always)]
pub fn choose_plain(
    launch: &Launch<'_>,
    threads: u64,
    entries: &Entries,
) -> Option<(Form, LaunchConfig)> {
    if (1..LARGE_LAUNCH).contains(&threads) {
        let config = LaunchConfig::new(threads.div_ceil(BLOCK.into()) as u32, BLOCK);
        return Some((Form::Flat, config));
    }
    // The device takes far longer over such a launch than the host does.
    hint::cold_path();
    let (kernel, len) = (launch.kernel(), launch.elements()?.len);
    let form = demand::form_of_elements(kernel, len);
    let block = if len > 0 && entries.suits_large_blocks[form as usize] {
        MAX_BLOCK
    } else {
        BLOCK
    };
    let blocks = demand::threads(form.plan(kernel.plan())?, len).div_ceil(block.into());
    let blocks = u32::try_from(blocks)
        .ok()
        .filter(|blocks| *blocks <= MAX_GRID_X)?;
    Some((form, LaunchConfig::new(blocks.max(1), block)))
}

/// Whether the call leaves its shape to the runtime, and meets its kernel's conditions.
#[inline(always)]
pub fn asks_nothing(launch: &Launch<'_>) -> bool {
    let shape = launch.shape();
    shape.grid.is_none() && shape.block.is_none() && launch.unmet().is_none()
}

fn choose_any(launch: &Launch<'_>, entries: &Entries) -> Result<(Form, LaunchConfig)> {
    let (kernel, shape, demand) = (launch.kernel(), launch.shape(), Demand::of(launch)?);
    let (name, facts) = (kernel.name(), entries.get(Form::General).facts);

    let limits = Form::ALL.map(|form| entries.get(form).function.max_threads);
    let max_threads = limits.into_iter().fold(MAX_BLOCK, u32::min) / WARP as u32 * WARP as u32;
    let block = match shape.block.or(kernel.bounds().block.map(dim3)) {
        Some(block) => check_block(kernel, facts, block).map(|()| block)?,
        None => demand.block(kernel, facts, max_threads, shape.grid.is_none()),
    };

    let form = demand.form(kernel, block);
    let blocks = demand.blocks(kernel, facts, form, block);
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
    let form = if is_line && is_covered {
        form
    } else {
        Form::General
    };
    let entry = entries.get(form);

    let shared = launch.arguments().map(|argument| shared_bytes(&argument));
    let shared = shared.sum::<u128>() + u128::from(shape.shared_bytes);
    let config = LaunchConfig::new(grid, block).shared_bytes(entry.check_shared(shared)?);
    entry.check(config)?;
    Ok((form, config))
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
