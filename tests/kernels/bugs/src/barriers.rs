//! Threads that do not all meet, and one that never ends. Each runs in one block.

use warpsmith_std::prelude::*;

use crate::rank;

fn guarded<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let value = x[rank()];
    if MENDED || value < 40 {
        thread::sync_threads(); // reported
    }
    out.store(rank(), value); // reported
}

fn two_phases<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let value = x[rank()];
    if MENDED || rank() < 32 {
        thread::sync_threads(); // reported
    }
    thread::sync_threads(); // reported
    out.store(rank(), value);
}

fn strided<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (len, mut sum, mut i) = (x.len() - 32, 0, rank());
    while i < if MENDED { x.len() } else { len } {
        sum += if i < len { x[i] } else { 0 };
        thread::sync_threads(); // reported
        i += 64;
    }
    out.store(rank(), sum); // reported
}

fn count_small<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (value, mut count) = (x[rank()], 0);
    if MENDED || rank() < 32 {
        count = block::count(value < 40); // reported
    }
    out.store(rank(), count); // reported
}

fn crossed<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let value = x[rank()];
    if MENDED || rank() < 16 {
        warp::sync(); // reported
    }
    thread::sync_threads(); // reported
    out.store(rank(), value);
}

#[rustfmt::skip]
fn count_down<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let left = || if MENDED { x[rank()] * 2 } else { x[rank()] };
    out.store(rank(), left());
    while out.load(rank()) != 0 { out.store(rank(), out.load(rank()).wrapping_sub(2)) } // reported
}

twins! {
    guarded: barrier_in_a_branch, barrier_outside_the_branch;
    two_phases: one_barrier_of_two_skipped, both_barriers_met;
    strided: barrier_in_an_uneven_loop, barrier_in_an_even_loop;
    count_small: block_count_in_a_branch, block_count_by_all;
    crossed: warp_sync_against_a_barrier, warp_sync_then_a_barrier;
    count_down: loop_steps_over_its_end, loop_stops_at_its_end;
}
