//! Which bytes hold no result, because of which panic.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Weak};

use rangemap::RangeMap;

use super::panic::{Cause, Moment, SpoiledMemory};
use crate::Error;
use crate::allocation::Allocation;
use crate::operand::{Effect, Operand};

/// A sweep looks at every stain, so there is one call of [`Spoiled::tidy`] for this many of them.
const STAINS_PER_TIDY: usize = 8;

/// An operation's use of part of an allocation.
pub struct Touch {
    /// It names the allocation without keeping its memory.
    allocation: Weak<Allocation>,
    memory: SpoiledMemory,
    effect: Effect,
    /// Nothing can overwrite a kernel's static or accept it, so it is spoiled only for work that is
    /// submitted before the cause is reported.
    is_static: bool,
}

impl Touch {
    /// An empty range is no touch.
    pub fn new(operand: Operand<'_>) -> Option<Self> {
        let allocation = operand.owner.downcast_ref::<Arc<Allocation>>()?;
        (operand.bytes > 0).then(|| Self {
            allocation: Arc::downgrade(allocation),
            memory: SpoiledMemory::of(&operand),
            effect: operand.effect,
            is_static: allocation.is_static(),
        })
    }

    /// The memory, unless it is only read or is a static's.
    pub fn written(&self) -> Option<&SpoiledMemory> {
        (self.effect != Effect::Reads && !self.is_static).then_some(&self.memory)
    }

    fn key(&self) -> usize {
        self.allocation.as_ptr().addr()
    }
}

/// Why the memory that one operation wrote is spoiled.
#[derive(Clone)]
pub struct Stain {
    pub cause: Arc<Cause>,
    /// The last other memory that the cause came through, if any, and then the operation's own, unless
    /// that is a static's.
    path: Arc<(Option<SpoiledMemory>, Option<SpoiledMemory>)>,
}

impl PartialEq for Stain {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.path, &other.path)
    }
}

impl Eq for Stain {}

impl Stain {
    /// For `memory`, which work wrote after reading `input`, if that was spoiled.
    fn new(cause: &Arc<Cause>, input: Option<&Self>, memory: Option<&SpoiledMemory>) -> Self {
        let input = input.filter(|input| Arc::ptr_eq(&input.cause, cause));
        let through = input.and_then(|input| match &*input.path {
            (_, Some(last)) if memory.is_none_or(|own| own.addresses != last.addresses) => {
                Some(last.clone())
            }
            (before, _) => before.clone(),
        });
        Self {
            cause: Arc::clone(cause),
            path: Arc::new((through, memory.cloned())),
        }
    }

    /// The error for reading the memory, which names it. No wait gives its cause again.
    pub fn report(&self) -> Error {
        let (mut error, (through, own)) = (self.cause.report(), &*self.path);
        if let Error::Panic(panic) = &mut error {
            for memory in through.iter().chain(own) {
                panic.spoiled.retain(|known| known != memory);
                panic.spoiled.push(memory.clone());
            }
        }
        error
    }
}

struct Stains {
    /// Holding it keeps the key from being used again.
    allocation: Weak<Allocation>,
    lasting: RangeMap<u64, Stain>,
    /// Those that go once their cause is reported. They lie over the lasting ones, and replace none.
    passing: RangeMap<u64, Stain>,
}

impl Stains {
    fn len(&self) -> usize {
        self.lasting.len() + self.passing.len()
    }

    fn remove(&mut self, addresses: &Range<u64>) {
        self.lasting.remove(addresses.clone());
        self.passing.remove(addresses.clone());
    }
}

#[derive(Default)]
pub struct Spoiled {
    allocations: HashMap<usize, Stains>,
    /// The calls of [`tidy`](Self::tidy) that are to pass before the next sweep.
    until_sweep: usize,
}

impl Spoiled {
    pub fn is_empty(&self) -> bool {
        self.allocations.is_empty()
    }

    /// A stain on something that work submitted then reads: a panic's, if there is any.
    pub fn find(&self, touches: &[Touch], submitted: Moment) -> Option<Stain> {
        if self.is_empty() {
            return None;
        }
        let found_in = |layer: fn(&Stains) -> &RangeMap<u64, Stain>| {
            let reads = touches.iter().filter(|touch| touch.effect.reads());
            let found = reads.filter_map(move |touch| {
                Some(
                    layer(self.allocations.get(&touch.key())?).overlapping(&touch.memory.addresses),
                )
            });
            found.flatten().map(|(_, stain)| stain)
        };
        let passing = || {
            (found_in(|stains| &stains.passing).filter(|stain| stain.cause.bears_on(submitted)))
                .min_by_key(|stain| !stain.cause.is_lasting())
        };
        found_in(|stains| &stains.lasting)
            .next()
            .or_else(passing)
            .cloned()
    }

    /// Marks what these overwrite as sound. What they may write only in part stays as it is.
    pub fn overwrite(&mut self, touches: &[Touch]) {
        if self.is_empty() {
            return;
        }
        for touch in touches {
            if touch.effect == Effect::Overwrites
                && let Some(stains) = self.allocations.get_mut(&touch.key())
            {
                stains.remove(&touch.memory.addresses);
                if stains.len() == 0 {
                    self.allocations.remove(&touch.key());
                }
            }
        }
    }

    /// Marks all that these may write as spoiled. `input` is the stain on what they read.
    pub fn spoil(&mut self, touches: &[Touch], cause: &Arc<Cause>, input: Option<&Stain>) {
        for touch in touches.iter().filter(|touch| touch.effect != Effect::Reads) {
            let stains = (self.allocations.entry(touch.key())).or_insert_with(|| Stains {
                allocation: touch.allocation.clone(),
                lasting: RangeMap::new(),
                passing: RangeMap::new(),
            });
            let layer = match cause.is_lasting() && !touch.is_static {
                true => &mut stains.lasting,
                false => &mut stains.passing,
            };
            let stain = Stain::new(cause, input, touch.written());
            layer.insert(touch.memory.addresses.clone(), stain);
        }
    }

    /// Now and then forgets what no longer spoils, and the allocations that are gone, unless work
    /// that is still to be judged uses them. None of that work was submitted before `oldest`.
    pub fn tidy<'a>(&mut self, pending: impl Iterator<Item = &'a Touch>, oldest: Moment) {
        if self.until_sweep > 0 {
            self.until_sweep -= 1;
            return;
        }
        let (mut pending, mut used) = (pending.map(Touch::key), None);
        self.allocations.retain(|key, stains| {
            let passing = std::mem::take(&mut stains.passing).into_iter();
            stains.passing = (passing.filter(|(_, stain)| stain.cause.bears_on(oldest))).collect();
            let mut is_used = || {
                (used.get_or_insert_with(|| HashSet::<_>::from_iter(&mut pending))).contains(key)
            };
            stains.len() > 0 && (stains.allocation.strong_count() > 0 || is_used())
        });
        let stains: usize = self.allocations.values().map(Stains::len).sum();
        self.until_sweep = stains / STAINS_PER_TIDY;
    }
}
