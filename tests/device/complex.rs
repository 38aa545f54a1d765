//! Reductions and scans of complex numbers. The references work on pairs of `f64`, or add angles.

use anyhow::{Result, ensure};
use num_complex::Complex;
use warpsmith::Device;
use warpsmith_fixtures_complex::*;
use warpsmith_testing::expect_near;
use warpsmith_testing::prelude::*;

crate::cases! {
    a_sum_is_near_its_reference,
    a_sum_of_one_value_has_its_bits,
    a_scan_of_products_adds_the_angles,
    all_threads_of_a_row_get_one_product,
}

fn a_sum_is_near_its_reference(device: &Device) -> Result<()> {
    let number = || (-4.0..4.0_f32, -4.0..4.0_f32).prop_map(|(re, im)| Complex::new(re, im));
    let runner = Runner::on(device).cases(16);
    runner.check(elements((number(), number())), |case, pairs| {
        let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let mut total = case.output(1)?;
        case.launch(inner_product(
            &case.input(&a)?,
            &case.input(&b)?,
            &mut total,
        ))?;
        let terms = pairs.iter().map(|(a, b)| {
            let [a, b, c, d] = [a.re, a.im, b.re, b.im].map(f64::from);
            Complex::new(a * c + b * d, b * c - a * d)
        });
        total.expect_near([Near::complex_sum(terms, 2e-6)])
    })
}

fn a_sum_of_one_value_has_its_bits(device: &Device) -> Result<()> {
    let rows = elements_of(1..40_usize, values::<Complex<f64>>());
    Runner::on(device).cases(16).check(rows, |case, x| {
        let (input, mut out) = (case.input(&x)?, case.output(x.len())?);
        case.launch(moments(input.matrix(x.len(), 1)?, &mut out))?;
        let square =
            |z: Complex<f64>| Complex::new(z.re * z.re - z.im * z.im, z.re * z.im + z.im * z.re);
        out.expect(x.iter().map(|&z| [z, square(z)]))
    })
}

fn turn(angle: f64) -> Complex<f64> {
    Complex::new(angle.cos(), angle.sin())
}

fn a_scan_of_products_adds_the_angles(device: &Device) -> Result<()> {
    let runner = Runner::on(device).cases(12);
    runner.check(elements(-3.0..3.0_f64), |case, angles| {
        let x = Vec::from_iter(angles.iter().copied().map(turn));
        let mut out = case.output(x.len())?;
        case.launch(running_products(&case.input(&x)?, &mut out))?;
        out.expect_near(angles.iter().scan(0.0, |sum, angle| {
            *sum += angle;
            Some(Near::complex(turn(*sum), 1e-10))
        }))
    })
}

fn all_threads_of_a_row_get_one_product(device: &Device) -> Result<()> {
    let runner = Runner::on(device).cases(12);
    runner.check(elements(-3.0..3.0_f64), |case, angles| {
        let narrow = |z: Complex<f64>| Complex::new(z.re as f32, z.im as f32);
        let x = Vec::from_iter(angles.iter().copied().map(turn).map(narrow));
        let (input, mut out) = (case.input(&x)?, case.output(x.len())?);
        let shape = (input.matrix(1, x.len())?, out.matrix_mut(1, x.len())?);
        case.launch(spread_products(shape.0, shape.1))?;
        let found = out.read()?;
        ensure!(found.iter().all(|z| *z == found[0]), "the threads differ");
        let near = Near::complex(turn(angles.iter().sum()), 2e-7 * x.len() as f64);
        expect_near(&found, vec![near; x.len()])
    })
}
