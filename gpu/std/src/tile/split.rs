//! Adds up the parts of a tile's sums that several blocks have made.
//!
//! Each warpgroup leaves its part in the workspace, and counts itself. The last to do so adds them all, in one order
//! whichever it is. So no block waits for another, and the bits are the same in every run.

use warpsmith_abi::products::{COUNTER_BYTES, Tiled};
use warpsmith_abi::reflect::needs_partials;

use super::element::Factor;
use super::multiply;
use super::roles::Role;
use super::schedule::Unit;
use crate::{thread, unroll};

const CONSUMERS: usize = 256;

/// Whether this group has become the one with the whole of its `count` sums for each thread.
///
/// # Safety
///
/// All threads of the group must call it, for each of the tile's `splits` units once. The record must be an output's,
/// with no more splits than the runtime has allowed for.
#[inline(always)]
pub unsafe fn gather<T: Factor>(
    sums: *mut u32,
    count: usize,
    role: Role,
    output: &Tiled,
    unit: Unit,
    splits: u32,
) -> bool {
    needs_partials(CONSUMERS * count * size_of::<u32>());
    let thread = thread::thread_idx_x() as usize - 128;
    // Neighbouring threads have neighbouring chunks.
    let chunk = |split: u32, at: usize| {
        output.partials as usize
            + 16 * (((unit.tile * splits + split) as usize * count / 4 + at) * CONSUMERS + thread)
    };
    // SAFETY: each chunk has one writer, and the counter orders that before the one reader.
    unsafe {
        unroll(count / 4, |at| {
            let [a, b, c, d] = sums.add(4 * at).cast::<[u32; 4]>().read();
            ptx!("st.global.cg.v4.b32 [{}], {{{}, {}, {}, {}}};", in(reg64) chunk(unit.split, at), in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d);
        });
        role.barrier.sync();
        let mut earlier = 0;
        if thread.is_multiple_of(128) {
            let counter = output.counters as usize
                + unit.tile as usize * COUNTER_BYTES
                + thread / 128 * size_of::<u32>();
            earlier = asm_or!(0, "atom.acq_rel.gpu.global.add.u32 {}, [{}], 1;", out(reg32), in(reg64) counter, options(nostack));
        }
        if !role.barrier.any(earlier == splits - 1) {
            return false;
        }
        unroll(count, |at| *sums.add(at) = 0);
        for split in 0..splits {
            unroll(count / 4, |at| {
                let [mut a, mut b, mut c, mut d] = [0_u32; 4];
                ptx!("ld.global.cg.v4.b32 {{{}, {}, {}, {}}}, [{}];", out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) chunk(split, at));
                multiply::add::<T>(sums.add(4 * at), [a, b, c, d].as_ptr(), 4);
            });
        }
    }
    true
}
