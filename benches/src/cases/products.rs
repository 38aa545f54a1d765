//! The tensor cores, against cuBLAS and cuDNN through PyTorch. `peers/products.py` has the same shapes.

use std::f64::consts::PI;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use half::bf16;
use warpsmith::Buffer;
use warpsmith::tune::Options;
use warpsmith_fixtures_products::attention::capped;
use warpsmith_fixtures_products::chains::scaled;
use warpsmith_kernels as kernels;
use warpsmith_std::e4m3;
use warpsmith_std::math::Float;

use super::Case;
use crate::data::{Data, signed_unit};
use crate::expected::{Element, Expected};
use crate::peers::Peer;
use crate::report::Outcome;
use crate::rig::Rig;

/// About how many rows are held to `f64`. All of them would take minutes.
const SAMPLES: usize = 64;
/// The most that our error may be, as a multiple of the peer's.
const MOST_ERROR: f64 = 1.1;
const LENGTH: usize = 4096;
const CAP: f64 = 30.0;
const WINDOW: usize = 1024;
/// Rows, terms and columns, as in `peers/products.py`. They were fixed before any was timed, and must not be changed.
const LAYERS: [(&str, [usize; 3]); 10] = [
    ("qkv", [2048, 4096, 6144]),
    ("decode", [32, 14336, 4096]),
    ("shard", [128, 1024, 8192]),
    ("chunk", [512, 3584, 18944]),
    ("expert", [200, 4096, 14336]),
    ("logits", [1024, 768, 50304]),
    ("encoder", [12288, 768, 3072]),
    ("vision", [12608, 1024, 1024]),
    ("adapter", [8192, 4096, 64]),
    ("gradient", [768, 16384, 3072]),
];

