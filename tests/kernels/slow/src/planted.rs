//! Kernels with one planted slowness each, and their mended twins.
//!
//! Each pair is one function, whose `MENDED` shows the slowness beside its cure. The line that ends in
//! `// slow` is the one that the first finding must name.

use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::prelude::*;

use crate::{BLOCK, THREADS, index, rank};

macro_rules! twins {
    ($($body:ident: $slow:ident, $mended:ident;)*) => {$(
        twins!(@one $slow, $body, false);
        twins!(@one $mended, $body, true);
    )*};
    (@one $name:ident, $body:ident, $is_mended:literal) => {
        #[doc = concat!("`", stringify!($body), "::<", $is_mended, ">`.")]
        #[kernel(block = BLOCK)]
        pub fn $name(x: &[u32], out: Global<u32>) {
            $body::<$is_mended>(x, out);
        }
    };
}

twins! {
    column_load: column_load_slow, column_load_mended;
    column_store: column_store_slow, column_store_mended;
    one_field: one_field_slow, one_field_mended;
    own_chunk: own_chunk_slow, own_chunk_mended;
    tile_column: tile_column_slow, tile_column_mended;
    wide_rows: wide_rows_slow, wide_rows_mended;
    one_counter: one_counter_slow, one_counter_mended;
    few_bins: few_bins_slow, few_bins_mended;
    indexed_array: indexed_array_slow, indexed_array_mended;
    scattered_work: scattered_work_slow, scattered_work_mended;
}

/// Where element `i` of a square matrix of 32 columns lies in its transpose.
fn transposed(i: usize) -> usize {
    i % 32 * 32 + i / 32
}

fn column_load<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let at = if MENDED { index() } else { transposed(index()) };
    let value = x[at]; // slow
    out.store(index(), value);
}

fn column_store<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let value = x[index()];
    let at = if MENDED { index() } else { transposed(index()) };
    out.store(at, value); // slow
}

/// Reads one field of an array of structs, or of a struct of arrays.
fn one_field<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let read = |at: usize| x[at]; // slow
    let weight = read(8 * THREADS + index());
    let mass = read(if MENDED { index() } else { 3 * index() });
    out.store(index(), weight.wrapping_mul(mass));
}

/// Gives each thread adjacent elements, as one would on a CPU.
fn own_chunk<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (first, step) = if MENDED {
        (index(), THREADS)
    } else {
        (16 * index(), 1)
    };
    let mut sum = 0;
    for k in 0..16 {
        sum ^= x[first + k * step]; // slow
    }
    out.store(index(), sum);
}

fn tile_column<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (tile, pitch) = (shared![u32; 32 * 33], if MENDED { 33 } else { 32 });
    let (lane, warp) = (rank() % 32, rank() / 32);
    for row in (0..4).map(|k| 8 * k + warp) {
        tile.store(row * pitch + lane, x[row * THREADS + index()]);
    }
    thread::sync_threads();
    for row in (0..4).map(|k| 8 * k + warp) {
        let value = tile.load(lane * pitch + row); // slow
        out.store(row * THREADS + index(), value);
    }
}

/// Each thread stores 16 bytes at the start of a row of its own.
fn wide_rows<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (rows, pitch) = (shared![u32; BLOCK * 36], if MENDED { 9 } else { 8 });
    let (rows, value) = (rows.cast::<[u32; 4]>(), x[index()]);
    rows.store(rank() * pitch, [value; 4]); // slow
    thread::sync_threads();
    let [a, b, c, d] = rows.load(rank() / 32 * pitch);
    out.store(index(), a ^ b ^ c ^ d);
}

/// A counter for each warp of a block. Had all threads the same, `ptxas` would add up each warp's values itself.
fn one_counter<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (mut value, counter) = (x[index()] % 16, out.atomic(rank() / 32));
    if MENDED {
        value = warp::reduce(Sum, value);
    }
    if !MENDED || warp::lane_id() == 0 {
        counter.fetch_add(value, Relaxed); // slow
    }
}

/// A weighted histogram of four bins, with one copy of each or one for every lane.
fn few_bins<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let (bins, copy) = (shared![u32; BLOCK], if MENDED { rank() % 32 } else { 0 });
    bins.store(rank(), 0);
    thread::sync_threads();
    for k in 0..8 {
        let value = x[k * THREADS + index()];
        let bin = bins.atomic(value as usize % 4 * 32 + copy);
        bin.fetch_add(value >> 24, Relaxed); // slow
    }
    thread::sync_threads();
    out.store(index(), bins.load(rank()));
}

/// A histogram for each thread, in an array that its data index.
fn indexed_array<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let mut bins = [0_u32; 8];
    for k in 0..16 {
        let bin = x[k * THREADS + index()] as usize % 8;
        if MENDED {
            unroll(8, |each| bins[each] += u32::from(each == bin));
        } else {
            bins[bin] += 1; // slow
        }
    }
    unroll(8, |bin| out.store(bin * THREADS + index(), bins[bin]));
}

/// One thread in eight has a long job: some of each warp, or all of one warp.
#[rustfmt::skip]
fn scattered_work<const MENDED: bool>(x: &[u32], out: Global<u32>) {
    let mut value = x[index()];
    let has_job = if MENDED {
        rank() < BLOCK / 8
    } else {
        rank().is_multiple_of(8)
    };
    if has_job { // slow
        value = (0..x.len() as u32 / 256).fold(value, |v, k| (v ^ k).wrapping_mul(v | 1));
    }
    out.store(index(), value);
}
