//! `sum`, `dot`, `min`, `max` and `histogram`.

use anyhow::Result;
use fastrand::Rng;
use proptest::prelude::*;
use warpsmith::Device;
use warpsmith_kernels as kernels;
use warpsmith_testing::{
    Case, Near, Number, Runner, around, elements, expect_near, lengths, values,
};

use super::support::{
    ALIGNED, EXACT, ROUNDED, Terms, UNALIGNED, check_each, check_sizes, expect_repeatable, reals,
};
use crate::cases;

cases! {
    sums_of_integers_are_exact,
    sums_are_within_16_epsilons_of_their_magnitude,
    sums_keep_infinities_nans_and_subnormals,
    sums_give_the_same_bits_on_every_run,
    each_of_many_launches_finds_its_workspace_zeroed,
    min_and_max_match_the_cpu,
    min_and_max_find_an_element_anywhere,
    histogram_matches_the_cpu,
}

fn sizes() -> impl Strategy<Value = usize> {
    prop_oneof![3 => lengths(), 1 => around(&[4096, 8192, 16_384])]
}

/// Enough that many blocks merge their results, and on a GPU that each goes round its loop.
fn long(device: &Device) -> usize {
    if crate::is_quick(device) {
        6_000_011
    } else {
        100_003
    }
}

fn sum(case: &Case<'_>, x: &[f32]) -> Result<Vec<f32>> {
    let (x, mut total) = (case.input(x)?, case.input(&[1e9])?);
    case.launch(kernels::sum(&x, &mut total))?;
    total.read()
}

fn dot(case: &Case<'_>, a: &[f32], b: &[f32]) -> Result<Vec<f32>> {
    let (a, b) = (case.input(a)?, case.input(b)?);
    let mut total = case.input(&[1e9])?;
    case.launch(kernels::dot(&a, &b, &mut total))?;
    total.read()
}

pub fn sum_and_dot(case: &Case<'_>, a: &[f32], b: &[f32], error: f64) -> Result<()> {
    let terms = a.iter().map(|&a| f64::from(a));
    expect_near(&sum(case, a)?, [Near::sum(terms.clone(), error)])?;
    let products = terms.zip(b).map(|(a, &b)| a * f64::from(b));
    expect_near(&dot(case, a, b)?, [Near::sum(products, error)])
}

fn check_sums(device: &Device, (make, error): Terms) -> Result<()> {
    let property = |case: &Case<'_>, len, random: &mut Rng| {
        sum_and_dot(case, &make(random, len), &make(random, len), error)
    };
    check_each(device, [0, 1, long(device)], property)?;
    check_sizes(device, 40, sizes(), property)
}

fn sums_of_integers_are_exact(device: &Device) -> Result<()> {
    check_sums(device, EXACT)
}

fn sums_are_within_16_epsilons_of_their_magnitude(device: &Device) -> Result<()> {
    check_sums(device, ROUNDED)
}

fn sums_keep_infinities_nans_and_subnormals(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (tiny, ones) = (f32::from_bits(1), vec![1.0; 5001]);
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    for (first, last) in [
        (tiny, tiny),
        (inf, 1.0),
        (1.0, -inf),
        (inf, -inf),
        (nan, 1.0),
        (1.0, nan),
    ] {
        let x = [&[first][..], &[tiny; 4999], &[last]].concat();
        sum_and_dot(&Case::new(&stream, UNALIGNED), &x, &ones, 0.0)?;
    }
    Ok(())
}

fn sums_give_the_same_bits_on_every_run(device: &Device) -> Result<()> {
    let mut random = Rng::with_seed(1);
    let [a, b] = [(); 2].map(|()| reals(&mut random, long(device), 1.0));
    expect_repeatable(device, |stream| {
        Ok([
            sum(&Case::new(stream, ALIGNED), &a)?,
            dot(&Case::new(stream, ALIGNED), &a, &b)?,
            sum(&Case::new(stream, UNALIGNED), &b)?,
        ]
        .concat())
    })
}

