//! The running totals of a batch, which a scan holds in registers between its read and its write.

use core::mem::MaybeUninit;

use bytemuck::Pod;
use warpsmith_abi::MAX_HELD;

use super::chain::Source;
use super::sink::Sink;
use crate::hint::opaque;
use crate::layout::ThreadLayout;
use crate::layout::run::{Run, Share};
use crate::op::Op;
use crate::{unroll, words};

/// A value for each item of one batch. As a sink it takes them, and as a chain it gives them.
pub struct Running<T, S> {
    share: S,
    values: [MaybeUninit<T>; MAX_HELD],
}

impl<T: Pod, S: Share> Running<T, S> {
    /// An item that is out of bounds keeps the identity.
    #[inline(always)]
    pub fn new(share: S, op: impl Op<T>) -> Self {
        let values = [MaybeUninit::new(op.identity()); MAX_HELD];
        Self { share, values }
    }

    #[inline(always)]
    fn get(&self, item: usize) -> T {
        // SAFETY: every item starts with the identity.
        unsafe { self.values[item % MAX_HELD].assume_init() }
    }

    #[inline(always)]
    fn set(&mut self, item: usize, value: T) {
        self.values[item % MAX_HELD].write(value);
    }

    /// Scans the values of the layout's group of threads, and gives their total.
    ///
    /// `across` gives the exclusive scan of a value from each of those threads, and their total. It is left
    /// out for the vectors at which no thread that shuffles with this one `has_item`.
    #[inline(always)]
    pub fn scan_group<const IS_INCLUSIVE: bool>(
        &mut self,
        op: impl Op<T>,
        layout: ThreadLayout,
        has_item: impl Fn(usize) -> bool,
        across: impl Fn(T) -> (T, T),
    ) -> T {
        // A group's vectors lie in this order: the first of each lane, then the second, and so on.
        let mut in_group = op.identity();
        unroll(layout.items / layout.adjacent, |vector| {
            let item = |at| vector * layout.adjacent + at;
            if !has_item(item(0)) {
                return;
            }
            let mut in_vector = op.identity();
            unroll(layout.adjacent, |at| {
                let value = self.get(item(at));
                let next = if at == 0 {
                    value
                } else {
                    op.combine(in_vector, value)
                };
                self.set(item(at), if IS_INCLUSIVE { next } else { in_vector });
                in_vector = next;
            });
            let (earlier_lanes, total) = across(in_vector);
            let before = op.combine(in_group, earlier_lanes);
            unroll(layout.adjacent, |at| {
                let value = op.combine(before, self.get(item(at)));
                // LLVM would put this off until after the wait, and hold all that it needs meanwhile.
                self.set(
                    item(at),
                    words::join(|index| opaque(words::get(&value, index))),
                );
            });
            in_group = op.combine(in_group, total);
        });
        in_group
    }

    /// Takes in the total of all that comes before the group.
    #[inline(always)]
    pub fn put_after(&mut self, op: impl Op<T>, layout: ThreadLayout, before: T) {
        unroll(layout.items, |item| {
            self.set(item, op.combine(before, self.get(item)))
        });
    }
}

impl<T: Pod, S: Share> Sink<T, S> for Running<T, S> {
    #[inline(always)]
    unsafe fn put<const N: usize>(&mut self, run: Run<N>, values: [T; N]) {
        unroll(N, |at| self.set(run.item + at, values[at]));
    }
}

impl<T: Pod, S: Share> Source for Running<T, S> {
    type Share = S;
    type Value = T;
    type Loaded<const N: usize> = ();

    #[inline(always)]
    fn share(&self) -> S {
        self.share
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, _: Run<N>) {}

    #[inline(always)]
    unsafe fn value<const N: usize>(&self, (): &(), run: Run<N>, at: usize) -> T {
        self.get(run.item + at)
    }
}
