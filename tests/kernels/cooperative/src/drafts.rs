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

/// A float as each integer of 8 or 16 bits.
pub fn narrowed(x: f32) -> [i32; 4] {
    [
        (x as u8).into(),
        (x as i8).into(),
        (x as u16).into(),
        (x as i16).into(),
    ]
}

/// [`narrowed`] of each element.
#[kernel]
pub fn narrow(x: In<f32>, out: Out<[i32; 4]>) {
    x.map(narrowed).store(out);
}

/// Rounds of a hash, in a few dozen instructions with no loop.
pub fn scrambled(mut x: u32) -> u32 {
    unroll(16, |_| x = (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d));
    x
}

/// Each element's hash, and its thread.
#[kernel]
pub fn scramble(x: In<u32>, hashes: Out<u32>, threads: Out<u32>) {
    x.map(|x| (scrambled(x), thread::index()))
        .store((hashes, threads));
}

/// Smooths 96 values `passes` times, and gives the sum of their squares.
pub fn smoothed(first: f32, passes: u32) -> f32 {
    let mut values = [0.0; 96];
    for (i, value) in values.iter_mut().enumerate() {
        *value = first * i as f32;
    }
    for _ in 0..passes {
        for i in 1..values.len() {
            values[i] = 0.5 * (values[i] + values[i - 1]);
        }
    }
    values.iter().map(|value| value * value).sum()
}

/// [`smoothed`] of each element.
#[kernel]
pub fn smooth(x: In<f32>, passes: u32, out: Out<f32>) {
    x.map(|x| smoothed(x, passes)).store(out);
}

/// Rows that are too long to be copied without a loop.
pub static ROWS: [[u8; 208]; 8] = {
    let (mut rows, mut at) = ([[0; 208]; 8], 0);
    while at < 8 * 208 {
        rows[at / 208][at % 208] = (at * 7 % 251) as u8;
        at += 1;
    }
    rows
};

/// Copies a row of [`ROWS`] to each element.
#[kernel]
pub fn copy_rows(choices: In<u32>, out: InOut<[u8; 208]>) {
    for (choice, row) in choices.zip(out) {
        *row = ROWS[choice as usize];
    }
}

/// Copies the first `len` words of a table into a local array of `fill`, and weighs that.
pub fn weighed_copy(table: &[u32], len: usize, fill: u8) -> u32 {
    let mut words = [u32::from_ne_bytes([fill; 4]); 203];
    words[..len].copy_from_slice(&table[..len]);
    let words = core::hint::black_box(&words).iter();
    words.fold(0, |hash, &word| hash.rotate_left(5) ^ word)
}

/// [`weighed_copy`] of each length.
#[kernel]
pub fn weigh_copies(table: &[u32], fill: u8, out: Out<u32>) {
    out.indices()
        .map(|len| weighed_copy(table, len, fill))
        .store(out);
}

/// The sum of each row.
#[kernel]
pub fn sum_rows(x: InRows<u32>, sums: OutPerRow<u32>) {
    x.map(|row| row.sum()).store(sums);
}
