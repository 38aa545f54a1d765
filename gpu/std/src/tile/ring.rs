//! Rings of tiles in shared memory, and their two ends.

use core::cell::Cell;
use core::marker::PhantomData;
use core::panic::Location;

use warpsmith_abi::reflect::together;

use super::element::Factor;
use super::operand::{BOX_ROWS, ROW_BYTES, Source, box_bytes};
use super::roles::Memory;
use super::sealed::Sealed;
use super::stages::{Stage, Stages};
use crate::unroll;

/// Room in shared memory for up to `STAGES` tiles of `ROWS` by `COLS`, which are loaded and used in turn.
///
/// `ROWS` is a multiple of 64, and a row a multiple of 128 bytes. A pipeline's rings have 192 KiB on Hopper, and from
/// 81 KiB on other GPUs. If they want more, the deepest get fewer stages, down to one.
#[doc(alias = "circular buffer", alias = "multistage")]
#[derive(Clone, Copy, Debug)]
pub struct Ring<T, const ROWS: usize, const COLS: usize, const STAGES: usize>(PhantomData<T>);

/// The end of a [`Ring`] that loads.
pub struct Producer<'ring, T, const ROWS: usize, const COLS: usize> {
    stages: Cell<Stages>,
    ring: PhantomData<&'ring T>,
}

/// The end of a [`Ring`] that uses what was loaded.
pub struct Consumer<'ring, T, const ROWS: usize, const COLS: usize> {
    stages: Cell<Stages>,
    ring: PhantomData<&'ring T>,
}

/// A tile of `ROWS` by `COLS` that has landed in shared memory, as it was loaded or `TRANSPOSED`. Multiply it with `*`.
///
/// Dropping it frees its stage for another load. A product that takes it does that when it is over.
#[must_use]
pub struct Landed<'ring, T, const ROWS: usize, const COLS: usize, const TRANSPOSED: bool = false> {
    pub(super) stage: Stage,
    is_owner: bool,
    ring: PhantomData<(&'ring T, *const ())>,
}

impl<T: Factor, const ROWS: usize, const COLS: usize, const STAGES: usize>
    Ring<T, ROWS, COLS, STAGES>
{
    /// It holds nothing until a [`pipeline`](super::pipeline) gives it room.
    #[inline(always)]
    #[must_use]
    pub const fn new() -> Self {
        const {
            assert!(
                STAGES > 0
                    && ROWS > 0
                    && COLS > 0
                    && ROWS.is_multiple_of(64)
                    && (COLS * size_of::<T::Stored>()).is_multiple_of(128),
                "a ring has at least one stage, whose rows are a multiple of 64 in number, and each a multiple of 128 bytes"
            );
        }
        Self(PhantomData)
    }
}

impl<T: Factor, const ROWS: usize, const COLS: usize, const STAGES: usize> Default
    for Ring<T, ROWS, COLS, STAGES>
{
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}

/// The boxes of a tile.
const fn boxes<T: Factor>(rows: usize, cols: usize) -> usize {
    (rows / BOX_ROWS as usize)
        .saturating_mul(cols.saturating_mul(size_of::<T::Stored>()) / ROW_BYTES as usize)
}

impl<T: Factor, const ROWS: usize, const COLS: usize> Producer<'_, T, ROWS, COLS> {
    /// Waits until the next stage is free, and starts to load a tile there.
    #[inline(always)]
    #[track_caller]
    pub fn push(&self, tile: Source<'_, T>) {
        let (count, down) = (boxes::<T>(ROWS, COLS), ROWS / BOX_ROWS as usize);
        let (
            Source {
                tensor,
                batch,
                corner: [row, col],
                ..
            },
            mut stages,
        ) = (tile, self.stages.get());
        let choices = [tensor.map.bits[0], batch[0], batch[1], row, col];
        unroll(choices.len(), |at| together(choices[at]));
        // SAFETY: only the producer has this end, and the builder checks that all its threads get here with one tile.
        unsafe {
            stages.push(
                count as u32 * box_bytes(),
                Location::caller(),
                |to, full| {
                    unroll(count, |number| {
                        let (below, along) = ((number % down) as u32, (number / down) as u32);
                        let corner = [
                            row + below * BOX_ROWS,
                            col + along * ROW_BYTES / size_of::<T::Stored>() as u32,
                        ];
                        tensor.load_box(to + number as u32 * box_bytes(), batch, corner, full);
                    });
                },
            );
        }
        self.stages.set(stages);
    }
}

impl<T: Factor, const ROWS: usize, const COLS: usize> Consumer<'_, T, ROWS, COLS> {
    /// Waits for the next tile that the producer pushes.
    #[inline(always)]
    pub fn pop(&self) -> Landed<'_, T, ROWS, COLS> {
        let mut stages = self.stages.get();
        // SAFETY: only the consumers have this end, and the builder checks that all their threads get here.
        let stage = unsafe { stages.pop() };
        self.stages.set(stages);
        Landed {
            stage,
            is_owner: true,
            ring: PhantomData,
        }
    }
}

