//! Races in global memory. Each runs in four blocks, and every wait has a bound.

use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

use warpsmith_std::Scope;
use warpsmith_std::prelude::*;

use crate::{LEN, index, rank};

const POLLS: u32 = 1 << 20;
/// Where in `out` a counter, a lock or the first flag is.
const FLAG: usize = 8;

fn block() -> usize {
    thread::block_idx_x() as usize
}

fn scatter<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let stride = if MENDED { 255 } else { 254 };
    out.store(index() * stride % LEN, x[index()]); // reported
}

fn shift<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let next = (index() + 1) % LEN;
    // At the edge of a block, no barrier helps.
    let is_ours = !MENDED || rank() != 63;
    out.store(index(), x[index()]); // reported
    thread::sync_threads();
    let value = if is_ours { out.load(next) } else { x[next] }; // reported
    assert!(value == x[next] || !MENDED);
}

fn block_sums<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let sum = block::reduce(Sum, x[index()]);
    if rank() == 0 {
        out.store(if MENDED { block() } else { 0 }, sum); // reported
    }
}

fn total<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let sum = block::reduce(Sum, x[index()]);
    if rank() == 0 && MENDED {
        out.atomic(0).fetch_add(sum, Relaxed);
    } else if rank() == 0 {
        out.store(0, out.load(0) + sum); // reported
    }
}

fn scoped_total<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let scope = if MENDED { Scope::Device } else { Scope::Block };
    out.atomic(0).scope(scope).fetch_add(x[index()], Relaxed); // reported
}

fn maximum<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let seen = match MENDED {
        true => out.atomic(0).load(Relaxed),
        false => out.load(0), // reported
    };
    if x[index()] > seen {
        out.atomic(0).fetch_max(x[index()], Relaxed); // reported
    }
}

/// `count` adds one to the counter, and returns what it was.
#[inline(always)]
fn last_block(x: &[u32], out: Global<u32>, count: impl FnOnce() -> u32) {
    let sum = block::reduce(Sum, x[index()]);
    let is_last = rank() == 0 && {
        out.store(block(), sum); // reported
        count() == 3
    };
    if block::any(is_last) && rank() < 4 {
        out.store(4 + rank(), out.load(rank())); // reported
    }
}

fn count<const MENDED: bool>(x: &[u32], out: Global<u32>, weak: Ordering) {
    let order = if MENDED { AcqRel } else { weak };
    last_block(x, out, || out.atomic(FLAG).fetch_add(1, order));
}

fn count_acquiring<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    count::<MENDED>(x, out, Acquire);
}

fn count_releasing<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    count::<MENDED>(x, out, Release);
}

fn count_between_fences<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    last_block(x, out, || {
        if MENDED { Scope::Device } else { Scope::Block }.fence(Release);
        let count = out.atomic(FLAG).fetch_add(1, Relaxed);
        Scope::Device.fence(Acquire);
        count
    });
}

fn locked_total<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (sum, lock) = (warp::reduce(Sum, x[index()]), out.atomic(FLAG));
    if warp::lane_id() == 0 && (0..POLLS).any(|_| lock.compare_exchange(0, 1, Acquire).is_ok()) {
        out.store(0, out.load(0) + sum); // reported
        lock.store(0, if MENDED { Release } else { Relaxed });
    }
}

fn look_back<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let mut sum = block::reduce(Sum, x[index()]);
    if rank() != 0 {
        return;
    }
    if block() > 0 && (0..POLLS).any(|_| out.atomic(FLAG + block() - 1).load(Acquire) == 1) {
        sum = sum.wrapping_add(out.load(block() - 1)); // reported
    }
    let publish = || out.atomic(FLAG + block()).store(1, Release);
    if !MENDED {
        publish();
    }
    out.store(block(), sum); // reported
    if MENDED {
        publish();
    }
}

twins! {
    scatter: scatter_that_collides, scatter_that_permutes;
    shift: barrier_between_blocks, halo_from_the_input;
    block_sums: blocks_share_a_result, blocks_own_their_results;
    total: plain_global_sum, atomic_global_sum;
    scoped_total: atomic_of_block_scope, atomic_of_device_scope;
    maximum: plain_read_of_an_atomic, atomic_read_of_an_atomic;
    count_acquiring: last_block_without_release, last_block_with_release;
    count_releasing: last_block_without_acquire, last_block_with_acquire;
    count_between_fences: fence_of_block_scope, fence_of_device_scope;
    locked_total: relaxed_unlock, releasing_unlock;
    look_back: flag_before_the_value, flag_after_the_value;
}
