//! `std`'s float methods.

use super::{exact, forward, single};
use crate::sealed::Sealed;

/// The methods of `std`'s `f32` and `f64` that `core` lacks, with the same special values.
///
/// Errors are in units in the last place (ULP) of the true result, and hold for both types unless
/// two are given. Where `std` is linked its own methods hide these: see [the module](super).
pub trait GpuFloat: Copy + PartialOrd + Sealed {
    /// The largest integer that is not above `self`.
    fn floor(self) -> Self;
    /// The smallest integer that is not below `self`.
    fn ceil(self) -> Self;
    /// The nearest integer, with ties away from zero.
    fn round(self) -> Self;
    /// The nearest integer, with ties to the even one.
    fn round_ties_even(self) -> Self;
    /// The integer part.
    fn trunc(self) -> Self;
    /// `self - self.trunc()`.
    fn fract(self) -> Self;
    /// The magnitude. `core` has this and the next two, and they are here for generic code.
    fn abs(self) -> Self;
    /// 1 with the sign of `self`, or a NaN for one.
    fn signum(self) -> Self;
    /// `self` with the sign of `sign`.
    fn copysign(self, sign: Self) -> Self;
    /// `self * a + b`, rounded once.
    fn mul_add(self, a: Self, b: Self) -> Self;
    /// The quotient that goes with [`rem_euclid`](Self::rem_euclid), with `std`'s bits.
    fn div_euclid(self, rhs: Self) -> Self;
    /// The least remainder that is not negative, with `std`'s bits.
    fn rem_euclid(self, rhs: Self) -> Self;
    /// The square root, correctly rounded.
    fn sqrt(self) -> Self;
    /// The cube root, within 1 ULP.
    fn cbrt(self) -> Self;
    /// `sqrt(self² + other²)` without overflow on the way, within 1.5 ULP.
    fn hypot(self, other: Self) -> Self;
    /// `self` to an integer power by repeated squaring, within `|n|` ULP if `self^|n|` is normal.
    fn powi(self, n: i32) -> Self;
    /// `self` to the power `n`, within 1.5 ULP.
    fn powf(self, n: Self) -> Self;
    /// `e^self`, within 1 ULP.
    fn exp(self) -> Self;
    /// `2^self`, within 1 ULP.
    fn exp2(self) -> Self;
    /// `e^self - 1`, within 1 ULP.
    fn exp_m1(self) -> Self;
    /// The natural logarithm, within 1 ULP.
    fn ln(self) -> Self;
    /// `ln(1 + self)`, within 1 ULP.
    fn ln_1p(self) -> Self;
    /// `self.ln() / base.ln()`, within 4 ULP.
    fn log(self, base: Self) -> Self;
    /// The logarithm to base 2, within 1 ULP.
    fn log2(self) -> Self;
    /// The logarithm to base 10, within 1 ULP.
    fn log10(self) -> Self;
    /// The sine of an angle of any size, within 2 ULP for `f32` and 1 for `f64`.
    fn sin(self) -> Self;
    /// The cosine of an angle of any size, within 2 ULP for `f32` and 1 for `f64`.
    fn cos(self) -> Self;
    /// [`sin`](Self::sin) and [`cos`](Self::cos), for little more than the cost of one.
    fn sin_cos(self) -> (Self, Self);
    /// The tangent of an angle of any size, within 4 ULP for `f32` and 1.5 for `f64`.
    fn tan(self) -> Self;
    /// The arcsine, within 1 ULP.
    fn asin(self) -> Self;
    /// The arccosine, within 1 ULP.
    fn acos(self) -> Self;
    /// The arctangent, within 1 ULP.
    fn atan(self) -> Self;
    /// The angle of the point `(other, self)`, within 2 ULP.
    fn atan2(self, other: Self) -> Self;
    /// The hyperbolic sine, within 2 ULP.
    fn sinh(self) -> Self;
    /// The hyperbolic cosine, within 2 ULP.
    fn cosh(self) -> Self;
    /// The hyperbolic tangent, within 2 ULP for `f32` and 2.5 for `f64`.
    fn tanh(self) -> Self;
    /// The inverse hyperbolic sine, within 2 ULP.
    fn asinh(self) -> Self;
    /// The inverse hyperbolic cosine, within 2.5 ULP.
    fn acosh(self) -> Self;
    /// The inverse hyperbolic tangent, within 2 ULP.
    fn atanh(self) -> Self;
}

