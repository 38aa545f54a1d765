use warpsmith_std::prelude::*;

#[kernel(tune(N = [1, 2]))]
pub fn unknown<const N: u32>(data: InOut<u32>) {
    data.update(|x| x + N);
}

#[kernel(tune(block = [128]))]
pub fn no_list(data: InOut<u32>) {
    data.update(|x| x + 1);
}

#[kernel(tune(block = [128, 256]))]
pub fn fixed_too(data: InOut<u32>) {
    data.update(|x| x + 1);
}

#[kernel(tune(block = [128, 256]))]
pub fn raw(_data: Global<u32>) {}

fn main() {}
