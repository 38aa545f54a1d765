//! The relatives of `erfc` that `libm` lacks.

use core::f64::consts::{FRAC_2_SQRT_PI, PI};

use super::exact::{fma, sqrt};

/// Each of Newton's steps doubles the digits, and the first guesses have one.
const STEPS: usize = 5;

/// `exp(x²) * erfc(x)`.
pub fn scaled_erfc(x: f64) -> f64 {
    // Beyond this `erfc` soon underflows, and eight terms of the asymptotic series are enough.
    if x > 26.0 {
        let step = -0.5 / (x * x);
        let series = (0..8).rfold(1.0, |sum, k| fma(f64::from(2 * k + 1) * step, sum, 1.0));
        return 0.5 * FRAC_2_SQRT_PI * series / x;
    }
    let square = x * x;
    let rough = libm::exp(square) * libm::erfc(x);
    if !rough.is_finite() {
        return rough;
    }
    // `exp` magnifies what the square has lost.
    fma(rough, fma(x, x, -square), rough)
}

/// The `x` whose `erfc` is `y`.
pub fn inverse_erfc(y: f64) -> f64 {
    // The function is odd around 1, and the subtraction is exact.
    let tail = if y > 1.0 { 2.0 - y } else { y };
    let x = if tail >= 0.5 {
        inverse_erf(1.0 - tail)
    } else if tail == 0.0 {
        f64::INFINITY
    } else {
        inverse_tail(tail)
    };
    if y > 1.0 { -x } else { x }
}

/// For `y` from 0 to 0.5.
fn inverse_erf(y: f64) -> f64 {
    (0..STEPS).fold(y / FRAC_2_SQRT_PI, |x, _| {
        x + (y - libm::erf(x)) * libm::exp(x * x) / FRAC_2_SQRT_PI
    })
}

/// For `y` below 0.5. It solves for the logarithm, which is nearly a parabola and never underflows.
fn inverse_tail(y: f64) -> f64 {
    let depth = -libm::log(y);
    let guess = sqrt(depth - 0.5 * libm::log(PI * depth));
    (0..STEPS).fold(guess, |x, _| {
        let scaled = scaled_erfc(x);
        x + (libm::log(scaled) + fma(-x, x, depth)) * scaled / FRAC_2_SQRT_PI
    })
}
