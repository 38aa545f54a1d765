use warpsmith_std::prelude::*;

#[kernel(fma_contraction, ftz)]
pub fn nothing() {}

fn main() {}
