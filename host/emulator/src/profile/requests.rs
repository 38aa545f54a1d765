//! What the memory system makes of one warp's access.
//!
//! The rules are Hopper's, as Nsight Compute counts them. `tests/kernels/slow` holds them to its answers.

use super::{Atomics, Traffic};
use crate::alu::{Row, WARP, lanes};

pub const SECTOR: u64 = 32;
const BANKS: usize = 32;
/// The bytes in a row of one bank, and those that lanes' local memory is interleaved by.
const WORD: u64 = 4;
/// The most that shared memory serves at once.
const WAVEFRONT: u64 = BANKS as u64 * WORD;

/// One access by the lanes of a warp.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub addresses: &'a Row,
    /// A mask that is not empty.
    pub lanes: u32,
    /// The bytes for each lane: a power of two, to which its address is aligned.
    pub width: u64,
}

impl Request<'_> {
    /// The different values that `key` gives for a lane and its address, among the lanes of `mask`.
    fn distinct(self, mask: u32, key: impl Fn(usize, u64) -> u64) -> Vec<u64> {
        let each = lanes(self.lanes & mask).map(|lane| key(lane, self.addresses[lane]));
        let mut keys = Vec::from_iter(each);
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// How many aligned pieces of so many bytes the accesses start in.
    fn pieces(self, bytes: u64) -> u64 {
        self.distinct(u32::MAX, |_, address| address / bytes).len() as u64
    }

    fn traffic(self, transactions: u64, ideal: u64) -> Traffic {
        Traffic {
            requests: 1,
            transactions,
            ideal: ideal.min(transactions),
            misaligned: 0,
            bytes: u64::from(self.lanes.count_ones()) * self.width,
        }
    }

    pub fn global(self) -> Traffic {
        let addresses = self.distinct(u32::MAX, |_, address| address);
        let bytes = addresses.len() as u64 * self.width;
        let runs = addresses.chunk_by(|a, b| b - a == self.width);
        let long = runs
            .filter(|run| run.len() as u64 * self.width >= SECTOR)
            .count();
        Traffic {
            misaligned: long.max(1) as u64,
            ..self.traffic(self.pieces(SECTOR), bytes.div_ceil(SECTOR))
        }
    }

    /// The lanes' words are interleaved, so a sector has the same word of eight adjacent lanes.
    pub fn local(self) -> Traffic {
        let place = |lane: usize, address: u64| {
            (address / WORD).wrapping_mul(WAVEFRONT) + lane as u64 * WORD
        };
        let sectors = self.distinct(u32::MAX, |lane, address| place(lane, address) / SECTOR);
        let words = self.width.div_ceil(WORD);
        let bytes = u64::from(self.lanes.count_ones()) * words * WORD;
        self.traffic(sectors.len() as u64 * words, bytes.div_ceil(SECTOR))
    }

    /// `ld.shared`. It serves twice as many lanes at once if they read in pairs.
    pub fn shared_load(self) -> Traffic {
        let agree =
            |a: usize, b: usize| self.lanes >> b & 1 == 0 || self.addresses[a] == self.addresses[b];
        let is_paired = |bit| lanes(self.lanes).all(|lane| agree(lane, lane ^ bit));
        self.in_phases(WAVEFRONT << u32::from(is_paired(1) || is_paired(2)))
    }

    /// Any other access to shared memory.
    pub fn shared(self) -> Traffic {
        self.in_phases(WAVEFRONT)
    }

    /// A wide access is served in phases, each of the adjacent lanes that ask for `bytes`. Only lanes of
    /// one phase can conflict, and it takes a wavefront for each row of its busiest bank.
    fn in_phases(self, bytes: u64) -> Traffic {
        let size = ((bytes / self.width) as usize).min(WARP);
        let (mut wavefronts, mut ideal) = (0, 0);
        for first in (0..WARP).step_by(size) {
            let phase = u32::MAX >> (WARP - size) << first;
            // Aligned accesses of one width meet in their first banks or in none.
            let (words, mut rows) = (self.distinct(phase, |_, at| at / WORD), [0; BANKS]);
            (words.iter()).for_each(|&word| rows[word as usize % BANKS] += 1);
            wavefronts += rows.into_iter().max().unwrap_or(0);
            ideal += (words.len() as u64 * self.width.max(WORD)).div_ceil(WAVEFRONT);
        }
        self.traffic(wavefronts, ideal)
    }

    /// Lanes do not collide if they are combined: all of them where they have one address, or any that have the same.
    pub fn atomic(self, combines_all: bool, combines_any: bool) -> Atomics {
        let (lanes, addresses) = (self.lanes.count_ones().into(), self.pieces(1));
        let is_combined = combines_any || (combines_all && addresses == 1);
        Atomics {
            requests: 1,
            lanes,
            collisions: if is_combined { 0 } else { lanes - addresses },
        }
    }
}
