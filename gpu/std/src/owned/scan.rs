//! A scan over a whole buffer, in one pass.
//!
//! Each block holds one run of the buffer in registers. It scans that, learns from the blocks before
//! it what they came to, and writes its results.

use core::mem::MaybeUninit;

use bytemuck::Pod;
use warpsmith_abi::{MAX_HELD, most};

use super::chain::Source;
use super::keep::Held;
use super::look_back::Totals;
use super::sink::Sink;
use crate::hint::opaque;
use crate::layout::run::{Batch, Run, drive, with_vector_width};
use crate::op::Op;
use crate::{Grid, Out};
use crate::{block, model, unroll, warp, words};

/// An output for [`ScanChain`](crate::ScanChain)'s running totals, as long as the kernel's other buffers.
///
/// The same launch always combines in the same order, on any device, and so gives the same bits.
#[doc(alias = "prefix sum", alias = "cumsum", alias = "DeviceScan")]
#[derive(Debug)]
#[must_use = "the output keeps its old values unless a chain is scanned into it"]
pub struct Scan<'launch, T> {
    out: Out<'launch, T>,
    workspace: *mut u8,
}

impl<'launch, T: Pod> Scan<'launch, T> {
    /// # Safety
    ///
    /// A zeroed workspace for this grid must be lent to this parameter alone.
    #[inline(always)]
    pub(crate) unsafe fn new(out: Out<'launch, T>, workspace: *mut u8) -> Self {
        Self { out, workspace }
    }

    #[inline(always)]
    pub(crate) fn fill<C: Source<Share = Grid, Value = T>, const IS_INCLUSIVE: bool>(
        mut self,
        chain: C,
        op: impl Op<T>,
    ) {
        if model::is_on() {
            warpsmith_abi::model::everyone(self.out.memory.first.cast());
            // SAFETY: both are consumed.
            return unsafe { drive(&chain, &mut self.out) };
        }
        let grid = chain.share();
        let batch = grid.first_batch().held();
        let mut values = Running(grid, Held([MaybeUninit::new(op.identity()); MAX_HELD]));
        // SAFETY: the batch is this thread's, and the chain is consumed.
        unsafe { pass(batch, &chain, &mut values.1) };

        // A warp's vectors lie in this order: the first of each lane, then the second, and so on.
        let mut in_warp = op.identity();
        unroll(batch.layout.items / batch.layout.adjacent, |vector| {
            let item = |at| vector * batch.layout.adjacent + at;
            let mut in_vector = op.identity();
            unroll(batch.layout.adjacent, |at| {
                let value = values.get(item(at));
                let next = if at == 0 {
                    value
                } else {
                    op.combine(in_vector, value)
                };
                values.set(item(at), if IS_INCLUSIVE { next } else { in_vector });
                in_vector = next;
            });
            let (earlier_lanes, total) = warp::scan(op, in_vector);
            let before = op.combine(in_warp, earlier_lanes);
            unroll(batch.layout.adjacent, |at| {
                let value = op.combine(before, values.get(item(at)));
                // LLVM would put this off until after the wait, and hold all that it needs meanwhile.
                values.set(
                    item(at),
                    words::join(|index| opaque(words::get(&value, index))),
                );
            });
            in_warp = op.combine(in_warp, total);
        });

        let before = block::among_warps(op, in_warp, |total| {
            let (earlier_warps, total) = warp::scan(op, total);
            // SAFETY: the workspace is this scan's.
            let earlier_blocks = unsafe { Totals::new(self.workspace) }.exchange(op, total);
            op.combine(earlier_blocks, earlier_warps)
        });
        unroll(batch.layout.items, |item| {
            values.set(item, op.combine(before, values.get(item)))
        });
        // SAFETY: the batch is this thread's, and the output is consumed.
        unsafe { pass(batch, &values, &mut self.out) };
    }
}

/// # Safety
///
/// The batch must be this thread's, and neither the chain nor the sink may have been used.
#[inline(always)]
unsafe fn pass<C: Source, K: Sink<C::Value, Grid>>(batch: Batch, chain: &C, sink: &mut K) {
    // SAFETY: the plan's vector width is the most of any buffer's, and a run of one cannot straddle the end.
    unsafe {
        if batch.is_whole() {
            with_vector_width!(most(C::VECTOR_WIDTH, K::VECTOR_WIDTH), |N| batch
                .whole::<C, Grid, N>(chain, sink));
        } else {
            batch.ragged::<C, Grid, 1>(chain, sink);
        }
    }
}

/// A value in every item.
struct Running<T: Copy>(Grid, Held<T>);

impl<T: Copy> Running<T> {
    #[inline(always)]
    fn get(&self, item: usize) -> T {
        // SAFETY: every item starts with the identity.
        unsafe { self.1.0[item % MAX_HELD].assume_init() }
    }

    #[inline(always)]
    fn set(&mut self, item: usize, value: T) {
        self.1.0[item % MAX_HELD].write(value);
    }
}

impl<T: Copy> Source for Running<T> {
    type Share = Grid;
    type Value = T;
    type Loaded<const N: usize> = ();

    #[inline(always)]
    fn share(&self) -> Grid {
        self.0
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, _: Run<N>) {}

    #[inline(always)]
    unsafe fn value<const N: usize>(&self, (): &(), run: Run<N>, at: usize) -> T {
        self.get(run.held.unwrap_or(0) + at)
    }
}
