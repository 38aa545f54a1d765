//! `softmax`, and the RMS norms.

use anyhow::Result;
use fastrand::Rng;
use warpsmith::{Call, Device, MatrixView, MatrixViewMut};
use warpsmith_kernels as kernels;
use warpsmith_std::bf16;
use warpsmith_testing::{Case, Float, Guarded, Near, expect_near};

use super::support::{ALIGNED, EPSILON, SHAPES, check_each, check_sizes, reals, shapes};
use crate::cases;

cases! {
    softmax_is_near_the_cpu,
    softmax_takes_masks_and_extremes,
    rms_norm_is_near_the_cpu,
    rms_norm_bf16_is_near_the_cpu,
    rms_norm_takes_extremes,
    add_rms_norm_is_near_the_cpu,
    add_rms_norm_bf16_is_near_the_cpu,
}

type Shape = (usize, usize);

fn check_shapes(
    device: &Device,
    property: impl Fn(&Case<'_>, Shape, &mut Rng) -> Result<()>,
) -> Result<()> {
    check_each(device, SHAPES, &property)?;
    check_sizes(device, 32, shapes(), &property)
}

/// Runs a property on rows that are random but for one edit each, short and long.
fn check_edits(
    device: &Device,
    edits: &[fn(&mut [f32])],
    property: impl Fn(&Case<'_>, &[f32], Shape) -> Result<()>,
) -> Result<()> {
    check_each(device, [1, 7, 128, 1000], |case, cols, random| {
        let mut x = reals(random, edits.len() * cols, 4.0);
        x.chunks_mut(cols)
            .zip(edits)
            .for_each(|(row, edit)| edit(row));
        property(case, &x, (edits.len(), cols))
    })?;
    let stream = device.stream()?;
    edits.iter().try_for_each(|edit| {
        let mut x = reals(&mut Rng::with_seed(1), 33_000, 4.0);
        edit(&mut x);
        property(&Case::new(&stream, ALIGNED), &x, (1, x.len()))
    })
}

fn softmax(case: &Case<'_>, x: &[f32], (rows, cols): Shape) -> Result<()> {
    let mut out = case.output(x.len())?;
    case.launch(kernels::softmax(
        case.input(x)?.matrix(rows, cols)?,
        out.matrix_mut(rows, cols)?,
    ))?;
    let expected = x.chunks(cols.max(1)).flat_map(|row| {
        let most = f64::from(row.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        let exponents = row.iter().map(move |&x| f64::from(x) - most);
        let sum: f64 = exponents.clone().map(f64::exp).sum();
        exponents.map(move |exponent| {
            // Rounding the exponent costs in proportion to its size. A subnormal may become zero.
            let (value, epsilons) = (exponent.exp() / sum, 16.0 + 2.0 * exponent.abs().min(200.0));
            Near::within(
                value,
                epsilons * EPSILON * value + f64::from(f32::MIN_POSITIVE),
            )
        })
    });
    out.expect_near(expected)
}

fn softmax_is_near_the_cpu(device: &Device) -> Result<()> {
    check_shapes(device, |case, (rows, cols), random| {
        let scale = [1.0, 10.0, 100.0][random.usize(..3)];
        softmax(case, &reals(random, rows * cols, scale), (rows, cols))
    })
}

fn softmax_takes_masks_and_extremes(device: &Device) -> Result<()> {
    const MASKED: f32 = f32::NEG_INFINITY;
    let edits: [fn(&mut [f32]); 9] = [
        |row| row.iter_mut().rev().skip(1).for_each(|x| *x = MASKED),
        |row| row.iter_mut().skip(3).for_each(|x| *x = MASKED),
        |row| row.fill(MASKED),
        |row| row.iter_mut().for_each(|x| *x += 1e4),
        |row| row[row.len() / 2] = f32::NAN,
        |row| row.iter_mut().for_each(|x| *x -= 1e4),
        |row| row[row.len() - 1] = f32::INFINITY,
        |row| row.fill(f32::MIN),
        |row| row[0] = f32::MAX,
    ];
    check_edits(device, &edits, softmax)
}

const NORM_EPSILON: f32 = 1e-5;

/// The work is in `f32` whatever the elements are, so 16 of its epsilons come before the last rounding.
fn normalised<T: Float>(x: &[T], weight: &[T]) -> impl Iterator<Item = Near> {
    x.chunks(weight.len().max(1)).flat_map(move |row| {
        let squares: f64 = row.iter().map(|&x| x.into() * x.into()).sum();
        let root = (squares / row.len() as f64 + f64::from(NORM_EPSILON)).sqrt();
        row.iter().zip(weight).map(move |(&x, &weight)| {
            let value = x.into() / root * weight.into();
            Near::within(value, 16.0 * EPSILON * value.abs())
        })
    })
}

type Norm<T> =
    for<'a> fn(MatrixView<'a, T>, &'a Guarded<'a, T>, f32, MatrixViewMut<'a, T>) -> Call<'a>;

fn rms_norm<T: Float>(
    case: &Case<'_>,
    kernel: Norm<T>,
    x: &[T],
    (rows, cols): Shape,
) -> Result<()> {
    let weight = reals(&mut Rng::with_seed(2), cols, 2.0);
    let mut out = case.output(x.len())?;
    case.launch(kernel(
        case.input(x)?.matrix(rows, cols)?,
        &case.input(&weight)?,
        NORM_EPSILON,
        out.matrix_mut(rows, cols)?,
    ))?;
    out.expect_near(normalised(x, &weight))
}

/// At the least of these scales, the norm's epsilon is most of the root.
fn norm_input<T: Float>(random: &mut Rng, (rows, cols): Shape) -> Vec<T> {
    let scale = [1e-3, 1.0, 1e3][random.usize(..3)];
    reals(random, rows * cols, scale)
}

fn check_rms_norm<T: Float>(device: &Device, kernel: Norm<T>) -> Result<()> {
    check_shapes(device, |case, shape, random| {
        rms_norm(case, kernel, &norm_input(random, shape), shape)
    })
}

const RMS_NORM: Norm<f32> = |x, weight, epsilon, out| kernels::rms_norm(x, weight, epsilon, out);

fn rms_norm_is_near_the_cpu(device: &Device) -> Result<()> {
    check_rms_norm(device, RMS_NORM)
}

fn rms_norm_bf16_is_near_the_cpu(device: &Device) -> Result<()> {
    check_rms_norm::<bf16>(device, |x, weight, epsilon, out| {
        kernels::rms_norm_bf16(x, weight, epsilon, out)
    })
}

fn rms_norm_takes_extremes(device: &Device) -> Result<()> {
    let edits: [fn(&mut [f32]); 5] = [
        |row| row.fill(0.0),
        |row| row[row.len() / 2] = f32::NAN,
        |row| row.iter_mut().for_each(|x| *x *= 1e15),
        |row| row[row.len() - 1] = f32::NEG_INFINITY,
        |row| row.iter_mut().for_each(|x| *x *= 1e-25),
    ];
    check_edits(device, &edits, |case, x, shape| {
        rms_norm(case, RMS_NORM, x, shape)
    })
}

type AddNorm<T> =
    for<'a> fn([MatrixView<'a, T>; 2], &'a Guarded<'a, T>, [MatrixViewMut<'a, T>; 2]) -> Call<'a>;

/// The norm is that of the sum as it is stored.
fn check_add_rms_norm<T: Float>(device: &Device, kernel: AddNorm<T>) -> Result<()> {
    check_shapes(device, |case, (rows, cols), random| {
        let [x, residual]: [Vec<T>; 2] = [(); 2].map(|()| norm_input(random, (rows, cols)));
        let weight = reals(random, cols, 2.0);
        let mut sum = case.output(x.len())?;
        let mut out = case.output(x.len())?;
        case.launch(kernel(
            [
                case.input(&x)?.matrix(rows, cols)?,
                case.input(&residual)?.matrix(rows, cols)?,
            ],
            &case.input(&weight)?,
            [sum.matrix_mut(rows, cols)?, out.matrix_mut(rows, cols)?],
        ))?;
        let sum = sum.read()?;
        expect_near(
            &sum,
            x.iter()
                .zip(&residual)
                .map(|(&x, &residual)| Near::exactly(x.into() + residual.into())),
        )?;
        out.expect_near(normalised(&sum, &weight))
    })
}

fn add_rms_norm_is_near_the_cpu(device: &Device) -> Result<()> {
    check_add_rms_norm::<f32>(device, |[x, residual], weight, [sum, out]| {
        kernels::add_rms_norm(x, residual, weight, NORM_EPSILON, sum, out)
    })
}

fn add_rms_norm_bf16_is_near_the_cpu(device: &Device) -> Result<()> {
    check_add_rms_norm::<bf16>(device, |[x, residual], weight, [sum, out]| {
        kernels::add_rms_norm_bf16(x, residual, weight, NORM_EPSILON, sum, out)
    })
}
