//! Kernels on the tensor cores.

use core::f32::consts::LOG2_E;

use warpsmith_std::math::approx;
use warpsmith_std::prelude::*;

/// `c = a b`, summed in `f32`.
#[kernel(require(a.cols() == b.rows(), c.rows() == a.rows(), c.cols() == b.cols()))]
pub fn matmul(a: Operand<bf16>, b: Operand<bf16>, c: OutProduct<bf16>) {
    tile::matmul(a, b).store(c);
}

/// `y = gelu(x wᵀ + bias)`, with the GELU in its `tanh` form, by the GPU's approximate instruction.
#[kernel(require(x.cols() == w.cols(), y.rows() == x.rows(), y.cols() == w.rows(), bias.len() == w.rows()))]
pub fn linear_gelu(x: Operand<bf16>, w: Operand<bf16>, bias: &[f32], y: OutProduct<bf16>) {
    tile::matmul(x, w.t())
        .zip_columns(bias, |sum, bias| gelu(sum + bias))
        .store(y);
}

/// `y = silu(x gateᵀ) * (x upᵀ)`, which is the first half of a Llama's feed-forward layer.
#[kernel(require(
    x.cols() == gate.cols(), up.rows() == gate.rows(), up.cols() == gate.cols(), y.rows() == x.rows(), y.cols() == gate.rows()
))]
pub fn linear_swiglu(
    x: Operand<bf16>,
    gate: Operand<bf16>,
    up: Operand<bf16>,
    y: OutProduct<bf16>,
) {
    tile::matmul(x, (gate.t(), up.t()))
        .map(|(gate, up)| silu(gate) * up)
        .store(y);
}

/// `out = softmax(q kᵀ / √d) v`. Each is `[batch, heads, length, d]`, with `d` up to 128, and `log_sum_exp` has 1 for `d`.
///
/// `k` and `v` may have fewer heads than `q`, and another length. If it `is_causal`, the last query sees all the keys, and each
/// other sees one fewer than the next.
#[kernel(require(
    k.shape()[0] == q.shape()[0], q.shape()[1].is_multiple_of(k.shape()[1]), k.shape()[3] == q.shape()[3],
    (1..=128).contains(&q.shape()[3]), v.shape().eq(&k.shape()), out.shape().eq(&q.shape())
))]
pub fn attention(
    q: Operand<bf16, 4>,
    k: Operand<bf16, 4>,
    v: Operand<bf16, 4>,
    is_causal: bool,
    out: OutProduct<bf16, 4>,
    log_sum_exp: Option<OutProduct<f32, 4>>,
) {
    let later = |index: usize| if is_causal { q.rows() - 1 - index } else { 0 };
    let attention =
        tile::attention(q, k, v).keys(|query| 0..k.rows().saturating_sub(later(query.index)));
    match q.cols() {
        ..=64 => attention.store::<64, _>(out, log_sum_exp),
        _ => attention.store::<128, _>(out, log_sum_exp),
    }
}

fn gelu(x: f32) -> f32 {
    const ROOT_OF_2_OVER_PI: f32 = 0.797_884_6;
    let (half, inner) = (
        0.5 * x,
        x * (x * x).mul_add(0.044_715 * ROOT_OF_2_OVER_PI, ROOT_OF_2_OVER_PI),
    );
    half.mul_add(approx::tanh(inner), half)
}

fn silu(x: f32) -> f32 {
    x * approx::recip(1.0 + approx::exp2(-LOG2_E * x))
}
