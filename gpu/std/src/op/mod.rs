//! The operations that reductions and scans combine values with.

#[cfg(feature = "num-complex")]
mod complex;
mod found;

use half::{bf16, f16};
use warpsmith_abi::model::Operation;

pub use self::found::{ArgMax, ArgMin, Found, Ranked};
use crate::math::Float;
use crate::unroll::unrolled;

/// A way to combine two values.
///
/// It should be associative, and for a reduction commutative too. Where it is only nearly so, as a
/// sum of floats is, the result depends on the order of combining. That order is fixed, and all threads
/// get the same result.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operation on `{T}`",
    note = "an operation is `Sum`, `Product`, `Min`, `Max`, `ArgMin`, `ArgMax`, or `Fold(identity, |a, b| ..)`",
    note = "threads fold their parts side by side, so `row.fold` starts from an operation that can combine them: `row.fold(Sum, |sum, x| sum + x * x)`",
    note = "`Sum` and `Product` of a `Complex` need the feature `num-complex` of `warpsmith-std`"
)]
pub trait Op<T>: Copy {
    /// Whether `combine(a, b)` always has the bits of `combine(b, a)`. If so, a reduction saves a shuffle.
    const IS_COMMUTATIVE: bool = false;

    /// Whether `combine(a, a)` is `a`. If so, a value that several threads hold may be reduced as it is.
    const IS_IDEMPOTENT: bool = false;

    /// Which stock operation it is. The builder checks that the threads' parts were made by the same one.
    #[doc(hidden)]
    const OPERATION: Operation = Operation::Own;

    /// The value that changes no other, and the result for no values.
    fn identity(self) -> T;

    /// Combines two values. In a scan, `a` comes first.
    fn combine(self, a: T, b: T) -> T;
}

/// Adds. Integers wrap.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// Multiplies. Integers wrap.
#[derive(Clone, Copy, Debug)]
pub struct Product;

/// Keeps the least. Like `f32::min`, it ignores NaN.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// Keeps the greatest. Like `f32::max`, it ignores NaN.
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// An operation of your own: its identity, and its function.
#[derive(Clone, Copy, Debug)]
pub struct Fold<T, F>(pub T, pub F);

impl<T: Copy, F: Fn(T, T) -> T + Copy> Op<T> for Fold<T, F> {
    #[inline(always)]
    fn identity(self) -> T {
        self.0
    }

    #[inline(always)]
    fn combine(self, a: T, b: T) -> T {
        (self.1)(a, b)
    }
}

macro_rules! ops {
    ([$($ty:ty),*] $table:tt) => {$(ops!(@one $ty $table);)*};
    (@idempotent Min) => { true };
    (@idempotent Max) => { true };
    (@idempotent $op:ident) => { false };
    (@one $ty:ty {$($op:ident: $identity:expr, $combine:expr;)*}) => {$(
        impl Op<$ty> for $op {
            const IS_COMMUTATIVE: bool = true;
            const IS_IDEMPOTENT: bool = ops!(@idempotent $op);
            const OPERATION: Operation = Operation::$op;

            #[inline(always)]
            fn identity(self) -> $ty {
                type T = $ty;
                let identity: T = $identity;
                identity
            }

            #[inline(always)]
            fn combine(self, a: $ty, b: $ty) -> $ty {
                type T = $ty;
                let combine: fn(T, T) -> T = $combine;
                combine(a, b)
            }
        }

        /// Element by element, for several results from one pass.
        impl<const N: usize> Op<[$ty; N]> for $op {
            const IS_COMMUTATIVE: bool = true;
            const IS_IDEMPOTENT: bool = ops!(@idempotent $op);
            const OPERATION: Operation = Operation::$op;

            #[inline(always)]
            fn identity(self) -> [$ty; N] {
                [Op::<$ty>::identity(self); N]
            }

            #[inline(always)]
            fn combine(self, a: [$ty; N], b: [$ty; N]) -> [$ty; N] {
                unrolled(|i| self.combine(a[i], b[i]))
            }
        }
    )*};
}

ops! {
    [u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize] {
        Sum: 0, T::wrapping_add;
        Product: 1, T::wrapping_mul;
        Min: T::MAX, T::min;
        Max: T::MIN, T::max;
    }
}

ops! {
    [f32, f64] {
        // As in `Iterator::sum`, since `0.0 + -0.0` is not `-0.0`.
        Sum: -0.0, core::ops::Add::add;
        Product: 1.0, core::ops::Mul::mul;
        Min: T::INFINITY, T::min;
        Max: T::NEG_INFINITY, T::max;
    }
}

// A sum in 16 bits would soon stop growing, so for that they must be widened first.
ops! {
    [f16, bf16] {
        Min: T::INFINITY, |a, b| T::narrow(a.widen().min(b.widen()));
        Max: T::NEG_INFINITY, |a, b| T::narrow(a.widen().max(b.widen()));
    }
}
