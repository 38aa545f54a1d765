//! Sums and products of complex numbers.

use num_complex::Complex;
use warpsmith_abi::model::Operation;

use super::{Op, Product, Sum};
use crate::unroll::unrolled;

macro_rules! ops {
    ($($float:ty),*) => {$(
        // As for floats, `-0.0` is what changes no other value.
        ops!(@one $float, Sum, commutes: true, Complex::new(-0.0, -0.0), +);
        ops!(@one $float, Product, commutes: false, Complex::new(1.0, 0.0), *);
    )*};
    (@one $float:ty, $op:ident, commutes: $commutes:literal, $identity:expr, $operator:tt) => {
        impl Op<Complex<$float>> for $op {
            // Contraction rounds only one of the two terms of a product's part, so there the order shows.
            const IS_COMMUTATIVE: bool = $commutes;
            const OPERATION: Operation = Operation::$op;

            #[inline(always)]
            fn identity(self) -> Complex<$float> {
                $identity
            }

            #[inline(always)]
            fn combine(self, a: Complex<$float>, b: Complex<$float>) -> Complex<$float> {
                a $operator b
            }
        }

        /// Element by element, for several results from one pass.
        impl<const N: usize> Op<[Complex<$float>; N]> for $op {
            const IS_COMMUTATIVE: bool = $commutes;
            const OPERATION: Operation = Operation::$op;

            #[inline(always)]
            fn identity(self) -> [Complex<$float>; N] {
                [$identity; N]
            }

            #[inline(always)]
            fn combine(self, a: [Complex<$float>; N], b: [Complex<$float>; N]) -> [Complex<$float>; N] {
                unrolled(|i| a[i] $operator b[i])
            }
        }
    };
}

ops!(f32, f64);
