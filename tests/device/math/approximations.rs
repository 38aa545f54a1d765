//! The hardware's approximations, against the bounds that NVIDIA documents.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_math::approximations::{NAMES, all, approximate};
use warpsmith_testing::Case;

use super::real::{Real, seeded};
use super::reference::wide;
use crate::cases;

cases! {
    approximations_meet_their_bounds,
    approximations_have_the_right_special_values,
}

/// Each argument's results, from the device and then from the host.
fn results(device: &Device, arguments: &[[f32; 2]]) -> Result<Vec<([f32; 2], [f32; 11])>> {
    let stream = device.stream()?;
    let mut out = Case::new(&stream, &[]).output(arguments.len())?;
    stream.launch(approximate(&stream.upload(arguments)?, &mut out))?;
    let on_device = arguments.iter().copied().zip(out.read()?);
    Ok(on_device
        .chain(arguments.iter().map(|&x| (x, all(x))))
        .collect())
}

/// The absolute error that is allowed, where any is stated.
fn tolerance(name: &str, x: f64, truth: f64) -> Option<f64> {
    // NVIDIA counts ULP from the correctly rounded result.
    let ulps = |count: f64| (count + 0.5) * f32::ulp(f64::from(truth as f32));
    let relative = |exponent: f64| exponent.exp2() * truth.abs();
    let is_near_one = (0.5..=2.0).contains(&x);
    Some(match name {
        "exp" => ulps(2.0 + (1.173 * x).abs().floor()),
        "exp2" | "div" => ulps(2.0),
        "ln" if is_near_one => f64::exp2(-21.41),
        "ln" => ulps(3.0),
        "log2" if is_near_one => f64::exp2(-22.0),
        "log2" => relative(-22.0),
        "sin" | "cos" if x.abs() <= 2.0 * PI => f64::exp2(-20.5),
        "sin" | "cos" if x.abs() <= 100.0 * PI => f64::exp2(-14.7),
        "sin" | "cos" => return None,
        "tanh" => relative(-11.0),
        "sqrt" => relative(-23.0),
        "rsqrt" => relative(-22.9),
        "recip" => ulps(1.0),
        _ => panic!("`{name}` has no bound"),
    })
}

fn approximations_meet_their_bounds(device: &Device) -> Result<()> {
    let mut rng = seeded();
    let arguments = (0..4000).map(|_| [(); 2].map(|()| f32::random(&mut rng)));
    let is_moderate = |x: &f32| (1e-37..1e37).contains(&x.abs());
    let arguments: Vec<_> = arguments.filter(|xy| xy.iter().all(is_moderate)).collect();
    for ([x, y], results) in results(device, &arguments)? {
        for (name, found) in NAMES.into_iter().zip(results) {
            let truth = wide(name, [x, y, 0.0].map(f64::from));
            if is_moderate(&(truth as f32))
                && let Some(tolerance) = tolerance(name, x.into(), truth)
            {
                ensure!(
                    (f64::from(found) - truth).abs() <= tolerance,
                    "{name} of {:?} is {found:?}, not {truth:?}",
                    [x, y]
                );
            }
        }
    }
    Ok(())
}

fn approximations_have_the_right_special_values(device: &Device) -> Result<()> {
    let specials = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1e-40];
    for ([x, y], results) in results(device, &specials.map(|x| [x, 1.0]))? {
        for (name, found) in NAMES.into_iter().zip(results) {
            let is_flushed = x.is_subnormal() && name != "tanh";
            let x = if is_flushed { 0.0 } else { x };
            let expected = wide(name, [x, y, 0.0].map(f64::from)) as f32;
            ensure!(found.is_same(expected), "{name} of {x:?} is {found:?}");
        }
    }
    Ok(())
}