type Run = fn(&Rig<'_>) -> Result<Outcome>;

pub fn cases() -> Vec<Case> {
    let all: [(&'static str, f64, Run); _] = [
        ("matmul_1024", 1.05, |rig| matmul(rig, [1024; 3])),
        ("matmul_4096", 1.03, |rig| matmul(rig, [4096; 3])),
        ("matmul_8192", 1.03, |rig| matmul(rig, [8192; 3])),
        ("matmul_ffn", 1.03, |rig| matmul(rig, [4096, 4096, 11008])),
        ("matmul_skinny", 1.05, |rig| matmul(rig, [16, 8192, 8192])),
        ("matmul_odd", 0.5, |rig| matmul(rig, [4095, 4099, 4097])),
        ("tuned_matmul", 1.1, |rig| {
            rig.worst(LAYERS, |shape| product(rig, shape, true))
        }),
        ("matmul_fp8", 1.1, matmul_fp8),
        ("linear_gelu", 1.05, linear_gelu),
        ("linear_swiglu", 0.95, linear_swiglu),
        ("attention_128", 1.05, |rig| attention(rig, 128, None)),
        ("attention_128_causal", 1.03, |rig| {
            attention(rig, 128, Some(LENGTH))
        }),
        ("attention_64", 1.05, |rig| attention(rig, 64, None)),
        ("attention_64_causal", 1.05, |rig| {
            attention(rig, 64, Some(LENGTH))
        }),
        ("attention_custom", 0.85, |rig| {
            attention(rig, 128, Some(WINDOW))
        }),
    ];
    let case = |(name, target, run)| {
        Case::new(name, Peer::Torch(name, [0; 2]), run)
            .at_most(target)
            .in_group("products")
    };
    all.map(case).into()
}

/// Races ours for a result of this shape. Its error is the root of the mean square, over some rows, of how far each
/// is from `row`'s as a share of that. Each other row must have been written, and be finite.
fn race(
    rig: &Rig<'_>,
    [rows, cols]: [usize; 2],
    row: impl Fn(usize) -> Vec<f64> + Sync,
    ours: impl FnMut(&mut Buffer<bf16>) -> Result<()>,
) -> Result<Outcome> {
    let squares = Mutex::new(Vec::new());
    let expected = Expected::rows(rows * cols, cols, |number, found: &[bf16]| {
        let is_written = found.iter().any(|value| *value != bf16::ZERO);
        ensure!(
            is_written && found.iter().all(|value| value.is_finite()),
            "row {number} is wrong"
        );
        if (rows - 1 - number).is_multiple_of((rows / SAMPLES) | 1) {
            let due = row(number);
            let off = (found.iter().zip(&due)).map(|(found, due)| (found.to_f64() - due).powi(2));
            let square = off.sum::<f64>() / due.iter().map(|due| due * due).sum::<f64>();
            ensure!(
                square.sqrt() < 0.01,
                "row {number} is off by {}",
                square.sqrt()
            );
            squares.lock().expect("no check panics").push(square);
        }
        Ok(())
    });
    let outcome = rig.race_torch(0, expected, ours)?;
    let squares = squares.into_inner()?;
    let error = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
    if let Some(of_peer) = outcome
        .peer
        .is_some()
        .then(|| rig.peer_error())
        .transpose()?
    {
        println!("The error is {error:.3e}, and the peer's {of_peer:.3e}.");
        ensure!(
            error <= MOST_ERROR * of_peer,
            "the error is over {MOST_ERROR} times the peer's"
        );
    }
    Ok(outcome)
}

fn random<T: Element + Float>(rig: &Rig<'_>, len: usize, seed: u64) -> Result<Data<T>> {
    rig.random(len, seed, |random| T::narrow(signed_unit(random)))
}

fn dot<T: Float>(a: &[T], b: &[T]) -> f64 {
    (a.iter().zip(b))
        .map(|(a, b)| f64::from(a.widen()) * f64::from(b.widen()))
        .sum()
}

/// One row of `x wᵀ`, where the rows of both have `k` elements.
fn linear<T: Float>(x: &[T], w: &[T], k: usize, row: usize) -> impl Iterator<Item = f64> {
    w.chunks(k).map(move |w| dot(&x[row * k..][..k], w))
}

fn sizes(rig: &Rig<'_>, shape: [usize; 3]) -> [usize; 3] {
    shape.map(|extent| rig.size(extent, 64))
}

fn matmul(rig: &Rig<'_>, shape: [usize; 3]) -> Result<Outcome> {
    product(rig, shape, false)
}

/// The right side is a transposed view, as a layer's weights are.
fn product(rig: &Rig<'_>, shape: [usize; 3], is_tuned: bool) -> Result<Outcome> {
    let [m, k, n] = sizes(rig, shape);
    let (a, w) = (
        random::<bf16>(rig, m * k, 1)?,
        random::<bf16>(rig, n * k, 2)?,
    );
    let (left, right, (a, w)) = (
        a.device.matrix(m, k)?,
        w.device.matrix(n, k)?.t()?,
        (&a.host, &w.host),
    );
    if is_tuned {
        let mut out = rig.stream.zeros(m * n)?;
        let call = kernels::matmul(left, right, out.matrix_mut(m, n)?);
        let report = rig.stream.tune(call, Options::within(1e-2, 1e-2))?;
        println!("{report}");
        ensure!(report.rejected().count() == 0, "a candidate is wrong");
    }
    race(
        rig,
        [m, n],
        |row| linear(a, w, k, row).collect(),
        |out| rig.launch(kernels::matmul(left, right, out.matrix_mut(m, n)?)),
    )
}

fn matmul_fp8(rig: &Rig<'_>) -> Result<Outcome> {
    let side = rig.size(8192, 64);
    let (x, w) = (
        random::<e4m3>(rig, side * side, 1)?,
        random::<e4m3>(rig, side * side, 2)?,
    );
    let (left, right, (x, w)) = (
        x.device.matrix(side, side)?,
        w.device.matrix(side, side)?,
        (&x.host, &w.host),
    );
    let ones = rig.stream.upload(&vec![1.0; side])?;
    race(
        rig,
        [side; 2],
        |row| linear(x, w, side, row).collect(),
        |out| {
            rig.launch(scaled(
                left,
                right,
                &ones,
                &ones,
                out.matrix_mut(side, side)?,
            ))
        },
    )
}

fn linear_gelu(rig: &Rig<'_>) -> Result<Outcome> {
    let side = rig.size(4096, 64);
    let (x, w, bias) = (
        random::<bf16>(rig, side * side, 1)?,
        random::<bf16>(rig, side * side, 2)?,
        random::<f32>(rig, side, 3)?,
    );
    let (left, right) = (x.device.matrix(side, side)?, w.device.matrix(side, side)?);
    let (x, w, biases) = (&x.host, &w.host, &bias.host);
    let gelu = |x: f64| 0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044_715 * x.powi(3))).tanh());
    let row = |row| {
        (linear(x, w, side, row).zip(biases))
            .map(|(sum, &bias)| gelu(sum + f64::from(bias)))
            .collect()
    };
    race(rig, [side; 2], row, |out| {
        rig.launch(kernels::linear_gelu(
            left,
            right,
            &bias.device,
            out.matrix_mut(side, side)?,
        ))
    })
}

