//! A user's own producer and consumers.

use core::panic::Location;

use bytemuck::Pod;
use warpsmith_abi::products::PANEL;
use warpsmith_abi::reflect::{end_pipeline, wait_for_dependency};

use super::ROWS;
use super::arch::has_wgmma;
use super::element::Stores;
use super::fragment::{Fragment, PerRow};
use super::group::Group;
use super::operand::{BOX_ROWS, ROW_BYTES, box_bytes};
use super::output::{OutProduct, PANEL_ITEMS};
use super::place::Place;
use super::ring::{Rings, Room};
use super::roles::{MOST_STAGE_BYTES, Memory};
use super::schedule::{Schedule, Unit};
use super::sealed::Sealed;
use super::stages::MOST_STAGES;
use crate::__report::panic_with;
use crate::{model, unroll};

/// Works through every tile of an output: `produce` loads what a tile needs into `rings`, and `consume` pops that and gives the tile.
///
/// The two run side by side in different warps, so the next tile's loads overlap this one's products. For each tile,
/// `consume` must pop just what `produce` pushes. If they disagree, the launch panics, and does not hang.
///
/// Each closure runs in every thread of its role, and those must all take the same way through it. The builder checks that, and
/// that nothing in the kernel follows the pipeline.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// use tile::Ring;
///
/// /// `c = a bᵀ`.
/// #[kernel]
/// pub fn product(a: Operand<f16>, b: Operand<f16>, c: OutProduct<f32>) {
///     let steps = a.cols().div_ceil(64);
///     tile::pipeline(
///         c,
///         (Ring::<f16, 128, 64, 4>::new(), Ring::<f16, 128, 64, 4>::new()),
///         |(left, right), at| {
///             for step in 0..steps {
///                 left.push(a.tile(at.batch, [at.row, 64 * step]));
///                 right.push(b.tile(at.batch, [at.col, 64 * step]));
///             }
///         },
///         |group, (left, right), _| group.sum(steps, |_| left.pop() * right.pop().t()),
///     );
/// }
/// ```
///
/// # Panics
///
/// If the outputs' shapes disagree, or the GPU has no room for one stage of each ring.
#[doc(alias = "warp specialisation", alias = "producer", alias = "consumer")]
#[inline(always)]
#[track_caller]
pub fn pipeline<O: Results<V>, V, R: Rings>(
    outputs: O,
    _rings: R,
    produce: impl Fn(&R::Producers<'_>, Place) + Sync,
    consume: impl Fn(&mut Group, &R::Consumers<'_>, Place) -> V + Sync,
) {
    const {
        assert!(
            O::COLS > 0,
            "a pipeline's first output takes a `Fragment`, and is no `Option`"
        );
        assert!(
            R::SIZE[0] <= MOST_STAGES as usize,
            "a pipeline's rings have at most 24 stages in all"
        );
        assert!(
            R::SIZE[1] <= (MOST_STAGE_BYTES / (BOX_ROWS * ROW_BYTES)) as usize,
            "a pipeline's rings have at most 192 KiB in all, with one stage each"
        );
    }
    if model::is_on() {
        return outputs.model();
    }
    let (shape, memory) = (outputs.shape(), Memory::new());
    outputs.check(shape, O::COLS as u32);
    // Only Hopper's room is known when compiling.
    let (room, mut depth) = (
        if has_wgmma() {
            MOST_STAGE_BYTES
        } else {
            memory.room
        },
        1,
    );
    unroll(R::SIZE[0] - 1, |more| {
        depth += u32::from(R::boxes(more as u32 + 2) * box_bytes() <= room)
    });
    let bytes = R::boxes(depth) * box_bytes();
    if bytes > memory.room {
        panic_with(
            "this pipeline's rings need {} bytes of shared memory, and this GPU has {} for them",
            [bytes as usize, memory.room as usize],
        );
    }

    let schedule =
        Schedule::new(shape, [ROWS as u32, O::COLS as u32]).in_groups(outputs.matrices());
    if schedule.has_work() {
        // SAFETY: the rings fit, and each role gets its own ends. The schedule gives each tile to one block, once.
        unsafe {
            let (producers, consumers) = R::open(&mut Room {
                memory,
                depth,
                stages_taken: 0,
            });
            memory.run(
                Location::caller(),
                |role| {
                    wait_for_dependency();
                    schedule.for_each(|unit| produce(&producers, Place::new(unit, shape[2], role)))
                },
                |role, group| {
                    schedule.for_each(|unit| {
                        let values = consume(group, &consumers, Place::new(unit, shape[2], role));
                        outputs.store(group, unit, O::COLS as u32, values);
                    });
                },
            );
        }
    }
    end_pipeline();
}

/// The outputs of a [`pipeline`], whose consumers give a `V` for each tile.
///
/// | Output | Takes |
/// |---|---|
/// | [`OutProduct`] | A [`Fragment`], whose columns are those of a tile |
/// | [`OutProduct`] with the same rows, and a column for each tile across | A [`PerRow`] |
/// | An `Option` of either | The same, which is dropped for a `None` |
/// | A tuple of up to three | A tuple. The first is a fragment, and the others have its width |
#[diagnostic::on_unimplemented(
    message = "the consumers give `{V}`, which does not suit `{Self}`",
    note = "an `OutProduct` takes a `Fragment` or a `PerRow`, of its own element or of `f32`, and a tuple of outputs a tuple of those"
)]
pub trait Results<V>: Sealed {
    /// The columns of a tile, if this sets them, and otherwise 0.
    #[doc(hidden)]
    const COLS: usize;
    #[doc(hidden)]
    fn shape(&self) -> [u32; 4];
    /// The matrices that a tuner has chosen to take together, if this sets the tiles.
    #[doc(hidden)]
    #[inline(always)]
    fn matrices(&self) -> u32 {
        1
    }
    #[doc(hidden)]
    fn model(&self);
    /// Panics unless it suits tiles of `width` columns, of an output of this shape.
    #[doc(hidden)]
    #[track_caller]
    fn check(&self, shape: [u32; 4], width: u32);
    /// Every consumer calls it for a unit of a shape that has been checked.
    #[doc(hidden)]
    unsafe fn store(&self, group: &mut Group, unit: Unit, width: u32, values: V);
}

