//! Searches and comparisons of slices. Bytes and other small numbers have routines of their own.

use alloc::vec::Vec;
use core::ffi::CStr;

use super::sequence::{Record, keys};
use crate::log::{Input, Log, see};

/// In sorted slices and in others.
pub fn searches(input: Input, log: &mut Log) {
    let keys = keys(input);
    let rising = keys.iter().scan(0_u16, |sum, key| {
        *sum += key % 3;
        Some(*sum)
    });
    let rising = Vec::from_iter(rising);
    let records = Record::<3>::all(&rising);
    let bytes = Vec::from_iter(keys.iter().map(|&key| key as u8));
    let longs = Vec::from_iter(keys.iter().map(|&key| -i64::from(key)));
    see!(log;
        keys.is_sorted(), rising.is_sorted(), records.is_sorted_by_key(Record::key), keys.iter().min(),
        keys.iter().enumerate().max_by_key(|(_, key)| **key), keys.chunk_by(|a, b| a <= b).count(),
    );

    let len = keys.len();
    for at in [0, 1, len / 2, len.saturating_sub(1), len] {
        let (key, bound) = (
            keys.get(at).map_or(999, |&key| key),
            rising.get(at).map_or(!0, |&key| key),
        );
        let (byte, start) = (key as u8, at.min(len).min(3));
        see!(log;
            rising.binary_search(&bound), rising.binary_search_by(|key| (key | 1).cmp(&bound)),
            records.binary_search_by_key(&bound, Record::key), rising.partition_point(|&key| key <= bound),
            keys.contains(&key), longs.contains(&-i64::from(key)), bytes[start..].contains(&byte),
            keys.iter().position(|&other| other == key), bytes.iter().rposition(|&other| other == byte),
            CStr::from_bytes_until_nul(&bytes[start..]).map(CStr::count_bytes).ok(),
            keys.windows(3).position(|window| keys[len / 2..].starts_with(window)),
            bytes.ends_with(&bytes[..len / 2]), keys[start..] == keys[..len - start],
            bytes[start..].cmp(&bytes[len / 2..]), longs[start..].cmp(&longs[len / 2..]),
            bytes.rsplit(|&other| other == byte).map(<[u8]>::len).max(),
        );
    }
}
