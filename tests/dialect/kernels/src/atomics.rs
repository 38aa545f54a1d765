//! Atomics in each kind of memory.

use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use cuda_std::address_space;
use cuda_std::atomic::{AtomicF32, AtomicF64, BlockAtomicF32, SystemAtomicF64, mid};
use cuda_std::prelude::*;

/// Adds the values to `total`, first within each block, and subtracts them from `negated`. The last
/// block to count itself in `done` copies the total to `seen`.
#[kernel]
pub unsafe fn sum(
    values: &[f32],
    total: &AtomicF32,
    negated: *mut SystemAtomicF64,
    done: &AtomicU32,
    seen: *mut f32,
) {
    #[address_space(shared)]
    static mut PARTIAL: MaybeUninit<BlockAtomicF32> = MaybeUninit::uninit();

    let partial = (&raw mut PARTIAL).cast::<BlockAtomicF32>();
    let is_first = thread::thread_idx_x() == 0;
    if is_first {
        partial.write(BlockAtomicF32::new(0.0));
    }
    thread::sync_threads();
    if let Some(&value) = values.get(thread::index_1d() as usize) {
        (*partial).fetch_add(value, Relaxed);
        (*negated).fetch_sub(value.into(), AcqRel);
    }
    thread::sync_threads();
    if is_first {
        total.fetch_add((*partial).load(Relaxed), Relaxed);
        thread::device_fence();
        if done.fetch_add(1, Relaxed) == thread::grid_dim_x() - 1 {
            thread::grid_fence();
            *seen = total.load(Relaxed);
        }
    }
}

/// One thread takes a float on its stack, and then the one at `cell`, through every method.
#[kernel]
pub unsafe fn methods(x: f64, y: f64, cell: *mut AtomicF64, out: *mut [[f64; 6]; 2]) {
    let own = AtomicF64::new(0.0);
    *out = [steps(&own, x, y), steps(&*cell, x, y)];
    (*cell).store(own.into_inner() * 2.0, SeqCst);
    thread::system_fence();
}

/// Not inlined, so only the running code can tell where the float is.
#[inline(never)]
fn steps(cell: &AtomicF64, x: f64, y: f64) -> [f64; 6] {
    cell.store(x, Release);
    [
        cell.fetch_add(y, SeqCst),
        cell.fetch_or(y, Acquire),
        cell.fetch_and(x, Release),
        cell.fetch_xor(-0.0, AcqRel),
        cell.fetch_sub(y, Relaxed),
        cell.load(Acquire),
    ]
}

/// Folds the values into a sum, a least, a greatest and an XOR. It also counts the threads that find
/// `claims` at 0 and set it, and leaves the launch's size in `size`.
#[kernel]
pub unsafe fn tallies(values: &[i32], folds: *mut i32, claims: *mut u64, size: *mut u32) {
    let Some(&value) = values.get(thread::index_1d() as usize) else {
        return;
    };
    mid::atomic_fetch_add_i32_device(folds, Relaxed, value);
    mid::atomic_fetch_min_i32_device(folds.add(1), Relaxed, value);
    mid::atomic_fetch_max_i32_system(folds.add(2), Relaxed, value);
    mid::atomic_fetch_xor_i32_device(folds.add(3), Relaxed, value);
    if mid::atomic_compare_and_swap_u64_device(claims, 0, 1 << 40, AcqRel) == 0 {
        mid::atomic_fetch_add_u64_device(claims, Relaxed, 1);
    }
    mid::atomic_store_32_device(size, Relaxed, values.len() as u32);
}
