//! Outputs by row and by tile. Each adds to its outputs or numbers them, so a second owner shows.

use warpsmith_std::prelude::*;

/// Every kind of row parameter, in integers.
#[kernel]
pub fn weigh_rows(
    x: InRows<u16>,
    weights: InPerColumn<u32>,
    bias: InPerRow<u32>,
    data: InOutRows<u32>,
    sums: OutPerRow<u32>,
    total: Total<u32>,
) {
    let rows = x
        .zip(bias)
        .zip(data)
        .enumerate()
        .map(|(row, ((x, bias), data))| {
            let weighted = x
                .zip(weights)
                .map(|(x, weight)| u32::from(x) * weight)
                .keep();
            let sum = weighted.reduce_row(Sum) + bias;
            data.update_with(weighted.enumerate(), |old, (col, x)| {
                old + x + sum + (row * col) as u32
            });
            (sum, sum)
        });
    rows.store((sums, total.by(Sum)));
}

/// Triples each element, and adds its row's sum and number.
#[kernel]
pub fn accumulate_rows(x: InRows<u32>, sums: InOutPerRow<u32>) {
    let rows = x.map(|row| row.sum()).enumerate();
    sums.update_with(rows, |old, (row, sum)| 3 * old + sum + row as u32);
}

/// `for` loops at both levels. Odd rows are skipped, so teams of one warp part ways.
#[kernel]
pub fn even_rows_in_a_loop(data: InOutRows<u32>, maxima: OutPerRow<u32>) {
    for (row, (data, maximum)) in data.zip(maxima).enumerate() {
        if row % 2 == 0 {
            let columns = data.indices();
            for x in data {
                *x += 1;
            }
            maximum.set(columns.map(|col| col as u32).reduce_row(Max));
        }
    }
}

/// Tiles that no block's shape divides, of a matrix that is read anywhere.
#[kernel(instances(flip_tiles = <1>, flip_aligned_tiles = <16>))]
pub fn flip_tiles<const ALIGN: usize>(
    x: Matrix<u32>,
    out: OutTiles<u32, 7, 40, ALIGN>,
    visits: Tally<u32>,
) {
    for tile in out {
        let (top, left) = tile.origin();
        tile.fill(|row, col| {
            visits
                .atomic(0)
                .fetch_add(1, core::sync::atomic::Ordering::Relaxed);
            x[(x.rows() - 1 - top - row, left + col)]
        });
    }
}

/// Takes each row's least value from it, in place, and counts the rows.
#[kernel]
pub fn lower_rows(data: InOutRows<u32>, count: Tally<u32>) {
    for row in data {
        let (values, out) = row.split();
        let values = values.keep();
        let least = values.min();
        values.map(|x| x - least).store(out);
        if thread::is_leader() {
            count
                .atomic(0)
                .fetch_add(1, core::sync::atomic::Ordering::Relaxed);
        }
    }
}

/// Sums the four neighbours of each element, through a tile with a halo.
#[kernel]
pub fn neighbours(x: Matrix<u32>, out: OutTiles<u32, 8, 32>) {
    let staged = shared![u32; 10 * 34];
    for tile in out {
        x.read_tile_with_halo::<10, 34>(tile.origin(), (1, 1), 0, |row, col, x| {
            staged.store(row * 34 + col, x)
        });
        thread::sync_threads();
        tile.fill(|row, col| {
            [1, 34, 36, 69]
                .map(|by| staged.load(row * 34 + col + by))
                .iter()
                .sum()
        });
        thread::sync_threads();
    }
}
