//! A ragged row's elements, shared out among the threads of its team.

use core::ops::Range;

use warpsmith_abi::SEGMENT_ITEMS;

use super::chunks::{Chunks, Cursor};
use super::run::Share;
use super::teams::OfTeam;
use crate::model::Level;
use crate::owned::chain::Source;
use crate::owned::sink::Sink;
use crate::{Row, thread};

/// The elements of one row of an [`InRagged`](crate::InRagged) are shared out among the threads of one team.
#[doc(alias = "segmented")]
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    row: Row,
    start: usize,
}

impl Segment {
    /// For the team of `row`, which may have any length. A segment starts anywhere, so its accesses are narrow.
    #[inline(always)]
    pub(crate) fn new(mut row: Row, range: Range<usize>) -> Self {
        let mut plan = row.chunks.plan;
        (plan.items_per_thread, plan.vector_width) = (SEGMENT_ITEMS, 1);
        row.chunks = Chunks {
            len: range.end - range.start,
            uncut_len: None,
            plan,
            is_wide: false,
            ..row.chunks
        };
        row.is_aligned = false;
        let start = range.start;
        Self { row, start }
    }

    /// Where it lies among the elements of all rows.
    #[inline(always)]
    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.start + self.len()
    }
}

impl OfTeam for Segment {
    #[inline(always)]
    fn row(self) -> Row {
        self.row
    }
}

// SAFETY: each index is one item of one chunk, in a layout that depends on the team alone.
unsafe impl Share for Segment {
    const LEVEL: Level = Level::Columns;
    const IS_RAGGED: bool = true;
    type Cursor = Cursor;

    #[inline(always)]
    fn len(self) -> usize {
        self.row.len()
    }

    #[inline(always)]
    fn cut(self, len: usize) -> Self {
        let row = self.row.cut(len);
        Self { row, ..self }
    }

    #[inline(always)]
    fn is_cut(self) -> bool {
        self.row.is_cut()
    }

    #[inline(always)]
    fn common(mut self, other: Self) -> Self {
        self.row = self.row.common(other.row);
        self.row.chunks.len = self.len().min(other.len());
        self
    }

    /// No output has this share, so the loop leaves the kernel's other accesses as wide as they were.
    #[inline(always)]
    fn cursor(self, _: &impl Source) -> Cursor {
        let (rank, team) = (thread::thread_idx_x(), thread::block_dim_x());
        self.row.chunks.cursor(rank as usize, Some(team as usize))
    }

    #[inline(always)]
    unsafe fn drive<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        let mut batch = self.row.chunks.batch(thread::thread_idx_x() as usize);
        while batch.first < batch.len {
            // SAFETY: the batch is this thread's, and a run of one cannot straddle the end.
            unsafe { batch.ragged::<C, Self, 1>(chain, sink) };
            batch.first += self.row.held();
        }
    }
}
