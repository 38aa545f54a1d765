//! Chains whose length or memory a kernel picks by a value on the device.

use warpsmith_std::prelude::*;

use crate::fusion::{IDENTITY, compose};

/// Adds the index to each of the first values, and totals them.
#[kernel]
pub fn first_values(x: In<u8>, count: &[u32], out: Out<u32>, total: Total<u32>) {
    let values = x.take(count[0] as usize).enumerate();
    let values = values.map(|(i, x)| u32::from(x) + i as u32);
    values.map(|x| (x, x)).store((out, total.by(Sum)));
}

/// The same output, where the cut is in a chain that is zipped on, and there is a longer one too.
#[kernel]
pub fn first_values_zipped(x: In<u8>, count: &[u32], out: Out<u32>) {
    let len = count[0] as usize;
    let values = x.zip(x.take(len).take(len + 3).indices());
    values.map(|(x, i)| u32::from(x) + i as u32).store(out);
}

/// The same output, by a loop.
#[kernel]
pub fn first_values_by_loop(x: In<u8>, count: &[u32], out: Out<u32>) {
    for (i, (x, slot)) in x.zip(out).enumerate().take(count[0] as usize) {
        slot.set(u32::from(x) + i as u32);
    }
}

/// Adds its length to the first part of `a`, and `x` to a part of `b` that is half as long.
#[kernel]
pub fn update_first(x: In<u8>, count: &[u32], a: InOut<u32>, b: InOut<u32>) {
    let a = a.take(count[0] as usize);
    let len = a.len();
    a.update(|old| old + len as u32);
    b.take(len / 2).update_with(x, |old, x| old + u32::from(x));
}

/// The running sums of the first values.
#[kernel]
pub fn first_sums(x: In<u8>, count: &[u32], out: Scan<u32>) {
    x.take(count[0] as usize).map(u32::from).scan(Sum, out);
}

/// In the first rows, adds to each of a row's first elements their sum.
#[kernel]
pub fn first_of_rows(x: InOutRows<u16>, lens: InPerRow<u32>, count: &[u32]) {
    for (row, len) in x.zip(lens).take(count[0] as usize) {
        let (old, new) = row.split();
        let old = old.take(len as usize).keep();
        let sum = old.sum();
        old.map(|x| x.wrapping_add(sum)).store(new);
    }
}

/// Composes the functions of each row in order, up to each or before it.
#[kernel]
pub fn compose_rows(x: InRows<[u32; 2]>, up_to: OutRows<[u32; 2]>, before: OutRows<[u32; 2]>) {
    for ((x, up_to), before) in x.zip(up_to).zip(before) {
        let x = x.keep();
        x.scan(Fold(IDENTITY, compose), up_to);
        x.exclusive_scan(Fold(IDENTITY, compose), before);
    }
}

/// Replaces the first elements of each row with their running sums.
#[kernel]
pub fn first_sums_of_rows(x: InOutRows<u16>, lens: InPerRow<u32>) {
    for (row, len) in x.zip(lens) {
        let (old, new) = row.split();
        old.take(len as usize).scan(Sum, new);
    }
}

/// Multiplies `x` by one of the matrices, and adds each row's greatest of `bias`.
#[kernel]
pub fn chosen_product(
    matrices: Tensor<u16, 3>,
    bias: Matrix<u16>,
    choice: &[u32],
    x: InPerColumn<u16>,
    y: OutPerRow<u32>,
) {
    for ((y, row), bias) in y.zip(matrices.at(choice[0] as usize)).zip(bias) {
        let products = row.zip(x).map(|(w, x)| u32::from(w) * u32::from(x));
        y.set(products.sum() + u32::from(bias.max()));
    }
}

/// Sums `x` and each row of `data`, after zeroing that row.
#[kernel]
pub fn kept_without_a_matrix(x: InPerColumn<u32>, data: Global<u32>, y: OutPerRow<u32>) {
    for (row, y) in y.enumerate() {
        let data = data.view(row * x.len()..(row + 1) * x.len());
        let sums = x.zip(data).map(|(x, data)| x + data).keep();
        sums.map(|_| 0).store(data);
        y.set(sums.sum());
    }
}

/// Adds `x` to the part of `cache` that begins at `start[0]`.
#[kernel]
pub fn add_at(x: In<u16>, start: &[u32], cache: Global<u16>) {
    let part = cache.view(start[0] as usize..).view(..x.len());
    x.zip(part).map(|(x, old)| x.wrapping_add(old)).store(part);
}

/// Stores to all of `cache`, whatever its length.
#[kernel]
pub fn store_to_all(x: In<u16>, cache: Tally<u16>) {
    x.store(cache);
}

/// Reverses each four elements.
#[kernel]
pub fn reverse_fours(fours: IndexRange, data: Global<u32>) {
    let data = data.cast::<[u32; 4]>();
    fours.for_each(|i| {
        let [a, b, c, d] = data.load(i);
        data.store(i, [d, c, b, a]);
    });
}
