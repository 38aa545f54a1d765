//! An output of the tensor cores, and how a warp's results get there.
//!
//! A thread's elements are scattered over a tile, so a warp first stages 16 rows of 128 bytes in shared memory.

use core::marker::PhantomData;

use bytemuck::Pod;
use warpsmith_abi::products::{PANEL, STORE_ROWS, Tiled};
use warpsmith_abi::reflect::{all_together, uniform};

use super::arch::{copy, has_wgmma, lane, shared, sync_warp};
use super::element::Stores;
use super::fragment::{Corner, PerRow};
use super::group::Group;
use super::operand::{Map, ROW_BYTES, swizzled};
use super::schedule::Unit;
use crate::__report::panic_with;
use crate::{hint, unroll};

const ROWS: u32 = STORE_ROWS as u32;
const BUFFER_BYTES: u32 = ROWS * ROW_BYTES;
/// A thread's elements of a panel.
pub const PANEL_ITEMS: usize = PANEL / 2;

/// The shared memory that each consumer warp has. On Hopper it fills one buffer while the other is copied out.
#[inline(always)]
pub fn staging_bytes() -> u32 {
    if has_wgmma() {
        2 * BUFFER_BYTES
    } else {
        BUFFER_BYTES
    }
}

/// A matrix for the tensor cores to write, or with `N` of 3 or 4, a batch of them. The host passes any mutable view with
/// `N` axes. An element has 1, 2 or 4 bytes.
///
/// It is quickest if its rows are of adjacent elements, and start and end at multiples of 16 bytes.
#[derive(Debug)]
#[must_use = "the output keeps its old values unless a product is stored there"]
pub struct OutProduct<'launch, T, const N: usize = 2> {
    first: *mut T,
    pub(super) tiled: Tiled,
    map: Map,
    borrow: PhantomData<&'launch mut T>,
}