/// The methods that follow from the others in the same way for both types.
macro_rules! derived {
    () => {
        forward! {
            abs() = Self::abs;
            signum() = Self::signum;
            copysign(sign) = Self::copysign;
        }

        #[inline(always)]
        fn round(self) -> Self {
            // Adding a whole half would carry the float just below one half up to 1.
            let almost_half = const { Self::next_down(0.5) };
            GpuFloat::trunc(self + almost_half.copysign(self))
        }

        #[inline(always)]
        fn fract(self) -> Self {
            self - GpuFloat::trunc(self)
        }

        #[inline]
        fn div_euclid(self, rhs: Self) -> Self {
            let quotient = GpuFloat::trunc(self / rhs);
            if self % rhs < 0.0 {
                quotient - rhs.signum()
            } else {
                quotient
            }
        }

        #[inline]
        fn rem_euclid(self, rhs: Self) -> Self {
            let remainder = self % rhs;
            if remainder < 0.0 {
                remainder + rhs.abs()
            } else {
                remainder
            }
        }

        #[inline(always)]
        fn powi(self, n: i32) -> Self {
            let (mut power, mut square, mut bits) = (1.0, self, n.unsigned_abs());
            while bits != 0 {
                if bits & 1 != 0 {
                    power *= square;
                }
                square *= square;
                bits >>= 1;
            }
            if n < 0 { 1.0 / power } else { power }
        }

        #[inline(always)]
        fn log(self, base: Self) -> Self {
            GpuFloat::ln(self) / GpuFloat::ln(base)
        }

        #[inline]
        fn acosh(self) -> Self {
            // `libm` gives a number for some negative arguments.
            if self < 1.0 {
                Self::NAN
            } else {
                libm::Libm::<Self>::acosh(self)
            }
        }
    };
}

impl GpuFloat for f32 {
    derived!();

    forward! {
        floor() = exact::floorf;
        ceil() = exact::ceilf;
        round_ties_even() = exact::roundevenf;
        trunc() = exact::truncf;
        mul_add(a, b) = exact::fmaf;
        sqrt() = exact::sqrtf;
        cbrt() = libm::cbrtf;
        hypot(other) = libm::hypotf;
        powf(n) = single::powf;
        exp() = single::exp;
        exp2() = single::exp2;
        exp_m1() = libm::expm1f;
        ln() = single::ln;
        ln_1p() = libm::log1pf;
        log2() = libm::log2f;
        log10() = libm::log10f;
        sin() = single::sin;
        cos() = single::cos;
        tan() = single::tan;
        asin() = libm::asinf;
        acos() = libm::acosf;
        atan() = libm::atanf;
        atan2(other) = libm::atan2f;
        sinh() = libm::sinhf;
        cosh() = libm::coshf;
        tanh() = single::tanh;
        asinh() = libm::asinhf;
        atanh() = libm::atanhf;
    }

    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        single::sin_cos(self)
    }
}

impl GpuFloat for f64 {
    derived!();

    forward! {
        floor() = exact::floor;
        ceil() = exact::ceil;
        round_ties_even() = exact::roundeven;
        trunc() = exact::trunc;
        mul_add(a, b) = exact::fma;
        sqrt() = exact::sqrt;
        cbrt() = libm::cbrt;
        hypot(other) = libm::hypot;
        powf(n) = pow;
        exp() = libm::exp;
        exp2() = libm::exp2;
        exp_m1() = libm::expm1;
        ln() = libm::log;
        ln_1p() = libm::log1p;
        log2() = libm::log2;
        log10() = libm::log10;
        sin() = libm::sin;
        cos() = libm::cos;
        tan() = libm::tan;
        asin() = libm::asin;
        acos() = libm::acos;
        atan() = libm::atan;
        atan2(other) = libm::atan2;
        sinh() = libm::sinh;
        cosh() = libm::cosh;
        tanh() = libm::tanh;
        asinh() = libm::asinh;
        atanh() = libm::atanh;
    }

    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        libm::sincos(self)
    }
}

/// `libm`'s `pow`, which is hundreds of ULP out for an exponent above 2^31, mended there.
#[inline]
fn pow(x: f64, y: f64) -> f64 {
    let power = libm::pow(x, y);
    if y.abs() <= (1_u64 << 31) as f64 || !y.is_finite() || !power.is_finite() || power == 0.0 {
        return power;
    }
    // Here `|x|` is so close to 1 that a short series gives `y * ln(|x|)` as the sum of two floats.
    let t = x.abs() - 1.0;
    let high = y * t;
    let low = exact::fma(y, t, -high) - high * t * (0.5 - t * (1.0 / 3.0 - 0.25 * t));
    let sum = high + low;
    let rough = libm::exp(sum).min(f64::MAX);
    exact::fma(rough, low - (sum - high), rough).copysign(power)
}
