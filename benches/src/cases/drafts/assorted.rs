//! The assorted drafts that make no image.

use std::array;
use std::f64::consts::SQRT_2;

use anyhow::{Context, Result};
use warpsmith_drafts::assorted::{self as kernels, Adam, Body, Point};

use super::{all_near, tabulate};
use crate::data::signed_unit;
use crate::expected::{Expected, near};
use crate::report::Outcome;
use crate::rig::Rig;

/// The output has the calls, and then the puts.
pub fn black_scholes(rig: &Rig<'_>, len: usize) -> Result<Outcome> {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let len = rig.size(len, 2000);
    let uniform = |seed, least: f32, most: f32| {
        rig.random(len, seed, |random| least + (most - least) * random.f32())
    };
    let inputs = [
        uniform(0, 5.0, 30.0)?,
        uniform(1, 1.0, 100.0)?,
        uniform(2, 0.25, 10.0)?,
    ];
    let on_host = inputs.each_ref().map(|input| &input.host);
    let prices = tabulate(len, |i| {
        let [spot, strike, years] = on_host.map(|input| f64::from(input[i]));
        let discounted = strike * (-f64::from(RATE) * years).exp();
        let spread = f64::from(VOLATILITY) * years.sqrt();
        let middle = (spot / discounted).ln() / spread;
        let cdf = |x: f64| libm::erfc(-x / SQRT_2) / 2.0;
        let call = spot * cdf(middle + spread / 2.0) - discounted * cdf(middle - spread / 2.0);
        [call, call - spot + discounted]
    });
    let [spot, strike, years] = inputs.each_ref().map(|input| &input.device);
    rig.race(
        20 * len,
        Expected::each(2 * len, |i, found: f32| {
            near(i, found, prices[i % len][i / len], 1e-4)
        }),
        |out| {
            let (mut call, mut put) = out.split_at_mut(len)?;
            rig.launch(kernels::black_scholes(
                spot, strike, years, RATE, VOLATILITY, &mut call, &mut put,
            ))
        },
        |out| {
            rig.cuda(
                "black_scholes",
                (spot, strike, years, RATE, VOLATILITY, out, len),
            )
        },
    )
}

pub fn nbody(rig: &Rig<'_>) -> Result<Outcome> {
    const SOFTENING: f32 = 0.01;
    let len = rig.size(1 << 15, 200);
    let bodies = rig.random(len, 0, |random| Body {
        position: array::from_fn(|_| signed_unit(random)),
        mass: 0.5 + random.f32(),
    })?;
    let all = &bodies.host;
    let exact = tabulate(len, |i| {
        let (here, mut sum) = (all[i].position.map(f64::from), [0.0; 3]);
        for other in all {
            let d: [_; 3] = array::from_fn(|k| f64::from(other.position[k]) - here[k]);
            let square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + f64::from(SOFTENING);
            let pull = f64::from(other.mass) / (square * square.sqrt());
            (0..3).for_each(|k| sum[k] += pull * d[k]);
        }
        sum
    });
    // The sums reach about half the length, and each addition rounds.
    let bound = 2e-7 * (len as f64).powf(1.5);
    rig.race(
        0,
        Expected::each(len, |i, found: [f32; 3]| {
            all_near(i, found, exact[i], bound)
        }),
        |out| rig.launch(kernels::nbody(&bodies.device, SOFTENING, out)),
        |out| rig.cuda("nbody", (&bodies.device, SOFTENING, out, len)),
    )
}

pub fn kmeans(rig: &Rig<'_>) -> Result<Outcome> {
    const CLUSTERS: usize = 64;
    let len = rig.size(1 << 20, 300);
    let random = |len, seed| {
        rig.random::<Point>(len, seed, |random| array::from_fn(|_| signed_unit(random)))
    };
    let (points, centroids) = (random(len, 0)?, random(CLUSTERS, 1)?);
    let (all, centres) = (&points.host, &centroids.host);
    let distance = |i: usize, centre: &Point| {
        let differences = all[i]
            .iter()
            .zip(centre)
            .map(|(&a, &b)| f64::from(a) - f64::from(b));
        differences.map(|d| d * d).sum::<f64>()
    };
    let least = tabulate(len, |i| {
        centres
            .iter()
            .map(|centre| distance(i, centre))
            .fold(f64::INFINITY, f64::min)
    });
    // Rounding may decide between two centroids that are all but as near.
    let expected = Expected::each(len, |i, label: u32| {
        let centre = centres
            .get(label as usize)
            .context("a label has no centroid")?;
        near(i, distance(i, centre), least[i], 1e-5 * least[i])
            .context("in the distances to the chosen centroids")
    });
    rig.race(
        0,
        expected,
        |labels| rig.launch(kernels::kmeans(&points.device, &centroids.device, labels)),
        |labels| {
            rig.cuda(
                "kmeans",
                (&points.device, &centroids.device, CLUSTERS, labels, len),
            )
        },
    )
}

