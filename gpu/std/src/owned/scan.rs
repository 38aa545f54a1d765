//! A scan over a whole buffer, in one pass.
//!
//! Each block holds one run of the buffer in registers. It scans that, learns from the blocks before
//! it what they came to, and writes its results.

use bytemuck::Pod;
use warpsmith_abi::most;

use super::chain::Source;
use super::look_back::Totals;
use super::running::Running;
use super::sink::Sink;
use crate::layout::run::{Batch, Share, drive, with_vector_width};
use crate::op::Op;
use crate::{Grid, Out};
use crate::{block, model, warp};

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
            // A scan that is cut short needs every thread too, but does not write all of its output.
            let written = (!chain.share().is_cut()).then_some(self.out.memory.first);
            warpsmith_abi::model::everyone(written.unwrap_or_default().cast());
            // SAFETY: both are consumed.
            return unsafe { drive(&chain, &mut self.out) };
        }
        let grid = chain.share();
        let batch = grid.first_batch().held();
        let mut values = Running::new(grid, op);
        // SAFETY: the batch is this thread's, and the chain is consumed.
        unsafe { pass(batch, &chain, &mut values) };

        let in_warp = values.scan_group::<IS_INCLUSIVE>(
            op,
            batch.layout,
            |_| true,
            #[inline(always)]
            |value| warp::scan(op, value),
        );
        let before = block::among_warps(op, in_warp, |total| {
            let (earlier_warps, total) = warp::scan(op, total);
            // SAFETY: the workspace is this scan's.
            let earlier_blocks = unsafe { Totals::new(self.workspace) }.exchange(op, total);
            op.combine(earlier_blocks, earlier_warps)
        });
        values.put_after(op, batch.layout, before);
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
