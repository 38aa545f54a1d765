//! Inputs and outputs by row.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::Memory;
use crate::layout::run::{Run, Share};
use crate::owned::chain::Source;
use crate::{Chain, In, InOut, Out, Row, Rows};

/// An input with an element for each column, such as weights. It zips with any row.
pub type InPerColumn<'launch, T> = In<'launch, T, Row>;

/// An input with an element for each row. It zips with the rows.
pub type InPerRow<'launch, T> = In<'launch, T, Rows>;

/// An output with an element for each row, which takes the value of the team's first thread.
pub type OutPerRow<'launch, T> = Out<'launch, T, Rows>;

/// A buffer that is changed in place, with an element for each row.
///
/// A whole team has each row, so unlike an [`InOut`] it lends no element and gives no chain.
#[derive(Debug)]
pub struct InOutPerRow<'launch, T> {
    new: OutPerRow<'launch, T>,
}

impl<'launch, T: Pod> InOutPerRow<'launch, T> {
    /// # Safety
    ///
    /// The buffer must have narrowed `share`, and be lent to this parameter alone.
    #[inline(always)]
    pub(crate) unsafe fn new(memory: Memory<'launch, T>, share: Rows) -> Self {
        // SAFETY: passed on from the caller.
        let new = unsafe { Out::new(memory, share) };
        Self { new }
    }

    /// Replaces each element `x` with `f(x, y)`, where `y` is the chain's value for the same row.
    ///
    /// The whole team computes `y`, and only its first thread calls `f`. So `y` cannot be a row: reduce
    /// that in the chain.
    ///
    /// ```
    /// # use warpsmith_std::prelude::*;
    /// #[kernel]
    /// pub fn gemv(alpha: f32, a: InRows<f32>, x: InPerColumn<f32>, beta: f32, y: InOutPerRow<f32>) {
    ///     let products = a.map(|row| row.zip(x).map(|(a, x)| a * x).sum());
    ///     y.update_with(products, |y, product| alpha * product + beta * y);
    /// }
    /// ```
    #[inline(always)]
    pub fn update_with<C: Chain<Rows, Item: 'static>>(self, other: C, f: impl Fn(T, C::Item) -> T) {
        let (old, new) = (self.new.memory, self.new);
        // It comes first, so that the load is in flight with the row's.
        let old = new.indices().map(
            #[inline(always)]
            |row| {
                // SAFETY: the row is in bounds, and only this thread writes its element.
                Rows::is_leader().then(|| unsafe { old.at::<Rows, 1>(Run::single(row), 0).read() })
            },
        );
        let values = old.zip(other).map(
            #[inline(always)]
            |(x, y)| x.map_or(T::zeroed(), |x| f(x, y)),
        );
        values.store(new);
    }
}

macro_rules! matrices {
    ($($(#[$attr:meta])* $name:ident gives $row:ident;)*) => {$(
        $(#[$attr])*
        pub struct $name<'launch, T> {
            memory: Memory<'launch, T>,
            share: Rows,
            borrow: PhantomData<$row<'launch, T, Row>>,
        }

        impl<'launch, T> $name<'launch, T> {
            /// # Safety
            ///
            /// As for a buffer: the matrix must have narrowed `share`, and be lent to this parameter.
            #[inline(always)]
            pub(crate) unsafe fn new(memory: Memory<'launch, T>, share: Rows) -> Self {
                Self { memory, share, borrow: PhantomData }
            }

            /// The number of rows in the whole matrix.
            #[inline(always)]
            pub fn rows(&self) -> usize {
                self.share.len()
            }

            /// The number of elements in a row.
            #[inline(always)]
            pub fn cols(&self) -> usize {
                self.share.row.len()
            }
        }

        impl<'launch, T: Pod> Source for $name<'launch, T> {
            type Share = Rows;
            type Value = $row<'launch, T, Row>;
            type Loaded<const N: usize> = ();

            #[inline(always)]
            fn share(&self) -> Rows {
                self.share
            }

            #[inline(always)]
            unsafe fn load<const N: usize>(&self, _: Run<N>) {}

            #[inline(always)]
            unsafe fn value<const N: usize>(&self, (): &(), run: Run<N>, at: usize) -> Self::Value {
                // SAFETY: the row is in bounds, is this team's, and is asked for once.
                unsafe { $row::new(self.memory.row(run.index(at), self.cols()), self.share.row) }
            }
        }
    )*};
}

matrices! {
    /// A matrix, read row by row. As a [`Chain`](crate::Chain) it gives each of this team's rows, as
    /// an [`In`] that is shared out among the team.
    ///
    /// ```
    /// # use warpsmith_std::prelude::*;
    /// #[kernel]
    /// pub fn centre(x: InRows<f32>, out: OutRows<f32>) {
    ///     for (x, out) in x.zip(out) {
    ///         let x = x.keep();
    ///         let mean = x.reduce_row(Sum) / out.len() as f32;
    ///         x.map(|x| x - mean).store(out);
    ///     }
    /// }
    /// ```
    #[doc(alias = "pitched", alias = "segmented")]
    #[derive(Clone, Copy, Debug)]
    InRows gives In;

    /// A matrix, written row by row. As a [`Chain`](crate::Chain) it gives each row as an [`Out`].
    #[derive(Debug)]
    OutRows gives Out;

    /// A matrix, changed row by row. As a [`Chain`](crate::Chain) it gives each row as an [`InOut`].
    #[derive(Debug)]
    InOutRows gives InOut;
}
