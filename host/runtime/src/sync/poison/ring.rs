//! How the queued replays of one graph keep their panics apart, at no cost to the host for each kernel.
//!
//! A graph's launches keep their slots, so no node changes between replays. The records lie in a ring,
//! with a row for each replay that is not yet resolved. The graph's first kernel points the slots at the
//! next row, and the host counts along. Replays of one graph never overlap, so they finish in order.
//!
//! A row's first word is its *summary*, which any panic sets. It is all that the host reads of a replay
//! that went well.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::fence;

use super::slots::{RingMemory, Run, SMALLEST_LOT};

/// The slots and records of one graph.
pub struct Ring {
    memory: Arc<RingMemory>,
    /// How many launches have slots.
    pub launches: usize,
    pub rows: usize,
}

/// The records of one replay. The ring's memory goes to no other graph while this lasts.
pub struct Row {
    memory: Arc<RingMemory>,
    /// The place of the record that holds the summary. Those of the launches follow it.
    summary: usize,
}

impl Ring {
    /// How many records so many rows take. There are few such sizes, so that graphs reuse each other's:
    /// powers of two for small rings, and eight sizes to each doubling for large ones.
    pub(super) fn len_for(launches: usize, rows: usize) -> usize {
        let needed = (launches + 1) * rows;
        match needed.next_power_of_two() {
            small @ ..=SMALLEST_LOT => small,
            large => needed.next_multiple_of(large / 16),
        }
    }

    pub(super) fn new(memory: Arc<RingMemory>, launches: usize) -> Self {
        Self {
            rows: memory.run.len / (launches + 1),
            memory,
            launches,
        }
    }

    /// The handle of the launch with this number, from 0.
    pub fn handle(&self, launch: usize) -> u64 {
        self.memory.run.slot_address(1 + launch) | 1
    }

    /// The parameters of the kernel that points the slots at the next row.
    pub fn params(&self) -> [u64; 4] {
        let run = &self.memory.run;
        let (launches, rows) = (self.launches as u64, self.rows as u64);
        [run.slot_address(0), run.records_address, launches, rows]
    }

    /// Whether every row may be in use, if each replay takes `per_replay` [`Row`]s of its own.
    pub fn is_full(&self, per_replay: usize) -> bool {
        // The pool has one reference, and this ring another.
        let unresolved = Arc::strong_count(&self.memory) - 2;
        // Whoever dropped a row has finished reading it.
        fence(Acquire);
        unresolved > (self.rows - 1) * per_replay
    }

    /// Whether it is worth asking the device how far it has got, before taking a larger ring.
    pub fn is_large(&self) -> bool {
        self.memory.run.len >= SMALLEST_LOT
    }

    /// The row of the next replay. The ring must not have been [full](Self::is_full) before that replay's first.
    pub fn next_row(&self) -> Row {
        let summary = self.next_row_number() * (self.launches + 1);
        self.memory.run.is_written(summary).store(0, Relaxed);
        Row {
            memory: Arc::clone(&self.memory),
            summary,
        }
    }

    /// Counts a replay that has reached the device.
    pub fn advance(&mut self) {
        (self.memory.next_row).store(self.next_row_number() + 1, Relaxed);
    }

    /// `next_row.ptx` has the same rule.
    fn next_row_number(&self) -> usize {
        let next = self.memory.next_row.load(Relaxed);
        if next < self.rows { next } else { 0 }
    }
}

impl Row {
    /// Whether any launch of the replay has reported a failure so far.
    pub(super) fn has_reports(&self) -> bool {
        self.memory.run.is_written(self.summary).load(Relaxed) != 0
    }

    /// Where the record of the launch with this number lies. No other replay writes it while the row lasts.
    pub(super) fn record(&self, launch: usize) -> (&Run, usize) {
        (&self.memory.run, self.summary + 1 + launch)
    }
}
