//! Where a chain's values end up.

use core::mem::ManuallyDrop;

use warpsmith_abi::most;

use crate::layout::run::Run;
use crate::unroll::{unroll, unrolled};

/// What takes values of type `V` from a chain with the share `S`. Other crates cannot name it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot store this chain's values of type `{V}`",
    note = "`store` takes an `Out` of that type, a `total.by(op)`, or a tuple of up to eight of those for a chain of tuples",
    note = "a row's values go to a row, a ragged row's to `global.view(row.range())`, and a value for each row to an `OutPerRow`",
    note = "to write only the first `n` elements, call `take(n)` on the chain"
)]
pub trait Sink<V, S>: Sized {
    /// The length of run that gives each of its outputs wide accesses.
    const VECTOR_WIDTH: usize = 1;

    /// Panics if it has a length of its own, which does not fit.
    #[inline(always)]
    #[track_caller]
    fn check(&self, _share: &S) {}

    /// # Safety
    ///
    /// The run must come from a share that it has [checked](Self::check), and no element may be in two runs.
    unsafe fn put<const N: usize>(&mut self, run: Run<N>, values: [V; N]);

    /// Follows the last run.
    #[inline(always)]
    fn finish(self) {}
}

/// Calls a function with each value.
pub struct Each<F>(pub F);

impl<V, S, F: FnMut(V)> Sink<V, S> for Each<F> {
    #[inline(always)]
    unsafe fn put<const N: usize>(&mut self, _: Run<N>, values: [V; N]) {
        let values = ManuallyDrop::new(values);
        // SAFETY: each value is in the array, and is moved out once.
        let take = |at| unsafe { values.as_ptr().add(at).read() };
        // The model cannot unroll a loop that has a row's loops in it.
        if const { N == 1 } {
            (self.0)(take(0));
        } else {
            unroll(N, |at| (self.0)(take(at)));
        }
    }
}

macro_rules! tuples {
    ($(($($sink:ident $value:ident $field:tt),*))*) => {$(
        impl<S, $($value: Copy, $sink: Sink<$value, S>),*> Sink<($($value,)*), S> for ($($sink,)*) {
            const VECTOR_WIDTH: usize = {
                let vector_width = 1;
                $(let vector_width = most(vector_width, $sink::VECTOR_WIDTH);)*
                vector_width
            };

            #[inline(always)]
            fn check(&self, share: &S) {
                $(self.$field.check(share);)*
            }

            #[inline(always)]
            unsafe fn put<const N: usize>(&mut self, run: Run<N>, values: [($($value,)*); N]) {
                // SAFETY: passed on from the caller.
                unsafe { $(self.$field.put(run, unrolled(|at| values[at].$field));)* }
            }

            #[inline(always)]
            fn finish(self) {
                $(self.$field.finish();)*
            }
        }
    )*};
}

tuples! {
    (A T 0, B U 1)
    (A T 0, B U 1, C V 2)
    (A T 0, B U 1, C V 2, D W 3)
    (A T 0, B U 1, C V 2, D W 3, E X 4)
    (A T 0, B U 1, C V 2, D W 3, E X 4, F Y 5)
    (A T 0, B U 1, C V 2, D W 3, E X 4, F Y 5, G Z 6)
    (A T 0, B U 1, C V 2, D W 3, E X 4, F Y 5, G Z 6, H R 7)
}
