//! The transpose and the products.

use anyhow::{Context, Result};
use rayon::prelude::*;
use warpsmith_kernels as kernels;

use super::{Case, OTHER_SHAPES, Shape, row_shapes, small};
use crate::expected::{Expected, near};
use crate::peers::{Peer, cuda};
use crate::report::Outcome;
use crate::rig::Rig;

const COPY: Peer = Peer::Driver("a device copy");
const CUBLAS: Peer = cuda!("blas", "cuBLAS sgemv");
const TILED: Peer = cuda!("matmul", "C++, the same algorithm");

const MATVEC: Shape = [3368, 8192];

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::new("transpose", COPY, |rig| transpose(rig, [16_384; 2])).at_most(1.15),
        Case::new("transpose_ragged", COPY, |rig| {
            transpose(rig, [16_381, 16_387])
        })
        .at_most(OTHER_SHAPES),
        Case::new("tiled_matmul", TILED, |rig| matmul(rig, [4096; 3])).at_most(1.05),
        Case::new("tiled_matmul_ragged", TILED, |rig| {
            matmul(rig, [4095, 4093, 4091])
        })
        .at_most(OTHER_SHAPES),
        Case::new("matvec", CUBLAS, |rig| matvec(rig, MATVEC)).at_most(1.0),
    ];
    cases.extend(row_shapes(MATVEC, [3367, 8191]).map(|(suffix, shape)| {
        Case::new(format!("matvec{suffix}"), CUBLAS, move |rig| {
            matvec(rig, shape)
        })
        .at_most(OTHER_SHAPES)
    }));
    cases.extend(small("transpose", COPY, |rig, len| {
        transpose(rig, [len.isqrt(); 2])
    }));
    cases
}

fn transpose(rig: &Rig<'_>, shape: Shape) -> Result<Outcome> {
    let [rows, cols] = shape.map(|size| rig.size(size, 100));
    let x = rig.a(rows * cols)?;
    let matrix = x.device.matrix(rows, cols)?;
    let transposed = Expected::exact(x.len(), |i| x[i % rows * cols + i / rows]);
    rig.race(
        8 * x.len(),
        transposed.but_of_the_peer(Expected::exact(x.len(), |i| x[i])),
        |out| rig.launch(kernels::transpose(matrix, out.matrix_mut(cols, rows)?)),
        |out| Ok(rig.stream.copy(out, &x.device)?),
    )
}

fn matvec(rig: &Rig<'_>, [rows, cols]: Shape) -> Result<Outcome> {
    let rows = rig.size(rows, 4);
    let (a, x) = (rig.a(rows * cols)?, rig.b(cols)?);
    let matrix = a.device.matrix(rows, cols)?;
    let exact = times(&a, &x);
    rig.race(
        4 * (rows * cols + rows + cols),
        Expected::each(rows, |i, found: f32| {
            near(i, found, exact[i], 3e-7 * cols as f64)
        }),
        |y| rig.launch(kernels::matvec(matrix, &x.device, y)),
        |y| rig.cuda("matvec", (&a.device, &x.device, y, rows, cols)),
    )
}

/// `m` by `k`, times `k` by `n`.
fn matmul(rig: &Rig<'_>, sizes: [usize; 3]) -> Result<Outcome> {
    let [m, k, n] = sizes.map(|size| rig.size(size, 60));
    let (a, b) = (rig.a(m * k)?, rig.b(k * n)?);
    // Freivalds' check, since the whole product is slow on the host: C v is A (B v), for random signs v.
    let signs = rig
        .random(n, 9, |random| if random.bool() { 1.0_f32 } else { -1.0 })?
        .host;
    let exact = times(&a, &times(&b, &signs));
    let expected = Expected::rows(m * n, n, |row, found: &[f32]| {
        near(row, dot(found, &signs), exact[row], 1e-5 * k as f64).context("in C v")
    });
    let (left, right) = (a.device.matrix(m, k)?, b.device.matrix(k, n)?);
    rig.race(
        0,
        expected,
        |c| rig.launch(kernels::tiled_matmul(left, right, c.matrix_mut(m, n)?)),
        |c| rig.cuda("tiled_matmul", (&a.device, &b.device, c, m, k, n)),
    )
}

fn times<T: Copy + Into<f64> + Sync>(matrix: &[f32], vector: &[T]) -> Vec<f64> {
    matrix
        .par_chunks(vector.len())
        .map(|row| dot(row, vector))
        .collect()
}

fn dot<T: Copy + Into<f64>>(a: &[f32], b: &[T]) -> f64 {
    a.iter()
        .zip(b)
        .map(|(&a, &b)| f64::from(a) * b.into())
        .sum()
}