fn linear_swiglu(rig: &Rig<'_>) -> Result<Outcome> {
    let [m, k, n] = sizes(rig, [4096, 4096, 11008]);
    let (x, gate, up) = (
        random::<bf16>(rig, m * k, 1)?,
        random::<bf16>(rig, n * k, 2)?,
        random::<bf16>(rig, n * k, 3)?,
    );
    let views = [
        x.device.matrix(m, k)?,
        gate.device.matrix(n, k)?,
        up.device.matrix(n, k)?,
    ];
    let (x, gate, up) = (&x.host, &gate.host, &up.host);
    let row = |row| {
        (linear(x, gate, k, row).zip(linear(x, up, k, row)))
            .map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up)
            .collect()
    };
    race(rig, [m, n], row, |out| {
        rig.launch(kernels::linear_swiglu(
            views[0],
            views[1],
            views[2],
            out.matrix_mut(m, n)?,
        ))
    })
}

/// Each query sees all keys, or else its own and those before, `window` in all. A short window has a soft cap too.
fn attention(rig: &Rig<'_>, d: usize, window: Option<usize>) -> Result<Outcome> {
    let shape @ [batch, heads, len, _] = [rig.size(4, 1), rig.size(32, 1), rig.size(LENGTH, 40), d];
    let [q, k, v] = [1, 2, 3].map(|seed| random::<bf16>(rig, batch * heads * len * d, seed));
    let (q, k, v, is_capped) = (q?, k?, v?, window == Some(WINDOW));
    let views = [
        q.device.tensor(shape)?,
        k.device.tensor(shape)?,
        v.device.tensor(shape)?,
    ];
    let (q, k, v) = (&q.host, &k.host, &v.host);
    let row = |row: usize| {
        let (first, query) = (row / len * len, row % len);
        let (mut sums, mut total) = (vec![0.0; d], 0.0);
        for key in window.map_or(0..len, |window| {
            (query + 1).saturating_sub(window)..query + 1
        }) {
            let score = dot(&q[row * d..][..d], &k[(first + key) * d..][..d]) / (d as f64).sqrt();
            let weight = if is_capped {
                CAP * (score / CAP).tanh()
            } else {
                score
            }
            .exp();
            (sums.iter_mut().zip(&v[(first + key) * d..]))
                .for_each(|(sum, value)| *sum += weight * value.to_f64());
            total += weight;
        }
        sums.into_iter().map(|sum| sum / total).collect()
    };
    race(rig, [batch * heads * len, d], row, |out| {
        let ([q, k, v], out) = (views, out.tensor_mut(shape)?);
        rig.launch(match is_capped {
            true => capped(q, k, v, CAP as f32, WINDOW, out),
            false => kernels::attention(q, k, v, window.is_some(), out, None),
        })
    })
}
