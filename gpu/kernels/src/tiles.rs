//! Kernels that stage tiles in shared memory.

use warpsmith_std::prelude::*;

/// `out[col][row] = x[row][col]`.
// With `min_blocks`, ptxas spends the registers to have all of a tile's loads in flight together.
#[kernel(block = (32, 8), min_blocks = 3, require(out.rows() == x.cols(), out.cols() == x.rows()))]
pub fn transpose(x: Matrix<f32>, out: OutTiles<f32, 64, 128, 32>) {
    // One more than the tile's width, so that a column lies in different banks.
    const PITCH: usize = 65;
    let staged = shared![f32; 128 * PITCH];
    for tile in out {
        let (top, left) = tile.origin();
        x.read_tile::<128, 64>((left, top), 0.0, |row, col, x| {
            staged.store(row * PITCH + col, x)
        });
        thread::sync_threads();
        tile.fill(|row, col| staged.load(col * PITCH + row));
        thread::sync_threads();
    }
}

/// The side of a block, in threads.
const SIDE: usize = 16;
/// The side of the patch of the product that a thread holds. Its rows and columns are `SIDE` apart.
const PATCH: usize = 8;
const TILE: usize = SIDE * PATCH;
/// The terms of each sum that are staged at a time.
const DEPTH: usize = 16;
/// A staged line, with four more floats to spread the stores over the banks.
const PITCH: usize = TILE + 4;

/// `c = a b`, with each sum taken in order by fused multiply-adds.
#[kernel(
    block = (SIDE, SIDE),
    min_blocks = 2,
    require(a.cols() == b.rows(), c.rows() == a.rows(), c.cols() == b.cols())
)]
pub fn tiled_matmul(a: Matrix<f32>, b: Matrix<f32>, c: OutTiles<f32, TILE, TILE>) {
    let (a_lines, b_lines) = (shared![f32; DEPTH * PITCH], shared![f32; DEPTH * PITCH]);
    let (x, y) = (
        thread::thread_idx_x() as usize,
        thread::thread_idx_y() as usize,
    );
    for tile in c {
        let (top, left) = tile.origin();
        let mut sums = [[0.0_f32; PATCH]; PATCH];
        for step in 0..a.cols().div_ceil(DEPTH) {
            let first = step * DEPTH;
            a.read_tile::<TILE, DEPTH>((top, first), 0.0, |row, k, a| {
                a_lines.store(place(k, row), a)
            });
            b.read_tile::<DEPTH, TILE>((first, left), 0.0, |k, col, b| {
                b_lines.store(place(k, col), b)
            });
            thread::sync_threads();
            unroll(DEPTH, |k| {
                // In the other order, ptxas 13.0 gives the sums registers whose banks conflict more.
                let (b, a) = (own_part(b_lines, k, x), own_part(a_lines, k, y));
                for i in 0..PATCH {
                    for j in 0..PATCH {
                        sums[i][j] = a[i].mul_add(b[j], sums[i][j]);
                    }
                }
            });
            thread::sync_threads();
        }
        tile.fill(|row, col| sums[row / SIDE][col / SIDE]);
    }
}

/// Where an element of line `k` is staged. A thread's part of a line is two runs of four.
fn place(k: usize, at: usize) -> usize {
    let (thread, own) = (at % SIDE, at / SIDE);
    k * PITCH + own / 4 * (TILE / 2) + thread * 4 + own % 4
}

fn own_part(lines: Shared<f32>, k: usize, thread: usize) -> [f32; PATCH] {
    let quad = |at| lines.cast::<[f32; 4]>().load(place(k, at) / 4);
    let ([a, b, c, d], [e, f, g, h]) = (quad(thread), quad(thread + TILE / 2));
    [a, b, c, d, e, f, g, h]
}
