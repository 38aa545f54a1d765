//! Races in shared memory, and reads of what nothing wrote. Each runs in one block.

use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::prelude::*;

use crate::rank;

fn reverse<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let slots = shared![u32; 64];
    slots.store(rank(), x[rank()]); // reported
    if MENDED {
        thread::sync_threads();
    }
    out.store(rank(), slots.load(63 - rank())); // reported
}

fn reuse<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let slots = shared![u32; 64];
    slots.store(rank(), x[rank()]);
    thread::sync_threads();
    let opposite = slots.load(63 - rank()); // reported
    if MENDED {
        thread::sync_threads();
    }
    slots.store(rank(), opposite + 1); // reported
    thread::sync_threads();
    out.store(rank(), slots.load(63 - rank()));
}

fn pack_evens<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let slots = shared![u32; 32];
    if !MENDED || rank().is_multiple_of(2) {
        slots.store(rank() / 2, x[rank()]); // reported
    }
    thread::sync_threads();
    out.store(rank(), slots.load(rank() % 32));
}

fn tree_sum<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let slots = shared![u32; 64];
    slots.store(rank(), x[rank()]);
    thread::sync_threads();
    for stride in [32, 16, 8, 4, 2, 1] {
        if rank() < stride {
            let other = slots.load(rank() + stride); // reported
            slots.store(rank(), slots.load(rank()) + other); // reported
        }
        // The last warp was once taken to run in step.
        if MENDED || stride > 16 {
            thread::sync_threads();
        }
    }
    if rank() == 0 {
        out.store(0, slots.load(0));
    }
}

fn swap_pairs<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let slots = shared![u32; 64];
    slots.store(rank(), x[rank()]); // reported
    if MENDED {
        warp::sync();
    }
    out.store(rank(), slots.load(rank() ^ 1)); // reported
}

fn swap_warps<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let slots = shared![u32; 64];
    slots.store(rank(), x[rank()]); // reported
    if MENDED {
        thread::sync_threads();
    } else {
        warp::sync();
    }
    out.store(rank(), slots.load(rank() ^ 32)); // reported
}

fn swap_after_vote<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let slots = shared![u32; 64];
    slots.store(rank(), x[rank()]); // reported
    // A vote waits for the warp, but does not order its memory.
    if warp::all(x[rank()] != 0) {
        if MENDED {
            warp::sync();
        }
        out.store(rank(), slots.load(rank() ^ 1)); // reported
    }
}

fn histogram<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (bins, bin) = (shared![u32; 64], x[rank()] as usize % 4);
    bins.store(rank(), 0);
    thread::sync_threads();
    if MENDED {
        bins.atomic(bin).fetch_add(1, Relaxed);
    } else {
        bins.store(bin, bins.load(bin) + 1); // reported
    }
    thread::sync_threads();
    out.store(rank(), bins.load(rank()));
}

fn clear_and_add<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let total = shared![u32; 1];
    if rank() == 0 {
        total.store(0, 0); // reported
    }
    if MENDED {
        thread::sync_threads();
    }
    total.atomic(0).fetch_add(x[rank()], Relaxed); // reported
    thread::sync_threads();
    out.store(rank(), total.load(0));
}

fn bytes_to_words<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let words = shared![u32; 16];
    words.cast::<u8>().store(rank(), x[rank()] as u8); // reported
    if MENDED {
        warp::sync();
    }
    if rank().is_multiple_of(4) {
        out.store(rank() / 4, words.load(rank() / 4)); // reported
    }
}

fn ragged_tile<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let slots = shared![u32; 64];
    if rank() < 50 {
        slots.store(rank(), x[rank()]);
    } else if MENDED {
        slots.store(rank(), 0);
    }
    thread::sync_threads();
    let opposite = slots.load(63 - rank()); // reported
    out.store(rank(), opposite * 2); // reported
}

fn add_up<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let total = shared![u32; 1];
    if MENDED && rank() == 0 {
        total.store(0, 0);
    }
    thread::sync_threads();
    total.atomic(0).fetch_add(x[rank()], Relaxed); // reported
    thread::sync_threads();
    out.store(rank(), total.load(0));
}

twins! {
    reverse: read_before_the_barrier, read_after_the_barrier;
    reuse: overwrite_while_others_read, overwrite_once_all_have_read;
    pack_evens: two_writers_to_a_slot, one_writer_to_a_slot;
    tree_sum: last_warp_unsynced, last_warp_synced;
    swap_pairs: lanes_taken_to_be_in_step, lanes_synced;
    swap_warps: warp_sync_between_warps, barrier_between_warps;
    swap_after_vote: vote_for_a_warp_sync, vote_and_warp_sync;
    histogram: plain_shared_increment, atomic_shared_increment;
    clear_and_add: cleared_while_others_add, cleared_before_others_add;
    bytes_to_words: word_over_others_bytes, word_after_others_bytes;
    ragged_tile: tile_left_unpadded, tile_padded;
    add_up: counter_never_cleared, counter_cleared;
}
