use warpsmith_std::prelude::*;

#[kernel(fma_contraction = false, ftz)]
pub fn nothing() {}

fn main() {}
