//! Which bytes hold no result, because of which panic.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use super::cause::{Cause, Moment};
use crate::sync::{ByteMap, ByteSet, Effect};
use crate::{Error, ReadableTensor, SpoiledMemory};

/// A sweep looks at every poisoned range. To keep its cost constant, one call of
/// [`PoisonMap::tidy`] is skipped for each so many ranges.
const RANGES_PER_TIDY: usize = 8;

/// An operation's use of some bytes of an allocation, which are never none.
pub struct Touch {
    /// Names the allocation without keeping its memory.
    pub allocation: Weak<dyn Send + Sync>,
    pub memory: SpoiledMemory,
    pub effect: Effect,
    /// Nothing can overwrite a kernel's static or accept it, so it is spoiled only for work that is
    /// submitted before the cause is reported.
    pub is_static: bool,
}

/// An operand, as the tracker takes it. One with no bytes gives no touch.
pub trait IntoTouch: Into<Option<Touch>> {
    /// Makes an old touch into this operand's, if it is of the same allocation, and returns whether
    /// it did. That saves two atomic operations on the allocation's weak count.
    fn renew(&self, old: &mut Touch) -> bool;
}

impl Touch {
    /// The memory, unless it is only read or is a static's.
    pub fn written(&self) -> Option<&SpoiledMemory> {
        (self.effect != Effect::Reads && !self.is_static).then_some(&self.memory)
    }

    /// The address of its allocation, which no other can have meanwhile.
    #[inline]
    pub fn key(&self) -> usize {
        self.allocation.as_ptr().addr()
    }
}

impl SpoiledMemory {
    /// Whether it has any byte in common with a buffer, pinned memory or a view of the same device.
    pub fn overlaps<T>(&self, memory: &(impl ReadableTensor<T> + ?Sized)) -> bool {
        let memory = memory.strided();
        let (start, bytes) = (memory.region.address, memory.region.len * size_of::<T>());
        (self.bytes()).overlaps(&ByteSet::new(
            start..start + bytes as u64,
            Some(&memory.layout),
        ))
    }

    pub(crate) fn bytes(&self) -> ByteSet {
        ByteSet::new(self.addresses.clone(), self.layout.as_ref())
    }
}

/// Why the memory that one operation wrote is spoiled.
#[derive(Clone)]
pub struct Poison {
    pub cause: Arc<Cause>,
    /// For the error's text: the poisoned input that the cause came through, if any, and the memory
    /// that the operation wrote, unless that is a static's.
    path: Arc<(Option<SpoiledMemory>, Option<SpoiledMemory>)>,
}

impl PartialEq for Poison {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.path, &other.path)
    }
}

impl Eq for Poison {}

impl Poison {
    /// The poison on `memory`, which an operation wrote. `input` is any poison on what the
    /// operation read.
    fn new(cause: &Arc<Cause>, input: Option<&Self>, memory: Option<&SpoiledMemory>) -> Self {
        let input = input.filter(|input| Arc::ptr_eq(&input.cause, cause));
        let through = input.and_then(|input| match &*input.path {
            (_, Some(last)) if memory.is_none_or(|own| own.bytes() != last.bytes()) => {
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

struct PoisonedRanges {
    /// Holding this keeps another allocation from getting the same key.
    allocation: Weak<dyn Send + Sync>,
    lasting: ByteMap<Poison>,
    /// Poison that ends once its cause is reported. It lies over `lasting`, and replaces none of
    /// that.
    passing: ByteMap<Poison>,
}

impl PoisonedRanges {
    fn len(&self) -> usize {
        self.lasting.len() + self.passing.len()
    }

    fn remove(&mut self, bytes: &ByteSet) {
        self.lasting.remove(bytes);
        self.passing.remove(bytes);
    }
}

#[derive(Default)]
pub struct PoisonMap {
    allocations: HashMap<usize, PoisonedRanges>,
    /// The calls of [`tidy`](Self::tidy) that are to pass before the next sweep.
    until_sweep: usize,
}

impl PoisonMap {
    pub fn is_empty(&self) -> bool {
        self.allocations.is_empty()
    }

    /// The poison on any bytes that these touches read, for work that was submitted at that moment.
    /// A kernel's panic comes before any other cause.
    pub fn find(&self, touches: &[Touch], submitted: Moment) -> Option<Poison> {
        if self.is_empty() {
            return None;
        }
        let found_in = |layer: fn(&PoisonedRanges) -> &ByteMap<Poison>| {
            let reads = touches.iter().filter(|touch| touch.effect.reads());
            let found = reads.filter_map(move |touch| {
                Some(layer(self.allocations.get(&touch.key())?).overlapping(touch.memory.bytes()))
            });
            found.flatten()
        };
        let passing = || {
            (found_in(|ranges| &ranges.passing).filter(|poison| poison.cause.bears_on(submitted)))
                .min_by_key(|poison| !poison.cause.is_lasting())
        };
        found_in(|ranges| &ranges.lasting)
            .next()
            .or_else(passing)
            .cloned()
    }

    /// Clears the poison from the bytes that these touches overwrite. Bytes that they only may
    /// write keep theirs.
    pub fn overwrite(&mut self, touches: &[Touch]) {
        if self.is_empty() {
            return;
        }
        for touch in touches {
            if touch.effect == Effect::Overwrites
                && let Some(ranges) = self.allocations.get_mut(&touch.key())
            {
                ranges.remove(&touch.memory.bytes());
                if ranges.len() == 0 {
                    self.allocations.remove(&touch.key());
                }
            }
        }
    }

    /// Poisons all that these touches may write. `input` is the poison on what they read.
    pub fn spoil(&mut self, touches: &[Touch], cause: &Arc<Cause>, input: Option<&Poison>) {
        for touch in touches.iter().filter(|touch| touch.effect != Effect::Reads) {
            let ranges = (self.allocations.entry(touch.key())).or_insert_with(|| PoisonedRanges {
                allocation: touch.allocation.clone(),
                lasting: ByteMap::default(),
                passing: ByteMap::default(),
            });
            let layer = match cause.is_lasting() && !touch.is_static {
                true => &mut ranges.lasting,
                false => &mut ranges.passing,
            };
            let poison = Poison::new(cause, input, touch.written());
            layer.insert(&touch.memory.bytes(), poison);
        }
    }

    /// Now and then forgets poison that has ended, and allocations that are gone and that no
    /// `pending` touch uses. No pending work was submitted before `oldest`.
    pub fn tidy<'a>(&mut self, pending: impl Iterator<Item = &'a Touch>, oldest: Moment) {
        if self.until_sweep > 0 {
            self.until_sweep -= 1;
            return;
        }
        let (mut pending, mut used) = (pending.map(Touch::key), None);
        self.allocations.retain(|key, ranges| {
            (ranges.passing).retain(|poison| poison.cause.bears_on(oldest));
            let mut is_used = || {
                (used.get_or_insert_with(|| HashSet::<_>::from_iter(&mut pending))).contains(key)
            };
            ranges.len() > 0 && (ranges.allocation.strong_count() > 0 || is_used())
        });
        let ranges: usize = self.allocations.values().map(PoisonedRanges::len).sum();
        self.until_sweep = ranges / RANGES_PER_TIDY;
    }
}
