//! What an entry point knows of its launch.

use core::cell::Cell;
use core::hint::assert_unchecked;

use warpsmith_abi::{Bounds, Form, Plan, Slots, Strides, WARP, Work, reflect};

use crate::model::output;
use crate::tensor::Memory;
use crate::tile::Map;
use crate::{Grid, Rows, thread};

/// How the launch shares out its work. It is the same in every thread.
pub struct Context {
    pub(super) grid: Grid,
    pub(super) rows: Rows,
    /// In a strided entry point, the strides of the next parameter that has any. Parameters are unpacked
    /// in order, so the compiler knows each value, and reads the strides where the launch put them.
    strides: Cell<Option<*const Strides>>,
    /// It is false while the contents of an `Option` that is `None` are unpacked. Their records are zeros.
    pub(super) is_given: Cell<bool>,
    is_naturally_aligned: bool,
    /// How many parameters have tensor maps, and how many of those have been unpacked.
    maps: (usize, Cell<u32>),
}

impl Context {
    /// Also tells the compiler what is known of the grid and the block.
    ///
    /// # Safety
    ///
    /// The entry point must have these bounds, and the launch must be of this form, whose plan this is.
    /// `strides` and `slots` must be the launch's, and outlast the kernel's body.
    #[inline(always)]
    pub unsafe fn new(
        plan: Plan,
        bounds: Bounds,
        form: Form,
        strides: *const Strides,
        slots: Option<&Slots>,
    ) -> Self {
        let plan = match plan.fixed_items(bounds, plan.is_elementwise() && reflect::is_heavy()) {
            // No launch takes these, which differ from the others only in how many items a thread has.
            Some(_) if matches!(form, Form::Streaming | Form::Fitted | Form::AlignedStrided) => {
                trap()
            }
            Some(items) => plan.with_items(items),
            None => plan,
        };
        let is_aligned = form.is_aligned() && !matches!(plan.work, Work::Unknown);
        let (block, thread) = (thread::block_dim(), thread::thread_idx());
        let known_block = if is_aligned {
            plan.aligned_block(bounds)
        } else {
            bounds.block
        };
        if let Some([x, y, z]) = known_block {
            // SAFETY: the driver refuses a block that is not the bounds', and a launch of this form has no other.
            unsafe {
                for_axis(block.x, thread.x, x);
                for_axis(block.y, thread.y, y);
                for_axis(block.z, thread.z, z);
            }
        }

        let is_line = thread::grid_dim_y() == 1 && thread::grid_dim_z() == 1;
        let is_scan = matches!(plan.work, Work::Scan);
        // The runtime refuses these launches, but another host may not.
        if !is_aligned && !(plan.allows(block.to_array()) && (is_line || !is_scan)) {
            trap();
        }
        let (is_rows, is_tiles) = (
            matches!(plan.work, Work::Rows),
            matches!(plan.work, Work::Tiles),
        );
        let is_flat = (is_aligned && !is_rows && !is_tiles) || is_scan;
        // SAFETY: an aligned launch is of this shape, and so is any other that got past the test.
        unsafe {
            if is_aligned || is_scan {
                for_axis(thread::grid_dim_y(), thread::block_idx_y(), 1);
                for_axis(thread::grid_dim_z(), thread::block_idx_z(), 1);
            }
            if is_flat || is_rows {
                for_axis(block.z, thread.z, 1);
            }
            if is_flat {
                for_axis(block.y, thread.y, 1);
                assert_unchecked(block.x.is_multiple_of(WARP as u32));
            }
        }
        Self {
            // SAFETY: passed on from the caller.
            grid: unsafe { Grid::new(plan, form, slots) },
            rows: Rows::new(plan, form),
            strides: Cell::new(form.is_strided().then_some(strides)),
            is_given: Cell::new(true),
            maps: (plan.maps, Cell::new(0)),
            // The builder's check of a resident kernel would take the assumption for a use.
            is_naturally_aligned: form.is_aligned() && !matches!(plan.work, Work::Frames),
        }
    }

    /// Gives back a parameter's address, and tells the compiler what this entry point knows of its alignment.
    #[inline(always)]
    pub(super) fn aligned<P: super::Param, T>(&self, first: *mut T) -> *mut T {
        if let (true, Some(_align)) = (
            self.is_naturally_aligned,
            const { P::FACTS.natural_align() },
        ) {
            #[cfg(target_os = "cuda")]
            // SAFETY: it is so in a launch of this form. The address of a `None` is zero.
            unsafe {
                reflect::__warpsmith_assume_aligned(first.cast(), _align);
            }
        }
        first
    }

    /// The tensor map of the next parameter that has one.
    #[inline(always)]
    pub(super) fn next_map(&self) -> Map {
        let (count, next) = &self.maps;
        Map::new(next.replace(next.get() + 1), *count)
    }

    /// Spares a test for null where the `Option` of an element is taken apart.
    ///
    /// # Safety
    ///
    /// It must be the address in a parameter's record. Even an empty buffer has one.
    #[inline(always)]
    pub(super) unsafe fn not_null<T>(&self, first: *mut T) -> *mut T {
        // SAFETY: as the caller promises. Only the address of a `None` is zero.
        unsafe { core::hint::assert_unchecked(!self.is_given.get() || !first.is_null()) };
        first
    }

    /// The memory of a parameter, which begins at `first`. An input gets its cache hints here.
    ///
    /// # Safety
    ///
    /// Every parameter must have narrowed the context. It must be asked once for each that
    /// [has strides](warpsmith_abi::Param::has_strides), in order.
    #[inline(always)]
    pub(super) unsafe fn memory<P: super::Param, T>(&self, first: *mut T) -> Memory<'_, T> {
        if const { P::FACTS.is_swept() }
            && self.is_given.get()
            && let Some(sweep) = self.grid.sweep().or(self.rows.sweep())
        {
            sweep.begin(first as usize, size_of::<T>());
        }
        let first = self.aligned::<P, T>(first);
        let first = if const { P::FACTS.is_owned_output() } {
            output(first)
        } else {
            first
        };
        let (true, Some(strides)) = (const { P::FACTS.has_strides }, self.strides.get()) else {
            return Memory::new(first, None);
        };
        // SAFETY: the launch has strides for each such parameter.
        unsafe {
            self.strides.set(Some(strides.add(1)));
            Memory::new(first, Some(&*strides))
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

/// Ends a launch whose shape or arguments the runtime would never have given.
#[inline(always)]
pub fn trap() -> ! {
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
    let mut words = [0; 5];
    if let Some(block) = bounds.block {
        [words[0], words[1], words[2]] = block;
    }
    if let Some(threads) = bounds.max_block {
        words[3] = threads;
    }
    if let Some(blocks) = bounds.min_blocks {
        words[4] = blocks;
    }
    words
}
