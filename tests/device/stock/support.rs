//! Data, shapes and bounds that the stock kernels' tests share.

use anyhow::{Result, ensure};
use fastrand::Rng;
use proptest::prelude::*;
use warpsmith::{Device, Stream, emulator};
use warpsmith_testing::{Case, Float, Runner, around};

/// Twice the relative error of one rounding to `f32`.
pub const EPSILON: f64 = f32::EPSILON as f64;

/// Small and never zero: their sums and products are exact in any order, and each one counts.
pub fn integers(random: &mut Rng, len: usize) -> Vec<f32> {
    const VALUES: [f32; 8] = [-4.0, -3.0, -2.0, -1.0, 1.0, 2.0, 3.0, 4.0];
    let mut bytes = vec![0; len];
    random.fill(&mut bytes);
    bytes
        .iter()
        .map(|&byte| VALUES[byte as usize % 8])
        .collect()
}

/// Uniform from `-scale` to `scale`.
pub fn reals<T: Float>(random: &mut Rng, len: usize, scale: f64) -> Vec<T> {
    (0..len)
        .map(|_| T::round((random.f64() * 2.0 - 1.0) * scale))
        .collect()
}

/// Makes the data for a sum, and gives the error for `Near::sum` that goes with it.
pub type Terms = (fn(&mut Rng, usize) -> Vec<f32>, f64);

pub const EXACT: Terms = (integers, 0.0);
/// Mostly of one sign, so that the sum is as large as its bound assumes.
pub const ROUNDED: Terms = (
    |random, len| (0..len).map(|_| random.f32() - 0.125).collect(),
    16.0 * EPSILON,
);

pub const ALIGNED: &[usize] = &[];
pub const UNALIGNED: &[usize] = &[1, 2, 3];

/// Runs a property of some sizes, with data from a seed, which is quicker than from a strategy.
pub fn check_sizes<S: Strategy>(
    device: &Device,
    cases: u32,
    sizes: S,
    property: impl Fn(&Case<'_>, S::Value, &mut Rng) -> Result<()>,
) -> Result<()> {
    let inputs = (sizes, any::<u64>().no_shrink());
    Runner::on(device)
        .cases(cases)
        .check(inputs, |case, (sizes, seed)| {
            property(case, sizes, &mut Rng::with_seed(seed))
        })
}

/// Runs a property of each of these sizes, aligned and not.
pub fn check_each<S: Copy + std::fmt::Debug>(
    device: &Device,
    sizes: impl IntoIterator<Item = S>,
    property: impl Fn(&Case<'_>, S, &mut Rng) -> Result<()>,
) -> Result<()> {
    let mut random = Rng::with_seed(0);
    Runner::on(device).check_each(sizes, |case, size| property(case, size, &mut random))
}

/// Rows and columns: many short rows, or a few around the lengths at which more threads join in.
pub fn shapes() -> impl Strategy<Value = (usize, usize)> {
    prop_oneof![
        (0..70_usize, 0..20_usize),
        (0..20_usize, 0..140_usize),
        (1..10_usize, around(&[32, 64, 128, 256, 512])),
        (1..4_usize, around(&[1024, 2048])),
    ]
}

/// Empty shapes, the benchmarks' rows, and rows that are too long for a block's registers.
pub const SHAPES: [(usize, usize); 12] = [
    (0, 0),
    (0, 5),
    (5, 0),
    (300, 1),
    (37, 128),
    (9, 1000),
    (3, 4096),
    (3, 4099),
    (2, 4100),
    (2, 32_768),
    (2, 32_769),
    (1, 70_004),
];

/// The work gives the same bits each time, and on the emulator under any order of blocks and warps.
pub fn expect_repeatable(
    device: &Device,
    work: impl Fn(&Stream) -> Result<Vec<f32>>,
) -> Result<()> {
    let stream = device.stream()?;
    let first = work(&stream)?;
    let is_same = |other: Vec<f32>| {
        bytemuck::cast_slice::<_, u8>(&other) == bytemuck::cast_slice::<_, u8>(&first)
    };
    for run in 1..if crate::is_quick(device) { 10 } else { 2 } {
        ensure!(is_same(work(&stream)?), "run {run} gave other bits");
    }
    for seed in (1..4).filter(|_| !device.is_gpu()) {
        let other = Device::emulator_with(emulator::Config::default().seed(seed))?;
        ensure!(
            is_same(work(&other.stream()?)?),
            "seed {seed} gave other bits"
        );
    }
    Ok(())
}
