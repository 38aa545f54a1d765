//! Float methods that `std` lacks.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use super::{GpuFloat, exact, forward, normal, single};
use crate::sealed::Sealed;

/// Methods of `f32` and `f64` that `std` lacks. The long names are rust-cuda's.
///
/// Errors are in units in the last place (ULP) of the true result, and hold for both types unless
/// two are given.
///
/// `std` has reserved the names `erf`, `erfc` and `gamma`. Where it is linked, as in a test,
/// `x.erf()` still calls this trait, but with a warning that `FloatExt::erf(x)` avoids.
pub trait FloatExt: Copy + Sealed {
    /// `1 / sqrt(self)`, within 1.5 ULP.
    fn rsqrt(self) -> Self;
    /// The error function, within 1 ULP for `f32` and 1.5 for `f64`.
    fn erf(self) -> Self;
    /// `1 - erf(self)`, within 4 ULP for `f32` and 5 for `f64`.
    fn erfc(self) -> Self;
    /// The standard normal distribution function, within 1 ULP for `f32` and 6 for `f64`.
    fn norm_cdf(self) -> Self;
    /// The inverse of [`norm_cdf`](Self::norm_cdf), within 1 ULP for `f32` and 4 for `f64`.
    fn inv_norm_cdf(self) -> Self;
    /// The inverse of [`erfc`](Self::erfc), within 1 ULP for `f32` and 4 for `f64`.
    fn inv_complementary_error_function(self) -> Self;
    /// `exp(self²) * erfc(self)`, within 1 ULP for `f32` and 4 for `f64`.
    fn scaled_complementary_error_function(self) -> Self;
    /// `1 / cbrt(self)`, within 1 ULP for `f32` and 2 for `f64`.
    fn rcbrt(self) -> Self;
    /// Bessel's function of the first kind and of order 0. The errors of all six are counted in
    /// ULP of 1 wherever the result is smaller. They are 1 for `f32`, and here 3 for `f64`.
    fn j0(self) -> Self;
    /// Bessel's function of the first kind and of order 1.
    fn j1(self) -> Self;
    /// Bessel's function of the first kind. Its error grows with the order.
    fn jn(self, order: i32) -> Self;
    /// Bessel's function of the second kind and of order 0.
    fn y0(self) -> Self;
    /// Bessel's function of the second kind and of order 1.
    fn y1(self) -> Self;
    /// Bessel's function of the second kind. Its error grows with the order.
    fn yn(self, order: i32) -> Self;
    /// The gamma function, within 1 ULP for `f32` and 20 for `f64`.
    fn gamma(self) -> Self;
    /// `ln(|gamma(self)|)`, within 1 ULP for `f32` and 3 for `f64`. The latter is for a positive
    /// `self`, since accuracy is lost around the negative zeros.
    fn log_gamma(self) -> Self;
    /// `sin(π * self)`, within 1 ULP for `f32` and 2 for `f64`.
    fn sinpi(self) -> Self;
    /// `cos(π * self)`, within 1 ULP for `f32` and 2 for `f64`.
    fn cospi(self) -> Self;
    /// `self` clamped to the range from 0 to 1. A NaN gives 0.
    fn saturate(self) -> Self;
    /// A fraction of magnitude in `0.5..1`, and the power of 2 that scales it to `self`. A zero, an
    /// infinity or a NaN comes back as it is, with 0.
    fn frexp(self) -> (Self, i32);
    /// `self * 2^exponent`, correctly rounded.
    fn ldexp(self, exponent: i32) -> Self;
    /// `log2(|self|)`, rounded down. A zero or a NaN gives `i32::MIN`, and an infinity `i32::MAX`.
    fn unbiased_exp(self) -> i32;
    /// The same as [`GpuFloat::ln_1p`].
    fn log1p(self) -> Self;

    /// [`sinpi`](Self::sinpi) and [`cospi`](Self::cospi).
    #[inline(always)]
    fn sincospi(self) -> (Self, Self) {
        (self.sinpi(), self.cospi())
    }

    /// The same as [`ldexp`](Self::ldexp).
    #[inline(always)]
    fn scale_by_n(self, exponent: i32) -> Self {
        self.ldexp(exponent)
    }

    /// The same as [`erf`](Self::erf).
    #[inline(always)]
    fn error_function(self) -> Self {
        self.erf()
    }

