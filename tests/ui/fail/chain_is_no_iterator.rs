use warpsmith_std::prelude::*;

pub fn positives(x: In<f32>, total: Total<f32>) {
    x.filter(|x| *x > 0.0).reduce(Sum, total);
}

pub fn later(x: In<f32>, n: usize, total: Total<f32>) {
    x.skip(n).reduce(Sum, total);
}

pub fn reversed(x: In<f32>, out: Out<f32>) {
    x.rev().store(out);
}

pub fn doubled(x: In<f32>) {
    let _: Vec<f32> = x.map(|x| 2.0 * x).collect();
}

pub fn has_positive(x: In<f32>) -> bool {
    x.any(|x| x > 0.0)
}

pub fn product(x: In<f32>) -> f32 {
    x.product()
}

pub fn copy(x: In<f32>, out: Out<f32>) {
    x.iter().store(out);
}

pub fn sum(x: In<f32>) -> f32 {
    x.sum()
}

pub fn sum_of_rows(x: InRows<f32>) -> f32 {
    x.fold(0.0, |sum, row| sum + row.sum())
}

fn main() {}
