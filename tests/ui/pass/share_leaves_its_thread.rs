use warpsmith_std::prelude::*;

fn send(_: impl Send) {}

#[kernel]
pub fn leak(a: InRows<f32>) {
    send(a.rows());
}

fn main() {}
