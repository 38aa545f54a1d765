//! Rows shared out among teams, and a row's elements among the threads of its team.
//!
//! A *team* is the threads of a block that differ only along x.

use bytemuck::Pod;
use warpsmith_abi::facts::spill_len;
use warpsmith_abi::{Form, Plan, Strides, WARP, Work, reflect};

use super::Stripe;
use super::chunks::{Chunks, Cursor};
use super::run::{Batch, Run, Share};
use super::sweep::Sweep;
use crate::hint::opaque;
use crate::model::Level;
use crate::op::Op;
use crate::owned::chain::Source;
use crate::owned::sink::Sink;
use crate::{team, thread};

/// A matrix's rows are shared out among the grid's teams of threads.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    rows: usize,
    is_cut: bool,
    has_cols: bool,
    pub(crate) row: Row,
}

/// A row's elements are shared out among the threads of one team.
#[doc(alias = "thread_block_tile")]
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub(crate) chunks: Chunks,
    /// The launch is [aligned](Form::is_aligned), and the team holds the whole row.
    pub(crate) is_aligned: bool,
    /// The address of the workspace, in a kernel that [spills](reflect::spills).
    spill: Option<usize>,
}

/// A share whose indices go to the threads of one team. Other crates cannot name it.
pub trait OfTeam: Share {
    /// A row with the same owners.
    fn row(self) -> Row;
}

impl OfTeam for Row {
    #[inline(always)]
    fn row(self) -> Row {
        self
    }
}

impl Rows {
    /// A share that no buffer has narrowed yet.
    #[inline(always)]
    pub(crate) fn new(plan: Plan, form: Form) -> Self {
        let is_aligned = form.is_aligned() && form != Form::Fitted;
        let is_wide = form.is_aligned() && !reflect::has_for_loop();
        let group = if is_aligned && form != Form::Streaming {
            plan.least_team as usize
        } else {
            WARP
        };
        let row = Row {
            chunks: Chunks {
                len: usize::MAX,
                uncut_len: None,
                plan,
                is_wide,
                group,
            },
            is_aligned,
            spill: if !is_aligned && reflect::spills() {
                Some(reflect::spill_address())
            } else {
                None
            },
        };
        Self {
            rows: usize::MAX,
            is_cut: false,
            has_cols: false,
            row,
        }
    }

    /// Whether there is sure to be a team for every row.
    #[inline(always)]
    fn is_covered(self) -> bool {
        self.row.is_aligned && !self.row.chunks.plan.has_total
    }

    /// It has none if its only rows are ragged.
    #[inline(always)]
    pub(crate) fn has_cols(self) -> bool {
        self.has_cols
    }

    #[inline(always)]
    pub(crate) fn sweep(self) -> Option<Sweep> {
        let (cols, plan) = (self.row.chunks.len, self.row.chunks.plan);
        if !(self.is_covered() && matches!(plan.work, Work::Rows) && plan.strides == 0) {
            return None;
        }
        let len = self.rows * cols;
        Sweep::new(plan, len, thread::block_dim_y() as usize * cols)
    }

    /// Takes in a buffer that is for this many rows, columns or both. The runtime refuses unequal
    /// ones. Under another host the fewest rows count, and unequal columns leave none.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, rows: Option<usize>, cols: Option<usize>) {
        let least = |known: usize, given| {
            if self.row.is_aligned {
                given
            } else {
                known.min(given)
            }
        };
        if let Some(rows) = rows {
            self.rows = least(self.rows, rows);
        }
        if let Some(cols) = cols {
            if !self.row.is_aligned && self.has_cols && cols != self.row.chunks.len {
                self.rows = 0;
            }
            (self.row.chunks.len, self.has_cols) = (least(self.row.chunks.len, cols), true);
        }
    }
}

// SAFETY: each team has its own remainder of the rows, and one leader.
unsafe impl Share for Rows {
    const LEVEL: Level = Level::Rows;
    type Cursor = Stripe;

    #[inline(always)]
    fn len(self) -> usize {
        self.rows
    }

    #[inline(always)]
    fn cut(mut self, len: usize) -> Self {
        (self.rows, self.is_cut) = (len.min(self.rows), true);
        self
    }

    #[inline(always)]
    fn is_cut(self) -> bool {
        self.is_cut
    }

    #[inline(always)]
    fn is_leader() -> bool {
        thread::is_leader()
    }

    #[inline(always)]
    fn cursor(self, _: &impl Source) -> Stripe {
        let teams = thread::block_dim_y() as usize;
        Stripe::new(
            self.rows,
            thread::block_number() as usize * teams + thread::thread_idx_y() as usize,
            (!self.is_covered()).then(|| thread::block_count() as usize * teams),
        )
    }

    #[inline(always)]
    unsafe fn drive<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        for row in self.cursor(chain) {
            // SAFETY: the row is this team's.
            unsafe { Run::single(row).pass(chain, sink) };
        }
    }
}

