//! Products of a matrix and a vector, at the shape of a language model's last layer.

use std::array;

use anyhow::Result;
use half::bf16;
use warpsmith_drafts::products as kernels;

use super::{all_near, race_a_copy, tabulate};
use crate::data::{Data, signed_unit};
use crate::expected::{Expected, near};
use crate::report::Outcome;
use crate::rig::Rig;

const COLS: usize = 2048;
/// Many times what rounding adds to a row's sum, and far less than most of its terms.
const BOUND: f64 = 1e-3;

fn rows(rig: &Rig<'_>) -> usize {
    rig.size(128_256, 12)
}

fn halves(rig: &Rig<'_>, len: usize, seed: u64) -> Result<Data<bf16>> {
    rig.random(len, seed, |random| bf16::from_f32(signed_unit(random)))
}

fn times(matrix: &[bf16], vector: &[bf16]) -> Vec<f64> {
    tabulate(matrix.len() / vector.len(), |row| {
        let terms = matrix[row * vector.len()..].iter().zip(vector);
        terms
            .map(|(w, x)| f64::from(w.to_f32()) * f64::from(x.to_f32()))
            .sum()
    })
}

fn sums(exact: &[f64]) -> Expected<'_, f32> {
    Expected::each(exact.len(), |i, found| near(i, found, exact[i], BOUND))
}

/// The second of two experts is chosen.
pub fn expert(rig: &Rig<'_>) -> Result<Outcome> {
    let rows = rows(rig);
    let (w, x) = (halves(rig, 2 * rows * COLS, 0)?, halves(rig, COLS, 1)?);
    let exact = times(&w.host[rows * COLS..], &x.host);
    let choice = rig.stream.upload(&[1_u32])?;
    let experts = w.device.matrix(2 * rows, COLS)?;
    let chosen = experts.slice(0, rows..)?;
    rig.race(
        2 * rows * COLS,
        sums(&exact),
        |y| rig.launch(kernels::expert(&x.device, experts, &choice, y)),
        |y| rig.launch(kernels::dense(chosen, &x.device, y)),
    )
}

/// Each row is twice what the largest team holds.
pub fn long_rows(rig: &Rig<'_>) -> Result<Outcome> {
    const LONG: usize = 1 << 16;
    let rows = rig.size(4096, 2);
    let (w, x) = (halves(rig, rows * LONG, 0)?, halves(rig, LONG, 1)?);
    let (exact, matrix) = (times(&w.host, &x.host), w.device.matrix(rows, LONG)?);
    race_a_copy(rig, 2 * rows * LONG, &w, sums(&exact), |y| {
        rig.launch(kernels::dense(matrix, &x.device, y))
    })
}

/// The peer takes only the first vector.
pub fn batch_of_four(rig: &Rig<'_>) -> Result<Outcome> {
    let rows = rows(rig);
    let (w, x) = (halves(rig, rows * COLS, 0)?, halves(rig, 4 * COLS, 1)?);
    let exact: [_; 4] = array::from_fn(|b| times(&w.host, &x.host[b * COLS..][..COLS]));
    let expected = Expected::each(rows, |i, found: [f32; 4]| {
        all_near(i, found, exact.each_ref().map(|exact| exact[i]), BOUND)
    });
    let (matrix, batch) = (w.device.matrix(rows, COLS)?, x.device.matrix(4, COLS)?);
    let first = x.device.view(..COLS)?;
    rig.race_unlike(
        2 * rows * COLS,
        expected,
        |y| rig.launch(kernels::batch_of_four(matrix, batch, y)),
        sums(&exact[0]),
        |y| rig.launch(kernels::dense(matrix, &first, y)),
    )
}

pub fn int8(rig: &Rig<'_>) -> Result<Outcome> {
    let rows = rows(rig);
    let random = |len, seed| rig.random(len, seed, |random| random.i8(..));
    let (w, x) = (random(rows * COLS, 0)?, random(COLS, 1)?);
    let (weights, inputs) = (&w.host, &x.host);
    let expected = Expected::exact(rows, |row| {
        let terms = weights[row * COLS..].iter().zip(inputs);
        terms
            .map(|(&w, &x)| i32::from(w) * i32::from(x))
            .sum::<i32>()
    });
    let (fours, x) = (w.device.cast::<[i8; 4]>()?, x.device.cast::<[i8; 4]>()?);
    let matrix = fours.matrix(rows, COLS / 4)?;
    race_a_copy(rig, rows * COLS, &w, expected, |y| {
        rig.launch(kernels::int8(matrix, &x, y))
    })
}

pub fn int4(rig: &Rig<'_>) -> Result<Outcome> {
    let rows = rows(rig);
    let len = rows * COLS;
    let w = rig.random(len / 8, 0, |random| random.u32(..))?;
    let (scales, x) = (halves(rig, len / 32, 1)?, halves(rig, COLS, 2)?);
    let (bytes, factors, inputs) = (
        bytemuck::cast_slice::<_, u8>(&w.host),
        &scales.host,
        &x.host,
    );
    let weight = |i: usize| {
        let nibble = if i.is_multiple_of(2) {
            bytes[i / 2] % 16
        } else {
            bytes[i / 2] / 16
        };
        (f64::from(nibble) - 8.0) * f64::from(factors[i / 32].to_f32())
    };
    let exact = tabulate(rows, |row| {
        (0..COLS)
            .map(|col| weight(row * COLS + col) * f64::from(inputs[col].to_f32()))
            .sum()
    });
    let (matrix, scales) = (
        w.device.matrix(rows, COLS / 8)?,
        scales.device.matrix(rows, COLS / 32)?,
    );
    let x = x.device.cast::<[bf16; 8]>()?;
    race_a_copy(rig, len / 2 + len / 16, &w, sums(&exact), |y| {
        rig.launch(kernels::int4(matrix, scales, &x, y))
    })
}
