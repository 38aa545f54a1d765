//! The asynchronous accesses to a block's shared memory, and the bulk stores that nothing has waited for.

use std::collections::{BTreeMap, HashMap};

use super::clock::ThreadId;
use super::timelines::End;
use super::trace::Actor;
use crate::{Access, AccessKind};

/// The least that a copy writes, and that a copy or a product reads.
const WRITE: usize = 4;
const READ: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Flight {
    pub issuer: Actor,
    pub end: End,
    pub writes: bool,
    /// Whether it is a `cp.async`, which PTX counts among the ordinary accesses.
    pub is_generic: bool,
}

/// For each cell, the last write and the reads since. Both are empty until they are needed.
#[derive(Default)]
pub struct Flights {
    writes: Vec<Option<Flight>>,
    reads: Vec<Vec<Flight>>,
}

fn cells<T>(all: &[T], cell: usize, offset: u64, width: u64) -> &[T] {
    let (start, end) = (
        offset as usize / cell,
        ((offset + width) as usize).div_ceil(cell),
    );
    &all[start.min(all.len())..end.min(all.len())]
}

/// Only those that the bytes cover whole.
fn cells_mut<T: Default>(all: &mut Vec<T>, cell: usize, offset: u64, width: u64) -> &mut [T] {
    let (start, count) = (offset as usize / cell, width as usize / cell);
    all.resize_with(all.len().max(start + count), T::default);
    &mut all[start..][..count]
}

impl Flights {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.reads.is_empty()
    }

    /// Those that an access to these bytes must come after.
    pub fn rivals(&self, offset: u64, width: u64, writes: bool) -> impl Iterator<Item = &Flight> {
        let reads = cells(&self.reads, READ, offset, width)
            .iter()
            .filter(move |_| writes);
        (cells(&self.writes, WRITE, offset, width).iter().flatten()).chain(reads.flatten())
    }

    pub fn all(&self) -> impl Iterator<Item = &Flight> {
        (self.writes.iter().flatten()).chain(self.reads.iter().flatten())
    }

    /// Adds one that comes after its rivals.
    pub fn record(&mut self, offset: u64, width: u64, flight: Flight) {
        for reads in cells_mut(&mut self.reads, READ, offset, width) {
            // Work on one timeline ends in order.
            reads.retain(|earlier| !flight.writes && earlier.end.0 != flight.end.0);
            reads.extend((!flight.writes).then_some(flight));
        }
        if flight.writes {
            cells_mut(&mut self.writes, WRITE, offset, width).fill(Some(flight));
        }
    }
}

/// Sixteen bytes of a bulk store or reduction. Of those for one address, the stores sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Store {
    pub address: u64,
    pub is_reduction: bool,
}

/// Each has a number too, since reductions may overlap.
type Key = (Store, u64);

/// Those to global memory that nothing has waited for. A wait for only their reads leaves them here.
#[derive(Default)]
pub struct Stores {
    issuers: BTreeMap<Key, Actor>,
    /// Each thread's levels and keys, oldest first.
    by_thread: HashMap<ThreadId, Vec<(u64, Key)>>,
    count: u64,
}

impl Stores {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.issuers.is_empty()
    }

    pub fn add(&mut self, store: Store, issuer: Actor, level: u64) {
        self.count += 1;
        self.issuers.insert((store, self.count), issuer);
        (self.by_thread.entry(issuer.id).or_default()).push((level, (store, self.count)));
    }

    #[inline]
    pub fn rival(&self, access: Access) -> Option<Actor> {
        if self.issuers.is_empty() {
            return None;
        }
        (access.address / 16 * 16..access.address + access.width)
            .step_by(16)
            .find_map(|address| {
                let (&(store, _), &issuer) = self
                    .issuers
                    .range(
                        (
                            Store {
                                address,
                                is_reduction: false,
                            },
                            0,
                        )..,
                    )
                    .next()?;
                let are_atomic = store.is_reduction && access.kind == AccessKind::Atomic;
                (store.address == address && !are_atomic).then_some(issuer)
            })
    }

    /// Takes out a thread's up to this level.
    pub fn finish(&mut self, thread: ThreadId, level: u64) -> Vec<(Store, Actor)> {
        let Some(own) = self.by_thread.get_mut(&thread) else {
            return Vec::new();
        };
        let done = own.drain(..own.partition_point(|entry| entry.0 <= level));
        done.filter_map(|(_, key)| Some((key.0, self.issuers.remove(&key)?)))
            .collect()
    }
}