impl Row {
    /// [`Share::drive`], for only the elements that the thread can hold.
    #[inline(always)]
    pub(crate) unsafe fn drive_held<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.pass::<C, Self, N>(
                self.chunks.batch(thread::thread_idx_x() as usize).held(),
                chain,
                sink,
            )
        }
    }

    /// [`Share::drive`], for one of this thread's batches.
    #[inline(always)]
    pub(crate) unsafe fn pass<C: Source, S, const N: usize>(
        self,
        batch: Batch,
        chain: &C,
        sink: &mut impl Sink<C::Value, S>,
    ) {
        // SAFETY: a wide row is whole vectors unless it is cut, and a run of one cannot straddle anything.
        unsafe {
            if !self.chunks.is_wide {
                batch.ragged::<C, S, 1>(chain, sink);
            } else if self.is_cut() {
                batch.straddling::<C, S, N>(chain, sink);
            } else {
                batch.ragged::<C, S, N>(chain, sink);
            }
        }
    }

    /// Combines a value from each thread of the team.
    #[inline(always)]
    pub(crate) fn reduce<T: Pod>(self, op: impl Op<T>, value: T) -> T {
        team::reduce_in(op, value, self.chunks.group as u32)
    }

    /// Whether the team may be less than a warp.
    #[inline(always)]
    fn may_be_part_of_warp(self) -> bool {
        self.chunks.group < WARP
    }

    /// The threads of the team that are in this warp.
    #[inline(always)]
    pub(crate) fn lanes(self) -> usize {
        match self.may_be_part_of_warp() {
            true => WARP.min(thread::block_dim_x() as usize),
            false => WARP,
        }
    }

    /// The elements of the row that the team's registers hold, which are its first.
    #[inline(always)]
    pub(crate) fn held(self) -> usize {
        thread::block_dim_x() as usize * self.chunks.plan.items_per_thread
    }

    /// The workspace and [how many values each `keep` has there](spill_len), if this row needs one.
    #[inline(always)]
    pub(crate) fn spill(self) -> Option<(usize, usize)> {
        let address = self.spill.filter(|_| reflect::spills())?;
        let team = thread::block_dim_x() as usize;
        // Every team's room has one size, however each cuts its row.
        let cols = self.chunks.uncut_len.unwrap_or(self.len());
        let len = spill_len(cols, team, self.chunks.plan.items_per_thread);
        (len != 0).then_some((address, len))
    }

    /// [`Share::drive`], for only the elements that the thread cannot hold.
    #[inline(always)]
    pub(crate) unsafe fn drive_rest<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        // Only a very long row has more chunks. Taking them in parts keeps the code short.
        let Plan {
            vector_width,
            items_per_thread,
            ..
        } = self.chunks.plan;
        let (team, size) = (
            thread::block_dim_x() as usize,
            items_per_thread.min(2 * vector_width),
        );
        if self.is_aligned || self.len() <= self.held() {
            return;
        }
        let (mut chunk, mut item) = (opaque(thread::thread_idx_x()) as usize + team, 0);
        loop {
            let part = self.chunks.batch(chunk).part(item, size);
            if part.first >= self.len() {
                return;
            }
            // SAFETY: the parts go on from the held chunk.
            unsafe { self.pass::<C, Self, N>(part, chain, sink) };
            item = (item + size) & (items_per_thread - 1);
            chunk += if item == 0 { team } else { 0 };
        }
    }
}

// SAFETY: each column is one item of one chunk, and `narrow` has seen every buffer.
unsafe impl Share for Row {
    const LEVEL: Level = Level::Columns;
    type Cursor = Cursor;

    #[inline(always)]
    fn len(self) -> usize {
        self.chunks.len
    }

    #[inline(always)]
    fn cut(self, len: usize) -> Self {
        let chunks = self.chunks.cut(len);
        Self { chunks, ..self }
    }

    #[inline(always)]
    fn is_cut(self) -> bool {
        self.chunks.uncut_len.is_some()
    }

    /// A row is one run.
    #[inline(always)]
    fn offset(strides: &Strides, index: usize, is_vector: bool) -> usize {
        match is_vector {
            true => index,
            // LLVM would work out each item's offset before the first row, and run out of registers.
            false => index.wrapping_mul(opaque(strides.step as u64) as usize),
        }
    }

    #[inline(always)]
    fn is_dense(strides: &Strides) -> bool {
        strides.step == 1
    }

    #[inline(always)]
    fn cursor(self, _: &impl Source) -> Cursor {
        reflect::mark_for_loop();
        self.chunks.cursor(
            thread::thread_idx_x() as usize,
            Some(thread::block_dim_x() as usize),
        )
    }

    #[inline(always)]
    fn next(cursor: &mut Cursor) -> Option<Run<1>> {
        let mut run = Run::single(cursor.next()?);
        if let Some(item) = cursor.held_item() {
            (run.item, run.is_held) = (item, true);
        }
        Some(run)
    }

    #[inline(always)]
    unsafe fn drive<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.drive_held::<C, N>(chain, sink);
            self.drive_rest::<C, N>(chain, sink);
        }
    }
}
