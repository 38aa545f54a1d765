// Kernels that read as one loop over everything, and would not give that loop's result. The comment after a
// line is part of the message that must point at it.

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use warpsmith_std::prelude::*;

// A total or a scan that some threads miss.

#[kernel]
pub fn guarded_sum(x: In<u32>, total: Total<u32>) {
    if thread::index_1d() as usize >= x.len() {
        return;
    }
    x.reduce(Sum, total); // remove any guard
}

#[kernel]
pub fn total_in_one_block(total: Total<u32>) {
    if thread::block_number() == 0 {
        total.reduce(Sum, 1); // every thread of the launch
    }
}

#[kernel]
pub fn guarded_scan(x: In<u32>, out: Scan<u32>) {
    if thread::grid_rank() < x.len() as u64 {
        x.scan(Sum, out); // remove any guard
    }
}

#[kernel]
pub fn return_from_a_search(x: In<u32>, total: Total<u32>) {
    for x in x {
        if x == 0 {
            return;
        }
    }
    total.reduce(Max, 1); // every thread of the launch
}

// Code that a whole team or block runs.

#[kernel]
pub fn total_of_rows(x: InRows<u32>, total: Total<u32>) {
    let mut sum = 0;
    for row in x {
        sum += row.sum();
    }
    total.reduce(Sum, sum); // rows.map(|row| ..).reduce(op, total)
}

#[kernel]
pub fn total_of_row_pairs(x: InRows<f32>, bias: InPerRow<f32>, total: Total<[f32; 2]>) {
    let mut sums = [0.0; 2];
    x.zip(bias).for_each(|(row, bias)| sums = [sums[0] + row.max(), sums[1] + bias]);
    total.reduce(Sum, sums); // count it many times
}

#[kernel]
pub fn tally_of_rows(x: InRows<u32>, count: Tally<u32>) {
    let rows = x.into_iter().filter(|row| row.sum() > 9).count();
    count.atomic(0).fetch_add(rows as u32, Relaxed); // count it many times
}

#[kernel]
pub fn count_rows(x: InRows<u32>, count: Tally<u32>) {
    x.map(|row| row.max()).for_each(|_| {
        count.atomic(0).fetch_add(1, Relaxed); // if thread::is_leader()
    });
}

static ROWS: AtomicU32 = AtomicU32::new(0);

#[inline(never)]
fn count_one() {
    ROWS.fetch_add(1, Relaxed); // if thread::is_leader()
}

#[kernel]
pub fn count_rows_in_a_static(x: InRows<u32>) {
    for row in x {
        if row.min() > 0 {
            count_one();
        }
    }
}

#[kernel]
pub fn add_rows_by_load_and_store(x: InRows<u32>, sums: Global<u32>) {
    for (i, row) in x.enumerate() {
        sums.store(i, sums.load(i) + row.sum()); // if thread::is_leader()
    }
}

#[kernel]
pub fn count_tiles(out: OutTiles<u32, 8, 32>, count: Tally<u32>) {
    for tile in out {
        count.atomic(0).fetch_add(1, Relaxed); // if thread::block_rank() == 0
        tile.fill(|_, _| 0);
    }
}

// One thread's part, taken for the whole.

#[kernel]
pub fn sum_by_loop(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        let mut sum = 0;
        for v in row {
            sum += v;
        }
        slot.set(sum); // team::reduce(op, value)
    }
}

#[kernel]
pub fn sum_by_iterator(x: InRows<f32>, out: OutPerRow<f32>) {
    x.map(|row| row.into_iter().sum()).store(out); // row.sum()
}

#[kernel]
pub fn any_by_iterator(x: InRows<u32>, out: OutPerRow<u32>) {
    x.map(|row| row.into_iter().any(|x| x == 0).into()).store(out); // one thread's part of the row
}

#[kernel]
pub fn first_of_row(x: InRows<u32>, out: OutPerRow<u32>) {
    x.map(|row| row.into_iter().next().unwrap_or(0)).store(out); // one thread's part of the row
}

#[kernel]
pub fn mode_by_local_bins(x: InRows<u8>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        let mut bins = [0_u32; 256];
        row.for_each(|x| bins[usize::from(x)] += 1);
        slot.set(bins.into_iter().max().unwrap_or(0)); // one thread's part of the row
    }
}

#[kernel]
pub fn median_by_vec(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        let mut all = Vec::from_iter(row);
        all.sort_unstable();
        slot.set(all[all.len() / 2]); // one thread's part of the row
    }
}

#[kernel]
pub fn normalise_by_loop(x: InOutRows<f32>) {
    for row in x {
        let (old, new) = row.split();
        let mut most = 0.0_f32;
        old.for_each(|x| most = most.max(x));
        old.map(|x| x / most).store(new); // row.fold(op, f)
    }
}

