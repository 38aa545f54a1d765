//! The kernels. This library is compiled for the GPU as well as for the host.

#![no_std]

use warpsmith_std::prelude::*;

/// A stage is a plain function. Any kernel can call it, and so can the host.
pub fn leaky_relu(x: f32) -> f32 {
    if x < 0.0 { x * 0.125 } else { x }
}

/// `out = leaky_relu(scale * x + bias)`, in one pass over memory.
#[kernel]
pub fn activate(scale: f32, x: In<f32>, bias: In<f32>, out: Out<f32>) {
    x.zip(bias)
        .map(|(x, bias)| scale * x + bias)
        .map(leaky_relu)
        .store(out);
}
