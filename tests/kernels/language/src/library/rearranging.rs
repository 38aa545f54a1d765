//! Moves within a slice or a vector.

use alloc::vec::Vec;
use core::hash::Hash;

use super::sequence::{Record, changed, keys};
use crate::log::{Input, Log, see};

/// A rotation goes through a buffer if its shorter side has at most 256 bytes. Otherwise it follows cycles
/// for under 24 elements or those of over 32 bytes, and swaps blocks for the rest.
#[inline(never)]
fn rotations<T: Copy + Hash>(items: Vec<T>, log: &mut Log) {
    let len = items.len();
    for by in [len.min(1), len / 3, len / 2, len - len / 7] {
        changed!(log, items; items.rotate_left(by));
    }
    changed!(log, items; items.rotate_right(len * 2 / 5), items.reverse(), items[len.min(1)..].reverse());
}

/// Rotating, reversing, and removing.
pub fn rearranging(input: Input, log: &mut Log) {
    let keys = keys(input);
    let (len, records) = (keys.len(), Record::<3>::all(&keys[..keys.len().min(100)]));
    rotations(Vec::from_iter(keys.iter().map(|&key| key as u8)), log);
    rotations(records.clone(), log);
    rotations(Record::<5>::all(&keys[..records.len()]), log);
    changed!(log, keys;
        keys.dedup(), keys.dedup_by(|a, b| a < b), keys.retain(|key| key % 3 != 0),
        keys.drain(len / 4..len / 2).next_back(), keys.extract_if(.., |key| *key % 2 == 0).count(),
        keys.splice(len / 3..len / 2, (0..9).filter(|key| key % 4 != 0)).count(),
        keys.insert(len / 2, 1), keys.extend_from_within(len / 2..), keys.split_off(len / 3),
        keys.copy_within(..len / 2, len / 3),
    );
    see!(log; [&keys[..len / 2], &keys[len / 4..]].join(&0).repeat(3));
    changed!(log, records; records.dedup_by_key(|record| record.key() / 2));
}
