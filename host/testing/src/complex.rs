//! Complex numbers as elements. Each part is poisoned, drawn and compared as a float is.

use num_complex::Complex;

use crate::element::Sealed;
use crate::{Approximate, Element, Near, Number};

impl Near {
    /// A reference for a complex number, each of whose parts is within `bound` of that of `value`.
    pub fn complex(value: Complex<f64>, bound: f64) -> Complex<Self> {
        Complex::new(Self::within(value.re, bound), Self::within(value.im, bound))
    }

    /// [`sum`](Self::sum) for complex terms. Each part is within `error` times the sum of the terms' moduli, since
    /// the error of a product in one part follows from the size of both.
    pub fn complex_sum(terms: impl IntoIterator<Item = Complex<f64>>, error: f64) -> Complex<Self> {
        let (mut value, mut magnitude) = (Complex::new(0.0, 0.0), 0.0);
        for term in terms {
            value += term;
            magnitude += term.re.hypot(term.im);
        }
        Self::complex(value, error * magnitude)
    }
}

impl<T: Element> Element for Complex<T> {
    fn poison() -> Self {
        Self::new(T::poison(), T::poison())
    }

    fn is_same(&self, other: &Self) -> bool {
        self.re.is_same(&other.re) && self.im.is_same(&other.im)
    }
}

macro_rules! numbers {
    ($($float:ty),*) => {$(
        impl Sealed for Complex<$float> {}

        impl Number for Complex<$float> {
            /// Each pair of the float's own.
            const AWKWARD: &[Self] = &{
                const PARTS: &[$float] = <$float>::AWKWARD;
                let (mut all, mut at) = ([Self::new(0.0, 0.0); PARTS.len() * PARTS.len()], 0);
                while at < all.len() {
                    all[at] = Self::new(PARTS[at % PARTS.len()], PARTS[at / PARTS.len()]);
                    at += 1;
                }
                all
            };

            fn pick(kind: u8, bits: u128) -> Self {
                // A float takes 64 of the bits at most.
                Self::new(<$float>::pick(kind, bits), <$float>::pick(kind, bits >> 64))
            }

            fn simpler(self) -> Vec<Self> {
                let (re, im) = (self.re.simpler(), self.im.simpler());
                let both = im.iter().flat_map(|&im| re.iter().map(move |&re| Self::new(re, im)));
                both.chain([Self::new(self.re, 0.0), Self::new(0.0, self.im)]).collect()
            }
        }

        impl Approximate for Complex<$float> {
            type Reference = Complex<Near>;

            fn is_near(self, reference: Complex<Near>) -> bool {
                self.re.is_near(reference.re) && self.im.is_near(reference.im)
            }

            fn describe(self, reference: Complex<Near>) -> String {
                let (re, im) = (self.re.describe(reference.re), self.im.describe(reference.im));
                format!("{re} in its real part, and {im} in its imaginary part")
            }
        }
    )*};
}

numbers!(f32, f64);
