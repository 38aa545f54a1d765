//! A slice that goes beside a chain.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::chain::{Chain, Source};
use crate::__report::panic_with;
use crate::layout::run::{Run, Share};
use crate::tensor::Memory;
use crate::{Grid, Row, Rows};

/// What [`Chain::zip`] takes: another chain of the same kind, or a slice with an element for each index.
#[diagnostic::on_unimplemented(
    message = "a chain cannot be zipped with `{Self}`",
    note = "`zip` takes a slice, or a chain over the same things: elements, rows, or the columns of a row"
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
    fn beside(self, _: &impl Chain<S>) -> C {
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
                if self.len() != share.len() {
                    panic_with("a slice of {} elements was zipped with a chain of {}", [self.len(), share.len()]);
                }
                let memory = Memory::new(self.as_ptr().cast_mut(), None);
                Sliced { memory, share, borrow: PhantomData }
            }
        }
    )*};
}

slices!(Grid, Row, Rows);

impl<T: Pod, S: Share> Source for Sliced<'_, T, S> {
    type Share = S;
    type Value = T;
    type Loaded<const N: usize> = [T; N];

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