impl<T: Pod, const N: usize> OutProduct<'_, T, N> {
    /// # Safety
    ///
    /// The record and the map must be those that the runtime made of one view, which is lent to this launch to write.
    #[inline(always)]
    pub(crate) unsafe fn new(first: *mut T, tiled: Tiled, map: Map) -> Self {
        Self {
            first,
            tiled,
            map,
            borrow: PhantomData,
        }
    }

    /// The extent of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        crate::unroll::unrolled(|axis| self.tiled.shape[4 - N + axis] as usize)
    }

    /// The rows of each matrix.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.tiled.shape[2] as usize
    }

    /// The columns of each matrix.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.tiled.shape[3] as usize
    }

    /// Tells [the model](crate::model) that all of it is written.
    #[inline(always)]
    pub(super) fn model(&self) {
        warpsmith_abi::model::everyone(self.first.cast());
    }

    /// Panics unless it has this shape. The builder sees that every block stores to it, or none.
    #[inline(always)]
    #[track_caller]
    pub(super) fn check_shape(&self, due: [u32; 4]) {
        const MESSAGES: [&str; 3] = [
            "an output's batch has {} matrices along an axis, and must have {}",
            "an output has {} rows, and must have {}",
            "an output has {} columns, and must have {}",
        ];
        all_together(self.map.bits[0]);
        let found = self.tiled.shape;
        unroll(4, |axis| {
            if found[axis] != due[axis] {
                panic_with(
                    MESSAGES[axis.saturating_sub(1)],
                    [found[axis] as usize, due[axis] as usize],
                );
            }
        });
    }

    /// The address of an element of a unit's matrix, if there is one at `[row, col]`.
    #[inline(always)]
    fn address(&self, unit: Unit, [row, col]: [u32; 2]) -> Option<*mut T> {
        let Tiled { shape, strides, .. } = self.tiled;
        let along = |axis: usize, index: u32| strides[axis].wrapping_mul(index.into());
        let offset = [along(1, unit.batch[1]), along(2, row), along(3, col)]
            .into_iter()
            .fold(along(0, unit.batch[0]), u64::wrapping_add);
        (row < shape[2] && col < shape[3]).then(|| self.first.wrapping_add(offset as usize))
    }

    /// Writes this warp's rows of the panel at a unit's corner, as far as they are inside. `value` gives each of this thread's.
    ///
    /// # Safety
    ///
    /// Every consumer thread of the warp must call it, for a matrix of this output, and no other warp for these elements.
    #[inline(always)]
    pub(super) unsafe fn store_panel<V>(
        &self,
        group: &mut Group,
        unit: Unit,
        value: impl Fn(usize) -> V,
    ) where
        T: Stores<V>,
    {
        let width = (ROW_BYTES as usize / size_of::<T>()).min(PANEL);
        // SAFETY: the buffer is this warp's, and is written only once the copy before last has read it.
        unroll(PANEL / width, |part| unsafe {
            // As for a `Corner`, the addresses must not be worked out long before.
            let (buffer, lane) = (group.next_buffer(), hint::opaque(lane()));
            let own = swizzled(lane / 4, lane % 4 * 2 * size_of::<T>() as u32);
            unroll(width / 4, |pair| {
                let (first, along) = (
                    part * width / 2 + 2 * pair,
                    (pair / 2 * 8 * size_of::<T>()) as u32,
                );
                let below = pair as u32 % 2 * 8 * ROW_BYTES;
                shared::store(
                    buffer + (own ^ along) + below,
                    T::pair([value(first), value(first + 1)]),
                );
            });
            let corner = [
                unit.row + ROWS * group.warp,
                unit.col + (part * width) as u32,
            ];
            self.copy_out(buffer, lane, unit, corner, width as u32);
        });
    }

    /// Copies a buffer that this warp has just filled with rows of `width` elements.
    #[inline(always)]
    unsafe fn copy_out(
        &self,
        buffer: u32,
        lane: u32,
        unit: Unit,
        [top, left]: [u32; 2],
        width: u32,
    ) {
        let (size, is_wide) = (size_of::<T>() as u32, self.tiled.is_wide != 0);
        // SAFETY: only elements inside the output are written. A wide one's rows are whole chunks.
        unsafe {
            if has_wgmma() {
                copy::fence();
            }
            sync_warp();
            if is_wide && has_wgmma() && size > 1 {
                if copy::is_elected() {
                    copy::store_box(
                        self.map.address,
                        [left, top, unit.batch[1], unit.batch[0]],
                        buffer,
                    );
                }
            } else if is_wide {
                let chunks = width * size / 16;
                unroll((ROWS * chunks / 32) as usize, |step| {
                    let number = 32 * step as u32 + lane;
                    let (row, byte) = (number / chunks, number % chunks * 16);
                    if let Some(to) = self.address(unit, [top + row, left + byte / size]) {
                        to.cast::<u128>()
                            .write(shared::load(buffer + swizzled(row, byte)));
                    }
                });
            } else {
                // Neighbouring lanes take neighbouring elements, whichever way those lie.
                let is_by_columns = self.tiled.strides[2] == 1;
                for step in 0..uniform(ROWS * width / 128) {
                    unroll(4, |part| {
                        let number = 128 * step + 32 * part as u32 + lane;
                        let (row, col) = if is_by_columns {
                            (number % ROWS, number / ROWS)
                        } else {
                            (number / width, number % width)
                        };
                        let value = shared::load(buffer + swizzled(row, col * size));
                        self.address(unit, [top + row, left + col])
                            .inspect(|to| to.write(value));
                    });
                }
            }
            if has_wgmma() {
                copy::commit_stores();
            }
        }
    }

    /// Writes a value for each of a unit's rows, in one column.
    ///
    /// # Safety
    ///
    /// As for [`store_panel`](Self::store_panel).
    #[inline(always)]
    pub(super) unsafe fn store_column<V: Copy>(&self, unit: Unit, col: u32, values: PerRow<V>)
    where
        T: Stores<V>,
    {
        let (values, corner) = (T::pair(values.0), Corner::new());
        unroll(2, |below| {
            let to = self.address(unit, [unit.row + corner.position(2 * below)[0], col]);
            // SAFETY: it is inside, and one of the four threads that have the value writes it.
            to.filter(|_| lane().is_multiple_of(4))
                .inspect(|to| unsafe { to.write(values[below]) });
        });
    }
}

impl Group {
    /// Waits until this warp may fill its next buffer, and gives its address.
    #[inline(always)]
    unsafe fn next_buffer(&mut self) -> u32 {
        // SAFETY: the whole warp calls it. On Hopper each use of a buffer ends with a group of stores, if an empty one.
        unsafe {
            if has_wgmma() {
                self.buffer ^= BUFFER_BYTES;
                copy::wait_for_stores::<1>();
            }
            sync_warp();
        }
        self.staging + self.buffer
    }
}
