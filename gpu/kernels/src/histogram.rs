//! Counting with atomics.

use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::prelude::*;

const BINS: usize = 256;
const LANES: usize = 32;
const BLOCK: usize = 512;

/// Counts how often each of the 256 values occurs.
///
/// A block counts in 32 bits, so a grid that the caller sets must give each under 2^37 bytes.
#[kernel(block = BLOCK, require(counts.len() == BINS))]
pub fn histogram(bytes: In<u8>, counts: Tally<u64>) {
    // With a copy of each bin for every lane, no two lanes ever meet in a bank.
    let bins = shared![u32; BINS * LANES];
    let (rank, lane) = (thread::block_rank() as usize, warp::lane_id() as usize);
    let quads = bins.cast::<[u32; 4]>();
    for iteration in 0..quads.len() / BLOCK {
        quads.store(iteration * BLOCK + rank, [0; 4]);
    }
    thread::sync_threads();

    bytes.for_each(|byte| {
        bins.atomic(usize::from(byte) * LANES + lane)
            .fetch_add(1, Relaxed);
    });
    thread::sync_threads();

    if rank < BINS && rank < counts.len() {
        let copies = (0..LANES).map(|copy| bins.load(rank * LANES + (copy + lane) % LANES));
        let count = copies.map(u64::from).sum();
        counts.atomic(rank).fetch_add(count, Relaxed);
    }
}
