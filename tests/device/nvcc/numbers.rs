//! cuda/numbers.cu.

use anyhow::{Result, ensure};
use warpsmith::Device;

use super::{check, input, judge_rows, words};
use crate::cases;

cases! {
    the_math_library_is_accurate_in_f32,
    the_math_library_is_accurate_in_f64,
    narrow_floats_round_to_their_precision,
    integer_intrinsics_are_exact,
}

fn arguments(input: &[u32], thread: usize) -> [f64; 2] {
    [0, 1].map(|index| f64::from(input[2 * thread + index] % 256 + 1) / 64.0)
}

fn singles(row: &[u32]) -> impl Iterator<Item = f64> {
    row.iter().map(|&bits| f32::from_bits(bits).into())
}

/// Checks that each result is within `bound` of the true one.
fn within(
    found: impl Iterator<Item = f64>,
    truths: &[f64],
    bound: impl Fn(usize, f64) -> f64,
) -> Result<()> {
    for (index, (found, &truth)) in found.zip(truths).enumerate() {
        ensure!(
            (found - truth).abs() <= bound(index, truth.abs()),
            "result {index} is {found:e}, not {truth:e}"
        );
    }
    Ok(())
}

fn the_math_library_is_accurate_in_f32(device: &Device) -> Result<()> {
    let input = input();
    judge_rows(device, ["numbers", "singles"], &[], |build, thread, row| {
        let [x, y] = arguments(&input, thread);
        let truths = [
            x.sin(),
            x.exp(),
            x.ln(),
            x.powf(y),
            x.tanh(),
            x.atan2(y),
            libm::erf(x),
            x.cbrt(),
            x.sqrt(),
            x.sqrt().recip(),
            x / y,
            x.hypot(y),
            x.sin(),
            x.exp(),
            x / y,
            x.round(),
        ];
        // No function here is documented as worse than 4 ULP, but the intrinsics have absolute errors.
        within(singles(row), &truths, |index, size| {
            match (build.contains("fast"), index) {
                (true, 4) => size / 2048.0,
                (true, _) | (_, 12 | 13) => 4e-6 * size.max(1.0),
                _ => 4.0 * f64::from(f32::EPSILON) * size,
            }
        })
    })
}

fn the_math_library_is_accurate_in_f64(device: &Device) -> Result<()> {
    let input = input();
    judge_rows(device, ["numbers", "doubles"], &[], |_, thread, row| {
        let [x, y] = arguments(&input, thread);
        let found = row
            .chunks(2)
            .map(|pair| f64::from_bits(u64::from(pair[1]) << 32 | u64::from(pair[0])));
        let truths = [
            x.sin(),
            libm::cos(x * 1e22),
            x.exp(),
            x.ln(),
            x.powf(y),
            x.sqrt(),
            x.sqrt().recip(),
            x / y,
            x % y,
            x.atan(),
        ];
        // Two ULP are NVIDIA's, and one is the reference's.
        within(found, &truths, |_, size| 3.0 * f64::EPSILON * size)
    })
}

/// A positive `x`, rounded to `digits` significant bits.
fn rounded(x: f64, digits: i32) -> f64 {
    let place = libm::ilogb(x) + 1 - digits;
    libm::scalbn(libm::scalbn(x, -place).round_ties_even(), place)
}

fn narrow_floats_round_to_their_precision(device: &Device) -> Result<()> {
    let input = input();
    judge_rows(device, ["numbers", "halves"], &[], |_, thread, row| {
        let [x, y] = arguments(&input, thread);
        for (row, digits) in row.chunks(9).zip([11, 8]) {
            let sum = rounded(x + y, digits);
            let truths = [
                sum,
                x * y,
                x / y,
                x.sqrt(),
                x.exp(),
                x * sum,
                y * sum,
                y,
                x.min(y),
            ];
            within(
                singles(row),
                &truths.map(|truth| rounded(truth, digits)),
                |index, size| match index {
                    2..=4 => libm::scalbn(size, 1 - digits),
                    _ => 0.0,
                },
            )?;
        }
        within(
            singles(&row[18..]),
            &[rounded(x, 4), rounded(x, 3)],
            |_, _| 0.0,
        )
    })
}

fn integer_intrinsics_are_exact(device: &Device) -> Result<()> {
    check(device, ["numbers", "integers"], |input, thread| {
        let (a, b) = (input[2 * thread], input[2 * thread + 1]);
        let (wide, x, y) = (
            u64::from(a) << 32 | u64::from(b),
            a.to_le_bytes(),
            b.to_le_bytes(),
        );
        let bytes = |f: fn(u8, u8) -> u8| u32::from_le_bytes([0, 1, 2, 3].map(|i| f(x[i], y[i])));
        let halves = |f: fn(u16, u16) -> u16| {
            [0, 16]
                .map(|at| u32::from(f((a >> at) as u16, (b >> at) as u16)) << at)
                .iter()
                .sum()
        };
        let total =
            |f: fn(u32, u32) -> u32| (0..4).map(|i| f(x[i].into(), y[i].into())).sum::<u32>();
        let narrow = [
            wide.count_ones(),
            (a << 5).trailing_zeros() + 1,
            a.reverse_bits(),
            ((u64::from(a) * u64::from(b)) >> 32) as u32,
            u32::from_le_bytes([x[0], y[0], x[1], y[1]]),
            b << 7 | a >> 25,
            total(|x, y| x * y) + 1,
            halves(u16::wrapping_add),
            bytes(u8::saturating_add),
            bytes(u8::abs_diff),
            total(u32::abs_diff),
            halves(|x, y| (x as i16).max(y as i16) as u16),
            bytes(|x, y| if x < y { 0xff } else { 0 }),
            halves(|x, y| x.max(y).max(0x8000)),
        ];
        let square = (u128::from(wide).pow(2) >> 40) as u64;
        [
            &narrow[..],
            &words(wide / u64::from(b % 1000 + 1)),
            &words(square),
        ]
        .concat()
    })
}