    /// The same as [`erfc`](Self::erfc).
    #[inline(always)]
    fn complementary_error_function(self) -> Self {
        self.erfc()
    }
}

/// The methods that are written in the same way for both types.
macro_rules! derived {
    () => {
        #[inline(always)]
        fn rsqrt(self) -> Self {
            1.0 / GpuFloat::sqrt(self)
        }

        #[inline(always)]
        fn saturate(self) -> Self {
            if self > 0.0 { self.min(1.0) } else { 0.0 }
        }

        #[inline]
        fn frexp(self) -> (Self, i32) {
            libm::Libm::<Self>::frexp(self)
        }

        #[inline]
        fn ldexp(self, exponent: i32) -> Self {
            libm::Libm::<Self>::ldexp(self, exponent)
        }

        #[inline]
        fn unbiased_exp(self) -> i32 {
            libm::Libm::<Self>::ilogb(self)
        }

        #[inline(always)]
        fn log1p(self) -> Self {
            GpuFloat::ln_1p(self)
        }
    };
}

macro_rules! through_f64 {
    ($($method:ident $(($order:ident))?),*) => {$(
        #[inline]
        fn $method(self $(, $order: i32)?) -> Self {
            FloatExt::$method(f64::from(self) $(, $order)?) as f32
        }
    )*};
}

impl FloatExt for f32 {
    derived!();
    through_f64!(norm_cdf, gamma, log_gamma, sinpi, cospi, rcbrt);
    through_f64!(inv_norm_cdf, inv_complementary_error_function);
    through_f64!(scaled_complementary_error_function);
    through_f64!(j0, j1, jn(order), y0, y1, yn(order));

    forward! {
        erf() = single::erf;
        erfc() = libm::erfcf;
    }
}

impl FloatExt for f64 {
    derived!();

    forward! {
        erf() = libm::erf;
        erfc() = libm::erfc;
        gamma() = libm::tgamma;
        log_gamma() = libm::lgamma;
        inv_complementary_error_function() = normal::inverse_erfc;
        scaled_complementary_error_function() = normal::scaled_erfc;
        j0() = libm::j0;
        j1() = libm::j1;
        y0() = libm::y0;
        y1() = libm::y1;
    }

    #[inline]
    fn jn(self, order: i32) -> Self {
        libm::jn(order, self)
    }

    #[inline]
    fn yn(self, order: i32) -> Self {
        libm::yn(order, self)
    }

    #[inline]
    fn rcbrt(self) -> Self {
        1.0 / libm::cbrt(self)
    }

    #[inline]
    fn inv_norm_cdf(self) -> Self {
        // Unlike a negation, this gives the median a positive zero.
        0.0 - SQRT_2 * normal::inverse_erfc(2.0 * self)
    }

    #[inline]
    fn norm_cdf(self) -> Self {
        /// What `FRAC_1_SQRT_2` lacks of the true value.
        const ROOT_TAIL: f64 = -4.833_646_656_726_457e-17;
        let x = -self.clamp(-40.0, 40.0);
        let t = x * FRAC_1_SQRT_2;
        // The tail magnifies the rounding of `t` by `2t²`, so a step along the slope undoes it.
        let lost = exact::fma(x, ROOT_TAIL, exact::fma(x, FRAC_1_SQRT_2, -t));
        0.5 * exact::fma(-lost * FRAC_2_SQRT_PI, libm::exp(-t * t), libm::erfc(t))
    }

    #[inline]
    fn sinpi(self) -> Self {
        let sine = sinpi_after(self.abs(), 0);
        if self.is_sign_negative() { -sine } else { sine }
    }

    #[inline]
    fn cospi(self) -> Self {
        sinpi_after(self.abs(), 1)
    }
}

/// `sin(π * (x + quarters / 2))` for an `x` that is not negative. A zero result is positive.
fn sinpi_after(x: f64, quarters: u32) -> f64 {
    // Each step of the reduction is exact.
    let turn = x - 2.0 * exact::floor(0.5 * x);
    let nearest = exact::roundeven(2.0 * turn);
    let (sin, cos) = libm::sincos(PI * (turn - 0.5 * nearest));
    match (nearest as u32 + quarters) % 4 {
        0 => sin,
        1 => cos,
        2 => 0.0 - sin,
        _ => -cos,
    }
}
