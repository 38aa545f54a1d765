//! The first drafts of `drafts/`, most of them against the same algorithm in plain CUDA C++.

mod assorted;
mod images;
mod products;
mod science;
mod shapes;

use anyhow::Result;
use rayon::prelude::*;
use warpsmith::Buffer;

use super::Case;
use crate::data::Data;
use crate::expected::{Element, Expected, near};
use crate::peers::{Peer, cuda};
use crate::report::Outcome;
use crate::rig::Rig;

const SCIENCE: Peer = cuda!("science", "C++, the same algorithm");
const ASSORTED: Peer = cuda!("assorted", "C++, the same arithmetic");
const DENSE: Peer = Peer::Driver("our dense product");
/// A copy writes as much as it reads, so this moves as many bytes as the kernel does.
const COPY: Peer = Peer::Driver("a device copy of half its bytes");

type Run = fn(&Rig<'_>) -> Result<Outcome>;

const CASES: [(&str, Peer, f64, Run); 26] = [
    ("doppler", SCIENCE, 1.10, science::doppler),
    ("forces", SCIENCE, 1.10, |rig| science::forces(rig, 88)),
    ("forces_small", SCIENCE, 1.15, |rig| {
        science::forces(rig, 33)
    }),
    ("spmv", SCIENCE, 1.10, |rig| science::spmv(rig, false)),
    ("spmv_ragged", SCIENCE, 1.15, |rig| science::spmv(rig, true)),
    ("stencil", SCIENCE, 1.10, science::stencil),
    ("stencil_flat", SCIENCE, 1.25, science::stencil_flat),
    ("stencil_bricks", SCIENCE, 1.15, science::stencil_bricks),
    ("scan_rows", COPY, 1.15, shapes::scan_rows),
    ("take", COPY, 1.15, shapes::take),
    ("matvec_expert", DENSE, 1.05, products::expert),
    ("matvec_batch4", DENSE, 1.40, products::batch_of_four),
    ("matvec_long_rows", COPY, 1.15, products::long_rows),
    ("matvec_int8", COPY, 1.15, products::int8),
    ("matvec_int4", COPY, 1.50, products::int4),
    ("draft_mandelbrot", ASSORTED, 1.15, images::mandelbrot),
    ("draft_affine_warp", ASSORTED, 1.15, images::affine_warp),
    ("draft_ray_tracer", ASSORTED, 1.15, images::ray_tracer),
    ("draft_black_scholes", ASSORTED, 1.15, |rig| {
        assorted::black_scholes(rig, 1 << 24)
    }),
    ("black_scholes_small", ASSORTED, 1.15, |rig| {
        assorted::black_scholes(rig, 1 << 15)
    }),
    ("draft_nbody", ASSORTED, 1.15, assorted::nbody),
    ("draft_kmeans", ASSORTED, 1.15, assorted::kmeans),
    ("draft_fir", ASSORTED, 1.15, assorted::fir),
    ("draft_embedding", ASSORTED, 1.15, assorted::embedding),
    ("draft_crc32", ASSORTED, 1.15, assorted::crc32),
    ("draft_adam", ASSORTED, 1.15, assorted::adam),
];

pub fn cases() -> Vec<Case> {
    let case = |(name, peer, target, run): (&str, Peer, f64, Run)| {
        Case::new(name, peer, run)
            .at_most(target)
            .in_group("drafts")
    };
    CASES.map(case).into()
}

/// A reference that is slow enough to compute once for both sides.
fn tabulate<T: Send>(len: usize, value: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    (0..len).into_par_iter().map(value).collect()
}

/// As [`near`], for each part of element `i`.
fn all_near<T: Into<f64>, const N: usize>(
    i: usize,
    found: [T; N],
    values: [f64; N],
    bound: f64,
) -> Result<()> {
    (found.into_iter().zip(values)).try_for_each(|(found, value)| near(i, found, value, bound))
}

/// Races work that moves `bytes` against a copy of half as many, from the start of `source`.
fn race_a_copy<T: Element, U: Element>(
    rig: &Rig<'_>,
    bytes: usize,
    source: &Data<U>,
    expected: Expected<'_, T>,
    ours: impl FnMut(&mut Buffer<T>) -> Result<()>,
) -> Result<Outcome> {
    let half = source.first(bytes / 2 / size_of::<U>())?;
    let copied = Expected::exact(half.len(), |i| half[i]);
    rig.race_unlike(bytes, expected, ours, copied, |out| {
        Ok(rig.stream.copy(out, &half.device)?)
    })
}