impl<T, const N: usize> Sealed for OutProduct<'_, T, N> {}
impl<O> Sealed for Option<O> {}

impl<T: Stores<V>, V: Pod, const N: usize, const COLS: usize> Results<Fragment<V, COLS>>
    for OutProduct<'_, T, N>
{
    const COLS: usize = COLS;

    #[inline(always)]
    fn matrices(&self) -> u32 {
        self.tiled.tiling.matrices
    }

    #[inline(always)]
    fn shape(&self) -> [u32; 4] {
        self.tiled.shape
    }

    #[inline(always)]
    fn model(&self) {
        self.model();
    }

    #[inline(always)]
    fn check(&self, shape: [u32; 4], width: u32) {
        assert!(
            width == COLS as u32,
            "the fragments of a pipeline's outputs must have one width"
        );
        self.check_shape(shape);
    }

    #[inline(always)]
    unsafe fn store(&self, group: &mut Group, unit: Unit, _: u32, values: Fragment<V, COLS>) {
        unroll(COLS / PANEL, |panel| {
            let unit = Unit {
                col: unit.col + (panel * PANEL) as u32,
                ..unit
            };
            // SAFETY: passed on from the caller.
            unsafe {
                self.store_panel(group, unit, |index| values.get(panel * PANEL_ITEMS + index))
            }
        });
    }
}

impl<T: Stores<V>, V: Pod, const N: usize> Results<PerRow<V>> for OutProduct<'_, T, N> {
    const COLS: usize = 0;

    #[inline(always)]
    fn shape(&self) -> [u32; 4] {
        self.tiled.shape
    }

    #[inline(always)]
    fn model(&self) {
        self.model();
    }

    #[inline(always)]
    fn check(&self, [outer, inner, rows, cols]: [u32; 4], width: u32) {
        self.check_shape([outer, inner, rows, cols.div_ceil(width)]);
    }

    #[inline(always)]
    unsafe fn store(&self, _: &mut Group, unit: Unit, width: u32, values: PerRow<V>) {
        // SAFETY: passed on from the caller.
        unsafe { self.store_column(unit, unit.col / width, values) }
    }
}

impl<O: Results<V>, V> Results<V> for Option<O> {
    const COLS: usize = 0;

    #[inline(always)]
    fn shape(&self) -> [u32; 4] {
        [0; 4]
    }

    #[inline(always)]
    fn model(&self) {
        self.as_ref().inspect(|output| output.model());
    }

    #[inline(always)]
    fn check(&self, shape: [u32; 4], width: u32) {
        if let Some(output) = self {
            output.check(shape, width);
        }
    }

    #[inline(always)]
    unsafe fn store(&self, group: &mut Group, unit: Unit, width: u32, values: V) {
        if let Some(output) = self {
            // SAFETY: passed on from the caller.
            unsafe { output.store(group, unit, width, values) }
        }
    }
}

macro_rules! tuples {
    ($(($($output:ident $value:ident $at:tt),*))*) => {$(
        impl<$($output: Results<$value>, $value),*> Results<($($value,)*)> for ($($output,)*) {
            const COLS: usize = [$($output::COLS),*][0];

            #[inline(always)]
            fn shape(&self) -> [u32; 4] {
                self.0.shape()
            }

            #[inline(always)]
            fn matrices(&self) -> u32 {
                self.0.matrices()
            }

            #[inline(always)]
            fn model(&self) {
                $(self.$at.model();)*
            }

            #[inline(always)]
            fn check(&self, shape: [u32; 4], width: u32) {
                $(self.$at.check(shape, width);)*
            }

            #[inline(always)]
            unsafe fn store(&self, group: &mut Group, unit: Unit, width: u32, values: ($($value,)*)) {
                // SAFETY: passed on from the caller.
                $(unsafe { self.$at.store(group, unit, width, values.$at) };)*
            }
        }
    )*};
}

tuples!((A U 0, B V 1) (A U 0, B V 1, C W 2));
