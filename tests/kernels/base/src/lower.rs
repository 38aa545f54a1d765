//! What rust-cuda's dialect brings, in embedded kernels.

#![allow(unsafe_code)]

use warpsmith_std::prelude::*;
use warpsmith_std::warp::WarpReductionOp::{Add, And, Max, Min, Or, Xor};

/// Each reduction among the mask's lanes of each warp. The others write nothing.
///
/// # Safety
///
/// The launch must be 1-D with whole warps, and each thread must have an element of both.
#[kernel]
pub unsafe fn reduce_lanes(values: &[i32], mask: u32, out: *mut [u32; 8]) {
    let i = thread::index_1d() as usize;
    if mask >> warp::lane_id() & 1 == 1 {
        // SAFETY: all lanes of the mask get here, and the elements exist.
        unsafe {
            let value = *values.get_unchecked(i);
            let [a, b, c] = [Add, Min, Max].map(|op| warp::warp_reduce(mask, value, op) as u32);
            let unsigned = [Min, Max, And, Or, Xor];
            let [d, e, f, g, h] = unsigned.map(|op| warp::warp_reduce(mask, value as u32, op));
            *out.add(i) = [a, b, c, d, e, f, g, h];
        }
    }
}

/// Replaces each number with the median of its digits, which it keeps on the heap.
#[kernel]
pub fn median_of_digits(data: InOut<u32>, capacity: usize) {
    for number in data {
        let mut digits = Vec::<u8>::with_capacity(capacity);
        for power in 0..=number.checked_ilog10().unwrap_or(0) {
            let digit = (*number / 10_u32.pow(power) % 10) as u8;
            digits.insert(digits.partition_point(|&other| other < digit), digit);
        }
        *number = digits[digits.len() / 2].into();
    }
}
