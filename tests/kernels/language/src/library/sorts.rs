//! Every sort and selection.
//!
//! `core` picks its routines by the element: a sorting network up to 8 bytes, a merge of eight up to 16, a merge of
//! four up to 85, and insertion for more or for a `Cell`. Over 96 bytes it partitions in another way.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;
use core::cmp::{Ordering, Reverse};

use super::sequence::{Record, changed, keys};
use crate::log::{Input, Log, see};

/// Longer sequences are for the smallest elements alone, to spare the emulator.
const MOST_RECORDS: usize = 300;

/// `sort` and its kin.
pub fn stable_sorts(input: Input, log: &mut Log) {
    let keys = keys(input);
    changed!(log, keys; keys.sort());
    if keys.len() > MOST_RECORDS {
        return;
    }
    let (pairs, large) = (Record::<2>::all(&keys), Record::<10>::all(&keys));
    changed!(log, pairs; pairs.sort_by_key(Record::key), pairs.sort_by_cached_key(|pair| pair.key() % 100));
    changed!(log, large; large.sort_by(|a, b| (b.key() % 8).cmp(&(a.key() % 8)).then(a.key().cmp(&b.key()))));
    let mut cells = Vec::from_iter(keys.iter().map(|&key| Cell::new(key as i8)));
    cells.sort();
    see!(log; Vec::from_iter(cells.iter().map(Cell::get)));
}

/// `sort_unstable` and its kin.
pub fn unstable_sorts(input: Input, log: &mut Log) {
    let keys = keys(input);
    let mut floats = Vec::from_iter(keys.iter().map(|&key| f32::from(key) - 99.5));
    floats.sort_unstable_by(f32::total_cmp);
    see!(log; Vec::from_iter(floats.iter().map(|float| float.to_bits())));
    if keys.len() > MOST_RECORDS {
        return;
    }
    let (pairs, large, huge) = (
        Record::<2>::all(&keys),
        Record::<10>::all(&keys),
        Record::<13>::all(&keys),
    );
    changed!(log, pairs; pairs.sort_unstable_by_key(|pair| Reverse(pair.key())));
    changed!(log, large; large.sort_unstable_by_key(Record::key));
    changed!(log, huge; huge.sort_unstable_by_key(Record::key));
    // They are not `Copy`, and so get no network.
    let mut boxes = Vec::from_iter(keys.iter().take(40).map(|&key| Box::new(key as i16)));
    boxes.sort_unstable();
    see!(log; boxes);
}

/// `select_nth_unstable` and its kin. The least and the greatest have paths of their own.
pub fn selections(input: Input, log: &mut Log) {
    let keys = keys(input);
    let (len, huge) = (
        keys.len(),
        Record::<13>::all(&keys[..keys.len().min(MOST_RECORDS)]),
    );
    for nth in [0, len / 3, len.wrapping_sub(1)] {
        if nth < len {
            changed!(log, keys; *keys.select_nth_unstable(nth).1);
        }
        if nth < huge.len() {
            changed!(log, huge; *huge.select_nth_unstable_by_key(nth, Record::key).1);
        }
    }
}

/// Decides each element's rank as late as it can, so that every pivot is a poor one (McIlroy, 1999).
struct Adversary {
    ranks: Vec<u16>,
    next_rank: u16,
    likely_pivot: usize,
    comparisons: u32,
}

impl Adversary {
    const UNDECIDED: u16 = u16::MAX;

    fn new(len: usize) -> Self {
        let mut adversary = Self {
            ranks: alloc::vec![Self::UNDECIDED; len],
            next_rank: 0,
            likely_pivot: 0,
            comparisons: 0,
        };
        // A sort looks for a run at every 64th element, and would otherwise be given one.
        for start in (0..len.saturating_sub(2)).step_by(64) {
            [1, 0, 2]
                .into_iter()
                .for_each(|i| adversary.decide(start + i));
        }
        adversary
    }

    fn decide(&mut self, element: usize) {
        self.ranks[element] = self.next_rank;
        self.next_rank += 1;
    }

    #[inline(never)]
    fn compare(&mut self, a: usize, b: usize) -> Ordering {
        self.comparisons += 1;
        if self.ranks[a].min(self.ranks[b]) == Self::UNDECIDED {
            self.decide(if a == self.likely_pivot { a } else { b });
        }
        let undecided = [a, b]
            .into_iter()
            .find(|&i| self.ranks[i] == Self::UNDECIDED);
        self.likely_pivot = undecided.unwrap_or(self.likely_pivot);
        self.ranks[a].cmp(&self.ranks[b])
    }
}

/// What the sorts fall back on after too many poor pivots: merging, heapsort, and the median of medians.
///
/// An odd pattern reverses the order. One of the two sends nearly all elements to the side that a sort recurses
/// into, so that it takes as much stack as it can.
pub fn hostile_sorts([len, pattern, _]: Input, log: &mut Log) {
    let items = Record::<2>::all(&Vec::from_iter(0..len as u16));
    macro_rules! against_the_adversary {
        ($($method:ident($($nth:expr)?);)*) => {$({
            let (mut items, mut adversary) = (items.clone(), Adversary::new(items.len()));
            items.$method($($nth,)? |a, b| {
                let order = adversary.compare(a.key().into(), b.key().into());
                if pattern % 2 == 0 { order } else { order.reverse() }
            });
            log.see(stringify!($method), (items, adversary.comparisons));
        })*};
    }
    against_the_adversary! {
        sort_by();
        sort_unstable_by();
        select_nth_unstable_by(len as usize / 2);
    }
}
