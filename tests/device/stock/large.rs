//! Sizes past the limits of 32 bits, of a grid and of one wave of blocks. A scan of over 2^32 elements
//! has far more than 32 x 32 x 32 tiles.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use fastrand::Rng;
use warpsmith::{Buffer, Device, Stream};
use warpsmith_kernels as kernels;
use warpsmith_testing::Case;

use super::elementwise::ramp;
use super::matrices::transpose;
use super::reductions::sum_and_dot;
use super::support::{ALIGNED, ROUNDED, UNALIGNED, check_each, expect_repeatable, integers};
use crate::arithmetic::add;
use crate::{Needs, cases};

cases! {
    elementwise_kernels_work: Needs::Gpu(52),
    sum_and_scan_work: Needs::Gpu(36),
    sums_over_several_waves_are_accurate_and_repeatable: Needs::Gpu(4),
    histogram_works: Needs::Gpu(6),
    thin_matrices_are_transposed: Needs::Gpu(1),
}

const LEN: usize = (1 << 32) + 1027;
/// A prime, so an index that wraps at a power of two finds another value.
const PERIOD: usize = 1_000_003;

/// These tests take turns with the GPU's memory, and each gives it back.
struct Turn<'a> {
    device: &'a Device,
    _guard: MutexGuard<'static, ()>,
}

impl<'a> Turn<'a> {
    fn take(device: &'a Device) -> Self {
        static MEMORY: Mutex<()> = Mutex::new(());
        let _guard = MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
        Self { device, _guard }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.device.trim();
    }
}

fn elementwise_kernels_work(device: &Device) -> Result<()> {
    let _turn = Turn::take(device);
    let len = LEN;
    let stream = device.stream()?;
    let (mut a, mut b, mut sum) = (
        stream.zeros(len)?,
        stream.zeros(len + 1)?,
        stream.zeros(len)?,
    );

    // Aligned, each kernel takes its aligned or its streaming entry point.
    stream.launch(kernels::realtime_fused(&mut a))?;
    stream.copy(&mut b.view_mut(..len)?, &a)?;
    stream.launch(kernels::increment(&mut b.view_mut(..len)?, 3.0))?;
    stream.launch(kernels::vector_add(&a, &b.view(..len)?, &mut sum))?;
    expect_all(&sum, |i| add(ramp(i), add(ramp(i), 3.0)))?;

    // One element in, each takes the general one.
    stream.launch(kernels::realtime_fused(&mut b.view_mut(1..)?))?;
    stream.launch(kernels::increment(&mut b.view_mut(1..)?, 7.0))?;
    stream.launch(kernels::vector_add(&a, &b.view(1..)?, &mut sum))?;
    expect_all(&sum, |i| add(ramp(i), add(ramp(i), 7.0)))
}

fn sum_and_scan_work(device: &Device) -> Result<()> {
    let _turn = Turn::take(device);
    let stream = device.stream()?;
    // A period adds up to 3, so every partial sum is small enough to be exact.
    let mut half = integers(&mut Rng::with_seed(1), PERIOD / 2);
    let mut period: Vec<_> = half.iter().map(|x| 0.0 - x).chain([3.0]).collect();
    Rng::with_seed(2).shuffle(&mut half);
    period.extend(half);
    let mut sums = vec![0.0];
    period
        .iter()
        .for_each(|x| sums.push(sums[sums.len() - 1] + x));
    let sum_of_first = |len: usize| (len / PERIOD * 3) as f32 + sums[len % PERIOD];

    let x = repeated(&stream, &period)?;
    let (mut total, mut out) = (stream.zeros(1)?, stream.zeros(LEN)?);
    for skip in [0, 1] {
        let (x, skipped) = (x.view(skip..)?, sum_of_first(skip));
        stream.launch(kernels::sum(&x, &mut total))?;
        let (found, expected) = (stream.download(&total)?[0], sum_of_first(LEN) - skipped);
        ensure!(found == expected, "the sum is {found}, not {expected}");

        stream.copy(&mut out.view_mut(..1)?, &stream.zeros(1)?)?;
        stream.launch(kernels::scan(&x, &mut out.view_mut(skip..)?))?;
        expect_all(&out, |i| sum_of_first(i + 1) - skipped)?;
    }
    Ok(())
}