impl<'ring, T, const ROWS: usize, const COLS: usize> Landed<'ring, T, ROWS, COLS> {
    /// The transpose. Nothing is copied.
    #[doc(alias = "transpose")]
    #[inline(always)]
    pub fn t(mut self) -> Landed<'ring, T, COLS, ROWS, true> {
        Landed {
            stage: self.stage,
            is_owner: core::mem::take(&mut self.is_owner),
            ring: PhantomData,
        }
    }
}

impl<T, const ROWS: usize, const COLS: usize, const TRANSPOSED: bool>
    Landed<'_, T, ROWS, COLS, TRANSPOSED>
{
    /// The same tile, borrowed. Dropping this frees nothing.
    #[inline(always)]
    pub fn view(&self) -> Landed<'_, T, ROWS, COLS, TRANSPOSED> {
        Landed {
            stage: self.stage,
            is_owner: false,
            ring: PhantomData,
        }
    }
}

impl<T, const ROWS: usize, const COLS: usize, const TRANSPOSED: bool> Drop
    for Landed<'_, T, ROWS, COLS, TRANSPOSED>
{
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_owner {
            // SAFETY: it is the stage's one owner, which a product in flight would hold or borrow.
            unsafe { self.stage.release() }
        }
    }
}

/// A [`Ring`], or a tuple of up to six.
pub trait Rings: Sealed {
    /// The ends that the producer gets.
    type Producers<'ring>;
    /// The ends that the consumers get.
    type Consumers<'ring>;
    /// The most stages of all, and the boxes of one stage of each.
    #[doc(hidden)]
    const SIZE: [usize; 2];
    /// The boxes of all, if none has more stages than `depth`.
    #[doc(hidden)]
    fn boxes(depth: u32) -> u32;
    /// Takes room for each. Each thread must use only the ends of its own role.
    #[doc(hidden)]
    unsafe fn open<'ring>(room: &mut Room) -> (Self::Producers<'ring>, Self::Consumers<'ring>);
}

/// What is left of a block's memory, for rings of at most `depth` stages.
pub struct Room {
    pub(super) memory: Memory,
    pub(super) depth: u32,
    pub(super) stages_taken: u32,
}

impl<T, const ROWS: usize, const COLS: usize, const STAGES: usize> Sealed
    for Ring<T, ROWS, COLS, STAGES>
{
}

impl<T: Factor, const ROWS: usize, const COLS: usize, const STAGES: usize> Rings
    for Ring<T, ROWS, COLS, STAGES>
{
    type Producers<'ring> = Producer<'ring, T, ROWS, COLS>;
    type Consumers<'ring> = Consumer<'ring, T, ROWS, COLS>;
    const SIZE: [usize; 2] = [STAGES, boxes::<T>(ROWS, COLS)];

    #[inline(always)]
    fn boxes(depth: u32) -> u32 {
        depth.min(STAGES as u32) * boxes::<T>(ROWS, COLS) as u32
    }

    #[inline(always)]
    unsafe fn open<'ring>(room: &mut Room) -> (Self::Producers<'ring>, Self::Consumers<'ring>) {
        let (depth, bytes) = (
            room.depth.min(STAGES as u32),
            boxes::<T>(ROWS, COLS) as u32 * box_bytes(),
        );
        // SAFETY: the room moves on past what this takes.
        let stages = unsafe {
            Stages::new(
                room.memory.header,
                room.stages_taken,
                depth,
                room.memory.stages,
                bytes,
            )
        };
        room.stages_taken += STAGES as u32;
        room.memory.stages += depth * bytes;
        (
            Producer {
                stages: stages.into(),
                ring: PhantomData,
            },
            Consumer {
                stages: stages.into(),
                ring: PhantomData,
            },
        )
    }
}

macro_rules! tuples {
    ($(($($each:ident),*))*) => {$(
        impl<$($each: Rings),*> Rings for ($($each,)*) {
            type Producers<'ring> = ($($each::Producers<'ring>,)*);
            type Consumers<'ring> = ($($each::Consumers<'ring>,)*);
            const SIZE: [usize; 2] = [0 $(+ $each::SIZE[0])*, 0 $(+ $each::SIZE[1])*];

            #[inline(always)]
            fn boxes(depth: u32) -> u32 {
                0 $(+ $each::boxes(depth))*
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            unsafe fn open<'ring>(room: &mut Room) -> (Self::Producers<'ring>, Self::Consumers<'ring>) {
                // SAFETY: passed on from the caller.
                $(let $each = unsafe { $each::open(room) };)*
                (($($each.0,)*), ($($each.1,)*))
            }
        }

        impl<$($each),*> Sealed for ($($each,)*) {}
    )*};
}

tuples!((A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, F));