#[kernel]
pub fn leader_stores_its_part(x: InRows<u32>, sums: Global<u32>) {
    for (i, row) in x.enumerate() {
        let sum = row.into_iter().sum();
        if thread::is_leader() {
            sums.store(i, sum); // team::reduce
        }
    }
}

#[kernel]
pub fn first_thread_adds_its_part(x: In<u32>, sum: Tally<u32>) {
    let own = x.into_iter().sum();
    if thread::first() {
        sum.atomic(0).fetch_add(own, Relaxed); // total.reduce(op, value)
    }
}

#[kernel]
pub fn running_sum(x: InOut<u32>) {
    let mut sum = 0;
    for x in x {
        sum += *x;
        *x = sum; // chain.scan(op, out)
    }
}

#[kernel]
pub fn running_sum_of_rows(x: InRows<u32>, out: OutPerRow<u32>) {
    let mut sum = 0;
    for (row, slot) in x.zip(out) {
        sum += row.sum();
        slot.set(sum); // one team's share of the rows
    }
}

#[kernel]
pub fn all_pairs(x: In<f32>, out: Out<f32>) {
    x.map(|a| x.into_iter().map(|b| (a - b).abs()).sum()).store(out); // as_slice()
}

#[kernel]
pub fn changes_by_cell(x: In<u32>, total: Total<u32>) {
    let last = Cell::new(0);
    x.map(|x| u32::from(last.replace(x) != x)).reduce(Sum, total); // elements
}

#[kernel]
pub fn count_heavy_rows(x: InRows<u32>, count: Tally<u32>) {
    for row in x {
        if row.into_iter().sum::<u32>() > 380 && thread::is_leader() {
            count.atomic(0).fetch_add(1, Relaxed); // team::reduce
        }
    }
}

#[kernel]
pub fn mark_heavy_rows(x: InRows<u32>, marks: Global<u32>) {
    for (i, row) in x.enumerate() {
        if row.into_iter().sum::<u32>() > 300 {
            marks.store(i, 1); // team::reduce
        }
    }
}

#[kernel]
pub fn count_rows_with_a_zero(x: InRows<u32>, count: Tally<u32>) {
    for row in x {
        if row.into_iter().any(|x| x == 0) {
            count.atomic(0).fetch_add(1, Relaxed); // team::reduce
        }
    }
}

#[kernel]
pub fn total_rows_with_no_zero(x: InRows<u32>, total: Total<u32>) {
    let mut count = 0;
    for row in x {
        count += u32::from(row.into_iter().all(|x| x != 0)); // team::reduce
    }
    total.reduce(Sum, count);
}

#[kernel]
pub fn heaviest_row(x: InRows<f32>, total: Total<f32>) {
    let mut most = 0.0_f32;
    for row in x {
        most = most.max(row.into_iter().sum());
    }
    total.reduce(Max, most); // team::reduce
}

#[kernel]
pub fn longest_run(x: In<u32>, longest: Tally<u32>) {
    let (mut run, mut most) = (0, 0);
    for x in x {
        run = if x > 0 { run + 1 } else { 0 };
        most = run.max(most);
    }
    longest.atomic(0).fetch_max(most, Relaxed); // depends on other elements
}

#[kernel]
pub fn count_rises(x: In<u32>, total: Total<u32>) {
    let (mut previous, mut count) = (0, 0);
    for x in x { // not the element before
        count += u32::from(x > previous);
        previous = x;
    }
    total.reduce(Sum, count);
}

#[kernel]
pub fn row_offsets(x: InRows<u32>, offsets: Global<u32>) {
    let mut offset = 0;
    for (i, row) in x.enumerate() {
        offset += row.sum();
        if thread::is_leader() {
            offsets.store(i, offset); // one team's share of the rows
        }
    }
}

#[kernel]
pub fn compact_by_counter(x: In<u32>, out: Global<u32>) {
    let mut len = 0;
    for x in x.into_iter().filter(|&x| x > 0) {
        out.store(len, x); // depends on other elements
        len += 1;
    }
}

// Parts that do not add up to the whole.

#[kernel]
pub fn sum_from_a_hundred(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        let mut sum = 100;
        for v in row { // once for each thread
            sum += v;
        }
        slot.set(team::reduce(Sum, sum));
    }
}

#[kernel]
pub fn halves_from_one(x: In<f16>, total: Tally<f16>) {
    let mut sum = f16::ONE;
    for v in x { // once for each thread
        sum += v;
    }
    total.atomic(0).fetch_add(sum, Relaxed);
}

#[kernel]
pub fn halves_added_on_the_right(x: In<f16>, total: Total<f32>) {
    let mut sum = f16::ONE;
    for v in x { // once for each thread
        sum = v + sum;
    }
    total.reduce(Sum, sum.to_f32());
}

