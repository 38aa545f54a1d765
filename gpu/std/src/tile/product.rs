//! Products of tiles that have not been started, as `*` and `+` describe them.

use core::ops::{Add, Mul};

use bytemuck::Zeroable;
use warpsmith_abi::reflect::together;

use super::ROWS;
use super::element::{Factor, Half};
use super::fragment::Fragment;
use super::multiply::{self, Rows, Side, is_promoted};
use super::ring::Landed;
use super::sealed::Sealed;

/// `a * b`, for a [`Group`](super::Group) to run. It has `TERMS` terms in each sum, and `COLS` columns.
#[must_use = "a product does nothing until a group runs it"]
pub struct Product<'ring, A, T, const TERMS: usize, const COLS: usize, const TRANSPOSED: bool> {
    a: A,
    b: Landed<'ring, T, TERMS, COLS, TRANSPOSED>,
}

/// `sums + a * b`, for a [`Group`](super::Group) to run.
#[must_use = "a product does nothing until a group runs it"]
pub struct Plus<P: Issue>(P::Output, P);

/// The left side of a product: a [`Landed`] tile or a [`Fragment`] of [`ROWS`] rows and `TERMS` columns.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the left side of this product",
    note = "that has 128 rows, and as many columns of the same type as the right side has rows"
)]
pub trait Left<T, const TERMS: usize>: Sealed {
    #[doc(hidden)]
    const IS_IN_REGISTERS: bool;
    /// As [`multiply::start`], for the group of this number.
    #[doc(hidden)]
    unsafe fn start<const COLS: usize, const ACROSS: bool>(
        &mut self,
        group: u32,
        sums: *mut u32,
        adds: bool,
        b: Side<ACROSS>,
    );
    /// Follows the wait for that product.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn land(&mut self) {}
}

impl<T, const R: usize, const C: usize, const TRANSPOSED: bool> Sealed
    for Landed<'_, T, R, C, TRANSPOSED>
{
}
impl<T: Copy, const COLS: usize> Sealed for Fragment<T, COLS> {}

macro_rules! left_tiles {
    ($($bound:ident, $transposed:literal, $lines:ident;)*) => {$(
        impl<T: $bound, const TERMS: usize> Left<T, TERMS> for Landed<'_, T, ROWS, TERMS, $transposed> {
            const IS_IN_REGISTERS: bool = false;

            #[inline(always)]
            unsafe fn start<const COLS: usize, const ACROSS: bool>(&mut self, group: u32, sums: *mut u32, adds: bool, b: Side<ACROSS>) {
                together(self.stage.boxes);
                let a = Side::<$transposed> { boxes: self.stage.boxes, lines: $lines as u32, first: 64 * group };
                // SAFETY: passed on from the caller.
                unsafe { multiply::start::<T, COLS, _, _>(sums, adds, Rows::Shared(a), b, TERMS) }
            }
        }
    )*};
}

left_tiles! {
    Factor, false, ROWS;
    Half, true, TERMS;
}

impl<T: Half, const TERMS: usize> Left<T, TERMS> for Fragment<T, TERMS> {
    const IS_IN_REGISTERS: bool = true;

    #[inline(always)]
    unsafe fn start<const COLS: usize, const ACROSS: bool>(
        &mut self,
        _: u32,
        sums: *mut u32,
        adds: bool,
        b: Side<ACROSS>,
    ) {
        // SAFETY: passed on from the caller. Two elements share a register.
        unsafe {
            multiply::pin(self.words(), TERMS / 4);
            multiply::start::<T, COLS, false, _>(
                sums,
                adds,
                Rows::Registers(self.words()),
                b,
                TERMS,
            );
        }
    }

    #[inline(always)]
    unsafe fn land(&mut self) {
        // SAFETY: as above. Without this use, LLVM would think the registers free once the product has started.
        unsafe { multiply::pin(self.words(), TERMS / 4) }
    }
}

/// What a [`Group`](super::Group) runs: a [`Product`] or a [`Plus`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a product that a group can run",
    note = "write `a * b` or `sums + a * b`, where `a` is a `Landed` or a `Fragment`, and `b` a `Landed`"
)]
pub trait Issue: Sealed {
    /// The result.
    type Output: Copy;
    /// Whether [`Group::sum`](super::Group::sum) can keep one in flight while the next is made.
    #[doc(hidden)]
    const IS_CHAINED: bool;
    #[doc(hidden)]
    type Factor: Factor;
    #[doc(hidden)]
    fn zero() -> Self::Output;
    #[doc(hidden)]
    fn add(sums: &mut Self::Output, more: &mut Self::Output);
    #[doc(hidden)]
    fn pin(sums: &mut Self::Output);
    /// As [`multiply::start`], for the group of this number. Neither argument may move until it has landed.
    #[doc(hidden)]
    unsafe fn start(&mut self, group: u32, sums: &mut Self::Output, adds: bool);
    /// Follows the wait for it, and frees its tiles.
    #[doc(hidden)]
    unsafe fn land(self, sums: &mut Self::Output);
}

impl<A, T, const TERMS: usize, const COLS: usize, const TRANSPOSED: bool> Sealed
    for Product<'_, A, T, TERMS, COLS, TRANSPOSED>
{
}
impl<P: Issue> Sealed for Plus<P> {}

