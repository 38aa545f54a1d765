//! Shared memory, scatter and atomics.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use warpsmith_std::Scope;
use warpsmith_std::prelude::*;

/// Reverses all of `data` through two launch-sized arrays, in one block.
#[kernel]
pub fn reverse_through_shared(data: Global<u32>, low: Shared<u8>, high: Shared<u32>) {
    let own = || (thread::block_rank() as usize..data.len()).step_by(thread::block_size() as usize);
    for i in own() {
        low.store(i, data.load(i) as u8);
        high.store(i, data.load(i) >> 8);
    }
    thread::sync_threads();
    for i in own() {
        let from = data.len() - 1 - i;
        data.store(i, high.load(from) << 8 | u32::from(low.load(from)));
    }
}

#[inline(never)]
fn read_wait_read(slots: Shared<u32>, slot: usize, write: impl FnOnce()) -> [u32; 2] {
    let before = slots.load(slot);
    thread::sync_threads();
    write();
    thread::sync_threads();
    [before, slots.load(slot)]
}

/// Each thread reads its slot before and after its neighbour writes it.
#[kernel(block = 64)]
pub fn reads_across_a_barrier(out: Global<[u32; 2]>) {
    let (slots, own) = (shared![u32; 64], thread::block_rank());
    slots.store(own as usize, own);
    let seen = read_wait_read(slots, own as usize, || {
        slots.store((own as usize + 33) % 64, 100 + own)
    });
    out.store(own as usize, seen);
}

/// The range is tested on both sides of the barrier.
#[kernel(block = 64)]
pub fn rotate_in_range(x: &[u32], out: Global<u32>) {
    let (slots, own) = (shared![u32; 64], thread::block_rank() as usize);
    let value = x.get(own).copied();
    if let Some(value) = value {
        slots.store(own, value);
    }
    thread::sync_threads();
    if let Some(value) = value {
        out.store(own, value + slots.load((own + 1) % x.len()));
    }
}

/// `out[to[i]] = table[from[i]]`.
#[kernel]
pub fn gather_scatter(from: In<u32>, table: &[i16], to: In<u32>, out: Global<i16>) {
    to.zip(from.map(|i| table[i as usize]))
        .for_each(|(to, value)| out.store(to as usize, value));
}

macro_rules! integer_atomics {
    ($($name:ident: $ty:ty),*) => {$(
        /// Every operation on a cell of its own: first in shared memory, then in global memory.
        #[kernel(block = 96)]
        pub fn $name(x: In<$ty>, cells: Global<$ty>, swapped: Out<$ty>) {
            let (local, rank) = (shared![$ty; 1], thread::block_rank());
            if rank == 0 {
                local.atomic(0).store(0, Relaxed);
            }
            thread::sync_threads();
            let apply = |x| {
                local.atomic(0).fetch_add(x, Relaxed);
                cells.atomic(1).fetch_sub(x, Release);
                cells.atomic(2).fetch_min(x, Acquire);
                cells.atomic(3).scope(Scope::System).fetch_max(x, AcqRel);
                cells.atomic(4).fetch_and(x | 1, SeqCst);
                cells.atomic(5).fetch_or(x & 0x5555, Relaxed);
                cells.atomic(6).fetch_xor(x, Relaxed);
                if cells.atomic(7).compare_exchange(0, 1, AcqRel).is_ok() {
                    cells.atomic(8).fetch_add(1, Relaxed);
                }
                cells.atomic(9).swap(x, Relaxed)
            };
            x.map(apply).store(swapped);
            thread::sync_threads();
            if rank == 0 {
                cells.atomic(0).fetch_add(local.atomic(0).load(SeqCst), Relaxed);
            }
        }
    )*};
}

integer_atomics!(atomics_i32: i32, atomics_u64: u64);

/// Adds into one tally and subtracts from another.
#[kernel]
pub fn float_atomics(x: In<f32>, singles: Tally<f32>, doubles: Tally<f64>) {
    x.for_each(|x| {
        singles.atomic(0).fetch_add(x, Relaxed);
        doubles.atomic(0).fetch_sub(x.into(), Relaxed);
    });
}

/// Adds each value to its own element.
#[kernel]
pub fn add_atomically(x: In<f32>, sums: Global<f32>) {
    x.enumerate()
        .for_each(|(i, x)| _ = sums.atomic(i).fetch_add(x, Relaxed));
}

/// Each block publishes a result, and the last to do so sums them. It uses a lone fence if asked.
#[kernel(block = 32)]
pub fn last_block_sums(
    partials: Global<u32>,
    counter: Tally<u32>,
    sum: Global<u32>,
    seed: u32,
    fenced: u8,
) {
    if thread::block_rank() != 0 {
        return;
    }
    let block = thread::block_idx_x();
    partials.store(block as usize, seed + block);
    let arrived = if fenced == 0 {
        counter.atomic(0).fetch_add(1, AcqRel)
    } else {
        Scope::Device.fence(Release);
        let arrived = counter.atomic(0).fetch_add(1, Relaxed);
        Scope::Device.fence(Acquire);
        arrived
    };
    if arrived + 1 == thread::grid_dim_x() {
        sum.store(0, (0..partials.len()).map(|i| partials.load(i)).sum());
    }
}
