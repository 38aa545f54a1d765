//! `scan`. Its tiles' totals form a tree, with 32 in each group.

use anyhow::Result;
use fastrand::Rng;
use proptest::prelude::*;
use warpsmith::Device;
use warpsmith_kernels as kernels;
use warpsmith_testing::{Case, Near, around, expect_near, lengths};

use super::support::{
    ALIGNED, EXACT, ROUNDED, Terms, UNALIGNED, check_each, check_sizes, expect_repeatable,
    integers, reals,
};
use crate::cases;

cases! {
    sums_of_integers_are_exact,
    sums_are_within_16_epsilons_of_their_magnitude,
    three_levels_of_tiles_work,
    an_infinity_or_a_nan_reaches_only_what_follows_it,
    it_gives_the_same_bits_on_every_run,
}

const TILE: usize = 8192;

fn scan(case: &Case<'_>, x: &[f32]) -> Result<Vec<f32>> {
    let mut out = case.output(x.len())?;
    case.launch(kernels::scan(&case.input(x)?, &mut out))?;
    out.read()
}

fn expect_sums(found: &[f32], x: &[f32], error: f64) -> Result<()> {
    let (mut sum, mut magnitude) = (0.0, 0.0);
    let sums = x.iter().map(|&x| {
        sum += f64::from(x);
        magnitude += f64::from(x.abs());
        Near::within(sum, error * magnitude)
    });
    expect_near(found, sums)
}

fn check_sums(device: &Device, (make, error): Terms) -> Result<()> {
    let property = |case: &Case<'_>, len, random: &mut Rng| {
        let x = make(random, len);
        expect_sums(&scan(case, &x)?, &x, error)
    };
    check_each(device, [0, 1, TILE, 33 * TILE + 5], property)?;
    check_sizes(
        device,
        32,
        prop_oneof![3 => lengths(), 1 => around(&[TILE, 2 * TILE])],
        property,
    )
}

fn sums_of_integers_are_exact(device: &Device) -> Result<()> {
    check_sums(device, EXACT)
}

fn sums_are_within_16_epsilons_of_their_magnitude(device: &Device) -> Result<()> {
    check_sums(device, ROUNDED)
}

fn three_levels_of_tiles_work(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // A block of one warp has an eighth of the usual tile, which spares the emulator.
    let block = if crate::is_quick(device) { 256 } else { 32 };
    let x = integers(
        &mut Rng::with_seed(1),
        (32 * 32 + 32 + 2) * (TILE / 256 * block as usize) + 3,
    );
    let case = Case::new(&stream, ALIGNED);
    let mut out = case.output(x.len())?;
    stream.launch(kernels::scan(&case.input(&x)?, &mut out).block(block))?;
    expect_sums(&out.read()?, &x, 0.0)
}

fn an_infinity_or_a_nan_reaches_only_what_follows_it(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut x = integers(&mut Rng::with_seed(2), 3 * TILE + 7);
    // A sum that left its own element out by subtracting it would be NaN here.
    x[TILE - 30] = f32::INFINITY;
    // Its bits are those of a total that is not ready, in some schemes.
    x[TILE + 1001] = f32::from_bits(u32::MAX);
    expect_sums(&scan(&Case::new(&stream, ALIGNED), &x)?, &x, 0.0)
}

fn it_gives_the_same_bits_on_every_run(device: &Device) -> Result<()> {
    let tiles = if crate::is_quick(device) { 600 } else { 9 };
    let x = reals(&mut Rng::with_seed(3), tiles * TILE + 5, 1.0);
    expect_repeatable(device, |stream| {
        Ok([
            scan(&Case::new(stream, ALIGNED), &x)?,
            scan(&Case::new(stream, UNALIGNED), &x)?,
        ]
        .concat())
    })
}
