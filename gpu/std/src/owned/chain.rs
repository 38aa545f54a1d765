//! Lazy steps over a thread's share. Inlining fuses them into the loop of the last step.

use bytemuck::Pod;

use super::adapters::{Indices, Map, Take, Zip};
use super::keep::CanKeep;
use super::row_scan;
use super::sink::{Each, Sink};
use super::slice::IntoChain;
use crate::layout::run::{Run, Share, drive};
use crate::layout::teams::OfTeam;
use crate::model::{self, Level};
use crate::op::{ArgMax, ArgMin, Found, Max, Min, Op, Ranked, Sum};
use crate::{Elements, Grid, Kept, Row, Scan, Segment, Total};

/// The machinery of a [`Chain`]. Other crates cannot name it, so they cannot forge a share.
pub trait Source {
    /// How its elements are shared out.
    type Share: Share;
    /// What the chain gives for each element.
    type Value;
    /// What it loads from memory for a run.
    type Loaded<const N: usize>;
    /// The length of run that gives each of its inputs wide accesses.
    const VECTOR_WIDTH: usize = 1;
    /// Whether it reads a slice, of whose alignment the launch knows nothing.
    const HAS_SLICES: bool = false;

    /// Whether those slices are aligned for wide accesses. A chain that loads from another must ask that too.
    #[inline(always)]
    fn has_aligned_slices(&self) -> bool {
        true
    }

    /// The share of the launch.
    fn share(&self) -> Self::Share;

    /// Hints that the inputs will be read at this index.
    #[inline(always)]
    fn prefetch(&self, _index: usize) {}

    /// Issues all loads of a run, so that they are in flight together.
    ///
    /// # Safety
    ///
    /// The run must come from this chain's share.
    unsafe fn load<const N: usize>(&self, run: Run<N>) -> Self::Loaded<N>;

    /// Computes one element of a run.
    ///
    /// # Safety
    ///
    /// `loaded` must come from `run`, `at` must be below `N`, and no element may be asked for twice.
    unsafe fn value<const N: usize>(
        &self,
        loaded: &Self::Loaded<N>,
        run: Run<N>,
        at: usize,
    ) -> Self::Value;
}

