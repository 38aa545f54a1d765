//! Bugs that only some sizes and grids bring out.

use core::sync::atomic::Ordering::AcqRel;

use warpsmith_std::prelude::*;

/// Transposes a matrix. If `is_mended` is 0, a block that comes back for another tile overwrites the
/// last while that is still being read.
#[kernel(block = (32, 8))]
pub fn transpose_tiles(x: Matrix<f32>, is_mended: u32, out: OutTiles<f32, 32, 32>) {
    let staged = shared![f32; 32 * 32];
    for tile in out {
        let (top, left) = tile.origin();
        x.read_tile::<32, 32>((left, top), 0.0, |row, col, x| {
            staged.store(row * 32 + col, x)
        });
        thread::sync_threads();
        tile.fill(|row, col| staged.load(col * 32 + row));
        if is_mended != 0 {
            thread::sync_threads();
        }
    }
}

/// Writes 1 for each row that is longer than the 32 elements for each thread that its team holds.
#[kernel]
pub fn flag_long_rows(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        slot.set((row.len() > 32 * thread::block_dim_x() as usize).into());
    }
}

/// Each thread reads much of `table`, and `cell`, which the last block to be counted then clears. The
/// thread whose rank is `late` reads `cell` only after its block is counted.
#[kernel(block = 256)]
pub fn late_reader(
    table: Global<u32>,
    reads: usize,
    late: usize,
    cell: Global<u32>,
    done: Tally<u32>,
    out: Global<u32>,
) {
    let rank = thread::grid_rank() as usize;
    let entries = (0..reads).map(|k| table.load((rank * 7 + k * 613) % table.len()));
    let mut sum = entries.fold(0, u32::wrapping_add);
    if rank != late {
        sum += cell.load(0);
    }
    thread::sync_threads();
    let is_last = crate::rank() == 0
        && u64::from(done.atomic(0).fetch_add(1, AcqRel)) + 1 == thread::block_count();
    if rank == late {
        sum += cell.load(0);
    }
    if is_last {
        cell.store(0, 0);
    }
    out.store(rank, sum);
}
