//! The lazy steps of a chain.

use bytemuck::Pod;
use warpsmith_abi::most;

use super::chain::Source;
use crate::layout::run::{Run, Share};
use crate::{Chain, Grid, InOut};

/// The indices of a thread's elements. [`Chain::indices`](crate::Chain::indices) makes it.
#[derive(Clone, Copy, Debug)]
#[must_use = "a chain does nothing until it is stored"]
pub struct Indices<S = Grid>(
    S,
    // It takes away `Send`, so that no static can carry this into a launch with another share.
    #[allow(dead_code)] *const (),
);

impl<S> Indices<S> {
    #[inline(always)]
    pub(crate) fn new(share: S) -> Self {
        Self(share, core::ptr::null())
    }
}

impl<S: Share> Source for Indices<S> {
    type Share = S;
    type Value = usize;
    type Loaded<const N: usize> = ();

    #[inline(always)]
    fn share(&self) -> Self::Share {
        self.0
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, _: Run<N>) {}

    #[inline(always)]
    unsafe fn value<const N: usize>(&self, (): &(), run: Run<N>, at: usize) -> usize {
        run.index(at)
    }
}

/// A chain with a function applied. [`Chain::map`](crate::Chain::map) makes it.
#[derive(Clone, Copy, Debug)]
#[must_use = "a chain does nothing until it is stored"]
pub struct Map<C, F> {
    pub(crate) chain: C,
    pub(crate) f: F,
}

impl<C: Source, U, F: Fn(C::Value) -> U> Source for Map<C, F> {
    type Share = C::Share;
    type Value = U;
    type Loaded<const N: usize> = C::Loaded<N>;
    const VECTOR_WIDTH: usize = C::VECTOR_WIDTH;
    const HAS_SLICES: bool = C::HAS_SLICES;

    #[inline(always)]
    fn has_aligned_slices(&self) -> bool {
        self.chain.has_aligned_slices()
    }

    #[inline(always)]
    fn share(&self) -> Self::Share {
        self.chain.share()
    }

    #[inline(always)]
    fn prefetch(&self, index: usize) {
        self.chain.prefetch(index);
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, run: Run<N>) -> Self::Loaded<N> {
        // SAFETY: passed on from the caller.
        unsafe { self.chain.load(run) }
    }

    #[inline(always)]
    unsafe fn value<const N: usize>(&self, loaded: &Self::Loaded<N>, run: Run<N>, at: usize) -> U {
        // SAFETY: passed on from the caller.
        (self.f)(unsafe { self.chain.value(loaded, run, at) })
    }
}

/// Two chains side by side. [`Chain::zip`](crate::Chain::zip) makes it.
#[derive(Clone, Copy, Debug)]
#[must_use = "a chain does nothing until it is stored"]
pub struct Zip<A, B>(pub(crate) A, pub(crate) B);

impl<A: Source, B: Source<Share = A::Share>> Source for Zip<A, B> {
    type Share = A::Share;
    type Value = (A::Value, B::Value);
    type Loaded<const N: usize> = (A::Loaded<N>, B::Loaded<N>);
    const VECTOR_WIDTH: usize = most(A::VECTOR_WIDTH, B::VECTOR_WIDTH);
    const HAS_SLICES: bool = A::HAS_SLICES || B::HAS_SLICES;

    #[inline(always)]
    fn has_aligned_slices(&self) -> bool {
        self.0.has_aligned_slices() & self.1.has_aligned_slices()
    }

    #[inline(always)]
    fn share(&self) -> Self::Share {
        self.0.share().common(self.1.share())
    }

    #[inline(always)]
    fn prefetch(&self, index: usize) {
        self.0.prefetch(index);
        self.1.prefetch(index);
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, run: Run<N>) -> Self::Loaded<N> {
        // SAFETY: the run comes from what the two shares have in common.
        unsafe { (self.0.load(run), self.1.load(run)) }
    }

    #[inline(always)]
    unsafe fn value<const N: usize>(
        &self,
        (a, b): &Self::Loaded<N>,
        run: Run<N>,
        at: usize,
    ) -> Self::Value {
        // SAFETY: passed on from the caller.
        unsafe { (self.0.value(a, run, at), self.1.value(b, run, at)) }
    }
}

/// The start of a chain. [`Chain::take`](crate::Chain::take) makes it.
#[derive(Clone, Copy, Debug)]
#[must_use = "a chain does nothing until it is stored"]
pub struct Take<C> {
    pub(crate) chain: C,
    pub(crate) len: usize,
}

impl<C: Source> Take<C> {
    /// The number of values in all threads' parts together.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.share().len()
    }

    /// Whether it has no values.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Pod, S: Share> Take<InOut<'_, T, S>> {
    /// [`InOut::update`], for only these elements.
    #[inline(always)]
    pub fn update(self, f: impl Fn(T) -> T) {
        let (old, new) = self.chain.split();
        old.take(self.len).map(f).store(new);
    }

    /// [`InOut::update_with`], for only these elements.
    #[inline(always)]
    pub fn update_with<C: Chain<S>>(self, other: C, f: impl Fn(T, C::Item) -> T) {
        self.chain.update_with(other.take(self.len), f);
    }
}

impl<C: Source> Source for Take<C> {
    type Share = C::Share;
    type Value = C::Value;
    type Loaded<const N: usize> = C::Loaded<N>;
    const VECTOR_WIDTH: usize = C::VECTOR_WIDTH;
    const HAS_SLICES: bool = C::HAS_SLICES;

    #[inline(always)]
    fn has_aligned_slices(&self) -> bool {
        self.chain.has_aligned_slices()
    }

    #[inline(always)]
    fn share(&self) -> Self::Share {
        self.chain.share().cut(self.len)
    }

    #[inline(always)]
    fn prefetch(&self, index: usize) {
        self.chain.prefetch(index);
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, run: Run<N>) -> Self::Loaded<N> {
        // SAFETY: a run of the cut share is one of the whole.
        unsafe { self.chain.load(run) }
    }

    #[inline(always)]
    unsafe fn value<const N: usize>(
        &self,
        loaded: &Self::Loaded<N>,
        run: Run<N>,
        at: usize,
    ) -> C::Value {
        // SAFETY: as for `load`.
        unsafe { self.chain.value(loaded, run, at) }
    }
}
