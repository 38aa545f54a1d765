//! A [`Global`] at either end of a chain.

use bytemuck::Pod;
use warpsmith_abi::WIDE_ACCESS;

use super::{Global, Place, Tally};
use crate::__report::panic_with;
use crate::layout::run::{Run, Share};
use crate::model;
use crate::owned::chain::Source;
use crate::owned::sink::Sink;
use crate::unroll::{unroll, unrolled};
use crate::{Chain, Grid, IntoChain, Row, Rows, Segment};

/// The values of a [`Global`], as they are when each pass reads them. [`Chain::zip`] makes it.
#[derive(Clone, Copy, Debug)]
#[must_use = "a chain does nothing until it is stored"]
pub struct Loads<'launch, T, S = Grid> {
    global: Global<'launch, T>,
    share: S,
}

impl<T: Pod> Global<'_, T> {
    #[inline(always)]
    fn element<const N: usize>(self, run: Run<N>, at: usize) -> Place {
        Place::Global(self.address).add::<T>(run.index(at))
    }

    /// The launch knows nothing of its alignment.
    #[inline(always)]
    fn is_wide_at<const N: usize>(self, run: Run<N>) -> bool {
        run.is_wide_for::<T>() && {
            let first = self.address as usize + run.index(0) * size_of::<T>();
            first.is_multiple_of(WIDE_ACCESS)
        }
    }
}

// One for each share, since another crate's could make a `Global` a chain.
macro_rules! beside {
    ($($share:ty),*) => {$(
        impl<'launch, T: Pod> IntoChain<$share> for Global<'launch, T> {
            type Chain = Loads<'launch, T, $share>;

            #[inline(always)]
            #[track_caller]
            fn beside(self, other: &impl Chain<$share>) -> Self::Chain {
                let share = other.share();
                if !share.fits(self.len()) {
                    panic_with("a `Global` of {} elements was zipped with a chain of {}", [self.len(), share.len()]);
                }
                Loads { global: self, share }
            }
        }
    )*};
}

beside!(Grid, Row, Rows, Segment);

impl<T: Pod, S: Share> Source for Loads<'_, T, S> {
    type Share = S;
    type Value = T;
    type Loaded<const N: usize> = [T; N];

    #[inline(always)]
    fn share(&self) -> S {
        self.share
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, run: Run<N>) -> [T; N] {
        let global = self.global;
        // SAFETY: it has an element for each index of the share.
        unsafe {
            match global.is_wide_at(run) {
                true => global.element(run, 0).load_by(WIDE_ACCESS),
                false => unrolled(|at| global.element(run, at).load_by(global.width())),
            }
        }
    }

    #[inline(always)]
    unsafe fn value<const N: usize>(&self, loaded: &[T; N], _: Run<N>, at: usize) -> T {
        loaded[at]
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod, S: Share> Sink<T, S> for Global<'_, T> {
    #[inline(always)]
    fn check(&self, share: &S) {
        if !share.fits(self.len()) {
            let message = "a chain of {} elements was stored to a `Global` of {}";
            panic_with(message, [share.len(), self.len()]);
        }
    }

    #[inline(always)]
    unsafe fn put<const N: usize>(&mut self, run: Run<N>, values: [T; N]) {
        if !S::is_leader() {
            return;
        }
        unroll(N, |at| model::result(values[at], S::LEVEL));
        // SAFETY: it has an element for each index of the share, and no reference to one is ever made.
        unsafe {
            match self.is_wide_at(run) {
                true => self.element(run, 0).store_by(WIDE_ACCESS, values),
                false => unroll(N, |at| {
                    self.element(run, at).store_by(self.width(), values[at])
                }),
            }
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod, S: Share> Sink<T, S> for Tally<'_, T> {
    #[inline(always)]
    fn check(&self, share: &S) {
        self.0.check(share);
    }

    #[inline(always)]
    unsafe fn put<const N: usize>(&mut self, run: Run<N>, values: [T; N]) {
        // SAFETY: passed on from the caller.
        unsafe { Sink::<T, S>::put(&mut self.0, run, values) }
    }
}
