//! The `f32` functions that are made for the GPU, called as methods in chains.

use std::f64::consts::FRAC_PI_2;

use anyhow::{Result, ensure};
use warpsmith::{Buffer, Call, Device, Writable};
use warpsmith_fixtures_math::common;
use warpsmith_std::{FloatExt, GpuFloat};
use warpsmith_testing::Case;

use super::real::{Real, seeded};
use super::reference::{stated_bound, wide};
use crate::cases;

cases! {
    functions_of_one_argument_are_right_throughout,
    powers_are_right_up_to_overflow,
    a_stage_gives_the_same_bits_on_the_host,
    each_is_inlined_and_exact,
}

type Launcher = for<'a> fn(&'a Buffer<f32>, &'a mut dyn Writable<f32>) -> Call<'a>;
type Function = (&'static str, Launcher, fn(f32) -> f32);

macro_rules! unary {
    ($($trait:ident::$name:ident),*) => {
        [$((stringify!($name), |x, out| common::$name(x, out), $trait::$name)),*]
    };
}

const UNARY: [Function; 9] = unary![
    GpuFloat::sqrt,
    GpuFloat::exp,
    GpuFloat::exp2,
    GpuFloat::ln,
    GpuFloat::sin,
    GpuFloat::cos,
    GpuFloat::tan,
    GpuFloat::tanh,
    FloatExt::erf
];

/// Floats of every exponent, and those around each place where a function changes its course.
fn sweep() -> Vec<f32> {
    let mut rng = seeded();
    let seams = [
        1.0,
        4.0,
        9.010_913,
        10.0,
        87.336_55,
        88.722_84,
        103.972_08,
        105.0,
        126.0,
        128.0,
        150.0,
        131_072.0,
        // The closest that any `f32` comes to a multiple of π/2.
        7.729_179e28,
    ];
    let quarter_turns = (0..200).map(|i| (f64::from(i * i * i / 50 + 1) * FRAC_PI_2) as f32);
    let around = seams.into_iter().chain(quarter_turns).flat_map(|x: f32| {
        (x.to_bits() - 4..=x.to_bits() + 4).flat_map(|bits| [bits, bits | 1 << 31])
    });
    let mut floats = f32::landmarks();
    floats.extend(around.map(f32::from_bits));
    floats.extend((0..1 << 12).map(|i| f32::from_bits(i << 20 | rng.u32(..1 << 20))));
    floats.extend((0..1 << 13).map(|_| f32::random(&mut rng)));
    floats
}

fn launch(device: &Device, launcher: Launcher, x: &[f32]) -> Result<Vec<f32>> {
    let stream = device.stream()?;
    let mut out = Case::new(&stream, &[]).output(x.len())?;
    stream.launch(launcher(&stream.upload(x)?, &mut out))?;
    out.read()
}

fn check(name: &str, [x, y]: [f32; 2], found: f32, host: f32, bound: f64) -> Result<()> {
    let error = found.error(wide(name, [x, y, 0.0].map(f64::from)));
    ensure!(
        found.is_same(host) && error <= bound,
        "{name} of {:?} is {found:?}, {error} ULP out, and {host:?} on the host",
        [x, y]
    );
    Ok(())
}

fn functions_of_one_argument_are_right_throughout(device: &Device) -> Result<()> {
    let sweep = sweep();
    for (name, launcher, on_host) in UNARY {
        let bound = stated_bound::<f32>(name);
        for (&x, found) in sweep.iter().zip(launch(device, launcher, &sweep)?) {
            check(name, [x, 0.0], found, on_host(x), bound)?;
        }
    }
    Ok(())
}

fn powers_are_right_up_to_overflow(device: &Device) -> Result<()> {
    let (mut rng, x) = (seeded(), sweep());
    // The error is greatest where the result is huge or tiny, which few random pairs reach.
    let exponent = |x: &f32| {
        let y = (rng.f32() * 330.0 - 165.0) / x.abs().log2();
        if *x < 0.0 { y.round() } else { y }
    };
    let y: Vec<_> = x.iter().map(exponent).collect();

    let stream = device.stream()?;
    let mut out = Case::new(&stream, &[]).output(x.len())?;
    stream.launch(common::powf(
        &stream.upload(&x)?,
        &stream.upload(&y)?,
        &mut out,
    ))?;
    let bound = stated_bound::<f32>("powf");
    for ((x, y), found) in x.into_iter().zip(y).zip(out.read()?) {
        check("powf", [x, y], found, GpuFloat::powf(x, y), bound)?;
    }
    Ok(())
}

/// This fails if a dependency starts to link `std` into kernel crates, whose methods then win.
fn a_stage_gives_the_same_bits_on_the_host(device: &Device) -> Result<()> {
    let sweep = sweep();
    let results = launch(device, |x, out| common::activate(x, out), &sweep)?;
    for (x, found) in sweep.into_iter().zip(results) {
        let host = common::gelu(x);
        ensure!(
            found.is_same(host),
            "at {x}: {found}, but {host} on the host"
        );
    }
    Ok(())
}

fn each_is_inlined_and_exact(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut out) = (stream.zeros(0)?, stream.zeros(0)?);
    let mut kernels = UNARY
        .map(|(_, launcher, _)| launcher(&x, &mut out).kernel())
        .to_vec();
    kernels.push(common::powf(&x, &x, &mut out).kernel());
    for kernel in kernels {
        let ptx = warpsmith_tests::without_paths(kernel.ptx().unwrap());
        for word in [
            "call", ".local", ".f64", ".approx", ".full", ".ftz", "trap", "exit",
        ] {
            ensure!(!ptx.contains(word), "`{}` has `{word}`", kernel.name());
        }
    }
    Ok(())
}