/// Enough of them that the stream's workspace is used up twice, and grows once.
fn each_of_many_launches_finds_its_workspace_zeroed(device: &Device) -> Result<()> {
    const TURNS: usize = 1100;
    let stream = device.stream()?;
    let x = stream.upload(&[1.0; 1025])?;
    let (mut totals, mut sums) = (stream.zeros(TURNS)?, stream.zeros(1025)?);
    for turn in 0..TURNS {
        let (x, mut total) = (x.view(..turn % 7 + 1)?, totals.view_mut(turn..=turn)?);
        let blocks = if turn == 600 { 70_000 } else { 2 };
        stream.launch(kernels::sum(&x, &mut total).grid(blocks).block(1))?;
        stream.launch(kernels::scan(&x, &mut sums.view_mut(..x.len())?).block(32))?;
    }
    stream.launch(kernels::scan(&x, &mut sums).block(32))?;
    let expected = (0..TURNS).map(|turn| (turn % 7 + 1) as f32);
    assert_eq!(stream.download(&totals)?, Vec::from_iter(expected));
    assert_eq!(stream.download(&sums)?[1024], 1025.0);
    Ok(())
}

fn min_and_max(case: &Case<'_>, x: &[f32]) -> Result<()> {
    let (mut least, mut most) = (f32::INFINITY, f32::NEG_INFINITY);
    // A NaN is neither less nor more.
    for &x in x {
        least = if x < least { x } else { least };
        most = if x > most { x } else { most };
    }
    let low = case.input_among(x, f32::NEG_INFINITY)?;
    let high = case.input_among(x, f32::INFINITY)?;
    let mut both = case.output(2)?;
    case.launch(kernels::min(&low, &mut both.view_mut().view_mut(..1)?))?;
    case.launch(kernels::max(&high, &mut both.view_mut().view_mut(1..)?))?;
    both.expect_near([least, most].map(|x| Near::exactly(x.into())))
}

fn min_and_max_match_the_cpu(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    min_and_max(&Case::new(&stream, ALIGNED), &[])?;
    for &x in f32::AWKWARD {
        min_and_max(&Case::new(&stream, ALIGNED), &[x])?;
        min_and_max(&Case::new(&stream, &[1]), &[f32::NAN, x, f32::NAN])?;
    }
    // The infinities would be the answer nearly every time.
    let finite_or_nan = values::<f32>()
        .prop_map(|x| x.clamp(-1e38, 1e38) * if x.abs() < 1e38 { 1.0 } else { f32::NAN });
    Runner::on(device)
        .cases(24)
        .check(elements(finite_or_nan), |case, x| min_and_max(case, &x))
}

/// The others all have one sign, so an absent element that was taken for zero would win.
fn min_and_max_find_an_element_anywhere(device: &Device) -> Result<()> {
    let property = |case: &Case<'_>, len: usize, random: &mut Rng| {
        let sign = if random.bool() { 1.0 } else { -1.0 };
        let mut x = vec![2.0 * sign; len + 1];
        x[random.usize(..=len)] = sign;
        x[[0, len][random.usize(..2)]] = 3.0 * sign;
        min_and_max(case, &x)
    };
    check_each(device, [long(device)], property)?;
    check_sizes(device, 32, sizes(), property)
}

fn histogram_matches_the_cpu(device: &Device) -> Result<()> {
    // The fewer values there are, the more the threads contend.
    let property = |case: &Case<'_>, (len, values): (usize, usize), random: &mut Rng| {
        let first = random.u8(..);
        let bytes: Vec<_> = (0..len)
            .map(|_| first.wrapping_add(random.usize(..values) as u8))
            .collect();
        let mut expected = [0_u64; 256];
        bytes
            .iter()
            .for_each(|&byte| expected[usize::from(byte)] += 1);
        let bytes = case.input(&bytes)?;
        let mut counts = case.output(256)?;
        case.launch(kernels::histogram(&bytes, &mut counts))?;
        counts.expect(expected)
    };
    check_each(device, [(0, 1), (100_003, 1), (100_003, 256)], property)?;
    check_sizes(
        device,
        40,
        (sizes(), prop_oneof![1..4_usize, Just(256)]),
        property,
    )
}
