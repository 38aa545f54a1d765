//! Which keys a tile of queries sees, and their scores.

use core::ops::Range;

use super::{Pair, Query};
use crate::hint;
use crate::op::Max;
use crate::tile::{Fragment, PerRow, Place, ROWS};

/// A user's two closures, for `len` keys.
pub struct Scoring<K, S> {
    keys: K,
    scores: Option<S>,
    len: usize,
    /// Whether only the softmax scales the products, which it does for free.
    is_plain: bool,
    early_scale: f32,
    /// What is left for the softmax.
    pub late_scale: f32,
}

/// What a tile of queries sees.
pub struct Plan {
    /// The tiles of keys that any query sees, and at least one.
    pub tiles: Range<u32>,
    seen_by_all: Range<u32>,
}

/// A row of the tile, and a key that it sees.
pub type StandIn = (usize, u32);

#[inline(always)]
pub fn query(at: Place, row: usize) -> Query {
    Query {
        batch: at.batch[0],
        head: at.batch[1],
        index: at.row + row,
    }
}

impl<K: Fn(Query) -> Range<usize> + Sync, S: Fn(f32, Pair) -> f32 + Sync> Scoring<K, S> {
    #[inline(always)]
    pub fn new(keys: K, scores: Option<S>, len: usize, scale: f32) -> Self {
        let is_plain = scores.is_none() && scale > 0.0;
        let (early_scale, late_scale) = if is_plain { (1.0, scale) } else { (scale, 1.0) };
        Self {
            keys,
            scores,
            len,
            is_plain,
            early_scale,
            late_scale,
        }
    }

    #[inline(always)]
    fn seen(&self, query: Query) -> [u32; 2] {
        let seen = (self.keys)(query);
        [
            seen.start.min(self.len) as u32,
            seen.end.min(self.len) as u32,
        ]
    }

    /// The start and the end of the keys that a row sees.
    #[inline(always)]
    pub fn seen_by(&self, at: Place, row: usize) -> [u32; 2] {
        if row < at.rows {
            self.seen(query(at, row))
        } else {
            [0; 2]
        }
    }

    #[inline(always)]
    pub fn score(&self, product: f32, query: Query, key: usize) -> f32 {
        let scaled = product * self.early_scale;
        (self.scores.as_ref()).map_or(scaled, |change| change(scaled, Pair { query, key }))
    }

    /// Has a score finished here. LLVM would move its arithmetic past the later scores' checks, and hold all that they load until then.
    #[inline(always)]
    fn settle(&self, score: f32) -> f32 {
        if self.scores.is_some() {
            hint::opaque(score)
        } else {
            score
        }
    }

    #[inline(always)]
    pub fn plan<const KEYS: usize>(&self, at: Place) -> Plan {
        // `!` turns a least into a greatest.
        let [first, end, all_first, all_end] = at.reduce_rows(Max, |index| {
            match self.seen(Query {
                index,
                ..query(at, 0)
            }) {
                [first, end] if first < end => [!first, end, first, !end],
                _ => [0, 0, 0, !0],
            }
        });
        let first = (!first).min(end) / KEYS as u32;
        Plan {
            tiles: first..end.div_ceil(KEYS as u32).max(first + 1),
            seen_by_all: all_first..if at.rows == ROWS { !all_end } else { 0 },
        }
    }

    #[inline(always)]
    pub fn may_mask(&self, plan: &Plan) -> bool {
        self.scores.is_some() || plan.seen_by_all != (0..self.len as u32)
    }

    /// A branch round `scores` for each element would have the fragments spill. So in place of each masked pair it is given one
    /// that is seen. This is the one for rows that see nothing, or `None` if `scores` must not be called at all.
    #[inline(always)]
    pub fn stand_in(&self, at: Place) -> Option<StandIn> {
        if self.scores.is_none() {
            return Some((0, 0));
        }
        let last = at.reduce_rows(Max, |index| {
            match self.seen(Query {
                index,
                ..query(at, 0)
            }) {
                [start, end] if start < end => {
                    ((index - at.row + 1) as u64) << 32 | u64::from(start)
                }
                _ => 0,
            }
        });
        if last == 0 {
            return None;
        }
        let (row, key) = ((last >> 32) as usize - 1, last as u32);
        // Its checks of the head and the batch then need no repeating in the loop, where a panic would cost registers.
        self.score(0.0, query(at, row), key as usize);
        Some((row, key))
    }

    /// The scores of one tile of keys, with minus infinity for those that are masked.
    #[inline(always)]
    pub fn apply<const KEYS: usize>(
        &self,
        products: Fragment<f32, KEYS>,
        (at, Plan { seen_by_all, .. }, stand_in): (Place, &Plan, StandIn),
        tile: u32,
    ) -> Fragment<f32, KEYS> {
        let first = tile * KEYS as u32;
        match seen_by_all.start <= first && first + KEYS as u32 <= seen_by_all.end {
            true if self.is_plain => products,
            true if self.scores.is_some() => products.map_at(|x, [row, col]| {
                self.settle(self.score(x, query(at, row), first as usize + col))
            }),
            _ => {
                let masks = PerRow::from_fn(|row| match self.seen_by(at, row) {
                    [start, end] if start < end => (row, start, end - start),
                    _ => (stand_in.0, stand_in.1, 0),
                });
                products.zip_rows_at(masks, |x, (row, start, len), col| {
                    let offset = first.wrapping_sub(start).wrapping_add(col as u32);
                    let is_seen = offset < len;
                    let key = start + if is_seen { offset } else { 0 };
                    let x = if is_seen || self.scores.is_none() {
                        x
                    } else {
                        0.0
                    };
                    let score = self.score(x, query(at, row), key as usize);
                    self.settle(if is_seen { score } else { f32::NEG_INFINITY })
                })
            }
        }
    }
}
