//! `transpose`, `matvec` and `tiled_matmul`.

use anyhow::{Result, ensure};
use fastrand::Rng;
use proptest::prelude::*;
use warpsmith::Device;
use warpsmith_kernels as kernels;
use warpsmith_testing::{Case, Near, around};

use super::support::{EXACT, ROUNDED, SHAPES, Terms, check_each, check_sizes, integers, shapes};
use crate::cases;

cases! {
    transpose_moves_every_bit,
    matvec_of_integers_is_exact,
    matvec_is_within_16_epsilons_of_its_magnitude,
    tiled_matmul_of_integers_is_exact,
    tiled_matmul_is_within_16_epsilons_of_its_magnitude,
    an_infinity_or_a_nan_reaches_only_its_own_products,
}

/// Sizes that are small, or that end around a tile's edge.
fn sides() -> impl Strategy<Value = usize> {
    prop_oneof![0..10_usize, 0..70_usize, around(&[32, 64, 128])]
}

pub fn transpose(case: &Case<'_>, (rows, cols): (usize, usize), random: &mut Rng) -> Result<()> {
    let x: Vec<_> = (0..rows * cols)
        .map(|_| f32::from_bits(random.u32(..)))
        .collect();
    let mut out = case.output(x.len())?;
    case.launch(kernels::transpose(
        case.input(&x)?.matrix(rows, cols)?,
        out.matrix_mut(cols, rows)?,
    ))?;
    for (i, found) in out.read()?.into_iter().enumerate() {
        let (col, row) = (i / rows, i % rows);
        let (found, expected) = (found.to_bits(), x[row * cols + col].to_bits());
        ensure!(
            found == expected,
            "row {row}, column {col} became {found:#x}, not {expected:#x}"
        );
    }
    Ok(())
}

fn transpose_moves_every_bit(device: &Device) -> Result<()> {
    check_each(
        device,
        [
            (0, 0),
            (0, 5),
            (5, 0),
            (1, 1000),
            (1000, 1),
            (128, 192),
            (260, 131),
        ],
        transpose,
    )?;
    check_sizes(device, 32, (sides(), sides()), transpose)
}

/// `m` by `k`, times `k` by `n`.
fn product(a: &[f32], b: &[f32], [m, k, n]: [usize; 3], error: f64) -> impl Iterator<Item = Near> {
    (0..m * n).map(move |i| {
        Near::sum(
            (0..k).map(|j| a[i / n * k + j] as f64 * b[j * n + i % n] as f64),
            error,
        )
    })
}

fn matvec(case: &Case<'_>, a: &[f32], x: &[f32], rows: usize, error: f64) -> Result<()> {
    let mut y = case.output(rows)?;
    case.launch(kernels::matvec(
        case.input(a)?.matrix(rows, x.len())?,
        &case.input(x)?,
        &mut y,
    ))?;
    y.expect_near(product(a, x, [rows, x.len(), 1], error))
}

fn check_matvec(device: &Device, (make, error): Terms) -> Result<()> {
    let property = |case: &Case<'_>, (rows, cols): (usize, usize), random: &mut Rng| {
        matvec(
            case,
            &make(random, rows * cols),
            &make(random, cols),
            rows,
            error,
        )
    };
    check_each(device, SHAPES, property)?;
    check_sizes(device, 32, shapes(), property)
}

fn matvec_of_integers_is_exact(device: &Device) -> Result<()> {
    check_matvec(device, EXACT)
}

fn matvec_is_within_16_epsilons_of_its_magnitude(device: &Device) -> Result<()> {
    check_matvec(device, ROUNDED)
}

fn matmul(case: &Case<'_>, a: &[f32], b: &[f32], [m, k, n]: [usize; 3], error: f64) -> Result<()> {
    let mut c = case.output(m * n)?;
    case.launch(kernels::tiled_matmul(
        case.input(a)?.matrix(m, k)?,
        case.input(b)?.matrix(k, n)?,
        c.matrix_mut(m, n)?,
    ))?;
    c.expect_near(product(a, b, [m, k, n], error))
}

fn check_matmul(device: &Device, (make, error): Terms, sizes: &[[usize; 3]]) -> Result<()> {
    let property = |case: &Case<'_>, [m, k, n]: [usize; 3], random: &mut Rng| {
        matmul(
            case,
            &make(random, m * k),
            &make(random, k * n),
            [m, k, n],
            error,
        )
    };
    check_each(device, sizes.iter().copied(), property)?;
    check_sizes(
        device,
        12,
        [sides().boxed(), (0..36_usize).boxed(), sides().boxed()],
        property,
    )
}

fn tiled_matmul_of_integers_is_exact(device: &Device) -> Result<()> {
    let mut sizes = vec![
        [0, 3, 3],
        [3, 0, 3],
        [3, 3, 0],
        [1, 1, 1],
        [128, 16, 128],
        [131, 9, 258],
        [260, 4, 12],
    ];
    sizes.extend(crate::is_quick(device).then_some([384, 260, 516]));
    check_matmul(device, EXACT, &sizes)
}

fn tiled_matmul_is_within_16_epsilons_of_its_magnitude(device: &Device) -> Result<()> {
    check_matmul(device, ROUNDED, &[[5, 200, 7]])
}

/// A ragged tile that was filled out from the next row would spread them.
fn an_infinity_or_a_nan_reaches_only_its_own_products(device: &Device) -> Result<()> {
    check_each(
        device,
        [[6, 5, 7], [8, 12, 8]],
        |case, [m, k, n], random| {
            let (mut a, mut b) = (integers(random, m * k), integers(random, k * n));
            (a[k], a[4 * k - 1]) = (f32::NAN, f32::INFINITY);
            matvec(case, &a, &b[..k], m, 0.0)?;
            (b[n], b[k * n - 1]) = (f32::NEG_INFINITY, f32::NAN);
            matmul(case, &a, &b, [m, k, n], 0.0)
        },
    )
}
