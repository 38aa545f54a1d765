//! Ragged rows, bricks, scans by row, and lengths on the device.

use warpsmith_std::prelude::*;

/// [`spmv`](crate::science::spmv), with a team for each row.
#[kernel(fma_contraction)]
pub fn spmv_ragged(
    matrix: InRagged<f64>,
    cols: &[u32],
    p: InPerRow<f64>,
    ap: OutPerRow<f64>,
    pap: Total<f64>,
) {
    let x = p.as_slice();
    let rows = matrix.zip(p).map(|(row, p)| {
        let entries = row.zip(&cols[row.range()]);
        let y = entries.map(|(v, c)| v * x[c as usize]).sum();
        (y, y * p)
    });
    rows.store((ap, pap.by(Sum)));
}

/// [`heat_march`](crate::science::heat_march), with an output that the launch shares out.
#[kernel(fma_contraction, require(u.shape()[0] == out.shape()[0] + 2))]
pub fn heat_bricks(u: Tensor<f32, 3>, out: OutBricks<f32, 16, 8, 32>) {
    for brick in out {
        let [front, top, left] = brick.origin();
        brick.march(|row, col| {
            let (y, x) = (top + row, left + col);
            let (mut below, mut here) = (u[[front, y, x]], u[[front + 1, y, x]]);
            move |plane| {
                let z = front + plane + 1;
                let at = |y, x| u.get([z, y, x]).copied().unwrap_or(0.0);
                let above = u[[z + 1, y, x]];
                let across = at(y, x.wrapping_sub(1)) + at(y, x + 1);
                let down = at(y.wrapping_sub(1), x) + at(y + 1, x);
                let value = 0.4 * here + 0.1 * (across + down + below + above);
                (below, here) = (here, above);
                value
            }
        });
    }
}

/// The running sums of each row.
#[kernel]
pub fn scan_rows(x: InRows<u32>, out: OutRows<u32>) {
    for (x, out) in x.zip(out) {
        x.scan(Sum, out);
    }
}

/// Inverts as many values as an earlier kernel has counted.
#[kernel]
pub fn invert_first(x: In<u32>, count: &[u32], out: Out<u32>) {
    x.take(count[0] as usize).map(|x| !x).store(out);
}