fn sums_over_several_waves_are_accurate_and_repeatable(device: &Device) -> Result<()> {
    let _turn = Turn::take(device);
    let stream = device.stream()?;
    let (mut random, (make, error)) = (Rng::with_seed(4), ROUNDED);
    let [a, b] = [(); 2].map(|()| make(&mut random, (3 << 26) + 1027));
    for offsets in [ALIGNED, UNALIGNED] {
        sum_and_dot(&Case::new(&stream, offsets), &a, &b, error)?;
    }
    let x = stream.upload(&a)?;
    expect_repeatable(device, |stream| {
        let mut total = stream.zeros(1)?;
        stream.launch(kernels::sum(&x, &mut total))?;
        Ok(stream.download(&total)?)
    })
}

fn histogram_works(device: &Device) -> Result<()> {
    let _turn = Turn::take(device);
    let stream = device.stream()?;
    let mut random = Rng::with_seed(3);
    let varied: Vec<_> = (0..PERIOD).map(|_| random.u8(..)).collect();
    // The second takes one count past 32 bits.
    for period in [varied, vec![200; PERIOD]] {
        let mut expected = [0; 256];
        for (i, &byte) in period.iter().enumerate() {
            expected[usize::from(byte)] += (LEN - i).div_ceil(PERIOD) as u64;
        }
        let (bytes, mut counts) = (repeated(&stream, &period)?, stream.zeros(256)?);
        for skip in [0, 1] {
            expected[usize::from(period[0])] -= skip as u64;
            stream.launch(kernels::histogram(&bytes.view(skip..)?, &mut counts))?;
            let found = stream.download(&counts)?;
            ensure!(
                found == expected,
                "the counts are {found:?}, not {expected:?}"
            );
        }
    }
    Ok(())
}

/// They have more tiles than a grid has blocks along y.
fn thin_matrices_are_transposed(device: &Device) -> Result<()> {
    check_each(device, [(1, 4_200_001), (4_200_001, 1)], transpose)
}

/// `LEN` elements, made on the device by doubling.
fn repeated<T: Pod>(stream: &Stream, period: &[T]) -> Result<Buffer<T>> {
    let mut all = stream.zeros(LEN)?;
    let mut filled = period.len();
    stream.write(&mut all.view_mut(..filled)?, period)?;
    while filled < LEN {
        let more = filled.min(LEN - filled);
        let (front, mut back) = all.split_at_mut(filled)?;
        stream.copy(&mut back.view_mut(..more)?, &front.view(..more)?)?;
        filled += more;
    }
    Ok(all)
}

/// Checks every element, a piece at a time on several threads.
fn expect_all(buffer: &Buffer<f32>, expected: impl Fn(usize) -> f32 + Sync) -> Result<()> {
    const PIECE: usize = 1 << 22;
    let threads = thread::available_parallelism()?.get();
    let check_pieces = |first: usize| {
        let stream = buffer.device().stream()?;
        for start in (first * PIECE..buffer.len()).step_by(threads * PIECE) {
            let piece = stream.download(&buffer.view(start..buffer.len().min(start + PIECE))?)?;
            for (i, found) in (start..).zip(piece) {
                ensure!(
                    found.to_bits() == expected(i).to_bits(),
                    "element {i} is {found}, not {}",
                    expected(i)
                );
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let checks: Vec<_> = (0..threads)
            .map(|first| scope.spawn(move || check_pieces(first)))
            .collect();
        checks
            .into_iter()
            .try_for_each(|check| check.join().unwrap())
    })
}