pub fn fir(rig: &Rig<'_>) -> Result<Outcome> {
    const TAPS: usize = 63;
    let len = rig.size(1 << 24, 2000);
    let (signal, taps) = (
        rig.random(len + TAPS - 1, 0, signed_unit)?,
        rig.random(TAPS, 1, signed_unit)?,
    );
    let (samples, weights) = (&signal.host, &taps.host);
    let exact = tabulate(len, |i| {
        let terms = samples[i..].iter().zip(weights);
        terms.map(|(&x, &tap)| f64::from(x) * f64::from(tap)).sum()
    });
    rig.race(
        8 * len,
        Expected::each(len, |i, found: f32| near(i, found, exact[i], 5e-5)),
        |out| rig.launch(kernels::fir(&signal.device, &taps.device, out)),
        |out| rig.cuda("fir", (&signal.device, &taps.device, TAPS, out, len)),
    )
}

/// The table has the shape of GPT-2's.
pub fn embedding(rig: &Rig<'_>) -> Result<Outcome> {
    const COLS: usize = 768;
    let (words, rows, scale) = (
        rig.size(50_257, 40),
        rig.size(1 << 16, 20),
        (COLS as f32).sqrt(),
    );
    let table = rig.random(words * COLS, 0, signed_unit)?;
    let tokens = rig.random(rows, 1, |random| random.u32(..words as u32))?;
    let (vectors, chosen) = (&table.host, &tokens.host);
    let matrix = table.device.matrix(words, COLS)?;
    rig.race(
        8 * rows * COLS,
        Expected::exact(rows * COLS, |i| {
            vectors[chosen[i / COLS] as usize * COLS + i % COLS] * scale
        }),
        |out| {
            rig.launch(kernels::embedding(
                &tokens.device,
                matrix,
                scale,
                out.matrix_mut(rows, COLS)?,
            ))
        },
        |out| {
            rig.cuda(
                "embedding",
                (&tokens.device, &table.device, scale, out, rows, COLS),
            )
        },
    )
}

/// The packets have 32 to 96 bytes.
pub fn crc32(rig: &Rig<'_>) -> Result<Outcome> {
    let len = rig.size(1 << 20, 500);
    let (mut offsets, mut random) = (vec![0], fastrand::Rng::with_seed(0));
    (0..len).for_each(|i| offsets.push(offsets[i] + random.u32(32..=96)));
    let bytes = rig.random(offsets[len] as usize, 1, |random| random.u8(..))?;
    let packets = &bytes.host;
    // A bit at a time, with no table.
    let exact = tabulate(len, |i| {
        let mut crc = u32::MAX;
        for &byte in &packets[offsets[i] as usize..offsets[i + 1] as usize] {
            crc ^= u32::from(byte);
            (0..8).for_each(|_| crc = (crc >> 1) ^ ((crc & 1) * 0x04C1_1DB7_u32.reverse_bits()));
        }
        !crc
    });
    let offsets = rig.stream.upload(&offsets)?;
    rig.race(
        packets.len() + 8 * len,
        Expected::exact(len, |i| exact[i]),
        |out| rig.launch(kernels::crc32(&bytes.device, &offsets, out)),
        |out| rig.cuda("crc32", (&bytes.device, &offsets, out, len)),
    )
}

/// The output has the weights, and then each moment.
pub fn adam(rig: &Rig<'_>) -> Result<Outcome> {
    const SETTINGS: [f32; 4] = [0.001, 0.9, 0.999, 1e-8];
    const STEP: usize = 100;
    let len = rig.size(1 << 24, 2000);
    let state = rig.random(3 * len, 0, |random| 0.1 + random.f32())?;
    let gradients = rig.random(len, 1, signed_unit)?;

    let (before, slopes) = (&state.host, &gradients.host);
    let [rate, beta1, beta2, epsilon] = SETTINGS.map(f64::from);
    let [bias1, bias2] = [beta1, beta2].map(|beta| 1.0 - beta.powf(STEP as f64));
    let expected = Expected::each(3 * len, |at, found: f32| {
        let i = at % len;
        let [w, m, v, g] =
            [before[i], before[len + i], before[2 * len + i], slopes[i]].map(f64::from);
        let (m, v) = (m + (1.0 - beta1) * (g - m), v + (1.0 - beta2) * (g * g - v));
        let w = w - rate * (m / bias1) / ((v / bias2).sqrt() + epsilon);
        near(at, found, [w, m, v][at / len], 5e-7)
    });
    let [rate, beta1, beta2, epsilon] = SETTINGS;
    let (settings, gradients) = (
        Adam {
            rate,
            beta1,
            beta2,
            epsilon,
        },
        &gradients.device,
    );
    rig.race(
        28 * len,
        expected.starting_from(state.device.view(..)?),
        |state| {
            let (mut w, mut moments) = state.split_at_mut(len)?;
            let (mut m, mut v) = moments.split_at_mut(len)?;
            rig.launch(kernels::adam(
                &mut w,
                &mut m,
                &mut v,
                gradients,
                settings,
                STEP as i32,
            ))
        },
        |state| rig.cuda("adam", (state, gradients, &SETTINGS[..], STEP, len)),
    )
}