#[kernel]
pub fn bins_from_one(x: In<u32>, total: Total<[u32; 4]>) {
    let mut bins = [1; 4];
    for v in x { // once for each thread
        bins[v as usize % 4] += 1;
    }
    total.reduce(Sum, bins);
}

#[kernel]
pub fn truncated_part(x: In<f32>, total: Total<u32>) {
    let mut sum = 0.0;
    for v in x {
        sum += v;
    }
    total.reduce(Sum, sum as u32); // Reduce first
}

#[kernel]
pub fn dot_from_its_bias(x: InRows<f32>, bias: InPerRow<f32>, out: OutPerRow<f32>) {
    for ((row, bias), slot) in x.zip(bias).zip(out) {
        let sum = row.into_iter().fold(bias, |sum, v| v.mul_add(v, sum)); // once for each thread
        slot.set(team::reduce(Sum, sum));
    }
}

#[kernel]
pub fn balance_from_a_parameter(x: In<i32>, opening: i32, passes: u32, total: Tally<i32>) {
    let mut left = opening;
    for _ in 0..passes {
        x.for_each(|x| left -= x); // once for each thread
    }
    total.atomic(0).fetch_add(left, Relaxed);
}

#[kernel]
pub fn product_from_two(x: In<f32>, total: Total<f32>) {
    let product = x.into_iter().fold(2.0, |product, x| product * x); // once for each thread
    total.reduce(Product, product);
}

#[kernel]
pub fn checksum_from_a_seed(x: In<u32>, total: Total<u32>) {
    x.reduce(Fold(0xdead, |a, b| a ^ b), total); // the operation's identity
}

#[kernel]
pub fn leaders_sum_from_one(x: InRows<u32>, total: Total<u32>) {
    let mut sum = 1;
    for row in x { // once for each thread
        let most = row.max();
        if thread::is_leader() {
            sum += most;
        }
    }
    total.reduce(Sum, sum);
}

#[kernel]
pub fn elements_and_maxima(x: InRows<u32>, total: Total<u32>) {
    let mut sum = 0;
    for row in x {
        for v in row {
            sum += v;
        }
        sum += row.max(); // once for each thread
    }
    total.reduce(Sum, sum);
}

#[kernel]
pub fn sum_plus_epsilon(x: In<f32>, total: Total<f32>) {
    let sum: f32 = x.into_iter().sum();
    total.reduce(Sum, sum + 1e-5); // once for each thread
}

#[kernel]
pub fn norm_of_parts(x: In<f32>, total: Total<f32>) {
    let sum: f32 = x.into_iter().map(|x| x * x).sum();
    total.reduce(Sum, sum.sqrt()); // Reduce first
}

#[kernel]
pub fn mean_of_means(x: In<f32>, total: Total<f32>) {
    let (mut sum, mut count) = (0.0, 0.0);
    x.for_each(|x| (sum, count) = (sum + x, count + 1.0));
    total.reduce(Sum, sum / count); // Reduce first
}

#[kernel]
pub fn rounded_parts(x: In<u32>, total: Total<u32>) {
    let sum: u32 = x.into_iter().sum();
    total.reduce(Sum, sum / x.len() as u32); // Reduce first
}

#[kernel]
pub fn quarters_of_parts(x: In<u32>, total: Total<u32>) {
    let sum: u32 = x.into_iter().sum();
    total.reduce(Sum, sum / 4); // Reduce first
}

#[kernel]
pub fn total_of_squared_rows(x: InRows<u32>, total: Total<u32>) {
    let mut squares = 0;
    for row in x {
        let sum: u32 = row.into_iter().sum();
        squares += sum * sum; // Reduce first
    }
    total.reduce(Sum, squares);
}

#[kernel]
pub fn sum_of_running_sums(x: In<u32>, total: Total<[u32; 2]>) {
    let (mut a, mut b) = (0, 0);
    for x in x { // depends on other elements
        a += x;
        b += a;
    }
    total.reduce(Sum, [a, b]);
}

#[kernel]
pub fn sum_of_running_maxima(x: In<u32>, total: Total<u32>) {
    let (mut most, mut sum) = (0, 0);
    for x in x { // depends on other elements
        most = x.max(most);
        sum += most - x;
    }
    total.reduce(Sum, sum);
}

// Loops that some threads skip.

#[kernel]
pub fn leader_stores_the_row(x: InRows<u32>, out: OutRows<u32>) {
    for (row, out) in x.zip(out) {
        if thread::is_leader() {
            row.store(out); // not every thread reaches it
        }
    }
}

#[kernel]
pub fn leader_reduces_the_row(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        if thread::is_leader() {
            slot.set(row.sum()); // not every thread reaches it
        }
    }
}

#[kernel]
pub fn guard_by_another_length(x: In<u32>, wanted: usize, out: Out<u32>) {
    if (thread::index_1d() as usize) < wanted {
        x.store(out); // not every thread reaches it
    }
}

