//! Operations that need a runtime routine.

use anyhow::Result;
use proptest::collection::vec;
use proptest::prelude::*;
use warpsmith::Device;
use warpsmith_fixtures::routines;
use warpsmith_testing::{Runner, values};

use crate::cases;

cases! {
    slices_are_compared,
    the_remainder_of_floats_is_exact,
    wide_operations_give_the_hosts_bits,
    llvms_math_intrinsics_are_supplied,
}

fn slices_are_compared(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (a, b) = (stream.upload(b"warpsmith")?, stream.upload(b"warpspeed")?);
    let (mut less, mut greater) = (stream.zeros(10)?, stream.zeros(10)?);
    stream.launch(routines::compare_prefixes(&a, &b, &mut less))?;
    stream.launch(routines::compare_prefixes(&b, &a, &mut greater))?;
    assert_eq!(stream.download(&less)?, [0, 0, 0, 0, 0, 0, -1, -1, -1, -1]);
    assert_eq!(stream.download(&greater)?, [0, 0, 0, 0, 0, 0, 1, 1, 1, 1]);
    Ok(())
}

fn the_remainder_of_floats_is_exact(device: &Device) -> Result<()> {
    Runner::on(device).check(
        vec((values::<f32>(), values::<f32>()), 64),
        |case, mut pairs| {
            // Dividing, truncating and subtracting makes this one -335.3.
            pairs.push((1e10, std::f32::consts::TAU));
            let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let mut out = case.output(pairs.len())?;
            case.launch(routines::fmodf(
                &case.stream().upload(&a)?,
                &case.stream().upload(&b)?,
                &mut out,
            ))?;
            out.expect(pairs.iter().map(|(a, b)| a % b))
        },
    )
}

fn wide_operations_give_the_hosts_bits(device: &Device) -> Result<()> {
    let integers = (any::<i128>(), 0..128).prop_map(|(n, shift)| (n >> shift) as u128);
    Runner::on(device).check(
        vec((integers, [values::<f32>(), values::<f32>()]), 16),
        |case, cases| {
            let (n, xy): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
            let mut out = case.output(cases.len())?;
            case.launch(routines::wide(
                &case.stream().upload(&n)?,
                &case.stream().upload(&xy)?,
                &mut out,
            ))?;
            out.expect(
                cases
                    .iter()
                    .map(|&(n, [x, y])| routines::wide_operations(n, x, y)),
            )
        },
    )
}

fn llvms_math_intrinsics_are_supplied(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let inputs = [0.25_f64, 3.0, 100.5];
    let mut out = stream.zeros(inputs.len())?;
    stream.launch(routines::intrinsics(&stream.upload(&inputs)?, &mut out))?;
    for (x, found) in inputs.into_iter().zip(stream.download(&out)?) {
        let expected = [x.sin(), x.exp(), x.log2(), x.powf(2.5), x.powf(x.trunc())];
        let errors = [2e-7, 1e-15, 1e-15, 2e-7, 1e-13];
        for ((found, expected), error) in found.into_iter().zip(expected).zip(errors) {
            assert!(
                (found / expected - 1.0).abs() < error,
                "at {x}: {found}, not {expected}"
            );
        }
    }
    Ok(())
}
