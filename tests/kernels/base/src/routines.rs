//! Kernels that need runtime routines.

use warpsmith_std::prelude::*;

/// Compares the first `i` bytes of two slices, for which `core` calls `memcmp`.
#[kernel]
pub fn compare_prefixes(a: &[u8], b: &[u8], out: Out<i8>) {
    out.indices().map(|i| a[..i].cmp(&b[..i]) as i8).store(out);
}

/// `a % b`. It has the name of the routine that it needs.
#[kernel]
pub fn fmodf(a: In<f32>, b: In<f32>, out: Out<f32>) {
    a.zip(b).map(|(a, b)| a % b).store(out);
}

/// Every operation on 128-bit integers and `f64` that PTX has no instruction for.
pub fn wide_operations(n: u128, x: f32, y: f32) -> [u128; 12] {
    let (signed, long, divisor) = (
        n as i128,
        f64::from(x) * f64::from(y),
        (n >> (x.to_bits() % 128)).rotate_left(3) | 1,
    );
    let remainder = long % f64::from(y);
    [
        (n as f32).to_bits().into(),
        (signed as f32).to_bits().into(),
        (n as f64).to_bits().into(),
        (signed as f64).to_bits().into(),
        x as u128,
        x as i128 as u128,
        long as u128,
        long as i128 as u128,
        n / divisor,
        signed.wrapping_rem(divisor as i128) as u128,
        signed.saturating_mul(divisor as i128) as u128,
        if remainder.is_nan() {
            0
        } else {
            remainder.to_bits().into()
        },
    ]
}

/// [`wide_operations`] on each element.
#[kernel]
pub fn wide(n: In<u128>, xy: In<[f32; 2]>, out: Out<[u128; 12]>) {
    n.zip(xy)
        .map(|(n, [x, y])| wide_operations(n, x, y))
        .store(out);
}

/// `sin`, `exp`, `log2`, `pow` and `powi` by LLVM's intrinsics, as some crates call them.
#[kernel]
pub fn intrinsics(x: In<f64>, out: Out<[f64; 5]>) {
    let functions = |x: f64| {
        cfg_select! {
            target_os = "cuda" => {
                #[allow(unsafe_code)]
                unsafe extern "C" {
                    #[link_name = "llvm.sin.f32"] safe fn sin(x: f32) -> f32;
                    #[link_name = "llvm.exp.f64"] safe fn exp(x: f64) -> f64;
                    #[link_name = "llvm.log2.f64"] safe fn log2(x: f64) -> f64;
                    #[link_name = "llvm.pow.f32"] safe fn pow(x: f32, y: f32) -> f32;
                }
                [sin(x as f32).into(), exp(x), log2(x), pow(x as f32, 2.5).into(), core::f64::math::powi(x, x as i32)]
            }
            _ => [x; 5],
        }
    };
    x.map(functions).store(out);
}
