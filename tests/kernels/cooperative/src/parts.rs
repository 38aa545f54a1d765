//! Kernels that combine what each thread made of its part, in every way that the builder accepts.

use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::prelude::*;

/// Defines kernels that write each row's sum, given `own`: the sum of this thread's part.
macro_rules! row_sums {
    ($($(#[$doc:meta])* $name:ident: |$own:ident| $sum:expr;)*) => {$(
        $(#[$doc])*
        #[kernel]
        pub fn $name(x: InRows<u32>, out: OutPerRow<u32>) {
            for (row, slot) in x.zip(out) {
                let mut $own = 0;
                row.for_each(|x| $own += x);
                slot.set($sum);
            }
        }
    )*};
}

row_sums! {
    /// Across whichever team the runtime picks.
    sum_by_team: |own| team::reduce(Sum, own);
    /// The team must be a warp.
    sum_by_warp: |own| warp::reduce(Sum, own);
    /// The same.
    sum_by_shuffles: |own| [16, 8, 4, 2, 1].into_iter().fold(own, |sum, by| sum + warp::shuffle_down(sum, by));
    /// The team must be a block.
    sum_by_block: |own| block::reduce(Sum, own);
}

/// Each row's sum, as a fold.
#[kernel]
pub fn sum_by_fold(x: InRows<u32>, out: OutPerRow<u32>) {
    x.map(|row| row.fold(Sum, |sum: u64, x| sum + u64::from(x)) as u32)
        .store(out);
}

/// Each row's sum, with the adapters of `Iterator` that do not go by position.
#[kernel]
pub fn sum_by_adapters(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.into_iter().zip(out) {
        let own = row.into_iter().filter(|&x| x != 0).map(u64::from).sum();
        let sum = team::reduce::<u64>(Sum, own);
        if thread::is_leader() {
            slot.set(sum as u32);
        }
    }
}

/// The sum of all rows in three ways, their greatest sum, and their number.
#[kernel]
pub fn total_rows(x: InRows<u32>, sums: Total<[u32; 2]>, most: Total<u32>, counts: Tally<u32>) {
    let (mut by_leader, mut by_part, mut greatest) = (0, 0, 0);
    for row in x {
        let sum = row.sum();
        greatest = greatest.max(sum);
        for x in row {
            by_part += x;
        }
        if thread::is_leader() {
            by_leader += sum;
            counts.atomic(0).fetch_add(sum, Relaxed);
            counts.atomic(1).fetch_add(1, Relaxed);
        }
    }
    sums.reduce(Sum, [by_leader, by_part]);
    most.reduce(Max, greatest);
}

/// Marks the greatest of each row, with an operation that does not say which of two equals wins.
#[kernel]
pub fn one_hot(x: InRows<u32>, out: OutRows<u32>) {
    for (row, out) in x.zip(out) {
        let greater = Fold(
            [0, 0],
            |a: [u32; 2], b: [u32; 2]| if b[0] > a[0] { b } else { a },
        );
        let [_, at] = (row.enumerate().map(|(i, x)| [x, i as u32])).reduce_row(greater);
        out.indices().map(|i| u32::from(i as u32 == at)).store(out);
    }
}

/// Where each row's least and greatest are, or -1.
#[kernel]
pub fn extremes_by_row(x: InRows<f32>, out: OutPerRow<[i64; 2]>) {
    let place = |found: Option<(usize, f32)>| found.map_or(-1, |(index, _)| index as i64);
    x.map(|row| [place(row.arg_min()), place(row.arg_max())])
        .store(out);
}

/// The least and the greatest of a buffer, with their indices.
#[kernel]
pub fn extremes(x: In<f32>, least: Total<Found<f32>>, greatest: Total<Found<f32>>) {
    let found = x.enumerate().map(Found::from).map(|found| (found, found));
    found.store((least.by(ArgMin), greatest.by(ArgMax)));
}

/// The first of the greatest, by a loop.
#[kernel]
pub fn peak_by_loop(x: In<u32>, peak: Total<Found<u32>>) {
    let (mut most, mut at) = (0, 0);
    for (i, x) in x.enumerate() {
        if x > most {
            (most, at) = (x, i);
        }
    }
    peak.reduce(ArgMax, Found::from((at, most)));
}

/// CUDA's usual guard, which a chain does not need.
#[kernel]
pub fn guarded_increment(x: In<u32>, out: Out<u32>) {
    if thread::index_1d() as usize >= x.len() {
        return;
    }
    x.map(|x| x + 1).store(out);
}

/// Counts, sums and searches a buffer in `for` loops.
#[kernel]
pub fn survey(x: In<u32>, wanted: u32, results: Total<[u32; 2]>, is_found: Total<u32>) {
    let (mut count, mut sum) = (0, 0);
    for x in x {
        count += 1;
        sum += x;
    }
    results.reduce(Sum, [count, sum]);
    is_found.reduce(Max, x.into_iter().any(|x| x == wanted).into());
}

/// Gives each element a number of its own, from state that each thread seeds with its index.
#[kernel]
pub fn tickets(seeded: Out<u64>, own: Out<u64>) {
    let mut next = thread::grid_rank() << 32;
    for slot in seeded {
        slot.set(next);
        next = next.wrapping_add(1);
    }
    for (turn, slot) in own.own_part().enumerate() {
        slot.set((thread::grid_rank() << 32) + turn as u64);
    }
}

/// Sorts a copy of each element's digits on the heap, and looks the least up in a local table.
#[kernel]
pub fn scratch_in_each_iteration(x: In<u32>, out: Out<u32>) {
    let squares: [u32; 10] = core::array::from_fn(|digit| (digit * digit) as u32);
    for (x, slot) in x.zip(out) {
        let mut digits = Vec::from_iter([1, 10, 100].map(|place| x / place % 10));
        digits.sort_unstable();
        slot.set(squares[digits[0] as usize]);
    }
}

/// Sums by warp or by block, behind a guard that is harmless only if it stops whole ones.
#[kernel(block = 64, instances(guarded_warp_sum = <false>, guarded_block_sum = <true>))]
pub fn guarded_sum<const IS_BY_BLOCK: bool>(x: &[u32], sum: Tally<u32>) {
    let Some(&own) = x.get(thread::index_1d() as usize) else {
        return;
    };
    let (own, rank) = match IS_BY_BLOCK {
        true => (block::reduce(Sum, own), thread::block_rank()),
        false => (warp::reduce(Sum, own), warp::lane_id()),
    };
    if rank == 0 {
        sum.atomic(0).fetch_add(own, Relaxed);
    }
}
