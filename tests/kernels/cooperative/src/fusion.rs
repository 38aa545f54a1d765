//! Chains with several inputs and outputs, and chains that end in a reduction or a scan.

use warpsmith_fixtures_math::common::gelu;
use warpsmith_std::prelude::*;

/// The function `x -> 1 * x + 0`.
pub const IDENTITY: [u32; 2] = [1, 0];

/// One function `x -> a * x + b` after another. It is associative, and not commutative.
pub fn compose([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [c.wrapping_mul(a), c.wrapping_mul(b).wrapping_add(d)]
}

/// Three types in, two out, and two totals.
#[kernel]
pub fn mixed(
    a: In<u8>,
    b: In<i16>,
    c: In<f32>,
    sums: Out<i32>,
    halves: Out<f32>,
    total: Total<i64>,
    least: Total<f32>,
) {
    let values = a.zip(b).zip(c).map(|((a, b), c)| {
        let sum = i32::from(a) + i32::from(b);
        (sum, c * 0.5, i64::from(sum), c)
    });
    values.store((sums, halves, total.by(Sum), least.by(Min)));
}

/// The greatest value and its first index, as one wide element.
#[kernel]
pub fn argmax(x: In<u32>, best: Total<[u64; 2]>) {
    let better = |a: [u64; 2], b: [u64; 2]| if (b[0], a[1]) > (a[0], b[1]) { b } else { a };
    x.enumerate()
        .map(|(i, x)| [x.into(), i as u64])
        .reduce(Fold([0, u64::MAX], better), best);
}

/// A `for` loop beside a reduction.
#[kernel]
pub fn count_in_a_loop(x: InOut<u32>, total: Total<u32>) {
    let mut odd = 0;
    for x in x {
        odd += *x % 2;
        *x /= 2;
    }
    total.reduce(Sum, odd);
}

/// Two scans in one kernel, one of them exclusive.
#[kernel]
pub fn two_scans(x: In<[u32; 2]>, composed: Scan<[u32; 2]>, positions: Scan<u16>) {
    x.scan(Fold(IDENTITY, compose), composed);
    x.map(|[a, _]| a as u16 % 2).exclusive_scan(Sum, positions);
}

/// A stage that takes a chain and returns one.
pub fn doubled(x: impl Chain<Item = f32>) -> impl Chain<Item = f32> {
    x.map(|x| x * 2.0)
}

/// It uses a stage from another kernel crate.
#[kernel]
pub fn borrowed_stage(x: In<f32>, out: Out<f32>) {
    doubled(x).map(gelu).store(out);
}

/// Changes two buffers in place, and gives two sums, in one pass.
#[kernel]
pub fn momentum(position: InOut<i32>, speed: InOut<i32>, force: In<i32>, sums: Total<[i32; 2]>) {
    let ((position, new_position), (speed, new_speed)) = (position.split(), speed.split());
    let speed = speed.zip(force).map(|(speed, force)| speed + force);
    let results = position
        .zip(speed)
        .map(|(position, speed)| (position + speed, speed, [position, speed]));
    results.store((new_position, new_speed, sums.by(Sum)));
}

/// The least and the greatest, in 16 bits.
#[kernel]
pub fn half_range(x: In<f16>, least: Total<f16>, greatest: Total<f16>) {
    x.map(|x| (x, x)).store((least.by(Min), greatest.by(Max)));
}

/// `libm` raises a CPU's flags in these, through a local variable.
#[kernel]
pub fn through_libm(x: InOut<f32>) {
    x.update(|x| x.exp_m1().ln_1p().log2());
}
