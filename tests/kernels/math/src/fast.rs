//! Kernels that name options for floats, and one beside them that names none.

use core::hint::black_box;
use core::ops::{Add, Mul};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::glam::vec2;
use warpsmith_std::prelude::*;

/// Puts the kernels that write it in one module.
static LAST: AtomicU32 = AtomicU32::new(0);

fn generic<T: Mul<Output = T> + Add<Output = T>>(a: T, b: T, c: T) -> T {
    a * b + c
}

#[inline(never)]
fn horner(x: f32, coefficients: &[f32]) -> f32 {
    let mut sum = 1.0;
    for coefficient in coefficients {
        sum = sum * x + coefficient;
    }
    sum
}

/// The rounding error of `a * b + c`'s sum, by Knuth's method.
pub fn sum_error(a: f32, b: f32, c: f32) -> f32 {
    let product = a * b;
    let sum = product + c;
    let part = sum - product;
    (product - (sum - part)) + (c - part)
}

/// The upper half of a float's digits, by Veltkamp's method.
pub fn upper_half(x: f32) -> f32 {
    let scaled = 4097.0 * x;
    scaled - (scaled - x)
}

/// Sums of products. No two have the same product, which the compiler would compute once.
pub fn sums([a, b, c, d, e, f]: [f32; 6]) -> [f32; 12] {
    [
        a * b + c,
        a * c - b,
        c - a * d,
        a * e + b * c,
        -(c * d) + e,
        generic(a, f, b),
        horner(b, black_box(&[c, d, e])),
        vec2(b, d).dot(vec2(e, f)),
        (f64::from(a) / 3.0 * f64::from(b) - f64::from(a) * f64::from(b) / 3.0) as f32,
        sum_error(c, e, f),
        upper_half(d),
        f - GpuFloat::exp(d * e),
    ]
}

/// [`sums`], with contraction.
#[kernel(fma_contraction)]
pub fn fused_sums(x: In<[f32; 6]>, out: Out<[f32; 12]>) {
    LAST.store(1, Relaxed);
    x.map(sums).store(out);
}

/// [`sums`], in the same module and without contraction.
#[kernel]
pub fn plain_sums(x: In<[f32; 6]>, out: Out<[f32; 12]>) {
    LAST.store(2, Relaxed);
    x.map(sums).store(out);
}

/// Float methods that are inlined, and some of `libm`'s, which multiply, divide and take roots.
pub fn methods([x, y]: [f32; 2]) -> [f32; 8] {
    [
        GpuFloat::exp(x),
        GpuFloat::ln(x),
        GpuFloat::tanh(x),
        GpuFloat::asin(x),
        GpuFloat::log10(x),
        GpuFloat::hypot(x, y),
        FloatExt::rsqrt(x),
        FloatExt::ldexp(x, black_box(-130)),
    ]
}

/// [`methods`], with every option. `product` makes it use the operator that `libm`'s generic code does.
#[kernel(fast_math)]
pub fn fast_methods(x: In<[f32; 2]>, out: Out<[f32; 8]>, product: Out<f32>) {
    for ((x, out), product) in x.zip(out).zip(product) {
        out.set(methods(x));
        product.set(generic(x[0], x[1], x[0]));
    }
}

/// Each operation that `ftz` changes.
pub fn operations([a, b, c]: [f32; 3]) -> [f32; 10] {
    [
        a + b,
        a - b,
        a * b,
        a / b,
        1.0 / a,
        GpuFloat::sqrt(a),
        GpuFloat::mul_add(a, b, c),
        f32::from(a < b),
        f32::from(a >= c),
        f32::from(a != b),
    ]
}

/// [`operations`], without subnormals.
#[kernel(ftz)]
pub fn flushed(x: In<[f32; 3]>, out: Out<[f32; 10]>) {
    x.map(operations).store(out);
}

/// `half` divides in `f32`, which no option may change.
#[kernel(fast_math)]
pub fn quotient_of_halves(a: In<bf16>, b: In<bf16>, out: Out<bf16>) {
    a.zip(b).map(|(a, b)| a / b).store(out);
}

/// `a / b` and the root of `a`, where only the first is approximate.
#[kernel(fast_div)]
pub fn quick_quotient(x: In<[f32; 2]>, out: Out<[f32; 2]>) {
    x.map(|[a, b]| [a / b, GpuFloat::sqrt(a)]).store(out);
}

/// The same, where only the second is.
#[kernel(fast_sqrt)]
pub fn quick_root(x: In<[f32; 2]>, out: Out<[f32; 2]>) {
    x.map(|[a, b]| [a / b, GpuFloat::sqrt(a)]).store(out);
}

/// The dot product, whose products and sums meet only once loops are unrolled.
#[kernel(fma_contraction)]
pub fn fused_dot(a: In<f32>, b: In<f32>, total: Total<f32>) {
    a.zip(b).map(|(a, b)| a * b).reduce(Sum, total);
}

/// How far each scaled value lies below its row's greatest.
#[kernel(fma_contraction)]
pub fn below_greatest(x: InRows<f32>, scale: f32, out: OutRows<f32>) {
    for (x, out) in x.zip(out) {
        let scaled = x.map(|x| x * scale).keep();
        let greatest = scaled.max();
        scaled.map(|x| x - greatest).store(out);
    }
}
