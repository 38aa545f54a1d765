//! What the tests need of `f32` and `f64` alike: arguments, and the measure of an error.

use std::fmt::Debug;

use bytemuck::Pod;
use fastrand::Rng;
use warpsmith_std::{FloatExt, GpuFloat};

pub trait Real: GpuFloat + FloatExt + Pod + Debug + From<i16> + Into<f64> {
    const DIGITS: u32;
    const MIN_POSITIVE: f64;
    const MAX: f64;

    fn nearest(x: f64) -> Self;
    fn any_bits(rng: &mut Rng) -> Self;

    /// The distance between neighbouring floats around `x`.
    fn ulp(x: f64) -> f64 {
        let magnitude = x.abs().clamp(Self::MIN_POSITIVE, Self::MAX);
        f64::from_bits(magnitude.to_bits() >> 52 << 52) / (1_u64 << (Self::DIGITS - 1)) as f64
    }

    /// Equality bit for bit, except that any NaN equals any NaN.
    fn is_same(self, other: Self) -> bool {
        let (a, b): (f64, f64) = (self.into(), other.into());
        a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
    }

    /// The error in ULP. Zeros, infinities, NaNs and signs are either right or infinitely wrong.
    fn error(self, truth: f64) -> f64 {
        let found: f64 = self.into();
        let is_special = truth == 0.0 || !Self::nearest(truth).into().is_finite();
        if is_special && self.is_same(Self::nearest(truth)) {
            0.0
        } else if is_special || found.is_nan() || found.signum() != truth.signum() {
            f64::INFINITY
        } else {
            (found - truth).abs() / Self::ulp(truth)
        }
    }

    /// Arguments at which some function has a special value, a pole or a tie, with both signs.
    fn landmarks() -> Vec<Self> {
        let below_one = 1.0 - Self::ulp(0.5);
        let magnitudes = [
            0.0,
            Self::ulp(0.0),
            Self::MIN_POSITIVE,
            below_one / 2.0,
            0.5,
            below_one,
            1.0,
            2.0,
            2.5,
            3.0,
            1.0 / Self::ulp(1.0) + 1.0,
            Self::MAX,
            f64::INFINITY,
            f64::NAN,
        ];
        let signed = magnitudes.into_iter().flat_map(|x| [x, -x]);
        signed.map(Self::nearest).collect()
    }

    /// Any float at all, or one of the sizes at which functions are neither flat nor infinite.
    fn random(rng: &mut Rng) -> Self {
        let unit = 2.0 * rng.f64() - 1.0;
        match rng.u8(..4) {
            0 => Self::any_bits(rng),
            1 => Self::nearest(unit * 2_f64.powi(rng.i32(-24..24))),
            2 => Self::nearest(unit * 160.0),
            _ => Self::nearest(unit * 3.0),
        }
    }
}

macro_rules! real {
    ($float:ident, $bits:ident) => {
        impl Real for $float {
            const DIGITS: u32 = $float::MANTISSA_DIGITS;
            const MIN_POSITIVE: f64 = $float::MIN_POSITIVE as f64;
            const MAX: f64 = $float::MAX as f64;

            fn nearest(x: f64) -> Self {
                x as Self
            }

            fn any_bits(rng: &mut Rng) -> Self {
                Self::from_bits(rng.$bits(..))
            }
        }
    };
}

real!(f32, u32);
real!(f64, u64);

/// The same numbers each time, unless `WARPSMITH_SEED` asks for others.
pub fn seeded() -> Rng {
    Rng::with_seed(warpsmith_testing::seed().unwrap())
}
