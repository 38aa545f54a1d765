//! From a mosaic of levels to sRGB: the demosaic, the colour matrix and gamma.

use warpsmith_std::prelude::*;

use crate::unpack::PITCH;
use crate::{ACROSS, FRACTION, GROUP, LEVELS};

/// Fills `pixels` with a byte each of red, green and blue. A thread makes a square of them.
#[inline(always)]
pub fn render(
    levels: Shared<[u32; 2]>,
    matrix: &[[i32; 3]; 3],
    curve: Shared<u8>,
    pixels: Shared<u32>,
) {
    let rank = thread::block_rank() as usize;
    let (top, group) = (rank / ACROSS * GROUP, rank % ACROSS);

    let mut patch = [[0; GROUP + 2]; GROUP + 2];
    unroll(GROUP + 2, |row| {
        let index = (top + row) * PITCH + group + 1;
        let one = |index| u32::from(levels.cast::<u16>().load(index));
        let [a, b] = levels.load(index);
        let (before, after) = (one(GROUP * index - 1), one(GROUP * (index + 1)));
        patch[row] = [before, a & 0xffff, a >> 16, b & 0xffff, b >> 16, after];
    });
    unroll(GROUP, |row| {
        let mut line = [0; GROUP];
        unroll(GROUP, |col| {
            let colours = demosaic(&patch, row, col);
            let byte = |weights| u32::from(curve.load(mix(weights, colours)));
            line[col] = byte(matrix[0]) + (byte(matrix[1]) << 8) + (byte(matrix[2]) << 16);
        });
        pixels.cast().store((top + row) * ACROSS + group, line);
    });
}

/// Four times a pixel's first colour, green and last, by bilinear interpolation.
#[inline(always)]
fn demosaic(patch: &[[u32; GROUP + 2]; GROUP + 2], row: usize, col: usize) -> [u32; 3] {
    let upright = |col: usize| patch[row][col] + patch[row + 2][col];
    let (own, sides) = (
        patch[row + 1][col + 1],
        patch[row + 1][col] + patch[row + 1][col + 2],
    );
    let (ends, corners) = (upright(col + 1), upright(col) + upright(col + 2));
    match (row % 2, col % 2) {
        (0, 0) => [4 * own, sides + ends, corners],
        (0, _) => [2 * sides, 4 * own, 2 * ends],
        (_, 0) => [2 * ends, 4 * own, 2 * sides],
        _ => [corners, sides + ends, 4 * own],
    }
}

/// The level that a row of the matrix gives.
#[inline(always)]
fn mix([x, y, z]: [i32; 3], [a, b, c]: [u32; 3]) -> usize {
    const SHIFT: u32 = FRACTION + 2;
    let sum = x * a as i32 + y * b as i32 + z * c as i32 + (1 << (SHIFT - 1));
    (sum >> SHIFT).clamp(0, LEVELS as i32 - 1) as usize
}
