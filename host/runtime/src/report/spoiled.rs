//! Which bytes hold no result, because of which panic.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::panic::{Cause, gravest};
use crate::allocation::Allocation;
use crate::operand::{Effect, Operand, overlap};

/// An operation's use of part of an allocation.
pub struct Touch {
    /// It names the allocation without keeping its memory.
    allocation: Weak<Allocation>,
    addresses: Range<u64>,
    effect: Effect,
}

impl Touch {
    /// An empty range is no touch.
    pub fn new(operand: Operand<'_>) -> Option<Self> {
        let allocation = operand.owner.downcast_ref::<Arc<Allocation>>()?;
        (operand.bytes > 0).then(|| Self {
            allocation: Arc::downgrade(allocation),
            addresses: operand.addresses(),
            effect: operand.effect,
        })
    }

    fn key(&self) -> usize {
        self.allocation.as_ptr().addr()
    }
}

struct Stains {
    /// Holding it keeps the key from being used again.
    allocation: Weak<Allocation>,
    /// No two overlap.
    ranges: Vec<(Range<u64>, Arc<Cause>)>,
}

#[derive(Default)]
pub struct Spoiled(HashMap<usize, Stains>);

impl Spoiled {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A panic that spoiled something which these read.
    pub fn cause(&self, touches: &[Touch]) -> Option<Arc<Cause>> {
        if self.is_empty() {
            return None;
        }
        let reads = touches
            .iter()
            .filter(|touch| touch.effect != Effect::Overwrites);
        gravest(reads.flat_map(|touch| {
            let ranges = self
                .0
                .get(&touch.key())
                .into_iter()
                .flat_map(|stains| &stains.ranges);
            ranges
                .filter(|(range, cause)| overlap(range, &touch.addresses) && cause.still_spoils())
                .map(|(_, cause)| cause)
        }))
    }

    /// Marks what these write as spoiled by `cause`, or with none as sound.
    pub fn write(&mut self, touches: &[Touch], cause: Option<&Arc<Cause>>) {
        if cause.is_none() && self.is_empty() {
            return;
        }
        for touch in touches.iter().filter(|touch| touch.effect != Effect::Reads) {
            let Range { start, end } = touch.addresses;
            let old = self
                .0
                .remove(&touch.key())
                .into_iter()
                .flat_map(|stains| stains.ranges);
            let rest = old.flat_map(|(range, cause)| {
                [
                    range.start..range.end.min(start),
                    range.start.max(end)..range.end,
                ]
                .map(|part| (part, Arc::clone(&cause)))
            });
            let ranges: Vec<_> = rest
                .chain(cause.map(|cause| (start..end, Arc::clone(cause))))
                .filter(|(range, _)| !range.is_empty())
                .collect();
            if !ranges.is_empty() {
                let allocation = touch.allocation.clone();
                self.0.insert(touch.key(), Stains { allocation, ranges });
            }
        }
    }

    /// Forgets what no longer spoils, and the allocations that are gone, unless work that is still
    /// to be judged uses them.
    pub fn tidy<'a>(&mut self, pending: impl Iterator<Item = &'a Touch> + Clone) {
        self.0.retain(|key, stains| {
            stains.ranges.retain(|(_, cause)| cause.still_spoils());
            let is_used = || pending.clone().any(|touch| touch.key() == *key);
            !stains.ranges.is_empty() && (stains.allocation.strong_count() > 0 || is_used())
        });
    }
}
