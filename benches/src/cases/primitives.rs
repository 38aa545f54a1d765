//! The reductions, the scan and the histogram.

use anyhow::Result;
use rayon::prelude::*;
use warpsmith_kernels as kernels;

use super::{Case, LEN, OTHER_SHAPES, RAGGED_LEN, small};
use crate::expected::{Expected, near};
use crate::peers::{Peer, cuda};
use crate::report::Outcome;
use crate::rig::Rig;

const REDUCE: Peer = cuda!("primitives", "CUB DeviceReduce");
const DOT: Peer = cuda!("blas", "cuBLAS sdot");
const SCAN: Peer = cuda!("primitives", "CUB DeviceScan");
const HISTOGRAM: Peer = cuda!("primitives", "CUB DeviceHistogram");

pub fn cases() -> Vec<Case> {
    let ragged = [
        Case::new("sum_ragged", REDUCE, |rig| sum(rig, RAGGED_LEN)),
        Case::new("scan_ragged", SCAN, |rig| scan(rig, RAGGED_LEN)),
        Case::new("histogram_ragged", HISTOGRAM, |rig| {
            histogram(rig, 3 * LEN + RAGGED_LEN)
        }),
    ];
    let mut cases = vec![
        Case::new("sum", REDUCE, |rig| sum(rig, LEN)).at_most(1.02),
        Case::new("dot", DOT, dot),
        Case::new("scan", SCAN, |rig| scan(rig, LEN)).at_most(1.05),
        Case::new("histogram", HISTOGRAM, |rig| histogram(rig, 4 * LEN)).at_most(1.05),
    ];
    cases.extend(ragged.map(|case| case.at_most(OTHER_SHAPES)));
    cases.extend(small("sum", REDUCE, sum));
    cases.extend(small("scan", SCAN, scan));
    cases.extend(small("histogram", HISTOGRAM, |rig, len| {
        histogram(rig, 4 * len)
    }));
    cases
}

const PIECE: usize = 1 << 12;

/// The sum of the first 0, 1, 2 and more pieces.
fn sums_of_pieces(x: &[f32]) -> Vec<f64> {
    let pieces = x
        .par_chunks(PIECE)
        .map(|piece| piece.iter().map(|&x| f64::from(x)).sum::<f64>());
    let mut sums = vec![0.0];
    sums.par_extend(pieces);
    (1..sums.len()).for_each(|i| sums[i] += sums[i - 1]);
    sums
}

/// The sums are about the root of the length. This is many times what rounding adds to them, and
/// far less than one block's part.
fn bound(len: usize) -> f64 {
    1e-4 * (len as f64).sqrt()
}

fn sum(rig: &Rig<'_>, len: usize) -> Result<Outcome> {
    let len = rig.len(len);
    let x = rig.a(len)?;
    let total = sums_of_pieces(&x)[len.div_ceil(PIECE)];
    rig.race(
        4 * len,
        Expected::each(1, |i, found: f32| near(i, found, total, bound(len) / 10.0)),
        |total| rig.launch(kernels::sum(&x.device, total)),
        |total| rig.cuda("sum", (&x.device, total, len)),
    )
}

fn dot(rig: &Rig<'_>) -> Result<Outcome> {
    let len = rig.len(LEN);
    let (a, b) = (rig.a(len)?, rig.b(len)?);
    let product = |(&a, &b): (&f32, &f32)| f64::from(a) * f64::from(b);
    let total = a.par_iter().zip(&b[..]).map(product).sum();
    rig.race(
        8 * len,
        Expected::each(1, |i, found: f32| near(i, found, total, bound(len) / 10.0)),
        |total| rig.launch(kernels::dot(&a.device, &b.device, total)),
        |total| rig.cuda("dot", (&a.device, &b.device, total, len)),
    )
}

fn scan(rig: &Rig<'_>, len: usize) -> Result<Outcome> {
    let len = rig.len(len);
    let x = rig.a(len)?;
    let (before, bound) = (sums_of_pieces(&x), bound(len));
    let expected = Expected::rows(len, PIECE, |piece, found: &[f32]| {
        let mut sum = before[piece];
        (piece * PIECE..).zip(found).try_for_each(|(i, &found)| {
            sum += f64::from(x[i]);
            near(i, found, sum, bound)
        })
    });
    rig.race(
        8 * len,
        expected,
        |out| rig.launch(kernels::scan(&x.device, out)),
        |out| rig.cuda("scan", (&x.device, out, len)),
    )
}

fn histogram(rig: &Rig<'_>, len: usize) -> Result<Outcome> {
    let len = rig.len(len);
    let bytes = rig.random(len, 5, |random| random.u8(..))?;
    let count = |piece: &[u8]| {
        let mut counts = [0_u64; 256];
        piece
            .iter()
            .for_each(|&byte| counts[usize::from(byte)] += 1);
        counts
    };
    let pieces: Vec<_> = bytes.host.par_chunks(1 << 20).map(count).collect();
    let count = |bin: usize| pieces.iter().map(|counts| counts[bin]).sum::<u64>();
    // CUB's 32-bit counts fill the first half.
    let pair = |i: usize| {
        if i < 128 {
            count(2 * i) | count(2 * i + 1) << 32
        } else {
            0
        }
    };
    rig.race(
        len,
        Expected::exact(256, count).but_of_the_peer(Expected::exact(256, pair)),
        |counts| rig.launch(kernels::histogram(&bytes.device, counts)),
        |counts| rig.cuda("histogram", (&bytes.device, counts, len)),
    )
}
