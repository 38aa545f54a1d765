//! Adds up the parts of a tile's sums that several blocks have made.
//!
//! Each warpgroup leaves its part in the workspace, and counts itself. The last to do so adds them all, in one order
//! whichever it is. So no block waits for another, and the bits are the same in every run.

use warpsmith_abi::products::{COUNTER_BYTES, Tiled};
use warpsmith_abi::reflect::needs_partials;

use super::arch::in_all_lanes;
use super::element::Factor;
use super::multiply;
use super::roles::Role;
use super::schedule::Unit;
use crate::{thread, unroll};

const CONSUMERS: usize = 256;

/// A thread's sums of a tile: `count` for each of its `panels`, of which there could be `most`.
#[derive(Clone, Copy)]
pub struct Sums {
    pub first: *mut u32,
    pub count: usize,
    pub panels: u32,
    pub most: usize,
}

/// Whether this group has become the one with the whole of its sums. `has` tells whether a sum of a panel is inside the output.
///
/// # Safety
///
/// All threads of the group must call it, for each of the tile's units once. The record must be an output's,
/// with no more parts than the runtime has allowed for.
#[inline(always)]
pub unsafe fn gather<T: Factor>(
    sums: Sums,
    has: impl Fn(usize, usize) -> bool,
    role: Role,
    output: &Tiled,
    unit: Unit,
) -> bool {
    let (count, chunks) = (sums.count, sums.count / 4);
    needs_partials(CONSUMERS * count * size_of::<u32>());
    let thread = thread::thread_idx_x() as usize - 128;
    // Neighbouring threads have neighbouring chunks.
    let chunk = |split: u32, panel: usize, at: usize| {
        let part = ((unit.tile * unit.splits + split) * sums.panels) as usize;
        output.partials as usize + 16 * (((part + panel) * chunks + at) * CONSUMERS + thread)
    };
    // A thread's first sum of a panel has its least row and column. Without the vote, `ptxas` would take the warp to
    // part here, and keep the whole loop over the tiles out of uniform registers.
    // SAFETY: the whole warp votes.
    let is_used =
        |panel: usize| (panel as u32) < sums.panels && !unsafe { in_all_lanes(!has(panel, 0)) };
    // SAFETY: each chunk has one writer, and the counter orders that before the one reader.
    unsafe {
        let sum = |panel: usize, at: usize| sums.first.add(panel * count + at);
        unroll(sums.most, |panel| {
            if is_used(panel) {
                // The sums outside the output are made of whatever their stage held.
                unroll(count, |at| {
                    *sum(panel, at) = if has(panel, at) { *sum(panel, at) } else { 0 }
                });
                unroll(chunks, |at| {
                    let [a, b, c, d] = sum(panel, 4 * at).cast::<[u32; 4]>().read();
                    ptx!("st.global.cg.v4.b32 [{}], {{{}, {}, {}, {}}};", in(reg64) chunk(unit.split, panel, at), in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d);
                });
            }
        });
        role.barrier.sync();
        let mut earlier = 0;
        if thread.is_multiple_of(128) {
            let counter = output.counters as usize
                + unit.tile as usize * COUNTER_BYTES
                + thread / 128 * size_of::<u32>();
            earlier = asm_or!(0, "atom.acq_rel.gpu.global.add.u32 {}, [{}], 1;", out(reg32), in(reg64) counter, options(nostack));
        }
        if !role.barrier.any(earlier == unit.splits - 1) {
            return false;
        }
        // The first two parts may change places, so a group that has either need not load it.
        let keeps = unit.split < 2;
        unroll(sums.most * count, |at| {
            let own = if keeps { *sum(0, at) } else { 0 };
            *sum(0, at) = 0;
            multiply::add::<T>(sum(0, at), &own, 1);
        });
        for split in (0..unit.splits).filter(|&split| !keeps || split != unit.split) {
            unroll(sums.most, |panel| {
                if is_used(panel) {
                    unroll(chunks, |at| {
                        let [mut a, mut b, mut c, mut d] = [0_u32; 4];
                        ptx!("ld.global.cg.v4.b32 {{{}, {}, {}, {}}}, [{}];", out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) chunk(split, panel, at));
                        multiply::add::<T>(sum(panel, 4 * at), [a, b, c, d].as_ptr(), 4);
                    });
                }
            });
        }
    }
    true
}
