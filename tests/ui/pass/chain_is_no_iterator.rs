use warpsmith_std::prelude::*;

pub fn positives(x: In<f32>, total: Total<f32>) {
    x.map(|x| if x > 0.0 { x } else { 0.0 }).reduce(Sum, total);
}

pub fn later(x: In<f32>, n: usize, total: Total<f32>) {
    x.enumerate()
        .map(|(i, x)| if i >= n { x } else { 0.0 })
        .reduce(Sum, total);
}

pub fn reversed(x: &[f32], out: Out<f32>) {
    out.indices().map(|i| x[x.len() - 1 - i]).store(out);
}

pub fn doubled(x: In<f32>, out: Out<f32>) {
    x.map(|x| 2.0 * x).store(out);
}

pub fn has_positive(x: In<f32>, total: Total<u32>) {
    x.map(|x| u32::from(x > 0.0)).reduce(Max, total);
}

pub fn product(x: In<f32>, total: Total<f32>) {
    x.reduce(Product, total);
}

pub fn copy(x: In<f32>, out: Out<f32>) {
    x.store(out);
}

// The advice must not hide a row's own method, even behind a reference.
pub fn sum(x: &In<f32, Row>) -> f32 {
    x.sum()
}

pub fn sum_of_rows(x: InRows<f32>, total: Total<f32>) {
    x.map(|row| row.sum()).reduce(Sum, total);
}

fn main() {}
