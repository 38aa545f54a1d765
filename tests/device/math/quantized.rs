//! Elements of 8 and 4 bits, on the device and on the host, against their definitions.

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_math::quantized;
use warpsmith_std::{bf16, e4m3, e5m2, f16};
use warpsmith_testing::Case;

use super::on_each_architecture;
use super::real::{Real, seeded};
use crate::cases;

cases! {
    e4m3_converts_as_defined,
    e5m2_converts_as_defined,
    dp4a_multiplies_every_pair_of_bytes,
    four_bit_integers_unpack_exactly,
    dp4a_folds_a_row_of_unpacked_weights,
}

/// The value of a byte that has this many bits of fraction, by the formats' specification.
fn defined(byte: u8, fraction_bits: u8) -> f32 {
    let (exponent, fraction) = ((byte & 0x7f) >> fraction_bits, byte % (1 << fraction_bits));
    let share = f32::from(fraction) / f32::from(1_u8 << fraction_bits);
    let bias = if fraction_bits == 3 { 7 } else { 15 };
    let magnitude = match (fraction_bits, exponent, fraction) {
        (2, 31, 0) => f32::INFINITY,
        (2, 31, _) | (3, 15, 7) => f32::NAN,
        (_, 0, _) => share * 2_f32.powi(1 - bias),
        _ => (1.0 + share) * 2_f32.powi(i32::from(exponent) - bias),
    };
    if byte < 0x80 { magnitude } else { -magnitude }
}

/// The nearest of the finite magnitudes, which are in order, or of two the even one.
fn nearest(x: f32, magnitudes: &[f32]) -> u8 {
    let above = (magnitudes.partition_point(|&each| each < x.abs())).clamp(1, magnitudes.len() - 1);
    let tie = (magnitudes[above - 1] + magnitudes[above]) / 2.0;
    let is_up = x.abs() > tie || (x.abs() == tie && above % 2 == 0);
    match x.is_nan() {
        true => 0x7f,
        false => (above - usize::from(!is_up)) as u8 | u8::from(x.is_sign_negative()) << 7,
    }
}

macro_rules! conversions {
    ($test:ident: $byte:ident, $fraction_bits:literal, $widen:ident, $narrow:ident, $constants:expr) => {
        fn $test(device: &Device) -> Result<()> {
            let all = Vec::from_iter((0..=u8::MAX).map($byte::from_bits));
            let wide = Vec::from_iter((0..=u8::MAX).map(|byte| defined(byte, $fraction_bits)));
            let constants = [
                $byte::ZERO,
                $byte::ONE,
                $byte::MIN_POSITIVE,
                $byte::MAX,
                $byte::MIN,
            ];
            assert_eq!(constants.map(f32::from), $constants);
            for (&a, &x) in all.iter().zip(&wide) {
                ensure!(
                    a.to_f32().is_same(x) && (-a).to_f32().is_same(-x) && a.is_nan() == x.is_nan()
                );
                for (b, y) in all.iter().zip(&wide) {
                    ensure!((a == *b, a.partial_cmp(b)) == (x == *y, x.partial_cmp(y)));
                }
            }

            // Each `bf16` has its neighbours beside it if it could be a tie, which has few bits.
            let mut values = Vec::new();
            for x in (0..=u16::MAX).map(|bits| f32::from_bits(u32::from(bits) << 16)) {
                values.push(x);
                if x.to_bits().trailing_zeros() >= 19 {
                    values.extend([x.next_down(), x.next_up()]);
                }
            }
            let magnitudes = Vec::from_iter(wide.iter().copied().take_while(|x| x.is_finite()));
            on_each_architecture(device, |stream| {
                let mut out = Case::new(stream, &[]).output(all.len())?;
                stream.launch(quantized::$widen(&stream.upload(&all)?, &mut out))?;
                out.expect(wide.iter().copied())?;

                let mut out = Case::new(stream, &[]).output(values.len())?;
                stream.launch(quantized::$narrow(&stream.upload(&values)?, &mut out))?;
                for (&x, found) in values.iter().zip(out.read()?) {
                    let found = [found, $byte::from_f32(x)].map($byte::to_bits);
                    ensure!(
                        found == [nearest(x, &magnitudes); 2],
                        "{x:?} narrows to {found:x?}, on the device and the host"
                    );
                }
                Ok(())
            })
        }
    };
}

