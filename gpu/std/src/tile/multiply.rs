//! A warpgroup's product of tiles in shared memory, on each kind of GPU.
//!
//! All give a thread the same sums. Those numbered `4 * j` and on are of the columns `8 * j + 2 * (lane % 4)` and the next,
//! first in the row `lane / 4` of its warp's 16, and then in the row 8 below.

use bytemuck::cast;

use super::arch::wgmma::{self, Left};
use super::arch::{has_mbarrier, has_wgmma, lane, mma, shuffle};
use super::element::{Factor, Kind};
use super::operand::{BOX_ROWS, ROW_BYTES, box_bytes, noted_element, swizzled};
use crate::{thread, unroll, words};

/// The bytes of each sum's terms that one instruction takes.
const STEP_BYTES: u32 = 32;

/// One side of a product: some of the lines of a tile, which is panels of 128 bytes, each of boxes one below another.
///
/// It lies `ACROSS` if a line of the tile has one term of each of several sums. Otherwise it has the terms of one.
#[derive(Clone, Copy)]
pub struct Side<const ACROSS: bool> {
    pub boxes: u32,
    /// How many the tile has.
    pub lines: u32,
    /// The first of its rows, or of its columns on the right, that the product takes. It is a multiple of 64.
    pub first: u32,
}

/// The left side of a product.
#[derive(Clone, Copy)]
pub enum Rows<const ACROSS: bool> {
    Shared(Side<ACROSS>),
    /// The words of a fragment of 16-bit elements.
    Registers(*mut u32),
}

impl<const ACROSS: bool> Side<ACROSS> {
    /// The line and the byte there, of a row or a column that the product takes and a byte of its terms.
    #[inline(always)]
    fn place(self, index: u32, term_byte: u32) -> (u32, u32) {
        if ACROSS {
            (term_byte / 2, 2 * (self.first + index))
        } else {
            (self.first + index, term_byte)
        }
    }

    #[inline(always)]
    fn panel(self, byte: u32) -> u32 {
        self.boxes + byte / ROW_BYTES * (self.lines / BOX_ROWS * box_bytes())
    }

    /// The lower word of the descriptor for one step. Within a line the hardware does the swizzling.
    #[inline(always)]
    fn descriptor(self, step: usize) -> u32 {
        let offset = |side: Self, step: u32| {
            let (line, byte) = side.place(0, step * STEP_BYTES);
            side.panel(byte) + line * ROW_BYTES + byte % ROW_BYTES
        };
        let (start, more) = (
            offset(self, 0),
            offset(
                Self {
                    boxes: 0,
                    first: 0,
                    ..self
                },
                step as u32,
            ),
        );
        (start >> 4) + (((self.lines * ROW_BYTES) >> 4 << 16) + (more >> 4))
    }

    /// One step of 16 rows or columns, as the blocks `[0, 0]`, `[8, 0]`, `[0, 16]` and `[8, 16]` of their indices and bytes.
    #[inline(always)]
    unsafe fn matrices(self, index: u32, step: usize) -> [u32; 4] {
        let (block, line_in_block) = (lane() / 8, lane() % 8);
        let (line, byte) = self.place(
            index + block % 2 * 8,
            step as u32 * STEP_BYTES + block / 2 * 16,
        );
        // SAFETY: the caller's tile has these lines.
        unsafe {
            mma::load_matrices(
                self.panel(byte) + swizzled(line + line_in_block, byte % ROW_BYTES),
                ACROSS,
            )
        }
    }

    #[inline(always)]
    unsafe fn element<T: Factor>(self, index: u32, term: u32) -> T::Stored {
        let (line, byte) = self.place(index, term * size_of::<T::Stored>() as u32);
        // SAFETY: the caller's tile has this line.
        unsafe {
            noted_element::<T>(
                self.panel(byte) + line / BOX_ROWS * box_bytes(),
                line % BOX_ROWS,
                byte % ROW_BYTES,
            )
        }
    }
}

/// Whether the tensor cores would keep too few bits of a long sum, so that each product is added in registers.
#[inline(always)]
pub fn is_promoted<T: Factor>() -> bool {
    matches!(T::KIND, Kind::E4m3 | Kind::E5m2) && has_wgmma()
}

