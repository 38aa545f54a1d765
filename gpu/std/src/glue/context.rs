//! What an entry point knows of its launch.

use core::hint::assert_unchecked;

use warpsmith_abi::{Bounds, Form, Plan, WARP, Work};

use crate::{Grid, Rows, thread};

/// How the launch shares out its work. It is the same in every thread.
pub struct Context {
    pub(super) grid: Grid,
    pub(super) rows: Rows,
}

impl Context {
    /// Also tells the compiler what is known of the grid and the block.
    ///
    /// # Safety
    ///
    /// The entry point must have these bounds, and the launch must be of this form, whose plan this is.
    #[inline(always)]
    pub unsafe fn new(plan: Plan, bounds: Bounds, form: Form) -> Self {
        let is_flat = form.is_flat();
        let (block, thread) = (thread::block_dim(), thread::thread_idx());
        if let Some([x, y, z]) = bounds.block {
            // SAFETY: the driver refuses any other block.
            unsafe {
                for_axis(block.x, thread.x, x);
                for_axis(block.y, thread.y, y);
                for_axis(block.z, thread.z, z);
            }
        }

        let is_line = thread::grid_dim_y() == 1 && thread::grid_dim_z() == 1;
        let is_scan = matches!(plan.work, Work::Scan);
        // The runtime refuses these launches, but another host may not.
        if !is_flat && !(plan.allows(block.to_array()) && (is_line || !is_scan)) {
            trap();
        }
        let is_rows = matches!(plan.work, Work::Rows);
        // SAFETY: a flat launch is of this shape, and so is any other that got past the test.
        unsafe {
            if is_flat || is_scan {
                for_axis(thread::grid_dim_y(), thread::block_idx_y(), 1);
                for_axis(thread::grid_dim_z(), thread::block_idx_z(), 1);
            }
            if is_flat || is_scan || is_rows {
                for_axis(block.z, thread.z, 1);
            }
            if (is_flat || is_scan) && !is_rows {
                for_axis(block.y, thread.y, 1);
                assert_unchecked(block.x.is_multiple_of(WARP as u32));
            }
        }
        Self {
            grid: Grid::new(plan, form),
            rows: Rows::new(plan, form),
        }
    }

    /// Gives an input its cache hints, once every parameter has narrowed the context.
    #[inline(always)]
    pub(super) fn begin_sweep(&self, address: usize, element_size: usize) {
        if let Some(sweep) = self.grid.sweep().or(self.rows.sweep()) {
            sweep.begin(address, element_size);
        }
    }
}

/// # Safety
///
/// The extent along the axis must be `known`.
#[inline(always)]
unsafe fn for_axis(extent: u32, index: u32, known: u32) {
    // SAFETY: as the caller promises.
    unsafe {
        assert_unchecked(extent == known);
        assert_unchecked(index < known);
    }
}

#[inline(always)]
fn trap() -> ! {
    cfg_select! {
        // SAFETY: `trap` ends the launch with an error, and touches no memory.
        target_os = "cuda" => unsafe { core::arch::asm!("trap;", options(noreturn, nostack)) },
        _ => unreachable!("the host runs no entry point"),
    }
}

/// A number in the options of `#[kernel]`, which may be of any integer type.
pub const fn extent(value: u128) -> u32 {
    if value > u32::MAX as u128 {
        u32::MAX
    } else {
        value as u32
    }
}

/// The bounds as the builder takes them.
pub const fn bound_words(bounds: Bounds) -> [u32; 5] {
    const fn or_zero(bound: Option<u32>) -> u32 {
        if let Some(bound) = bound { bound } else { 0 }
    }
    let [x, y, z] = if let Some(block) = bounds.block {
        block
    } else {
        [0; 3]
    };
    [
        x,
        y,
        z,
        or_zero(bounds.max_block),
        or_zero(bounds.min_blocks),
    ]
}
