use warpsmith_std::prelude::*;

#[kernel]
pub fn add_sums(x: InRows<f32>, y: InOutPerRow<f32>) {
    add(x, y);
}

fn add(x: InRows<f32>, y: InOutPerRow<f32>) {
    y.update_with(x.map(|row| row.sum()), |y, sum| y + sum);
}

fn main() {}