macro_rules! products {
    ($($bound:ident, $transposed:literal, $across:literal, $lines:ident;)*) => {$(
        impl<A: Left<T, TERMS>, T: $bound, const TERMS: usize, const COLS: usize> Issue for Product<'_, A, T, TERMS, COLS, $transposed> {
            type Output = Fragment<T::Sum, COLS>;
            const IS_CHAINED: bool = !A::IS_IN_REGISTERS;
            type Factor = T;

            #[inline(always)]
            fn zero() -> Self::Output {
                Fragment::splat(Zeroable::zeroed())
            }

            #[inline(always)]
            fn add(sums: &mut Self::Output, more: &mut Self::Output) {
                // SAFETY: a thread has so many of each.
                unsafe { multiply::add::<T>(sums.words(), more.words(), COLS / 2) }
            }

            #[inline(always)]
            fn pin(sums: &mut Self::Output) {
                // SAFETY: a thread has so many.
                unsafe { multiply::pin(sums.words(), COLS / 2) }
            }

            #[inline(always)]
            unsafe fn start(&mut self, group: u32, sums: &mut Self::Output, adds: bool) {
                together(self.b.stage.boxes);
                let b = Side::<$across> { boxes: self.b.stage.boxes, lines: $lines as u32, first: 0 };
                // SAFETY: passed on from the caller.
                unsafe { self.a.start::<COLS, _>(group, sums.words(), adds, b) }
            }

            #[inline(always)]
            unsafe fn land(mut self, _: &mut Self::Output) {
                // SAFETY: passed on from the caller.
                unsafe { self.a.land() }
            }
        }
    )*};
}

products! {
    Factor, true, false, COLS;
    Half, false, true, TERMS;
}

impl<P: Issue> Issue for Plus<P> {
    type Output = P::Output;
    const IS_CHAINED: bool = false;
    type Factor = P::Factor;

    #[inline(always)]
    fn zero() -> P::Output {
        P::zero()
    }

    #[inline(always)]
    fn add(sums: &mut P::Output, more: &mut P::Output) {
        P::add(sums, more);
    }

    #[inline(always)]
    fn pin(sums: &mut P::Output) {
        P::pin(sums);
    }

    /// A group never asks this to add to other sums, as it is not chained.
    #[inline(always)]
    unsafe fn start(&mut self, group: u32, sums: &mut P::Output, _: bool) {
        let adds = !is_promoted::<P::Factor>();
        if adds {
            *sums = self.0;
            P::pin(sums);
        }
        // SAFETY: passed on from the caller.
        unsafe { self.1.start(group, sums, adds) }
    }

    #[inline(always)]
    unsafe fn land(mut self, sums: &mut P::Output) {
        // SAFETY: passed on from the caller.
        unsafe { self.1.land(sums) };
        if is_promoted::<P::Factor>() {
            P::add(sums, &mut self.0);
        }
    }
}

impl<'b, A, T: Factor, const TERMS: usize, const COLS: usize, const TRANSPOSED: bool>
    Add<Product<'b, A, T, TERMS, COLS, TRANSPOSED>> for Fragment<T::Sum, COLS>
where
    Product<'b, A, T, TERMS, COLS, TRANSPOSED>: Issue<Output = Self>,
{
    type Output = Plus<Product<'b, A, T, TERMS, COLS, TRANSPOSED>>;

    #[inline(always)]
    fn add(self, product: Product<'b, A, T, TERMS, COLS, TRANSPOSED>) -> Self::Output {
        Plus(self, product)
    }
}

/// Each kind of left side, times a tile and times a borrowed one.
macro_rules! times {
    ($([$($generics:tt)*] $left:ty => |$this:ident| -> $side:ty { $convert:expr })*) => {$(
        impl<'b, $($generics)*, const TERMS: usize, const COLS: usize, const TRANSPOSED: bool> Mul<Landed<'b, T, TERMS, COLS, TRANSPOSED>> for $left {
            type Output = Product<'b, $side, T, TERMS, COLS, TRANSPOSED>;

            #[inline(always)]
            fn mul($this, b: Landed<'b, T, TERMS, COLS, TRANSPOSED>) -> Self::Output {
                Product { a: $convert, b }
            }
        }

        impl<'b, $($generics)*, const TERMS: usize, const COLS: usize, const TRANSPOSED: bool> Mul<&'b Landed<'_, T, TERMS, COLS, TRANSPOSED>> for $left {
            type Output = Product<'b, $side, T, TERMS, COLS, TRANSPOSED>;

            #[inline(always)]
            fn mul(self, b: &'b Landed<'_, T, TERMS, COLS, TRANSPOSED>) -> Self::Output {
                self * b.view()
            }
        }
    )*};
}

times! {
    [T, const TURNED: bool] Landed<'_, T, ROWS, TERMS, TURNED> => |self| -> Self { self }
    ['a, T, const TURNED: bool] &'a Landed<'_, T, ROWS, TERMS, TURNED> => |self| -> Landed<'a, T, ROWS, TERMS, TURNED> { self.view() }
    [T: Copy] Fragment<T, TERMS> => |self| -> Self { self }
}
