//! Steps for graphs, whose results show in what order and how often they ran.

#![allow(unsafe_code)]

use warpsmith_std::math::Float;
use warpsmith_std::prelude::*;

/// Appends a decimal digit to each element.
#[kernel]
pub fn append(data: InOut<u32>, digit: u32) {
    data.update(|x| x.wrapping_mul(10).wrapping_add(digit));
}

/// Adds to each element. Adding `u32::MAX` counts down.
#[kernel]
pub fn add(data: InOut<u32>, amount: u32) {
    data.update(|x| x.wrapping_add(amount));
}

/// Adds one buffer to another.
#[kernel]
pub fn accumulate(x: In<u32>, total: InOut<u32>) {
    total.update_with(x, u32::wrapping_add);
}

/// `sum = a + b`, computed in `f32`.
#[kernel]
pub fn add_bf16(a: In<bf16>, b: In<bf16>, sum: Out<bf16>) {
    (a.zip(b).map(|(a, b)| bf16::narrow(a.widen() + b.widen()))).store(sum);
}

/// Writes the grid's and the block's extent along x to each element.
#[kernel]
pub fn shape(out: Out<[u32; 2]>) {
    let shape = [thread::grid_dim_x(), thread::block_dim_x()];
    out.indices().map(|_| shape).store(out);
}

/// Waits until the flag is not zero, or `polls` looks are used up, and writes what it last saw.
///
/// # Safety
///
/// `flag` must be the address of a `u32`, and the launch must have one thread.
#[kernel]
pub unsafe fn wait_for_flag(flag: u64, polls: u32, saw: *mut u32) {
    // SAFETY: as the caller promises.
    unsafe {
        let mut looks = (0..polls).map(|_| (flag as *const u32).read_volatile());
        *saw = looks.find(|value| *value != 0).unwrap_or(0);
    }
}

/// Sets the flag that [`wait_for_flag`] waits for.
///
/// # Safety
///
/// `flag` must be the address of a `u32`, and the launch must have one thread.
#[kernel]
pub unsafe fn set_flag(flag: u64) {
    // SAFETY: as the caller promises.
    unsafe { (flag as *mut u32).write_volatile(1) };
}
