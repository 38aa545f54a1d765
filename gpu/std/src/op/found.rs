//! Arg-min and arg-max.

#![allow(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use warpsmith_abi::model::Operation;

use super::Op;
use crate::sealed::Sealed;
use crate::words;

/// Finds the least value and its index. Of equal values the first wins, and NaN is ignored.
#[derive(Clone, Copy, Debug)]
pub struct ArgMin;

/// Finds the greatest value and its index. Of equal values the first wins, and NaN is ignored.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn peak(x: In<f32>, peak: Total<Found<f32>>) {
///     x.enumerate().map(Found::from).reduce(ArgMax, peak);
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ArgMax;

/// A number that [`ArgMin`] and [`ArgMax`] can compare: an integer or a float of up to 64 bits.
pub trait Ranked: Pod + PartialOrd + Sealed {}

macro_rules! ranked {
    ($($ty:ty),*) => {$(
        impl Sealed for $ty {}
        impl Ranked for $ty {}
    )*};
}

ranked!(
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64
);

/// A value and its index, or nothing, as plain data. It is made from `(index, value)`, and zeros are nothing.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Found<T> {
    /// The index with its bits inverted, so that the earlier is the greater, and nothing the least.
    rank: u64,
    value: [u32; 2],
    element: PhantomData<T>,
}

// SAFETY: it is four words with no padding, and any bits are valid.
unsafe impl<T> Zeroable for Found<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Found<T> {}

impl<T: Ranked> From<(usize, T)> for Found<T> {
    #[inline(always)]
    fn from((index, value): (usize, T)) -> Self {
        let is_number = value.partial_cmp(&value).is_some();
        Self {
            rank: if is_number { !(index as u64) } else { 0 },
            value: [words::get(&value, 0), words::get(&value, 1)],
            element: PhantomData,
        }
    }
}

impl<T: Ranked> Found<T> {
    /// The index and the value. There are none if all values were NaN, or there were no values.
    #[inline(always)]
    pub fn get(self) -> Option<(usize, T)> {
        (self.rank != 0).then_some((!self.rank as usize, self.value()))
    }

    #[inline(always)]
    fn value(self) -> T {
        words::join(|index| self.value[index % 2])
    }

    /// The one whose value is better, or else the earlier.
    #[inline(always)]
    fn best(self, other: Self, is_better: impl Fn(T, T) -> bool) -> Self {
        let (own, new) = (self.value(), other.value());
        let is_replaced = (self.rank == 0)
            | (other.rank != 0) & (is_better(new, own) | (new == own) & (other.rank > self.rank));
        if is_replaced { other } else { self }
    }
}

impl<T: Ranked + fmt::Debug> fmt::Debug for Found<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Found").field(&self.get()).finish()
    }
}

macro_rules! searches {
    ($($op:ident: $is_better:tt;)*) => {$(
        impl<T: Ranked> Op<Found<T>> for $op {
            const IS_IDEMPOTENT: bool = true;
            const OPERATION: Operation = Operation::$op;

            #[inline(always)]
            fn identity(self) -> Found<T> {
                Found::zeroed()
            }

            #[inline(always)]
            fn combine(self, a: Found<T>, b: Found<T>) -> Found<T> {
                a.best(b, |new, own| new $is_better own)
            }
        }
    )*};
}

searches! {
    ArgMin: <;
    ArgMax: >;
}
