//! References with a tolerance.

use crate::element::Sealed;
use crate::{Element, Float};

/// An element that can be compared within a tolerance: a [`Float`], or a `Complex` of `f32` or `f64`. Only this
/// crate implements it.
pub trait Approximate: Element + Sealed {
    /// [`Near`] for a float, and `Complex<Near>` for a complex number.
    type Reference: Copy;

    /// Whether the reference admits it. None admits the poison.
    #[doc(hidden)]
    fn is_near(self, reference: Self::Reference) -> bool;

    /// What it should have been.
    #[doc(hidden)]
    fn describe(self, reference: Self::Reference) -> String;
}

/// A reference in `f64`, and how far from it a result may be.
///
/// A reference that is infinite or NaN admits only the same. Zeros of both signs count as equal.
#[derive(Clone, Copy, Debug)]
pub struct Near {
    value: f64,
    bound: Bound,
}

#[derive(Clone, Copy, Debug)]
enum Bound {
    Absolute(f64),
    Ulps(f64),
}

impl Near {
    /// Within `bound` of `value`, before the result's last rounding.
    pub fn within(value: f64, bound: f64) -> Self {
        let bound = Bound::Absolute(bound);
        Self { value, bound }
    }

    /// `value`, rounded to the result's type.
    pub fn exactly(value: f64) -> Self {
        Self::within(value, 0.0)
    }

    /// Within `error` times the magnitude of `value`, before the result's last rounding.
    pub fn relative(value: f64, error: f64) -> Self {
        Self::within(value, error * value.abs())
    }

    /// Within so many units in the last place of the result's type. Correct rounding is 0.5.
    pub fn ulps(value: f64, ulps: f64) -> Self {
        let bound = Bound::Ulps(ulps);
        Self { value, bound }
    }

    /// The sum of `terms`, within `error` times the sum of their magnitudes. This is the bound for
    /// a sum in another order, since it holds when the terms cancel.
    pub fn sum(terms: impl IntoIterator<Item = f64>, error: f64) -> Self {
        let (mut value, mut magnitude) = (0.0, 0.0);
        for term in terms {
            value += term;
            magnitude += term.abs();
        }
        Self::within(value, error * magnitude)
    }

    pub(crate) fn admits<T: Float>(self, found: T) -> bool {
        let (Self { value, bound }, found) = (self, found.into());
        if !value.is_finite() {
            return found == value || (found.is_nan() && value.is_nan());
        }
        let bound = match bound {
            Bound::Ulps(ulps) if found.is_finite() => return self.error::<T>(found) <= ulps,
            // An overflow is right if a value that close would round to it.
            Bound::Ulps(ulps) => (ulps - 0.5).max(0.0) * ulp::<T>(value),
            Bound::Absolute(bound) => bound,
        };
        T::round(value - bound).into() <= found && found <= T::round(value + bound).into()
    }

    fn error<T: Float>(self, found: f64) -> f64 {
        (found - self.value).abs() / ulp::<T>(self.value)
    }

    pub(crate) fn describe<T: Float>(self, found: T) -> String {
        let (value, error) = (self.value, self.error::<T>(found.into()));
        let wanted = match self.bound {
            _ if !value.is_finite() => format!("{value:?}"),
            Bound::Absolute(0.0) => format!("{:?}", T::round(value)),
            Bound::Absolute(bound) => format!("within {bound:.2e} of {value:?}"),
            Bound::Ulps(ulps) => format!("within {ulps} ULP of {value:?}"),
        };
        if error < 1e6 {
            format!("{wanted} ({error:.2} ULP away)")
        } else {
            wanted
        }
    }
}

/// The gap between values of `T` at `value`.
fn ulp<T: Float>(value: f64) -> f64 {
    let power_of_two = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    power_of_two.max(T::MIN_POSITIVE) * T::EPSILON
}
