//! The methods that the C library lacks, or whose error is not relative, against mpmath.

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_math::special::{NAMES, apply, special_f32, special_f64};
use warpsmith_std::{FloatExt, GpuFloat};

use super::real::Real;
use super::reference::{stated_bound, table};
use crate::cases;

cases! {
    they_meet_their_bounds,
    their_special_values_are_cudas,
}

/// The device's results for both types, once they are known to be the host's.
fn results(device: &Device, name: &str, arguments: &[[f64; 2]]) -> Result<Vec<(f32, f64)>> {
    let method = NAMES.iter().position(|&other| other == name).unwrap() as u32;
    let (stream, narrow) = (
        device.stream()?,
        Vec::from_iter(arguments.iter().map(|both| both.map(f32::nearest))),
    );
    let (mut singles, mut doubles) = (
        stream.zeros(arguments.len())?,
        stream.zeros(arguments.len())?,
    );
    stream.launch(special_f32(method, &stream.upload(&narrow)?, &mut singles))?;
    stream.launch(special_f64(
        method,
        &stream.upload(arguments)?,
        &mut doubles,
    ))?;
    let found = Vec::from_iter(
        stream
            .download(&singles)?
            .into_iter()
            .zip(stream.download(&doubles)?),
    );
    for (&[x, n], &(single, double)) in arguments.iter().zip(&found) {
        ensure!(
            single.is_same(apply(method, x as f32, n as i32))
                && double.is_same(apply(method, x, n as i32)),
            "{name} of {x:?} is not as on the host"
        );
    }
    Ok(found)
}

fn they_meet_their_bounds(device: &Device) -> Result<()> {
    let table = table();
    for &name in NAMES {
        let rows = Vec::from_iter(table.iter().filter(|row| row.name == name));
        let arguments = Vec::from_iter(rows.iter().map(|row| [row.arguments[0], row.arguments[1]]));
        let mut singles = 0;
        for (row, (single, double)) in rows.iter().zip(results(device, name, &arguments)?) {
            // Bessel's functions have zeros, near which only the absolute error is small.
            let scale = if name.len() == 2 {
                row.nearest.abs().max(1.0)
            } else {
                row.nearest
            };
            let off = |found: f64| (found - row.nearest - row.above * f64::ulp(row.nearest)).abs();
            let (x, error) = (row.arguments[0], off(double) / f64::ulp(scale));
            ensure!(
                error <= stated_bound::<f64>(name),
                "{name} of {:?} is {error} ULP out",
                row.arguments
            );
            if f64::from(x as f32) == x && (row.nearest as f32).is_finite() {
                let error = off(single.into()) / f32::ulp(scale);
                ensure!(
                    error <= stated_bound::<f32>(name),
                    "{name} of {x:?} is {error} ULP out as an f32"
                );
                singles += 1;
            }
        }
        ensure!(
            singles >= 5,
            "reference.txt has too few f32 arguments for {name}"
        );
    }
    Ok(())
}

fn their_special_values_are_cudas(device: &Device) -> Result<()> {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let values: [(&str, &[[f64; 2]]); 10] = [
        (
            "rcbrt",
            &[[0.0, inf], [-0.0, -inf], [-inf, -0.0], [8.0, 0.5]],
        ),
        (
            "inv_complementary_error_function",
            &[[0.0, inf], [1.0, 0.0], [2.0, -inf], [-0.5, nan], [2.5, nan]],
        ),
        (
            "scaled_complementary_error_function",
            &[[-inf, inf], [-30.0, inf], [0.0, 1.0], [inf, 0.0]],
        ),
        (
            "inv_norm_cdf",
            &[[0.0, -inf], [0.5, 0.0], [1.0, inf], [-0.5, nan], [1.5, nan]],
        ),
        ("j0", &[[0.0, 1.0], [inf, 0.0]]),
        ("j1", &[[0.0, 0.0], [inf, 0.0]]),
        ("jn", &[[0.0, 0.0], [inf, 0.0]]),
        ("y0", &[[0.0, -inf], [-1.0, nan], [inf, 0.0]]),
        ("y1", &[[0.0, -inf], [-1.0, nan], [inf, 0.0]]),
        ("yn", &[[0.0, -inf], [-1.0, nan], [inf, 0.0]]),
    ];
    for (name, values) in values {
        let values = [values, &[[nan; 2]]].concat();
        let arguments = Vec::from_iter(values.iter().map(|&[x, _]| [x, 2.0]));
        for ([x, expected], (single, double)) in
            values.into_iter().zip(results(device, name, &arguments)?)
        {
            ensure!(
                double.is_same(expected) && single.is_same(expected as f32),
                "{name} of {x:?} is {double:?}"
            );
        }
    }

    // These only rename what is tested elsewhere, or read a float's fields.
    fn others<T: GpuFloat + FloatExt>(x: T, y: T) -> ([T; 7], i32) {
        let (sin, cos) = x.sincospi();
        let signs = [x.abs(), x.signum(), y.copysign(x)];
        (
            [
                signs[0],
                signs[1],
                signs[2],
                sin,
                cos,
                x.scale_by_n(3),
                y.log1p(),
            ],
            x.unbiased_exp(),
        )
    }
    assert_eq!(
        others(-4.5_f32, 0.0),
        ([4.5, -1.0, -0.0, -1.0, 0.0, -36.0, 0.0], 2)
    );
    assert_eq!(
        [0.0, nan, inf, 5e-324].map(f64::unbiased_exp),
        [i32::MIN, i32::MIN, i32::MAX, -1074]
    );
    Ok(())
}
