//! The sequences that the routines work on.

use alloc::vec::Vec;
use core::hash::{Hash, Hasher};

use crate::log::Input;

/// How many patterns a sequence can have.
pub const PATTERNS: u128 = 7;

/// An input's keys. Sorts have paths of their own for runs and for equal keys.
#[inline(never)]
pub fn keys([len, pattern, seed]: Input) -> Vec<u16> {
    let (len, mut state) = (len as u16, seed as u32);
    let keys = (0..len).map(|i| {
        state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let random = (state >> 16) as u16;
        match pattern {
            0 => random,
            1 => random % 5,
            2 => i,
            3 => len - i,
            4 => 7,
            // Runs that are long enough to merge, up and down in turn.
            5 if i / 70 % 2 == 0 => i % 70 * 3,
            5 => 250 - i % 70,
            _ if i < len - len / 4 => i,
            _ => random % len,
        }
    });
    keys.collect()
}

/// An element of `8 * WORDS` bytes with a key. The rest tells it from others with that key.
#[derive(Clone, Copy)]
pub struct Record<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Record<WORDS> {
    #[inline(never)]
    pub fn all(keys: &[u16]) -> Vec<Self> {
        let records = keys.iter().zip(0..).map(|(&key, at): (_, u64)| {
            Self(core::array::from_fn(|word| {
                at << 32 | (word as u64) << 16 | u64::from(key)
            }))
        });
        records.collect()
    }

    pub fn key(&self) -> u16 {
        self.0[0] as u16
    }
}

impl<const WORDS: usize> Hash for Record<WORDS> {
    // An array's own `hash` would take a byte at a time.
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|&word| state.write_u64(word));
    }
}

/// Logs a copy of the vector `$items` after each change.
macro_rules! changed {
    ($log:ident, $items:ident; $($change:expr),* $(,)?) => {$({
        let mut $items = $items.clone();
        let result = $change;
        $log.see(stringify!($change), (result, &$items));
    })*};
}
pub(super) use changed;
