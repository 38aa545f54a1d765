//! Rows that are kept while the memory, or anything else that they came from, changes.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::prelude::*;

/// Adds `x` to `residual` in place, and writes each sum plus the row's total of them.
#[kernel]
pub fn add_in_place(x: InRows<u32>, residual: InOutRows<u32>, out: OutRows<u32>) {
    for ((x, residual), out) in x.zip(residual).zip(out) {
        let (old, new) = residual.split();
        let sum = x.zip(old).map(|(x, r)| x + r).keep();
        sum.store(new);
        let total = sum.sum();
        sum.map(|sum| sum + total).store(out);
    }
}

/// The same, with `for` loops for the later passes.
#[kernel]
pub fn add_in_place_by_loop(x: InRows<u32>, residual: InOutRows<u32>, out: OutRows<u32>) {
    for ((x, residual), out) in x.zip(residual).zip(out) {
        let (old, new) = residual.split();
        let sum = x.zip(old).map(|(x, r)| x + r).keep();
        for (sum, slot) in sum.zip(new) {
            slot.set(sum);
        }
        let total = sum.sum();
        for (sum, slot) in sum.zip(out) {
            slot.set(sum + total);
        }
    }
}

#[inline(never)]
fn widened(row: impl Chain<Row, Item = u32> + Copy) -> impl Chain<Row, Item = (u8, u64)> + Copy {
    row.map(|x| (x as u8, u64::from(x) << 32)).keep()
}

/// The same, through kept values of other sizes that are alive together.
#[kernel]
pub fn add_in_place_by_stages(x: InRows<u32>, residual: InOutRows<u32>, out: OutRows<u32>) {
    for ((x, residual), out) in x.zip(residual).zip(out) {
        let (old, new) = residual.split();
        let (old, x) = (widened(old), x.map(|x| x as u16).keep());
        let sum = old.zip(x).map(|((low, old), x)| {
            assert_eq!(low, (old >> 32) as u8);
            (old >> 32) as u32 + u32::from(x)
        });
        sum.store(new);
        let total = sum.sum();
        sum.map(|sum| sum + total).store(out);
    }
}

/// Writes `3 * x + 5`, with a kept chain whose `Cell` then changes.
#[kernel]
pub fn keep_then_change_cell(x: InRows<u32>, out: OutRows<u32>) {
    for (x, out) in x.zip(out) {
        let factor = Cell::new(3);
        let scaled = x.map(|x| x * factor.get()).keep();
        factor.set(5);
        scaled.map(|x| x + factor.get()).store(out);
    }
}

/// Writes `3 * x + 5`, and counts how often its kept closure runs.
#[kernel]
pub fn keep_counted(x: InRows<u32>, out: OutRows<u32>, calls: Tally<u32>) {
    for (x, out) in x.zip(out) {
        let count = |x| {
            calls.atomic(0).fetch_add(1, Relaxed);
            x
        };
        let x = x.map(count).keep();
        x.zip(x).map(|(a, b)| a + 2 * b + 5).store(out);
    }
}

/// Uses what one `keep` gave after that same `keep` has run again, once for each of `turns`.
#[kernel]
pub fn keep_in_turns(data: InOutRows<u32>, turns: u32, sums: OutPerRow<u32>) {
    for (row, slot) in data.zip(sums) {
        let (old, new) = row.split();
        let plus = |turn: u32| old.map(move |x| x + turn).keep();
        let (mut earlier, mut later) = (plus(0), plus(0));
        for turn in 1..=turns {
            (earlier, later) = (later, plus(turn));
        }
        later.store(new);
        slot.set(earlier.sum());
    }
}
