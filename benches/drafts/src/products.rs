//! Products of a matrix and a vector, as a language model has them.

use warpsmith_std::math::{Float, dp4a, unpack_u4};
use warpsmith_std::prelude::*;

/// The plain product, which sets the pace for [`expert`] and [`batch_of_four`].
#[kernel(fma_contraction)]
pub fn dense(w: InRows<bf16>, x: InPerColumn<bf16>, y: OutPerRow<f32>) {
    w.map(|row| row.zip(x).map(|(w, x)| w.widen() * x.widen()).sum())
        .store(y);
}

/// The product with one of several matrices, which `experts` has one below another. The choice is on
/// the device, so the weights cannot be `InRows`.
#[kernel(fma_contraction)]
pub fn expert(x: InPerColumn<bf16>, experts: Matrix<bf16>, choice: &[u32], y: OutPerRow<f32>) {
    let first = choice[0] as usize * y.len();
    let dot = |r: usize| {
        x.zip(experts.row(first + r))
            .map(|(x, w)| w.widen() * x.widen())
            .sum()
    };
    y.indices().map(dot).store(y);
}

/// Four vectors at once, laid out as frameworks hold them.
#[kernel(fma_contraction)]
pub fn batch_of_four(w: InRows<bf16>, x: Matrix<bf16>, y: OutPerRow<[f32; 4]>) {
    let [a, b, c, d] = [x.row(0), x.row(1), x.row(2), x.row(3)];
    w.map(|row| {
        let all = row.zip(a).zip(b).zip(c).zip(d);
        all.map(|((((w, a), b), c), d)| [a, b, c, d].map(|x| w.widen() * x.widen()))
            .sum()
    })
    .store(y);
}

/// The exact product of 8-bit integers.
#[kernel]
pub fn int8(w: InRows<[i8; 4]>, x: InPerColumn<[i8; 4]>, y: OutPerRow<i32>) {
    w.map(|row| row.zip(x).fold(Sum, |sum, (w, x)| dp4a(w, x, sum)))
        .store(y);
}

/// Eight 4-bit weights in a word, and a scale for each 32.
#[kernel(fma_contraction, require(scales.rows() == w.rows(), scales.cols() * 4 == w.cols()))]
pub fn int4(w: InRows<u32>, scales: Matrix<bf16>, x: InPerColumn<[bf16; 8]>, y: OutPerRow<f32>) {
    let dot = |r: usize, c: usize, w: u32, x: [bf16; 8]| {
        let (w, mut sum) = (unpack_u4::<f32>(w, 8), 0.0);
        unroll(8, |j| sum = w[j].mul_add(x[j].widen(), sum));
        sum * scales[(r, c / 4)].widen()
    };
    w.enumerate()
        .map(|(r, row)| {
            row.zip(x)
                .enumerate()
                .map(|(c, (w, x))| dot(r, c, w, x))
                .sum()
        })
        .store(y);
}
