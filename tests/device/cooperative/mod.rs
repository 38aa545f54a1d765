//! Reductions, rows, tiles, generic kernels and the cooperative tier.

mod collectives;
mod drafts;
mod fusion;
mod generics;
mod kept;
mod matrices;
mod memory;
mod parts;
mod strided;

pub fn cases() -> Vec<crate::Case> {
    let modules = [
        collectives::cases,
        drafts::cases,
        fusion::cases,
        generics::cases,
        kept::cases,
        matrices::cases,
        memory::cases,
        parts::cases,
        strided::cases,
    ];
    modules.iter().flat_map(|cases| cases()).collect()
}

/// The same numbers on each run.
fn random<T>(len: usize, mut make: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| make(&mut random)).collect()
}

/// Applies `x -> a * x + b` for each pair in turn, and returns the pair for the whole.
fn composed<'a>(functions: impl IntoIterator<Item = &'a [u32; 2]>) -> [u32; 2] {
    let apply = |x: u32, [a, b]: &[u32; 2]| a.wrapping_mul(x).wrapping_add(*b);
    let (at_zero, at_one) =
        (functions.into_iter()).fold((0, 1), |(x, y), f| (apply(x, f), apply(y, f)));
    [at_one.wrapping_sub(at_zero), at_zero]
}
