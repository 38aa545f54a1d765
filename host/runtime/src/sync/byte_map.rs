//! A value for each of some bytes, where those are set and cleared a [`ByteSet`] at a time.

use std::mem;
use std::ops::Range;

use rangemap::RangeMap;

use super::{ByteSet, overlap};

/// No byte has two values, unless a search [gave up](ByteSet::any_byte): then a value stays on
/// bytes that it should have left.
pub struct ByteMap<V> {
    ranges: RangeMap<u64, V>,
    /// What has gaps, and so would take a range for each row.
    patches: Vec<Patch<V>>,
}

/// A value for the bytes of `set` that are in `range` and in none of the `holes`.
#[derive(Clone)]
struct Patch<V> {
    range: Range<u64>,
    set: ByteSet,
    holes: Vec<ByteSet>,
    value: V,
}

impl<V> Patch<V> {
    fn new(set: ByteSet, value: V) -> Self {
        Self {
            range: set.span(),
            set,
            holes: Vec::new(),
            value,
        }
    }

    fn overlaps(&self, bytes: &ByteSet) -> bool {
        let Range { start, end } = bytes.span();
        let common = start.max(self.range.start)..end.min(self.range.end);
        let holes = self.holes.iter().filter(|hole| hole.overlaps(bytes));
        !common.is_empty() && ByteSet::any_byte(common, [&self.set, bytes], holes) != Some(false)
    }

    fn has_bytes(&self) -> bool {
        self.overlaps(&self.range.clone().into())
    }
}

impl<V> Default for ByteMap<V> {
    fn default() -> Self {
        Self {
            ranges: RangeMap::new(),
            patches: Vec::new(),
        }
    }
}

impl<V: Clone + Eq> ByteMap<V> {
    /// The number of pieces that it keeps.
    pub fn len(&self) -> usize {
        self.ranges.len() + self.patches.len()
    }

    /// The values of any of these bytes.
    pub fn overlapping(&self, bytes: ByteSet) -> impl Iterator<Item = &V> {
        let ranges = (self.ranges.overlapping(bytes.span()))
            .filter(move |&(range, _)| bytes.overlaps(&range.clone().into()));
        let patches = self
            .patches
            .iter()
            .filter(move |patch| patch.overlaps(&bytes));
        (ranges.map(|(_, value)| value)).chain(patches.map(|patch| &patch.value))
    }

    /// The set must not be empty.
    pub fn insert(&mut self, bytes: &ByteSet, value: V) {
        self.remove(bytes);
        match bytes.is_dense() {
            true => self.ranges.insert(bytes.span(), value),
            false => self.patches.push(Patch::new(*bytes, value)),
        }
    }

    /// The set must not be empty.
    pub fn remove(&mut self, bytes: &ByteSet) {
        let span = bytes.span();
        if !bytes.is_dense() {
            for (range, value) in self.ranges.overlapping(&span) {
                let common = range.start.max(span.start)..range.end.min(span.end);
                self.patches.push(Patch::new(common.into(), value.clone()));
            }
        }
        self.ranges.remove(span.clone());

        // A dense set also cuts the patches of whose gaps alone it has bytes, which changes no value.
        let is_hit = |patch: &mut Patch<V>| match bytes.is_dense() {
            true => overlap(&patch.range, &span),
            false => patch.overlaps(bytes),
        };
        for mut patch in Vec::from_iter(self.patches.extract_if(.., is_hit)) {
            if bytes.is_dense() {
                let mut front = patch.clone();
                (front.range.end, patch.range.start) = (span.start, span.end);
                self.patches.extend(front.has_bytes().then_some(front));
            } else {
                patch.holes.push(*bytes);
            }
            self.patches.extend(patch.has_bytes().then_some(patch));
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        let ranges = mem::take(&mut self.ranges).into_iter();
        self.ranges = ranges.filter(|(_, value)| keep(value)).collect();
        self.patches.retain(|patch| keep(&patch.value));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;
    use crate::sync::byte_set::tests::random;

    #[test]
    fn each_byte_has_the_last_value_that_it_was_given() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for _ in 0..200 {
            let (mut map, mut model) = (ByteMap::default(), BTreeMap::new());
            for value in 0..12 {
                let (set, bytes) = random(rng, false);
                let expected = BTreeSet::from_iter(bytes.iter().filter_map(|at| model.get(at)));
                assert_eq!(BTreeSet::from_iter(map.overlapping(set)), expected);
                if rng.bool() {
                    map.insert(&set, value);
                    model.extend(bytes.into_iter().map(|at| (at, value)));
                } else {
                    map.remove(&set);
                    model.retain(|at, _| !bytes.contains(at));
                }
                assert_eq!(map.len() == 0, model.is_empty());
            }
        }
    }

    #[test]
    fn its_size_grows_with_neither_rows_nor_repeats() {
        let layout = warpsmith_abi::Layout::new(&[1 << 40, 10], &[20, 1]).unwrap();
        let block = |start: u64| ByteSet::new(start..start + layout.span() as u64, Some(&layout));
        let mut map = ByteMap::default();
        map.insert(&(0..20 << 40).into(), 0);
        for value in 1..100 {
            map.insert(&block(0), value);
        }
        let holes: usize = map.patches.iter().map(|patch| patch.holes.len()).sum();
        assert_eq!((map.len(), holes), (3, 1));
        map.remove(&block(0));
        map.remove(&block(10));
        assert_eq!(map.len(), 0);
    }
}
