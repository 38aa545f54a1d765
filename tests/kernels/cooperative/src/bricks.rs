//! Tensors of three axes that are written by brick.

use warpsmith_std::prelude::*;

/// Writes each element's index.
#[kernel]
pub fn number_bricks(out: OutBricks<[u16; 3], 3, 5, 40>) {
    for brick in out {
        let [front, top, left] = brick.origin();
        brick.fill(|plane, row, col| [front + plane, top + row, left + col].map(|at| at as u16));
    }
}

/// Weighs each three neighbours along the first axis by 1, 2 and 3.
#[kernel(require(x.shape()[0] == out.shape()[0] + 2))]
pub fn march_bricks(x: Tensor<u32, 3>, out: OutBricks<u32, 4, 8, 32>) {
    for brick in out {
        let [front, top, left] = brick.origin();
        brick.march(|row, col| {
            let at = move |plane| x[[front + plane, top + row, left + col]];
            let mut window = [0, at(0), at(1)];
            move |plane| {
                window = [window[1], window[2], at(plane + 2)];
                window[0] + 2 * window[1] + 3 * window[2]
            }
        });
    }
}
