//! Views that a kernel makes, beside a chain.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::chain::{Chain, Source};
use crate::__report::panic_with;
use crate::layout::run::{Run, Share};
use crate::tensor::Memory;
use crate::{Grid, Matrix, Row, Rows, Segment, Tensor};

/// What [`Chain::zip`] takes: another chain of the same kind, or a view with an element for each index. That
/// is a slice or a [`Global`](crate::Global). Beside rows, it may also be a [`Matrix`] or a [`Tensor`] of two axes.
#[diagnostic::on_unimplemented(
    message = "a chain cannot be zipped with `{Self}`",
    note = "`zip` takes a slice, a `Global`, or a chain over the same things: elements, rows, the columns of a row, or a ragged row"
)]
pub trait IntoChain<S: Share> {
    /// The chain that it becomes.
    type Chain: Chain<S>;

    #[doc(hidden)]
    fn beside(self, other: &impl Chain<S>) -> Self::Chain;
}

impl<S: Share, C: Chain<S>> IntoChain<S> for C {
    type Chain = C;

    #[inline(always)]
    #[track_caller]
    fn beside(self, other: &impl Chain<S>) -> C {
        let (own, other) = (self.share(), other.share());
        if S::IS_RAGGED && !own.is_cut() && !other.fits(own.len()) {
            panic_with(
                "a ragged row of {} elements was zipped with one of {}",
                [own.len(), other.len()],
            );
        }
        self
    }
}

/// The values of a slice, shared out as another chain's are. [`Chain::zip`] makes it.
#[derive(Clone, Copy, Debug)]
#[must_use = "a chain does nothing until it is stored"]
pub struct Sliced<'a, T, S = Grid> {
    memory: Memory<'a, T>,
    share: S,
    borrow: PhantomData<&'a [T]>,
}

// One for each share, since another crate's could make a slice a chain.
macro_rules! slices {
    ($($share:ty),*) => {$(
        impl<'a, T: Pod> IntoChain<$share> for &'a [T] {
            type Chain = Sliced<'a, T, $share>;

            #[inline(always)]
            #[track_caller]
            fn beside(self, other: &impl Chain<$share>) -> Self::Chain {
                let share = other.share();
                if !share.fits(self.len()) {
                    panic_with("a slice of {} elements was zipped with a chain of {}", [self.len(), share.len()]);
                }
                let memory = Memory::new(self.as_ptr().cast_mut(), None);
                Sliced { memory, share, borrow: PhantomData }
            }
        }
    )*};
}

slices!(Grid, Row, Rows, Segment);

impl<T: Pod, S: Share> Source for Sliced<'_, T, S> {
    type Share = S;
    type Value = T;
    type Loaded<const N: usize> = [T; N];
    const HAS_SLICES: bool = true;

    #[inline(always)]
    fn has_aligned_slices(&self) -> bool {
        self.memory.is_aligned()
    }

    #[inline(always)]
    fn share(&self) -> S {
        self.share
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, run: Run<N>) -> [T; N] {
        // SAFETY: the slice has an element for each index of the share.
        unsafe { self.memory.load_unaligned::<S, N>(run) }
    }

    #[inline(always)]
    unsafe fn value<const N: usize>(&self, loaded: &[T; N], _: Run<N>, at: usize) -> T {
        loaded[at]
    }
}

/// The rows of a [`Matrix`] or a [`Tensor`], shared out as the kernel's own are. Each is a [`Sliced`] row.
/// [`Chain::zip`] makes it.
#[derive(Clone, Copy, Debug)]
#[must_use = "a chain does nothing until it is stored"]
pub struct SlicedRows<'a, T> {
    memory: Memory<'a, T>,
    /// The distance between rows, where the memory has no strides.
    pitch: usize,
    share: Rows,
}

impl<'a, T> SlicedRows<'a, T> {
    /// # Safety
    ///
    /// The memory must have this shape, with a row's elements `step` apart, and be lent for `'a` to read.
    #[inline(always)]
    #[track_caller]
    unsafe fn new(
        memory: Memory<'a, T>,
        [[rows, cols], [pitch, step]]: [[usize; 2]; 2],
        share: Rows,
    ) -> Self {
        if !share.fits(rows) {
            let message = "a matrix of {} rows was zipped with a chain of {}";
            panic_with(message, [rows, share.len()]);
        }
        assert!(
            share.has_cols(),
            "a kernel whose rows are all ragged has no columns to zip a matrix with: take it as `InRows`, or use `matrix.row(i)`"
        );
        if cols != share.row.len() {
            let message = "a matrix of {} columns was zipped with rows of {}";
            panic_with(message, [cols, share.row.len()]);
        }
        assert!(
            step == 1 || cols <= 1 || rows == 0,
            "to be zipped with rows, a matrix needs adjacent elements in each: index it"
        );
        // A matrix with no elements may have any strides.
        let pitch = if cols == 0 { 0 } else { pitch };
        Self {
            memory,
            pitch,
            share,
        }
    }
}

impl<'a, T: Pod> IntoChain<Rows> for Matrix<'a, T> {
    type Chain = SlicedRows<'a, T>;

    #[inline(always)]
    #[track_caller]
    fn beside(self, other: &impl Chain<Rows>) -> Self::Chain {
        let step = self.memory.strides().map_or(1, |strides| strides.step);
        let axes = [[self.rows(), self.cols()], [self.cols(), step]];
        // SAFETY: they are the matrix's own.
        unsafe { SlicedRows::new(self.memory, axes, other.share()) }
    }
}

impl<'a, T: Pod> IntoChain<Rows> for Tensor<'a, T, 2> {
    type Chain = SlicedRows<'a, T>;

    #[inline(always)]
    #[track_caller]
    fn beside(self, other: &impl Chain<Rows>) -> Self::Chain {
        let memory = Memory::new(self.first.cast_mut(), None);
        // SAFETY: they are the tensor's own.
        unsafe { SlicedRows::new(memory, [self.shape(), self.strides], other.share()) }
    }
}

impl<'a, T: Pod> Source for SlicedRows<'a, T> {
    type Share = Rows;
    type Value = Sliced<'a, T, Row>;
    type Loaded<const N: usize> = ();

    #[inline(always)]
    fn share(&self) -> Rows {
        self.share
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, _: Run<N>) {}

    #[inline(always)]
    unsafe fn value<const N: usize>(&self, (): &(), run: Run<N>, at: usize) -> Self::Value {
        // SAFETY: `new` has checked that there is a row for each index.
        let row = unsafe { self.memory.row(run.index(at), self.pitch) };
        Sliced {
            memory: Memory::new(row.first, None),
            share: self.share.row,
            borrow: PhantomData,
        }
    }
}
