//! Kernels that are not streams of cheap elements, and that the toolkit must shape by itself.

use warpsmith_std::prelude::*;

/// The steps in which Collatz's sequence reaches 1, or 100.
pub fn steps(start: u8) -> u32 {
    let (mut n, mut steps) = (u32::from(start), 0);
    while n > 1 && steps < 100 {
        n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}

/// Each element's steps and its thread, and all the steps.
#[kernel]
pub fn collatz(x: In<u8>, out: Out<[u32; 4]>, total: Total<u32>) {
    let describe = |x| ([steps(x), thread::index(), 0, 7], steps(x));
    x.map(describe).store((out, total.by(Sum)));
}

/// Each element, its index and its thread.
#[kernel(instances(items_1 = <1>, items_4 = <4>, items_16 = <16>, items_64 = <64>), items_per_thread = N)]
pub fn items<const N: usize>(x: In<u8>, out: Out<[u32; 4]>) {
    let describe = |(i, x)| [u32::from(x), thread::index(), i as u32, N as u32];
    x.enumerate().map(describe).store(out);
}

/// The sum of the table's entry at each place.
#[kernel]
pub fn sum_entries(table: &[[u32; 4]], places: In<u32>, out: Out<u32>) {
    places.map(|at| table[at as usize].iter().sum()).store(out);
}

/// The same for one place a thread, in the caller's grid.
#[kernel]
pub fn sum_own_entry(table: &[[u32; 4]], out: Global<u32>) {
    let at = thread::index() as usize;
    if let Some(entry) = table.get(at) {
        out.store(at, entry.iter().sum());
    }
}

/// Swaps the halves of each pair.
#[kernel]
pub fn swap_pairs(x: Matrix<[u32; 2]>, out: OutTiles<[u32; 2], 8, 32>) {
    for tile in out {
        let (top, left) = tile.origin();
        tile.fill(|row, col| {
            let [a, b] = x[(top + row, left + col)];
            [b, a]
        });
    }
}

/// Adds the part of a table that lies between two `ends`.
#[kernel]
pub fn add_part(x: In<u16>, table: &[u32], ends: &[u32], out: Out<u32>) {
    let part = &table[ends[0] as usize..ends[1] as usize];
    x.zip(part).map(|(x, y)| u32::from(x) + y).store(out);
}

/// Multiplies `x` by the chosen matrix, and adds the row of `biases` that has that number.
#[kernel]
pub fn expert(
    experts: Tensor<u16, 3>,
    biases: Matrix<u32>,
    choice: &[u32],
    x: InPerColumn<u16>,
    y: OutPerRow<u32>,
) {
    let choice = choice[0] as usize;
    let (biases, matrix) = (biases.row(choice), experts.at(choice));
    let product = |(x, w): (u16, u16)| u32::from(x) * u32::from(w);
    let row =
        |(row, bias): (usize, u32)| bias + x.zip(matrix.at(row).as_slice()).map(product).sum();
    y.indices().zip(biases).map(row).store(y);
}

/// The distance on a ring, as a whole number.
pub fn nearest(d: f32, len: f32) -> (u32, i32) {
    let d = if d > 0.5 * len {
        d - len
    } else if d < -0.5 * len {
        d + len
    } else {
        d
    };
    (d as u32, d as i32)
}

/// [`nearest`] of each element.
#[kernel]
pub fn wrap(d: In<f32>, len: f32, unsigned: Out<u32>, signed: Out<i32>) {
    d.map(|d| nearest(d, len)).store((unsigned, signed));
}
