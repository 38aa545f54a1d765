//! Rows of any lengths, one after another.

use core::ops::Range;

use bytemuck::Pod;

use super::Memory;
use crate::__report::panic_with;
use crate::layout::run::{Run, Share};
use crate::owned::chain::Source;
use crate::sealed::Sealed;
use crate::{In, Rows, Segment};

/// An integer that says where a ragged row starts: `u32`, `i32`, `u64`, `i64` or `usize`.
pub trait Offset: Pod + Sealed {
    /// A negative one is past the end of any buffer.
    #[doc(hidden)]
    fn index(self) -> usize;
}

macro_rules! offsets {
    ($($integer:ty),*) => {$(
        impl Offset for $integer {
            #[inline(always)]
            fn index(self) -> usize {
                self as usize
            }
        }
    )*};
}

offsets!(u32, i32, u64, i64, usize);

/// Rows of any lengths, as in a CSR matrix. The host passes `(&offsets, &values)`, and row `i` is the values
/// from `offsets[i]` up to `offsets[i + 1]`.
///
/// As a [`Chain`](crate::Chain) it gives each of this team's rows, as an [`In`] that is shared out among the
/// team. A row whose offsets fall, or lie outside the values, is a panic.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn sparse_product(matrix: InRagged<f32>, cols: &[u32], x: &[f32], y: OutPerRow<f32>) {
///     let dot = |row: In<f32, Segment>| {
///         let entries = row.zip(&cols[row.range()]);
///         entries.map(|(value, col)| value * x[col as usize]).sum()
///     };
///     matrix.map(dot).store(y);
/// }
/// ```
#[doc(
    alias = "CSR",
    alias = "jagged",
    alias = "segmented",
    alias = "nested tensor"
)]
#[derive(Clone, Copy, Debug)]
pub struct InRagged<'launch, T, O = u32> {
    offsets: *const O,
    values: &'launch [T],
    share: Rows,
}

impl<'launch, T, O> InRagged<'launch, T, O> {
    /// # Safety
    ///
    /// The offsets must be lent for `'launch` to read, and have narrowed `share` to fewer rows than they are.
    #[inline(always)]
    pub(crate) unsafe fn new(offsets: *const O, values: &'launch [T], share: Rows) -> Self {
        Self {
            offsets,
            values,
            share,
        }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.share.len()
    }

    /// The elements of all rows.
    #[inline(always)]
    pub fn values(&self) -> &'launch [T] {
        self.values
    }
}

impl<'launch, T: Pod, O: Offset> Source for InRagged<'launch, T, O> {
    type Share = Rows;
    type Value = In<'launch, T, Segment>;
    type Loaded<const N: usize> = ();

    #[inline(always)]
    fn share(&self) -> Rows {
        self.share
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, _: Run<N>) {}

    #[inline(always)]
    unsafe fn value<const N: usize>(&self, (): &(), run: Run<N>, at: usize) -> Self::Value {
        // SAFETY: the row is in bounds, and there is one more offset than rows.
        let [start, end] = unsafe { self.offsets.add(run.index(at)).cast::<[O; 2]>().read() };
        let (start, end) = (start.index(), end.index());
        if start > end || end > self.values.len() {
            let message = "the offsets of ragged row {} fall, or lie outside its {} values";
            panic_with(message, [run.index(at), self.values.len()]);
        }
        let first = self.values.as_ptr().wrapping_add(start).cast_mut();
        let share = Segment::new(self.share.row, start..end);
        // SAFETY: the values have an element for each index of the share, and nothing writes them.
        unsafe { In::new(Memory::new(first, None), share) }
    }
}

impl<T> In<'_, T, Segment> {
    /// Where this ragged row lies among [all values](InRagged::values), and so in any buffer that goes with them.
    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.share.range()
    }
}
