//! A reduction over a whole launch.
//!
//! Each block leaves its result in the workspace. Whichever finishes last combines them all, in an
//! order that does not depend on which block that is.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::AcqRel;

use bytemuck::Pod;
use warpsmith_abi::{WIDE_ACCESS, most};

use super::sink::Sink;
use crate::cooperative::{Atomic, Place};
use crate::layout::run::{Run, Share};
use crate::model::{self, Group};
use crate::op::Op;
use crate::unroll::{unroll, unrolled};
use crate::{block, thread};

/// The result of a reduction over the whole launch. The host passes a buffer of one element.
///
/// The same launch always combines in the same order, on any device, and so gives the same bits.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn squared_error(a: In<f32>, b: In<f32>, errors: Out<f32>, total: Total<f32>) {
///     let squares = a.zip(b).map(|(a, b)| (a - b) * (a - b));
///     squares.map(|x| (x, x)).store((errors, total.by(Sum)));
/// }
/// ```
#[doc(alias = "reduction", alias = "DeviceReduce")]
#[derive(Debug)]
#[must_use = "a total keeps its old value unless something is reduced into it"]
pub struct Total<'launch, T> {
    /// None under a host that passed an empty buffer.
    result: Option<*mut T>,
    workspace: *mut u8,
    borrow: PhantomData<&'launch mut T>,
}

impl<'launch, T: Pod> Total<'launch, T> {
    /// # Safety
    ///
    /// The buffer and a zeroed workspace for this grid must be lent to this parameter alone.
    #[inline(always)]
    pub(crate) unsafe fn new(pointer: *mut T, len: usize, workspace: *mut u8) -> Self {
        Self {
            result: (len > 0).then_some(pointer),
            workspace,
            borrow: PhantomData,
        }
    }

    /// An output for [`Chain::store`](crate::Chain::store) that combines all its values.
    #[inline(always)]
    pub fn by<O: Op<T>>(self, op: O) -> Reduction<'launch, T, O> {
        Reduction {
            total: self,
            op,
            value: op.identity(),
        }
    }

    /// Combines one value from each thread. Every thread must make this call.
    ///
    /// All threads of a team hold a row's result, so the builder refuses a sum of such values. To count
    /// each row once, use [`Chain::reduce`](crate::Chain::reduce).
    #[inline(always)]
    pub fn reduce(self, op: impl Op<T>, value: T) {
        const TOGETHER: usize = 8;
        if model::is_on() {
            model::combine(Group::Block, op, value);
            return warpsmith_abi::model::everyone(self.result.unwrap_or_default().cast());
        }
        let (rank, threads) = (thread::block_rank() as usize, thread::block_size() as usize);
        let blocks = thread::block_count() as usize;
        let counter = Place::global(self.workspace);
        let results = counter.add::<u8>(const { most(align_of::<T>(), WIDE_ACCESS) });

        let value = block::reduce(op, value);
        // SAFETY: the workspace holds the counter, and a `T` for each block.
        let is_last = rank == 0
            && unsafe {
                results
                    .add::<T>(thread::block_number() as usize)
                    .store(value);
                Atomic::<u64>::new(counter).fetch_add(1, AcqRel) + 1 == blocks as u64
            };
        if !block::any(is_last) {
            return;
        }

        let (mut value, mut first) = (op.identity(), rank);
        while first < blocks {
            let loaded: [T; TOGETHER] = unrolled(|at| match first + at * threads {
                // SAFETY: as above.
                block if block < blocks => unsafe { results.add::<T>(block).load() },
                _ => op.identity(),
            });
            unroll(TOGETHER, |at| value = op.combine(value, loaded[at]));
            first += TOGETHER * threads;
        }
        let value = block::reduce(op, value);
        if let (true, Some(result)) = (is_last, self.result) {
            // SAFETY: one thread of the launch is the last, since each counts at most once.
            unsafe { result.write(value) };
        }
    }
}

/// A [`Total`] with its operation. [`Total::by`] makes it.
#[derive(Debug)]
#[must_use = "a total keeps its old value unless something is reduced into it"]
pub struct Reduction<'launch, T, O> {
    total: Total<'launch, T>,
    op: O,
    value: T,
}

impl<T: Pod, O: Op<T>, S: Share> Sink<T, S> for Reduction<'_, T, O> {
    #[inline(always)]
    unsafe fn put<const N: usize>(&mut self, _: Run<N>, values: [T; N]) {
        if S::is_leader() {
            unroll(N, |at| {
                self.value = model::accumulate(self.op, self.value, values[at], S::LEVEL);
            });
        }
    }

    #[inline(always)]
    fn finish(self) {
        self.total.reduce(self.op, self.value);
    }
}
