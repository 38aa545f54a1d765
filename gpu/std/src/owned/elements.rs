//! A chain in a `for` loop.

use core::iter::FusedIterator;

use bytemuck::Pod;

use super::chain::Source;
use crate::layout::run::{Run, Share};
use crate::layout::teams::OfTeam;
use crate::model::{self, Walk};
use crate::{
    Chain, Grid, In, InOut, InOutRows, InRows, IndexBox, IndexRange, Indices, Kept, Map, Out,
    OutRows, Rows, Values, Zip,
};

/// An iterator over a chain's values for this thread. Which those are, and their order, is
/// unspecified. So the builder refuses a kernel whose results could depend on it, as they do after a
/// `break`, a counter or `Iterator::zip`, unless the iterator comes from [`Chain::own_part`].
///
/// It moves one element at a time, where [`Chain::store`] moves 16 bytes. A kernel that has such a
/// loop makes narrow accesses in its other steps too. A loop over rows costs nothing.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn clip(x: InOut<f32>, was_clipped: Out<u8>) {
///     for (x, flag) in x.zip(was_clipped) {
///         flag.set(u8::from(*x > 1.0));
///         *x = x.min(1.0);
///     }
/// }
/// ```
pub struct Elements<C: Source> {
    chain: C,
    cursor: <C::Share as Share>::Cursor,
    walk: Walk,
}

impl<C: Source> Elements<C> {
    #[inline(always)]
    pub(crate) fn new(chain: C, walk: Walk) -> Self {
        Self {
            cursor: chain.share().cursor(&chain),
            chain,
            walk,
        }
    }

    /// # Safety
    ///
    /// The run must be of this thread's share, and not have been asked for before.
    #[inline(always)]
    unsafe fn value(&self, run: Run<1>) -> C::Value {
        // SAFETY: passed on from the caller.
        unsafe { self.chain.value(&self.chain.load(run), run, 0) }
    }
}

/// `Iterator`'s methods that go by position, as they are by default but for telling the model so.
macro_rules! by_position {
    () => {
        #[inline(always)]
        fn nth(&mut self, n: usize) -> Option<Self::Item> {
            self.walk.by_position();
            for _ in 0..n {
                _ = self.next()?;
            }
            self.next()
        }

        #[inline(always)]
        fn last(self) -> Option<Self::Item> {
            self.walk.by_position();
            self.fold(None, |_, item| Some(item))
        }
    };
}
pub(crate) use by_position;

impl<C: Source> Iterator for Elements<C> {
    type Item = C::Value;

    #[inline(always)]
    fn next(&mut self) -> Option<C::Value> {
        if model::is_on() {
            // SAFETY: a model is never run.
            return model::some(unsafe { self.value(Run::single(self.walk.step()?)) });
        }
        let run = C::Share::next(&mut self.cursor)?;
        // SAFETY: the cursor gives each of this thread's indices once.
        Some(unsafe { self.value(run) })
    }

    by_position!();
}

impl<C: Source> FusedIterator for Elements<C> {}

macro_rules! chains {
    ($([$($generics:tt)*] $chain:ty: $share:ty;)*) => {$(
        impl<$($generics)*> Chain<$share> for $chain {}

        impl<$($generics)*> IntoIterator for $chain {
            type Item = <Self as Source>::Value;
            type IntoIter = Elements<Self>;

            #[inline(always)]
            fn into_iter(self) -> Elements<Self> {
                let walk = self.share().walk();
                Elements::new(self, walk)
            }
        }
    )*};
}

chains! {
    [T: Pod, S: Share] In<'_, T, S>: S;
    [T: Pod, S: Share] Out<'_, T, S>: S;
    [T: Pod, S: Share] InOut<'_, T, S>: S;
    [T: Pod, S: Share] Values<'_, T, S>: S;
    [T: Pod] InRows<'_, T>: Rows;
    [T: Pod] OutRows<'_, T>: Rows;
    [T: Pod] InOutRows<'_, T>: Rows;
    [T: Pod, S: Share] crate::Sliced<'_, T, S>: S;
    [T: Pod] crate::SlicedRows<'_, T>: Rows;
    [T: Pod, O: crate::Offset] crate::InRagged<'_, T, O>: Rows;
    [T: Pod, S: Share] crate::Loads<'_, T, S>: S;
    [S: Share] Indices<S>: S;
    [C: Source] crate::Take<C>: C::Share;
    [] IndexRange: Grid;
    [const N: usize] IndexBox<N>: Grid;
    [C: Source, U, F: Fn(C::Value) -> U] Map<C, F>: C::Share;
    [A: Source, B: Source<Share = A::Share>] Zip<A, B>: A::Share;
    [C: Source<Share: OfTeam, Value: Copy> + Copy] Kept<C>: C::Share;
}
