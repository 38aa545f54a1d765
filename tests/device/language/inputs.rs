//! Inputs: every pair of some edge values, and then seeded random ones.

use fastrand::Rng;
use warpsmith_fixtures_language::{Input, PATTERNS};

fn seeded() -> Rng {
    Rng::with_seed(warpsmith_testing::seed().unwrap())
}

/// Random bits, and also numbers of any length and either sign.
pub fn random(count: usize) -> Vec<Input> {
    let mut rng = seeded();
    let mut number = || match rng.u8(..3) {
        0 => (rng.i128(..) >> rng.u8(..128)) as u128,
        _ => rng.u128(..),
    };
    let random = (2..count).map(|_| [number(), number(), number()]);
    [[0; 3], [!0; 3]].into_iter().chain(random).collect()
}

/// The third of each is a shift count or an exponent.
pub fn integers() -> Vec<Input> {
    let counts = [
        0, 1, 2, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 127, 128, 256, !0,
    ];
    let (mut counts, mut inputs) = (counts.into_iter().cycle(), Vec::new());
    for bits in [8, 16, 32, 64, 128] {
        let top: u128 = 1 << (bits - 1);
        // The last lies just past halfway between two floats, which rounding twice would miss.
        let tie = top | top >> 24 | 1;
        let edges = [
            0,
            1,
            10,
            !0,
            top - 1,
            top.wrapping_neg(),
            1 << (bits / 2),
            tie,
        ];
        for a in edges {
            inputs.extend(edges.into_iter().zip(&mut counts).map(|(b, n)| [a, b, n]));
        }
    }
    let mut rng = seeded();
    inputs.extend(
        random(192)
            .into_iter()
            .map(|[a, b, _]| [a, b, rng.u128(..140)]),
    );
    inputs
}

/// Each holds an `f32` in its low bits, and an `f64` in its high ones.
pub fn floats() -> Vec<Input> {
    let join = |x: f32, y: f64| u128::from(y.to_bits()) << 64 | u128::from(x.to_bits());
    let signs = |bits: u128| [bits, bits ^ join(-0.0, -0.0)];
    let edges = [
        join(0.0, 0.0),
        join(1.0, 1.0),
        join(1e10, 1e22),
        join(f32::from_bits(1), f64::from_bits(1)),
        join(f32::MIN_POSITIVE, f64::MIN_POSITIVE),
        join(f32::MAX, f64::MAX),
        join(f32::INFINITY, f64::INFINITY),
        join(f32::NAN, f64::NAN),
        // Signalling NaNs.
        join(f32::INFINITY, f64::INFINITY) + (1 << 64 | 1),
    ]
    .map(signs)
    .concat();
    let (mut rng, mut inputs) = (seeded(), Vec::new());
    for &x in &edges {
        inputs.extend(
            edges
                .iter()
                .map(|&y| [x, y, edges[rng.usize(..edges.len())]]),
        );
    }
    // Around the limits of the integers, and of `f32` within `f64`.
    for power in [
        -150, -149, -126, 0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 127, 128,
    ] {
        let (x, y) = (2f64.powi(power) as f32, 2f64.powi(power));
        let near = [
            join(x.next_down(), y.next_down()),
            join(x, y),
            join(x.next_up(), y.next_up()),
        ];
        inputs.extend(
            near.map(signs)
                .concat()
                .into_iter()
                .map(|x| [x, join(3.0, 3.0), x]),
        );
    }
    let mut moderate = || join(rng.f32() * 600.0 - 300.0, rng.f64() * 600.0 - 300.0);
    inputs.extend((0..64).map(|_| [moderate(), moderate(), moderate()]));
    inputs.extend(random(92));
    inputs
}

/// The length, pattern and seed of sequences: every pattern of the `short` lengths, and three of the `long` ones,
/// which are random keys, few distinct keys, and runs.
pub fn sequences(short: &[u128], long: &[u128]) -> Vec<Input> {
    let short = (short.iter()).flat_map(|&len| (0..PATTERNS).map(move |pattern| (len, pattern)));
    let long = (long.iter()).flat_map(|&len| [0, 1, 5].map(|pattern| (len, pattern)));
    // Neighbours' seeds differ by one, so that any choice which a seed's low bits make goes each way.
    let seeds = u128::from(seeded().u32(..))..;
    let sequences = short.chain(long).zip(seeds);
    sequences
        .map(|((len, pattern), seed)| [len, pattern, seed])
        .collect()
}
