//! Kernels that are given strided views, and chains with no buffer behind them.

use core::hint::black_box;
use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::Values;
use warpsmith_std::prelude::*;

/// `out = 3 a + b + i`, where `i` is the index in row-major order.
#[kernel]
pub fn combine(a: In<u16>, b: In<u32>, out: Out<u32>) {
    let combined = |(i, (a, b)): (usize, (u16, u32))| 3 * u32::from(a) + b + i as u32;
    a.zip(b).enumerate().map(combined).store(out);
}

/// Adds `by` to `data` in a `for` loop, and sums the new values.
#[kernel]
pub fn bump(data: InOut<u32>, by: In<u32>, total: Total<u32>) {
    let mut sum = 0;
    for (x, by) in data.zip(by) {
        *x += by;
        sum += *x;
    }
    total.reduce(Sum, sum);
}

/// Saves `data` in a `for` loop that the entry point cannot see, and then adds one in a chain.
#[kernel]
pub fn save_and_increment(data: InOut<u32>, saved: Out<u32>) {
    fn save(old: Values<u32>, saved: Out<u32>) {
        for (x, slot) in old.zip(saved) {
            slot.set(x);
        }
    }
    let (old, new) = data.split();
    black_box(save as fn(_, _))(old, saved);
    old.map(|x| x + 1).store(new);
}

/// Each element plus the next, round the end.
#[kernel]
pub fn pair_sums(x: In<u32>, out: Out<u32>) {
    let all = x.as_slice();
    x.enumerate()
        .map(|(i, x)| x + all[(i + 1) % all.len()])
        .store(out);
}

/// Doubles each row in place and adds its old sum, which must be kept from before the first store.
#[kernel]
pub fn double_and_add_sum(data: InOutRows<u32>, weights: InPerColumn<u32>, sums: InOutPerRow<u32>) {
    let rows = data.map(|row| {
        let (old, new) = row.split();
        let old = old.keep();
        let sum = old.zip(weights).map(|(x, weight)| x * weight).sum();
        old.map(|x| 2 * x + sum).store(new);
        sum
    });
    sums.update_with(rows, |old, sum| old + sum);
}

/// `data[row][col] = 2 data[row][col] + x[col][row]`.
#[kernel]
pub fn add_transposed(x: Matrix<u32>, data: InOutTiles<u32, 8, 40, 4>) {
    for tile in data {
        let (top, left) = tile.origin();
        tile.update(|row, col, old| 2 * old + x[(left + col, top + row)]);
    }
}

/// `out[i][j][k] = x[k][j][i] + x[0][j][i]`.
#[kernel]
pub fn reverse_axes(x: Tensor<u32, 3>, out: OutTensor<u32, 3>) {
    out.fill(|[i, j, k]| x[[k, j, i]] + x.at(0)[[j, i]]);
}

/// The sum of the numbers.
#[kernel]
pub fn sum_range(numbers: IndexRange, total: Total<u64>) {
    numbers.map(|n| n as u64).reduce(Sum, total);
}

/// Counts each point of the box, in a cube of side 16.
#[kernel]
pub fn mark_box(points: IndexBox<3>, cube: Tally<u32>) {
    points.for_each(|[z, y, x]| _ = cube.atomic((z * 16 + y) * 16 + x).fetch_add(1, Relaxed));
}
