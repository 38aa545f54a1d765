//! Shared and constant memory, and the block's barriers.

use core::mem::MaybeUninit;

use cuda_std::prelude::*;
use cuda_std::{address_space, mem, shared, shared_array};

const TILE: usize = 16;

/// `c = a * b`, of `m` by `k` and `k` by `n`. Blocks of 16 by 16 cover `c`, with x along a row.
#[kernel]
pub unsafe fn multiply(a: &[f32], b: &[f32], c: *mut f32, m: usize, n: usize, k: usize) {
    #[address_space(shared)]
    static mut A: [MaybeUninit<f32>; TILE * TILE] = [MaybeUninit::uninit(); TILE * TILE];
    #[address_space(shared)]
    static mut B: [MaybeUninit<f32>; TILE * TILE] = [MaybeUninit::uninit(); TILE * TILE];

    let (x, y) = (
        thread::thread_idx_x() as usize,
        thread::thread_idx_y() as usize,
    );
    let place = thread::index_2d();
    let (column, row) = (place.x as usize, place.y as usize);
    let mut sum = 0.0;
    for start in (0..k).step_by(TILE) {
        let from_a = (row < m && start + x < k).then(|| a[row * k + start + x]);
        let from_b = (column < n && start + y < k).then(|| b[(start + y) * n + column]);
        A[y * TILE + x].write(from_a.unwrap_or(0.0));
        B[y * TILE + x].write(from_b.unwrap_or(0.0));
        thread::sync_threads();
        for i in 0..TILE {
            sum += A[y * TILE + i].assume_init() * B[i * TILE + x].assume_init();
        }
        thread::sync_threads();
    }
    if row < m && column < n {
        *c.add(row * n + column) = sum;
    }
}

#[address_space(constant)]
static WEIGHTS: [u32; 5] = [1, 10, 100, 1000, 10000];

#[address_space(global)]
static OFFSETS: [u32; 2] = [7, 9];

/// Reverses each block's part of `data`, through a word of dynamic shared memory for each thread.
/// It multiplies by `10^(t % 5)`, and adds the last byte of the block's part and 7 or 9.
#[kernel]
pub unsafe fn reverse(data: *mut u32) {
    let (words, last) = (shared::dynamic_shared_mem::<u32>(), shared_array![u8; 1]);
    let (t, len) = (
        thread::thread_idx_x() as usize,
        mem::dynamic_smem_size() as usize / 4,
    );
    let own = data.add(thread::index_1d() as usize);
    *words.add(t) = *own;
    if t == len - 1 {
        *last = *own as u8;
    }
    thread::sync_threads();
    *own = *words.add(len - 1 - t) * WEIGHTS[t % 5] + u32::from(*last) + OFFSETS[t % 2];
}

/// What each thread learns from the barriers that count, and whether the clock moves on.
#[kernel]
pub unsafe fn census(votes: &[u32], out: *mut [u32; 4]) {
    let (i, start) = (thread::index_1d() as usize, cuda_std::misc::clock());
    let vote = votes[i];
    thread::nanosleep(100);
    *out.add(i) = [
        thread::sync_threads_count(vote),
        thread::sync_threads_and(vote),
        thread::sync_threads_or(vote),
        (cuda_std::misc::clock() > start).into(),
    ];
}
