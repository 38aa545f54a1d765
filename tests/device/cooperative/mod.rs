//! Reductions, rows, tiles, generic kernels and the cooperative tier.

mod bricks;
mod checked;
mod collectives;
mod drafts;
mod fusion;
mod generics;
mod kept;
mod matrices;
mod memory;
mod parts;
mod ragged;
mod strided;
mod views;

use fastrand::Rng;
use warpsmith_testing::Layout;

pub fn cases() -> Vec<crate::Case> {
    let modules = [
        bricks::cases,
        checked::cases,
        collectives::cases,
        drafts::cases,
        fusion::cases,
        generics::cases,
        kept::cases,
        matrices::cases,
        memory::cases,
        parts::cases,
        ragged::cases,
        strided::cases,
        views::cases,
    ];
    modules.iter().flat_map(|cases| cases()).collect()
}

/// The same numbers on each run.
fn random<T>(len: usize, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut random = Rng::with_seed(len as u64);
    (0..len).map(|_| make(&mut random)).collect()
}

/// A seeded generator for each of `count` trials, and a layout. Every other one is the runtime's own.
fn trials(count: u64) -> impl Iterator<Item = (Rng, Layout)> {
    (0..count).map(|seed| {
        let mut random = Rng::with_seed(seed);
        let blocks = [(32, 1, 1), (32, 3, 1), (96, 1, 1), (7, 5, 2)];
        let layout = Layout {
            grid: random
                .bool()
                .then(|| (random.u32(1..4), random.u32(1..3), 1)),
            block: random.choice(blocks).filter(|_| random.bool()),
        };
        let is_own = seed.is_multiple_of(2);
        (random, if is_own { Layout::default() } else { layout })
    })
}

/// A length below `2^bits`, with each number of bits as likely as any other.
fn length(random: &mut Rng, bits: u32) -> usize {
    let bits = random.u32(..=bits);
    random.usize(..1 << bits)
}

/// Applies `x -> a * x + b` for each pair in turn, and returns the pair for the whole.
fn composed<'a>(functions: impl IntoIterator<Item = &'a [u32; 2]>) -> [u32; 2] {
    let apply = |x: u32, [a, b]: &[u32; 2]| a.wrapping_mul(x).wrapping_add(*b);
    let (at_zero, at_one) =
        (functions.into_iter()).fold((0, 1), |(x, y), f| (apply(x, f), apply(y, f)));
    [at_one.wrapping_sub(at_zero), at_zero]
}
