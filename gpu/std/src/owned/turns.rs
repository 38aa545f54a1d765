//! The layout in which threads take elements, of a buffer or of a row.
//!
//! A *turn* is the plan's `slots` elements, and the threads take turns in rotation. The turns of a
//! group of threads interleave, so that their accesses coalesce: a packet at a time if the layout is
//! wide, and otherwise an element at a time. So a turn's offsets are constants.

use warpsmith_abi::Plan;

use super::run::Batch;

#[derive(Clone, Copy, Debug)]
pub struct Turns {
    pub len: usize,
    pub plan: Plan,
    /// A packet's elements are adjacent, and every buffer is aligned.
    pub is_wide: bool,
    /// The turns that interleave: a power of two.
    pub group: usize,
}

impl Turns {
    #[inline(always)]
    pub fn adjacent(self) -> usize {
        if self.is_wide { self.plan.lanes } else { 1 }
    }

    /// A turn's elements. The first grows with the turn's number.
    #[inline(always)]
    pub fn batch(self, turn: usize) -> Batch {
        let (slots, adjacent) = (self.plan.slots, self.adjacent());
        let first = if adjacent == slots {
            turn * slots
        } else {
            (turn & !(self.group - 1)) * slots + (turn & (self.group - 1)) * adjacent
        };
        Batch {
            first,
            slots,
            adjacent,
            stride: self.group * adjacent,
            is_wide: self.is_wide,
            len: self.len,
            is_held: false,
        }
    }

    /// The indices of this turn, and of every `step`th after it.
    #[inline(always)]
    pub fn cursor(self, turn: usize, step: Option<usize>) -> Cursor {
        Cursor {
            turns: self,
            turn,
            step,
            index: self.batch(turn).first,
            slot: 0,
        }
    }
}

/// A thread's indices, one at a time.
#[derive(Debug)]
pub struct Cursor {
    turns: Turns,
    turn: usize,
    step: Option<usize>,
    index: usize,
    slot: u32,
}

impl Cursor {
    /// The slot of the index that it gave last, if that was in the thread's first turn.
    #[inline(always)]
    pub fn held_slot(&self) -> Option<usize> {
        (self.step.is_none_or(|step| self.turn < step)).then(|| self.slot as usize - 1)
    }
}

impl Iterator for Cursor {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let Turns {
            len,
            plan: Plan { lanes, slots, .. },
            is_wide,
            group,
        } = self.turns;
        // Interleaved turns overlap in range, so after one that runs out another may still fit.
        if self.slot as usize == slots || self.index >= len {
            let next = self.turns.cursor(self.turn + self.step?, self.step);
            if next.index >= len {
                return None;
            }
            *self = next;
        }
        let index = self.index;
        self.slot += 1;
        self.index += match is_wide {
            false => group,
            true if lanes < slots && self.slot as usize & (lanes - 1) == 0 => {
                (group - 1) * lanes + 1
            }
            true => 1,
        };
        Some(index)
    }
}
