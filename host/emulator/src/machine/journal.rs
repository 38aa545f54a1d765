//! What a cluster that runs on trial does to the global memory that its launch may write.
//!
//! Its stores go here instead, and its loads see them. Later the journal is played on the memory and on
//! the history of races, which leaves both as if the cluster had run only then.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::batch::Batch;
use super::check::{Actor, Order, Outlook, Visitors};
use super::path::Path;
use super::step::Machine;
use super::{Context, LaneFault, Stepped, ThreadFault};
use crate::alu::{Row, WARP, lanes};
use crate::memory::{Port, is_same_allocation};
use crate::{AccessKind, FaultKind};

/// A trial whose journal grows past this is given up.
const MOST_BYTES: usize = 8 << 20;
/// The words of eight bytes in a [`Line`].
const WORDS: usize = 8;

#[derive(Default)]
pub struct Journal {
    entries: Vec<Entry>,
    /// For each element of each entry: what was stored, or what memory held.
    values: Vec<Row>,
    /// For each allocation, a range that holds all the stores to it.
    stored: Vec<Range<u64>>,
    /// The stores among the first `indexed` entries, by their lines. Only a load from `stored` needs them.
    lines: FxHashMap<u64, Line>,
    indexed: usize,
    /// The tables that its outlooks keep alive.
    table_bytes: usize,
}

struct Entry {
    batch: Batch,
    /// The place of its first element in `values`.
    start: usize,
    /// If there are checks: lane 0, and what its warp came after.
    maker: Option<(Actor, Outlook)>,
}

/// For each word, the bits that have been stored, as a mask and then their values.
type Line = [[u64; 2]; WORDS];

/// The line, the word in it, and the lowest bit in that.
fn locate(address: u64) -> (u64, usize, u64) {
    (
        address / (8 * WORDS as u64),
        (address / 8) as usize % WORDS,
        address % 8 * 8,
    )
}

/// Ends a trial. It is never reported, since the cluster then runs again with no journal.
#[cold]
pub(super) fn give_up(lane: usize) -> Box<LaneFault> {
    FaultKind::Internal("a trial was given up".into()).in_lane(lane)
}

impl Entry {
    fn values<'j>(&self, all: &'j [Row]) -> &'j [Row] {
        &all[self.start..][..self.batch.width as usize / self.batch.element]
    }

    fn is_store(&self) -> bool {
        self.batch.whole.kind == AccessKind::Write
    }
}

impl Machine<'_, '_, '_> {
    /// Starts the entry of an instruction. Each of its elements follows.
    pub(super) fn note(&mut self, path: &Path, batch: &Batch) -> Stepped<()> {
        let maker = self.checks.as_deref().map(|block| {
            let id = block.order.id(self.warp.first_thread);
            let trace = self.context.checks.traces.id(path);
            (Actor { id, trace }, block.order.outlook(self.warp.index()))
        });
        let journal = self.context.journal.as_deref_mut();
        let journal = (journal.filter(|it| it.bytes() < MOST_BYTES)).ok_or_else(|| give_up(0))?;
        journal.table_bytes += maker.as_ref().map_or(0, |(_, outlook)| outlook.new_bytes());
        journal.entries.push(Entry {
            batch: *batch,
            start: journal.values.len(),
            maker,
        });
        if batch.whole.kind == AccessKind::Write {
            let (start, end) = (batch.whole.address, batch.whole.address + batch.whole.width);
            match (journal.stored.iter_mut()).find(|it| is_same_allocation(it.start, start)) {
                Some(range) => *range = range.start.min(start)..range.end.max(end),
                None => journal.stored.push(start..end),
            }
        }
        Ok(())
    }
}

impl Journal {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.entries[..])
            + size_of_val(&self.values[..])
            + self.lines.len() * size_of::<Line>()
            + self.table_bytes
    }

    #[inline]
    pub fn store(&mut self, values: &Row) {
        self.values.push(*values);
    }

    /// Keeps what memory holds for an element of the latest entry, and lays the earlier stores over that.
    pub fn load(&mut self, index: usize, values: &mut Row) {
        self.values.push(*values);
        let latest = self.entries.len() - 1;
        let whole = self.entries[latest].batch.whole;
        let overlaps =
            |it: &Range<u64>| it.start < whole.address + whole.width && whole.address < it.end;
        if !self.stored.iter().any(overlaps) {
            return;
        }
        self.index_up_to(latest);
        let batch = &self.entries[latest].batch;
        let mask = u64::MAX >> (64 - 8 * batch.element);
        for lane in lanes(batch.lanes) {
            let (line, word, shift) = locate(batch.address(lane) + (index * batch.element) as u64);
            if let Some(line) = self.lines.get(&line) {
                let [is_stored, stored] = line[word].map(|bits| bits >> shift & mask);
                values[lane] = values[lane] & !is_stored | stored;
            }
        }
    }

    fn index_up_to(&mut self, end: usize) {
        let new = &self.entries[std::mem::replace(&mut self.indexed, end)..end];
        for entry @ Entry { batch, .. } in new.iter().filter(|it| it.is_store()) {
            let mask = u64::MAX >> (64 - 8 * batch.element);
            for (index, values) in entry.values(&self.values).iter().enumerate() {
                for lane in lanes(batch.lanes) {
                    let (line, word, shift) =
                        locate(batch.address(lane) + (index * batch.element) as u64);
                    let [is_stored, stored] = &mut self.lines.entry(line).or_default()[word];
                    *is_stored |= mask << shift;
                    *stored = *stored & !(mask << shift) | (values[lane] & mask) << shift;
                }
            }
        }
    }

    /// Whether its memory is still allocated, and holds all that the trial loaded.
    pub fn is_current(&self, port: &mut Port) -> bool {
        let mut now = [0; WARP];
        self.entries.iter().all(|entry @ Entry { batch, .. }| {
            let Ok(span) = batch.span(port) else {
                return false;
            };
            entry.is_store()
                || (entry.values(&self.values).iter().enumerate()).all(|(index, then)| {
                    batch.gather(&span, index, &mut now);
                    now == *then
                })
        })
    }

    /// Makes the stores, and checks every access against those of the clusters before.
    pub(super) fn play(self, context: &mut Context) -> Result<(), Box<ThreadFault>> {
        let mut order = Order::default();
        for entry in self.entries {
            let (values, batch) = (entry.values(&self.values), &entry.batch);
            // If the host has freed the memory this very moment, the stores came just before.
            if entry.is_store()
                && let Ok(span) = batch.span(context.port)
            {
                (values.iter().enumerate())
                    .for_each(|(index, row)| batch.scatter(&span, index, row));
            }
            let Some((first, outlook)) = entry.maker else {
                continue;
            };
            order.take_on(outlook);
            let visitors = Visitors {
                batch,
                visit: context.batch_visit(batch, first, &order),
                order: &order,
                silent: 0,
                repeats: |pair| batch.repeats(values.iter(), pair),
            };
            if let Err(fault) = visitors.check_global(context.checks) {
                let mut at = context.checks.traces.witness_of(first);
                at.thread += fault.lane as u32;
                return Err(fault.kind.at(at, fault.other));
            }
        }
        Ok(())
    }
}