#[kernel]
pub fn no_rows(x: In<u32>, out: Out<u32>) {
    let one = team::reduce(Max, 1); // works by row
    x.map(|x| x + one).store(out);
}

// Positions that a loop counts by itself.

#[kernel]
pub fn weigh(x: In<u32>, weights: &[u32], out: Out<u32>) {
    for ((x, slot), w) in x.zip(out).into_iter().zip(weights) { // the chain's own `enumerate()`
        slot.set(x * w);
    }
}

#[kernel]
pub fn dot_from_the_slice(x: In<u32>, weights: &[u32], total: Total<u32>) {
    let mut sum = 0;
    for (w, x) in weights.iter().zip(x) { // the chain's own `enumerate()`
        sum += w * x;
    }
    total.reduce(Sum, sum);
}

#[kernel]
pub fn arg_max_by_enumerate(x: In<u32>, total: Total<u64>) {
    let mut best = 0;
    for (i, x) in x.into_iter().enumerate() { // the chain's own `enumerate()`
        best = best.max(u64::from(x) << 32 | i as u64);
    }
    total.reduce(Max, best);
}

#[kernel]
pub fn moment_and_count(x: In<u32>, total: Total<[u32; 2]>) {
    let (mut sum, mut i) = (0, 0);
    for x in x { // the chain's own `enumerate()`
        sum += x * i;
        i += 1;
    }
    total.reduce(Sum, [sum, i]);
}

#[kernel]
pub fn fused_moment_and_count(x: In<f32>, total: Total<[f32; 2]>) {
    let (mut sum, mut i) = (0.0, 0_u32);
    for x in x { // the chain's own `enumerate()`
        sum = x.mul_add(i as f32, sum);
        i += 1;
    }
    total.reduce(Sum, [sum, i as f32]);
}

#[kernel]
pub fn evens_and_count(x: In<f32>, total: Total<[f32; 2]>) {
    let (mut sum, mut i) = (0.0, 0_u32);
    for x in x { // the chain's own `enumerate()`
        if i % 2 == 0 {
            sum += x;
        }
        i += 1;
    }
    total.reduce(Sum, [sum, i as f32]);
}

#[kernel]
pub fn bins_by_counter(x: In<u32>, bins: Tally<u32>, count: Total<u32>) {
    let mut i = 0;
    for x in x { // the chain's own `enumerate()`
        bins.atomic(i as usize % 4).fetch_add(x, Relaxed);
        i += 1;
    }
    count.reduce(Sum, i);
}

#[kernel]
pub fn ramp_by_counter(out: Out<u32>) {
    let mut i = 0;
    for slot in out { // own_part()
        slot.set(i);
        i += 1;
    }
}

#[kernel]
pub fn noise(out: Out<u32>) {
    let state = Cell::new(12345_u32);
    let next = |_| state.replace(state.get().wrapping_mul(1_664_525).wrapping_add(1));
    out.indices().map(next).store(out); // a `Cell`
}

#[kernel]
pub fn all_but_the_first(x: In<u32>, total: Total<u32>) {
    let sum = x.into_iter().skip(1).sum(); // `skip`
    total.reduce(Sum, sum);
}

#[kernel]
pub fn every_other(x: InOut<u32>) {
    x.into_iter().step_by(2).for_each(|x| *x = 0); // does not follow the elements' positions
}

#[kernel]
pub fn first_ten(x: InOut<u32>) {
    for x in x.into_iter().take(10) { // the chain's own `take(n)`
        *x = 0;
    }
}

#[kernel]
pub fn number_the_rows(out: OutRows<u32>) {
    for (i, row) in out.into_iter().enumerate() { // the rows' positions
        row.indices().map(|_| i as u32).store(row);
    }
}

#[kernel]
pub fn number_the_tiles(out: OutTiles<u32, 8, 32>) {
    for (i, tile) in out.enumerate() { // `tile.origin()`
        tile.fill(|_, _| i as u32);
    }
}

#[kernel]
pub fn fill_by_counter(out: OutTiles<u32, 8, 32>) {
    for tile in out {
        let mut numbers = 0..;
        tile.fill(|_, _| numbers.next().unwrap_or(0)); // `row` and `col`
    }
}

// Loops that end early.

#[kernel]
pub fn copy_to_the_first_zero(x: In<u32>, out: Out<u32>) {
    for (x, slot) in x.zip(out) { // Use `continue`
        if x == 0 {
            break;
        }
        slot.set(x);
    }
}

#[kernel]
pub fn sum_to_the_first_zero(x: In<u32>, total: Total<u32>) {
    let sum = x.into_iter().take_while(|&x| x != 0).sum(); // stops no other thread
    total.reduce(Sum, sum);
}
