//! Rows shared out among teams, and a row's elements among the threads of its team.
//!
//! A *team* is the threads of a block that differ only along x.

use bytemuck::Pod;
use warpsmith_abi::facts::spill_len;
use warpsmith_abi::{Form, MIN_TEAM, Plan, WARP, Work, reflect};

use super::chain::Source;
use super::run::{Batch, Run, Share};
use super::sink::Sink;
use super::sweep::Sweep;
use super::turns::{Cursor, Turns};
use crate::hint::opaque;
use crate::model::Level;
use crate::op::Op;
use crate::{team, thread};

/// A matrix's rows are shared out among the grid's teams of threads.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    rows: usize,
    has_cols: bool,
    pub(crate) row: Row,
}

/// A row's elements are shared out among the threads of one team.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    turns: Turns,
    /// As [`Form::is_flat`] says.
    is_flat: bool,
    /// The address of the workspace, in a kernel that [spills](reflect::spills).
    spill: Option<usize>,
}

impl Rows {
    /// A share that no buffer has narrowed yet.
    #[inline(always)]
    pub(crate) fn new(plan: Plan, form: Form) -> Self {
        let is_flat = form.is_flat();
        let is_wide = is_flat && !reflect::has_plain_loop();
        // Even the smallest team's wide accesses cover a whole cache line.
        let group = if form == Form::Flat {
            MIN_TEAM as usize
        } else {
            WARP
        };
        let row = Row {
            turns: Turns {
                len: usize::MAX,
                plan,
                is_wide,
                group,
            },
            is_flat,
            spill: if !is_flat && reflect::spills() {
                Some(reflect::spill_address())
            } else {
                None
            },
        };
        Self {
            rows: usize::MAX,
            has_cols: false,
            row,
        }
    }

    #[inline(always)]
    pub(crate) fn sweep(self) -> Option<Sweep> {
        let Turns {
            len: cols, plan, ..
        } = self.row.turns;
        if !(self.row.is_flat && matches!(plan.work, Work::Rows)) {
            return None;
        }
        Sweep::new(
            plan,
            self.rows * cols,
            thread::block_dim_y() as usize * cols,
        )
    }

    /// Takes in a buffer that is for this many rows, columns or both. The runtime refuses unequal
    /// ones. Under another host the fewest rows count, and unequal columns leave none.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, rows: Option<usize>, cols: Option<usize>) {
        let least = |known: usize, given| {
            if self.row.is_flat {
                given
            } else {
                known.min(given)
            }
        };
        if let Some(rows) = rows {
            self.rows = least(self.rows, rows);
        }
        if let Some(cols) = cols {
            if !self.row.is_flat && self.has_cols && cols != self.row.turns.len {
                self.rows = 0;
            }
            (self.row.turns.len, self.has_cols) = (least(self.row.turns.len, cols), true);
        }
    }
}

// SAFETY: each team has its own remainder of the rows, and one leader.
unsafe impl Share for Rows {
    const LEVEL: Level = Level::Rows;
    type Cursor = TeamRows;

    #[inline(always)]
    fn len(self) -> usize {
        self.rows
    }

    #[inline(always)]
    fn is_leader() -> bool {
        thread::is_leader()
    }

    #[inline(always)]
    fn cursor(self, _: &impl Source) -> TeamRows {
        let teams = thread::block_dim_y() as usize;
        TeamRows {
            next: Some(thread::block_number() as usize * teams + thread::thread_idx_y() as usize),
            step: (!self.row.is_flat).then(|| thread::block_count() as usize * teams),
            rows: self.rows,
        }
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

/// This team's rows.
pub struct TeamRows {
    next: Option<usize>,
    /// None if each team has one row at most.
    step: Option<usize>,
    rows: usize,
}

impl Iterator for TeamRows {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let row = self.next.filter(|&row| row < self.rows)?;
        self.next = self.step.map(|step| row.saturating_add(step));
        Some(row)
    }
}

impl Row {
    /// [`Share::drive`], for only the elements that the thread can hold.
    #[inline(always)]
    pub(super) unsafe fn drive_held<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.pass::<C, N>(
                self.turns.batch(thread::thread_idx_x() as usize).held(),
                chain,
                sink,
            )
        }
    }

    #[inline(always)]
    unsafe fn pass<C: Source, const N: usize>(
        self,
        batch: Batch,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        // SAFETY: a wide row is whole packets, and a run of one cannot straddle anything.
        unsafe {
            if self.turns.is_wide {
                batch.ragged::<C, Self, N>(chain, sink);
            } else {
                batch.ragged::<C, Self, 1>(chain, sink);
            }
        }
    }

    /// Combines a value from each thread of the team.
    #[inline(always)]
    pub(super) fn reduce<T: Pod>(self, op: impl Op<T>, value: T) -> T {
        team::reduce_in(op, value, self.turns.group < WARP)
    }

    /// The elements of the row that the team's registers hold, which are its first.
    #[inline(always)]
    pub(super) fn held(self) -> usize {
        thread::block_dim_x() as usize * self.turns.plan.slots
    }

    /// The workspace and [how many values each `keep` has there](spill_len), if this row needs one.
    #[inline(always)]
    pub(super) fn spill(self) -> Option<(usize, usize)> {
        let address = self.spill.filter(|_| reflect::spills())?;
        let team = thread::block_dim_x() as usize;
        let len = spill_len(self.len(), team, self.turns.plan.slots);
        (len != 0).then_some((address, len))
    }

    /// [`Share::drive`], for only the elements that the thread cannot hold.
    #[inline(always)]
    pub(super) unsafe fn drive_rest<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        // Only a very long row has more turns. Taking them in parts keeps the code short.
        let Plan { lanes, slots, .. } = self.turns.plan;
        let (team, size) = (thread::block_dim_x() as usize, slots.min(2 * lanes));
        if self.is_flat || self.len() <= self.held() {
            return;
        }
        let (mut turn, mut slot) = (opaque(thread::thread_idx_x()) as usize + team, 0);
        loop {
            let part = self.turns.batch(turn).part(slot, size);
            if part.first >= self.len() {
                return;
            }
            // SAFETY: the parts go on from the held turn.
            unsafe { self.pass::<C, N>(part, chain, sink) };
            slot = (slot + size) & (slots - 1);
            turn += if slot == 0 { team } else { 0 };
        }
    }
}

// SAFETY: each column is in one slot of one turn, and `narrow` has seen every buffer.
unsafe impl Share for Row {
    const LEVEL: Level = Level::Columns;
    type Cursor = Cursor;

    #[inline(always)]
    fn len(self) -> usize {
        self.turns.len
    }

    #[inline(always)]
    fn cursor(self, _: &impl Source) -> Cursor {
        reflect::mark_plain_loop();
        self.turns.cursor(
            thread::thread_idx_x() as usize,
            Some(thread::block_dim_x() as usize),
        )
    }

    #[inline(always)]
    fn next(cursor: &mut Cursor) -> Option<Run<1>> {
        let mut run = Run::single(cursor.next()?);
        run.held = cursor.held_slot();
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