/// Adds the product of `terms` terms and `COLS` columns to `COLS / 2` sums. Unless it `adds`, those must be zeros.
///
/// # Safety
///
/// A whole consumer group must call it, with tiles of `T` that have landed. On Hopper it makes one group of products,
/// and until that has been waited for, no one may touch the sums, the left side's registers or the tiles.
#[inline(always)]
pub unsafe fn start<T: Factor, const COLS: usize, const A_ACROSS: bool, const B_ACROSS: bool>(
    sums: *mut u32,
    adds: bool,
    a: Rows<A_ACROSS>,
    b: Side<B_ACROSS>,
    terms: usize,
) {
    let steps = terms * size_of::<T::Stored>() / STEP_BYTES as usize;
    let first_row = thread::thread_idx_x() / 32 % 4 * 16;
    // SAFETY: as the caller promises.
    unsafe {
        let registers =
            |words: *mut u32, step: usize| words.add(4 * step).cast::<[u32; 4]>().read();
        if has_wgmma() {
            wgmma::fence();
            unroll(steps, |step| {
                let left = match a {
                    Rows::Shared(a) => Left::Shared(a.descriptor(step)),
                    Rows::Registers(words) => Left::Registers(registers(words, step)),
                };
                match adds || step > 0 {
                    true => wgmma::multiply::<COLS, true, A_ACROSS, B_ACROSS>(
                        T::KIND,
                        sums,
                        left,
                        b.descriptor(step),
                    ),
                    false => wgmma::multiply::<COLS, false, A_ACROSS, B_ACROSS>(
                        T::KIND,
                        sums,
                        left,
                        b.descriptor(step),
                    ),
                }
            });
            wgmma::commit();
        } else if has_mbarrier() {
            unroll(steps, |step| {
                let left = match a {
                    Rows::Shared(a) => a.matrices(first_row, step),
                    Rows::Registers(words) => registers(words, step),
                };
                unroll(COLS / 16, |pair| {
                    let [low, next_low, high, next_high] = b.matrices(16 * pair as u32, step);
                    mma::multiply(T::KIND, sums.add(8 * pair), left, [low, high]);
                    mma::multiply(T::KIND, sums.add(8 * pair + 4), left, [next_low, next_high]);
                });
            });
        } else {
            // An index into registers must be a constant, so each step of those has a loop of its own.
            let runs = if matches!(a, Rows::Registers(_)) {
                steps
            } else {
                1
            };
            unroll(runs, |run| {
                // The hidden bound keeps the loop rolled.
                for term in 0..warpsmith_abi::reflect::uniform((terms / runs) as u32) {
                    let left = |below: usize| match a {
                        Rows::Shared(a) => {
                            a.element::<T>(first_row + lane() / 4 + 8 * below as u32, term)
                        }
                        Rows::Registers(words) => {
                            let own = registers(words, run);
                            let pair = shuffle(
                                if term < 8 { own[below] } else { own[2 + below] },
                                (lane() & !3) + term / 2 % 4,
                            );
                            words::join(|_| pair >> (term % 2 * 16))
                        }
                    };
                    add_term::<T, COLS, B_ACROSS>(
                        sums,
                        [left(0), left(1)],
                        b,
                        (run * terms / runs) as u32 + term,
                    );
                }
            });
        }
    }
}

/// Adds one term to each sum, with ordinary arithmetic.
#[inline(always)]
unsafe fn add_term<T: Factor, const COLS: usize, const ACROSS: bool>(
    sums: *mut u32,
    rows: [T::Stored; 2],
    b: Side<ACROSS>,
    term: u32,
) {
    // SAFETY: as for `start`.
    unroll(COLS / 4, |column| unsafe {
        let right = b.element::<T>((column / 2 * 8 + column % 2) as u32 + lane() % 4 * 2, term);
        unroll(2, |below| {
            let sum = sums.add(column / 2 * 4 + 2 * below + column % 2);
            *sum = cast(T::multiply_add(rows[below], right, cast(*sum)));
        });
    });
}

/// Waits for all but the last `PENDING` of the products that have been started.
#[inline(always)]
pub unsafe fn wait<const PENDING: u32>() {
    if has_wgmma() {
        // SAFETY: a whole group calls it.
        unsafe { wgmma::wait::<PENDING>() }
    }
}

/// Comes ahead of a product's start and after its wait, for the registers that it uses.
#[inline(always)]
pub unsafe fn pin(registers: *mut u32, count: usize) {
    if has_wgmma() {
        // SAFETY: the caller has so many there.
        unsafe { wgmma::pin(registers, count) }
    }
}

/// Adds `count` sums to others.
#[inline(always)]
pub unsafe fn add<T: Factor>(sums: *mut u32, more: *const u32, count: usize) {
    // SAFETY: the caller has so many of each.
    unroll(count, |at| unsafe {
        *sums.add(at) = cast(T::add(cast(*sums.add(at)), cast(*more.add(at))))
    });
}
