//! Elements shared out among a whole grid.

use warpsmith_abi::{Form, Plan, WARP, WIDE_ACCESS, Work, reflect};

use super::chain::Source;
use super::run::{Batch, Run, Share};
use super::sink::Sink;
use super::sweep::{Policy, Sweep};
use super::turns::{Cursor, Turns};
use crate::model::{self, Level};
use crate::thread;

/// The elements of [`In`](super::In), [`Out`](super::Out) and [`InOut`](super::InOut) parameters are
/// shared out among all threads of the grid.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    turns: Turns,
    pub(crate) form: Form,
}

impl Grid {
    /// A share that no buffer has narrowed yet.
    #[inline(always)]
    pub(crate) fn new(plan: Plan, form: Form) -> Self {
        // A kernel that takes many packets at a time is too long to hold both layouts.
        let may_be_wide = form.is_flat() || matches!(plan.work, Work::Elements | Work::Frames);
        let is_wide = may_be_wide && !reflect::has_plain_loop();
        Self {
            turns: Turns {
                len: usize::MAX,
                plan,
                is_wide,
                group: WARP,
            },
            form,
        }
    }

    /// Takes in one more buffer. The runtime refuses unequal lengths, but another host may not.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, address: usize, len: usize) {
        if self.form.is_flat() {
            self.turns.len = len;
        } else {
            self.turns.len = self.turns.len.min(len);
            self.turns.is_wide &= address.is_multiple_of(WIDE_ACCESS);
        }
    }

    #[inline(always)]
    pub(crate) fn sweep(self) -> Option<Sweep> {
        let Turns { len, plan, .. } = self.turns;
        let is_in_order = match plan.work {
            Work::Elements => self.form == Form::Bulk && self.turns.is_wide,
            work => matches!(work, Work::Scan),
        };
        Sweep::new(plan, len, thread::block_dim_x() as usize * plan.slots).filter(|_| is_in_order)
    }

    /// Where each thread has just one run of adjacent elements, in the threads' order: its length.
    #[inline(always)]
    #[cfg(target_os = "cuda")]
    pub(crate) fn only_run(self) -> Option<usize> {
        let slots = self.turns.plan.slots;
        (self.step().is_none() && self.turns.adjacent() == slots).then_some(slots)
    }

    #[inline(always)]
    pub(super) fn first_batch(self) -> Batch {
        self.turns.batch(self.first_turn())
    }

    #[inline(always)]
    fn first_turn(self) -> usize {
        if self.form.is_flat() {
            thread::block_idx_x() as usize * thread::block_dim_x() as usize
                + thread::thread_idx_x() as usize
        } else {
            thread::grid_rank() as usize
        }
    }

    /// The distance between this thread's turns, if it may have several.
    #[inline(always)]
    fn step(self) -> Option<usize> {
        let is_covered = self.form.is_flat() && !matches!(self.turns.plan.work, Work::Strided);
        (!is_covered).then(|| thread::grid_size() as usize)
    }

    /// Processes this thread's turns that lie wholly in bounds, and returns the number of the next.
    ///
    /// # Safety
    ///
    /// As for [`Share::drive`], and `is_wide` must be the layout's.
    #[inline(always)]
    unsafe fn whole_turns<C: Source, const N: usize>(
        self,
        is_wide: bool,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) -> Option<usize> {
        let (turns, mut turn) = (
            Turns {
                is_wide,
                ..self.turns
            },
            self.first_turn(),
        );
        while turns.batch(turn).is_whole() {
            // SAFETY: the turn is this thread's, and in bounds.
            unsafe { turns.batch(turn).whole::<C, Self, N>(chain, sink) };
            turn += self.step()?;
        }
        Some(turn)
    }
}

// SAFETY: each index is in one slot of one turn, and `narrow` has seen every buffer.
unsafe impl Share for Grid {
    const LEVEL: Level = Level::Elements;
    type Cursor = Cursor;

    #[inline(always)]
    fn len(self) -> usize {
        if model::is_on() {
            return warpsmith_abi::model::length();
        }
        self.turns.len
    }

    #[inline(always)]
    fn policy(self) -> Option<Policy> {
        self.sweep()?.policy()
    }

    #[inline(always)]
    fn cursor(self, chain: &impl Source) -> Cursor {
        reflect::mark_plain_loop();
        // The loop has one load in flight, so the warp first asks for all that it will read.
        let ahead = self.first_turn() * self.turns.plan.slots;
        if !model::is_on() && ahead < self.len() {
            chain.prefetch(ahead);
        }
        self.turns.cursor(self.first_turn(), self.step())
    }

    #[inline(always)]
    unsafe fn drive<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        // Each branch has a loop of its own, in which the layout is a constant.
        // SAFETY: passed on from the caller.
        let rest = unsafe {
            if self.turns.is_wide {
                self.whole_turns::<C, N>(true, chain, sink)
            } else {
                self.whole_turns::<C, N>(false, chain, sink)
            }
        };
        let Some(rest) = rest else { return };
        for index in self.turns.cursor(rest, self.step()) {
            // SAFETY: the cursor goes on from the first turn that was not processed.
            unsafe { Run::single(index).pass(chain, sink) };
        }
    }
}
