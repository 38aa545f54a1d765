//! Fused kernels, against PyTorch. `peers/pytorch.py` has the same functions.

use std::f64::consts::FRAC_2_PI;

use anyhow::Result;
use half::bf16;
use warpsmith_kernels as kernels;

use super::{Case, LEN, OTHER_SHAPES, RAGGED_LEN, SMALL, Shape, row_shapes};
use crate::data::signed_unit;
use crate::expected::{Expected, near};
use crate::peers::Peer;
use crate::report::Outcome;
use crate::rig::Rig;

const SHAPE: Shape = [65_536, 4096];
const RAGGED: Shape = [65_479, 4099];
const EPSILON: f32 = 1e-5;
/// The relative error that a result may have.
const BOUND: f64 = 1e-5;

type Run = fn(&Rig<'_>, Shape) -> Result<Outcome>;

pub fn cases() -> Vec<Case> {
    let case = |function, suffix: &str, shape: Shape, run: Run| {
        let peer = Peer::Torch(function, shape);
        Case::new(format!("{function}{suffix}"), peer, move |rig| {
            run(rig, shape)
        })
    };
    let mut cases = vec![
        case("fused_chain", "", [1, LEN], fused_chain).at_most(1.02),
        case("fused_chain", "_ragged", [1, RAGGED_LEN], fused_chain).at_most(OTHER_SHAPES),
    ];
    for (suffix, len) in SMALL {
        let rows = [len / SHAPE[1], SHAPE[1]];
        let small = [
            case("fused_chain", suffix, [1, len], fused_chain),
            case("softmax", suffix, rows, softmax),
            case("rms_norm", suffix, rows, rms_norm),
        ];
        cases.extend(small.map(|case| case.at_most(OTHER_SHAPES)));
    }
    for (function, run) in [("softmax", softmax as Run), ("rms_norm", rms_norm)] {
        cases.push(case(function, "", SHAPE, run).at_most(1.0));
        let others = row_shapes(SHAPE, RAGGED);
        cases.extend(
            others.map(|(suffix, shape)| case(function, suffix, shape, run).at_most(OTHER_SHAPES)),
        );
    }
    cases.push(case("rms_norm_bf16", "", SHAPE, rms_norm_bf16));
    cases.push(case("add_rms_norm", "", SHAPE, add_rms_norm));
    cases
}

fn fused_chain(rig: &Rig<'_>, [_, len]: Shape) -> Result<Outcome> {
    let len = rig.len(len);
    let (a, b) = (rig.a(len)?, rig.b(len)?);
    let expected = Expected::each(len, |i, found: f32| {
        let (a, b) = (f64::from(a[i]), f64::from(b[i]));
        let x = (a + b) * 0.5 + 1.0;
        // Half of `1 + tanh(u)` is the logistic function of `2u`, which the host computes sooner.
        let u = FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x);
        let value = x / (1.0 + (-2.0 * u).exp()) * a;
        near(i, found, value, BOUND * value.abs() + 1e-6)
    });
    rig.race_torch(12 * len, expected, |out| {
        rig.launch(kernels::fused_chain(&a.device, &b.device, out))
    })
}

fn softmax(rig: &Rig<'_>, [rows, cols]: Shape) -> Result<Outcome> {
    let rows = rig.size(rows, 4);
    let x = rig.a(rows * cols)?;
    let expected = Expected::rows(x.len(), cols, |row, found: &[f32]| {
        let powers: Vec<_> = x[row * cols..][..cols]
            .iter()
            .map(|&x| f64::from(x.exp()))
            .collect();
        let scale = powers.iter().sum::<f64>().recip();
        check_row(row, found, BOUND, |col| powers[col] * scale)
    });
    let x = x.device.matrix(rows, cols)?;
    rig.race_torch(8 * rows * cols, expected, |out| {
        rig.launch(kernels::softmax(x, out.matrix_mut(rows, cols)?))
    })
}

fn rms_norm(rig: &Rig<'_>, [rows, cols]: Shape) -> Result<Outcome> {
    let rows = rig.size(rows, 4);
    let (x, weight) = (rig.a(rows * cols)?, rig.b(cols)?);
    let expected = Expected::rows(x.len(), cols, |row, found: &[f32]| {
        check_row(
            row,
            found,
            BOUND,
            normalised(&x[row * cols..][..cols], &weight),
        )
    });
    let (x, weight) = (x.device.matrix(rows, cols)?, &weight.device);
    rig.race_torch(8 * rows * cols, expected, |out| {
        rig.launch(kernels::rms_norm(
            x,
            weight,
            EPSILON,
            out.matrix_mut(rows, cols)?,
        ))
    })
}

fn rms_norm_bf16(rig: &Rig<'_>, [rows, cols]: Shape) -> Result<Outcome> {
    let rows = rig.size(rows, 4);
    let random = |len, seed| rig.random(len, seed, |random| bf16::from_f32(signed_unit(random)));
    let (x, weight) = (random(rows * cols, 6)?, random(cols, 7)?);
    let expected = Expected::rows(rows * cols, cols, |row, found: &[bf16]| {
        let values = normalised(&x.host[row * cols..][..cols], &weight.host);
        check_row(row, found, bf16::EPSILON.into(), values)
    });
    let (x, weight) = (x.device.matrix(rows, cols)?, &weight.device);
    rig.race_torch(4 * rows * cols, expected, |out| {
        rig.launch(kernels::rms_norm_bf16(
            x,
            weight,
            EPSILON,
            out.matrix_mut(rows, cols)?,
        ))
    })
}

/// The output is the sums, and then their norms.
fn add_rms_norm(rig: &Rig<'_>, [rows, cols]: Shape) -> Result<Outcome> {
    let rows = rig.size(rows, 4);
    let len = rows * cols;
    let (x, residual) = (rig.a(len)?, rig.b(len)?);
    let weight = rig.random(cols, 8, signed_unit)?;
    let expected = Expected::rows(2 * len, cols, |row, found: &[f32]| {
        let start = row % rows * cols;
        let sum: Vec<_> = (start..start + cols).map(|i| x[i] + residual[i]).collect();
        if row < rows {
            check_row(row, found, 0.0, |col| sum[col].into())
        } else {
            check_row(row, found, BOUND, normalised(&sum, &weight.host))
        }
    });
    let (x, residual) = (
        x.device.matrix(rows, cols)?,
        residual.device.matrix(rows, cols)?,
    );
    rig.race_torch(16 * len, expected, |both| {
        let (mut sum, mut out) = both.split_at_mut(len)?;
        let (sum, out) = (sum.matrix_mut(rows, cols)?, out.matrix_mut(rows, cols)?);
        rig.launch(kernels::add_rms_norm(
            x,
            residual,
            &weight.device,
            EPSILON,
            sum,
            out,
        ))
    })
}

/// The RMS norm of a row, by column.
fn normalised<T: Copy + Into<f64>>(row: &[T], weight: &[T]) -> impl Fn(usize) -> f64 {
    let squares: f64 = row.iter().map(|&x| x.into().powi(2)).sum();
    let scale = (squares / row.len() as f64 + f64::from(EPSILON))
        .sqrt()
        .recip();
    move |col| row[col].into() * scale * weight[col].into()
}

fn check_row<T: Copy + Into<f64>>(
    row: usize,
    found: &[T],
    relative: f64,
    value: impl Fn(usize) -> f64,
) -> Result<()> {
    found.iter().enumerate().try_for_each(|(col, &element)| {
        let value = value(col);
        near(
            row * found.len() + col,
            element,
            value,
            relative * value.abs(),
        )
    })
}
