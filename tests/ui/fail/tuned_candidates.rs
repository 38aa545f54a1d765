use warpsmith_std::prelude::*;

#[kernel(tune(SIDE = [1, 2]))]
pub fn unknown<const N: u32>(data: InOut<u32>) {
    data.update(|x| x + N);
}

#[kernel(tune(block = 128))]
pub fn no_list(data: InOut<u32>) {
    data.update(|x| x + 1);
}

#[kernel(block = 64, tune(block = [128, 256]))]
pub fn fixed_too(data: InOut<u32>) {
    data.update(|x| x + 1);
}

#[kernel(tune(block = [128, 256]))]
pub unsafe fn raw(_data: *mut u32) {}

fn main() {}
