//! Where the elements of an argument lie, and the accesses that move them.

use core::mem::MaybeUninit;

use bytemuck::Pod;
use warpsmith_abi::{Strides, WIDE_ACCESS};

use crate::hint;
use crate::layout::run::{Run, Share};
use crate::layout::sweep::Policy;
use crate::model::{self, Level};
use crate::unroll::{unroll, unrolled};

/// A map from an index to an element of one argument.
#[derive(Debug)]
pub struct Memory<'launch, T> {
    pub first: *mut T,
    /// In a dense entry point this is the constant `None`, and so costs nothing.
    strides: Option<&'launch Strides>,
}

impl<T> Clone for Memory<'_, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Memory<'_, T> {}

/// One wide access. As a vector it stays whole, where LLVM could move a part of a struct away.
#[derive(Clone, Copy)]
#[cfg_attr(target_os = "cuda", repr(simd))]
#[cfg_attr(not(target_os = "cuda"), repr(C, align(16)))]
struct Wide([u32; 4]);

impl<'launch, T> Memory<'launch, T> {
    #[inline(always)]
    pub fn new(first: *mut T, strides: Option<&'launch Strides>) -> Self {
        Self { first, strides }
    }

    /// The model is of a dense launch, even in a function that is not inlined.
    #[inline(always)]
    pub fn strides(self) -> Option<&'launch Strides> {
        if model::is_on() { None } else { self.strides }
    }

    /// One element of a run of the share `S`.
    ///
    /// # Safety
    ///
    /// The element must be in bounds.
    #[inline(always)]
    pub unsafe fn at<S: Share, const N: usize>(self, run: Run<N>, at: usize) -> *mut T {
        let offset = match (self.strides(), run.coordinates) {
            (None, _) => run.index(at),
            (Some(strides), None) => S::offset(strides, run.index(at), run.is_wide_for::<T>()),
            (Some(strides), Some(first)) => first.offset(&strides.axes) + at * strides.step,
        };
        // SAFETY: the host has checked that the view lies in its memory.
        unsafe { self.first.add(offset) }
    }

    /// Whether its first element starts a wide access.
    #[inline(always)]
    pub fn is_aligned(self) -> bool {
        self.first.addr().is_multiple_of(WIDE_ACCESS)
    }

    /// Starts to bring an element of a dense launch into the cache.
    #[inline(always)]
    pub fn prefetch(self, index: usize) {
        if self.strides().is_none() {
            hint::prefetch(self.first.wrapping_add(index));
        }
    }

    /// One row of a matrix with this many columns.
    ///
    /// # Safety
    ///
    /// The row must be in bounds.
    #[inline(always)]
    pub unsafe fn row(self, row: usize, cols: usize) -> Self {
        let offset = match self.strides() {
            Some(strides) => strides.run(row),
            None => row * cols,
        };
        // SAFETY: as for `at`.
        Self::new(unsafe { self.first.add(offset) }, self.strides)
    }

    /// # Safety
    ///
    /// It must have `len` elements in the share `S`, and nothing may write them during the launch.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn as_slice<S: Share>(self, len: usize) -> &'launch [T] {
        assert!(
            self.strides().is_none_or(S::is_dense),
            "`as_slice` needs adjacent elements, and this argument is a strided view: take a `Tensor`, or index a `Matrix`"
        );
        // SAFETY: as the caller promises, and they are adjacent.
        unsafe { core::slice::from_raw_parts(self.first, len) }
    }
}

impl<T: Pod> Memory<'_, T> {
    /// # Safety
    ///
    /// This must be one of the buffers of the share `S`, which the run comes from.
    #[inline(always)]
    pub unsafe fn load<S: Share, const N: usize>(
        self,
        run: Run<N>,
        policy: Option<Policy>,
    ) -> [T; N] {
        // One input that is broadcast or transposed leaves the others their wide accesses.
        let gathered = (self.strides())
            .filter(|strides| matches!(S::LEVEL, Level::Elements) && !strides.is_wide());
        // SAFETY: passed on from the caller. Any other wide run is aligned.
        unsafe { self.read::<S, N>(run, gathered.map(|strides| strides.step), policy) }
    }

    /// [`load`](Self::load), for dense memory of whose alignment the launch knows nothing.
    ///
    /// # Safety
    ///
    /// It must have an element for each index of the share `S`, which the run comes from.
    #[inline(always)]
    pub unsafe fn load_unaligned<S: Share, const N: usize>(self, run: Run<N>) -> [T; N] {
        let is_aligned = (run.has_aligned_slices || self.is_aligned())
            & (run.index(0) * size_of::<T>()).is_multiple_of(WIDE_ACCESS);
        // If LLVM knew the step, it would merge the two ways into one unaligned load.
        let gather = (run.is_wide_for::<T>() && !is_aligned).then(|| hint::opaque(1_u32) as usize);
        // SAFETY: passed on from the caller.
        unsafe { self.read::<S, N>(run, gather, None) }
    }

    /// # Safety
    ///
    /// The run must be in bounds. A wide one must have its elements `gather` apart, or else start a wide access.
    #[inline(always)]
    unsafe fn read<S: Share, const N: usize>(
        self,
        run: Run<N>,
        gather: Option<usize>,
        policy: Option<Policy>,
    ) -> [T; N] {
        // SAFETY: as the caller promises.
        unsafe {
            if !run.is_wide_for::<T>() {
                return unrolled(|at| self.at::<S, N>(run, at).read());
            }
            let first = self.at::<S, N>(run, 0);
            let mut values = MaybeUninit::<[T; N]>::uninit();
            let (from, to) = (first.cast::<Wide>(), values.as_mut_ptr().cast::<Wide>());
            // Both ways end in whole vectors, or LLVM would part the wide loads to match.
            match gather {
                Some(step) => {
                    let gathered: [T; N] = unrolled(|at| first.add(at * step).read());
                    unroll(size_of::<[T; N]>() / WIDE_ACCESS, |i| {
                        to.add(i).write_unaligned(
                            gathered.as_ptr().cast::<Wide>().add(i).read_unaligned(),
                        )
                    });
                }
                None => unroll(size_of::<[T; N]>() / WIDE_ACCESS, |i| {
                    to.add(i).write_unaligned(match policy {
                        Some(policy) => Wide(policy.load(from.add(i).cast())),
                        None => from.add(i).read(),
                    })
                }),
            }
            values.assume_init()
        }
    }

    /// # Safety
    ///
    /// As for [`load`](Self::load). It must be an output, and this thread a leader.
    #[inline(always)]
    pub unsafe fn store<S: Share, const N: usize>(self, run: Run<N>, values: [T; N]) {
        // SAFETY: as for `load`, and no other thread owns these elements.
        unsafe {
            if run.is_wide_for::<T>() {
                let from = values.as_ptr().cast::<Wide>();
                let to = self.at::<S, N>(run, 0).cast::<Wide>();
                unroll(size_of::<[T; N]>() / WIDE_ACCESS, |i| {
                    to.add(i).write(from.add(i).read_unaligned())
                });
            } else {
                unroll(N, |at| self.at::<S, N>(run, at).write(values[at]));
            }
        }
    }
}