/// A value for each element of this thread's share.
///
/// Like an iterator's, its steps do nothing until the chain is used: by [`store`](Self::store),
/// [`reduce`](Self::reduce) and their like, or by a `for` loop. However long it is, a chain is one
/// pass over memory.
///
/// `S` says what the elements are: a buffer's ([`Grid`]), one row's ([`Row`]), or a matrix's rows
/// themselves ([`Rows`](crate::Rows)). Only chains of one kind go together.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// fn relu(x: f32) -> f32 {
///     x.max(0.0)
/// }
///
/// #[kernel]
/// pub fn add_relu(a: In<f32>, b: In<f32>, out: Out<f32>) {
///     a.zip(b).map(|(a, b)| a + b).map(relu).store(out);
/// }
/// ```
#[doc(alias = "elementwise", alias = "fusion", alias = "transform")]
pub trait Chain<S: Share = Grid>:
    Source<Share = S, Value = <Self as IntoIterator>::Item> + IntoIterator + Sized
{
    /// Applies `f` to each value.
    #[inline(always)]
    fn map<U, F: Fn(Self::Item) -> U>(self, f: F) -> Map<Self, F> {
        Map { chain: self, f }
    }

    /// Only the first `len` values, or all if there are fewer. A chain that is zipped with it ends there too,
    /// and an output keeps its later elements.
    ///
    /// ```
    /// # use warpsmith_std::prelude::*;
    /// /// Sums as many values as an earlier kernel has counted.
    /// #[kernel]
    /// pub fn sum_of_hits(hits: In<f32>, count: &[u32], total: Total<f32>) {
    ///     hits.take(count[0] as usize).reduce(Sum, total);
    /// }
    /// ```
    #[inline(always)]
    fn take(self, len: usize) -> Take<Self> {
        Take { chain: self, len }
    }

    /// Pairs each value with that of another chain, or of [a view](IntoChain), at the same index.
    ///
    /// # Panics
    ///
    /// If the length of a view or of a ragged row is not the chain's. That is its only bounds check. After
    /// [`take`](Self::take), it may be longer.
    #[inline(always)]
    #[track_caller]
    fn zip<C: IntoChain<S>>(self, other: C) -> Zip<Self, C::Chain> {
        let other = other.beside(&self);
        Zip(self, other)
    }

    /// Pairs each value with its index in the whole buffer, row or matrix, index first.
    #[inline(always)]
    fn enumerate(self) -> Zip<Indices<S>, Self> {
        Zip(self.indices(), self)
    }

    /// The indices that [`enumerate`](Self::enumerate) would give. It reads no memory.
    #[inline(always)]
    fn indices(&self) -> Indices<S> {
        Indices::new(self.share())
    }

    /// Writes each value to the element of an [`Out`](crate::Out) with the same index.
    ///
    /// A chain of tuples stores to a tuple of outputs. [`Total::by`] serves as one, and so does a
    /// [`Global`](crate::Global), whose length is checked as by [`zip`](Self::zip).
    #[inline(always)]
    #[track_caller]
    fn store(self, mut out: impl Sink<Self::Item, S>) {
        out.check(&self.share());
        // SAFETY: both are consumed.
        unsafe { drive(&self, &mut out) };
        out.finish();
    }

    /// Calls `f` with each value, in no stated order. Unlike a `for` loop, it keeps an input's wide loads.
    #[inline(always)]
    fn for_each(self, f: impl FnMut(Self::Item)) {
        self.store(Each(f));
    }

    /// An iterator over only this thread's part of the chain, in no stated order.
    ///
    /// A `for` loop over the chain itself covers the same part. But it reads as a loop over every
    /// element, so the builder refuses one whose results could tell the difference. This one may count,
    /// `break` and carry any state.
    ///
    /// ```
    /// # use warpsmith_std::prelude::*;
    /// /// Numbers the elements of each thread from 0.
    /// #[kernel]
    /// pub fn positions(out: Out<u32>) {
    ///     for (slot, position) in out.own_part().zip(0..) {
    ///         slot.set(position);
    ///     }
    /// }
    /// ```
    #[inline(always)]
    fn own_part(self) -> Elements<Self> {
        let walk = self.share().walk().own();
        Elements::new(self, walk)
    }

    /// Combines the values of the whole launch into one. Every thread must make this call.
    #[inline(always)]
    fn reduce(self, op: impl Op<Self::Item>, total: Total<'_, Self::Item>)
    where
        Self::Item: Pod,
    {
        self.store(total.by(op));
    }
}

/// The running totals of a chain over a whole buffer. Every thread must make the call.
pub trait ScanChain: Chain<Item: Pod> {
    /// Writes to each element the combination of all values up to its own.
    #[inline(always)]
    fn scan(self, op: impl Op<Self::Item>, out: Scan<'_, Self::Item>) {
        out.fill::<_, true>(self, op);
    }

    /// Writes to each element the combination of all values before its own.
    #[inline(always)]
    fn exclusive_scan(self, op: impl Op<Self::Item>, out: Scan<'_, Self::Item>) {
        out.fill::<_, false>(self, op);
    }
}

impl<C: Chain<Item: Pod>> ScanChain for C {}

/// What a chain over one row can do besides, whether that is a matrix's or [ragged](crate::Segment).
pub trait RowChain<S: OfTeam = Row>: Chain<S> {
    /// Combines the row's values, and gives the result to each thread of its team. All of them must
    /// make this call.
    #[inline(always)]
    fn reduce_row(self, op: impl Op<Self::Item>) -> Self::Item
    where
        Self::Item: Pod,
    {
        reduce_row(self, op)
    }

    /// Folds the row into one value, and gives that to each thread of its team.
    ///
    /// Each thread folds its own part with `f`, from the operation's identity and in no stated order.
    /// The operation then combines the parts.
    ///
    /// ```
    /// # use warpsmith_std::prelude::*;
    /// #[kernel]
    /// pub fn squared_norms(x: InRows<f32>, out: OutPerRow<f32>) {
    ///     x.map(|row| row.fold(Sum, |sum: f32, x| x.mul_add(x, sum))).store(out);
    /// }
    /// ```
    #[inline(always)]
    fn fold<A: Pod>(self, op: impl Op<A>, f: impl Fn(A, Self::Item) -> A) -> A {
        fold(self, op, f)
    }

    /// `reduce_row(Sum)`.
    #[inline(always)]
    fn sum(self) -> Self::Item
    where
        Self::Item: Pod,
        Sum: Op<Self::Item>,
    {
        self.reduce_row(Sum)
    }

    /// `reduce_row(Min)`.
    #[inline(always)]
    fn min(self) -> Self::Item
    where
        Self::Item: Pod,
        Min: Op<Self::Item>,
    {
        self.reduce_row(Min)
    }

    /// `reduce_row(Max)`.
    #[inline(always)]
    fn max(self) -> Self::Item
    where
        Self::Item: Pod,
        Max: Op<Self::Item>,
    {
        self.reduce_row(Max)
    }

    /// The index of the least value, and that value, as [`ArgMin`] finds them.
    #[inline(always)]
    fn arg_min(self) -> Option<(usize, Self::Item)>
    where
        Self::Item: Ranked,
    {
        reduce_row(self.enumerate().map(Found::from), ArgMin).get()
    }

    /// The index of the greatest value, and that value, as [`ArgMax`] finds them.
    #[inline(always)]
    fn arg_max(self) -> Option<(usize, Self::Item)>
    where
        Self::Item: Ranked,
    {
        reduce_row(self.enumerate().map(Found::from), ArgMax).get()
    }

    /// Writes to each element the combination of the row's values up to its own. The whole team must
    /// make this call.
    ///
    /// ```
    /// # use warpsmith_std::prelude::*;
    /// #[kernel]
    /// pub fn cumulative(weights: InRows<f32>, out: OutRows<f32>) {
    ///     for (weights, out) in weights.zip(out) {
    ///         weights.scan(Sum, out);
    ///     }
    /// }
    /// ```
    #[doc(alias = "cumsum")]
    #[inline(always)]
    #[track_caller]
    fn scan(self, op: impl Op<Self::Item>, out: impl Sink<Self::Item, S>)
    where
        Self::Item: Pod,
    {
        row_scan::scan::<_, _, true>(self, op, out);
    }

    /// Writes to each element the combination of the row's values before its own.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan(self, op: impl Op<Self::Item>, out: impl Sink<Self::Item, S>)
    where
        Self::Item: Pod,
    {
        row_scan::scan::<_, _, false>(self, op, out);
    }

    /// Computes the values now, and keeps them for several passes to use.
    ///
    /// A team holds 32,768 values of up to 4 bytes in registers. The rest of a longer row is computed
    /// again in each pass if that must give the same values, and otherwise lies in a workspace.
    #[inline(always)]
    fn keep(self) -> Kept<Self>
    where
        Self: Copy,
        Self::Item: Copy,
        S: CanKeep,
    {
        Kept::new(self)
    }
}

impl<C: Chain<Row>> RowChain<Row> for C {}
impl<C: Chain<Segment>> RowChain<Segment> for C {}

// A chain that one of the methods makes is a `RowChain` for each share, but not for a generic one.

#[inline(always)]
fn reduce_row<S: OfTeam, C: Chain<S, Item: Pod>>(chain: C, op: impl Op<C::Item>) -> C::Item {
    fold(
        chain,
        op,
        #[inline(always)]
        |own, value| model::accumulate(op, own, value, Level::Columns),
    )
}

#[inline(always)]
fn fold<S: OfTeam, C: Chain<S>, A: Pod>(
    chain: C,
    op: impl Op<A>,
    f: impl Fn(A, C::Item) -> A,
) -> A {
    let (row, mut own) = (chain.share().row(), op.identity());
    chain.for_each(|value| own = f(own, value));
    row.reduce(op, own)
}