conversions!(e4m3_converts_as_defined: e4m3, 3, widen_e4m3, narrow_e4m3, [0.0, 1.0, 1.0 / 64.0, 448.0, -448.0]);
conversions!(e5m2_converts_as_defined: e5m2, 2, widen_e5m2, narrow_e5m2, [0.0, 1.0, 1.0 / 16384.0, 57344.0, -57344.0]);

fn dp4a_multiplies_every_pair_of_bytes(device: &Device) -> Result<()> {
    let mut rng = seeded();
    let operands = Vec::from_iter((0..1 << 16).map(|pair: u32| {
        let place = 8 * rng.u32(..4);
        let [a, b] =
            [pair & 255, pair >> 8].map(|byte| (rng.u32(..) << 8 | byte).rotate_left(place));
        // Half of the sums are about to wrap.
        [a, b, if rng.bool() { rng.u32(..) } else { 1 << 31 }]
    }));
    let expected = operands.iter().map(|&[a, b, sum]| {
        let byte =
            |word: u32, i: u32, least: i64| (i64::from(word >> (8 * i)) - least) % 256 + least;
        [(-128, -128), (-128, 0), (0, -128), (0, 0)].map(|(least_a, least_b)| {
            let products = (0..4).map(|i| byte(a, i, least_a) * byte(b, i, least_b));
            (products.sum::<i64>() + i64::from(sum)) as i32
        })
    });
    ensure!(
        expected
            .clone()
            .eq(operands.iter().copied().map(quantized::dots))
    );

    let stream = device.stream()?;
    let mut out = Case::new(&stream, &[]).output(operands.len())?;
    stream.launch(quantized::dot_each(&stream.upload(&operands)?, &mut out))?;
    out.expect(expected)
}

fn nibble(word: u32, place: usize) -> i8 {
    (word / 16_u32.pow(place as u32) % 16) as i8
}

fn four_bit_integers_unpack_exactly(device: &Device) -> Result<()> {
    // Each integer in each place with each zero point, among any others.
    let mut rng = seeded();
    let words = Vec::from_iter((0..8 * 256).map(|i: u32| {
        let word = (rng.u32(..) << 4 | i & 15).rotate_left(i / 256 * 4);
        [word, rng.u32(..) << 4 | i >> 4 & 15]
    }));
    let integers = Vec::from_iter(words.iter().map(|&[word, zero_point]| {
        let all: [i8; 8] = std::array::from_fn(|place| nibble(word, place));
        let signed = all.map(|x| if x < 8 { x } else { x - 16 });
        [all.map(|x| x - nibble(zero_point, 0)), signed]
    }));
    on_each_architecture(device, |stream| {
        macro_rules! check {
            ($($ty:ty: $kernel:ident),*) => {$(
                let expected = integers.iter().map(|both| both.map(|all| all.map(<$ty>::from)));
                ensure!(expected.clone().eq(words.iter().copied().map(quantized::both::<$ty>)));
                let mut out = Case::new(stream, &[]).output(words.len())?;
                stream.launch(quantized::$kernel(&stream.upload(&words)?, &mut out))?;
                out.expect(expected)?;
            )*};
        }
        check!(f32: unpack_f32, f16: unpack_f16, bf16: unpack_bf16, i8: unpack_i8);
        Ok(())
    })
}

fn dp4a_folds_a_row_of_unpacked_weights(device: &Device) -> Result<()> {
    let (stream, mut rng) = (device.stream()?, seeded());
    for (rows, cols) in [(5, 1), (7, 256), (3, 1001)] {
        let w = Vec::from_iter((0..rows * cols).map(|_| rng.u32(..)));
        let x = Vec::from_iter((0..8 * cols).map(|_| rng.i8(..)));
        let (weights, vector) = (stream.upload(&w)?, stream.upload(bytemuck::cast_slice(&x))?);
        let mut y = Case::new(&stream, &[]).output(rows)?;
        stream.launch(quantized::matvec_int4(
            weights.matrix(rows, cols)?,
            &vector,
            &mut y,
        ))?;
        y.expect(w.chunks(cols).map(|row| {
            let term = |i: usize| i32::from(nibble(row[i / 8], i % 8) - 8) * i32::from(x[i]);
            (0..x.len()).map(term).sum()
        }))?;
    }
    Ok(())
}
