// More that is refused: parts that their reduction does not make whole.

// First values that go into every part.

#[kernel]
pub fn halves_multiplied_from_two(x: In<f16>, total: Total<f32>) {
    let mut product = f16::from_f32(2.0);
    for v in x { // once for each thread
        product *= v;
    }
    total.reduce(Product, product.to_f32());
}

#[kernel]
pub fn brain_floats_multiplied_from_two(x: In<bf16>, total: Total<bf16>) {
    let product = x.into_iter().fold(bf16::from_f32(2.0), |product, v| v * product); // once for each thread
    total.reduce(Fold(bf16::ONE, |a, b| a * b), product);
}

#[kernel]
pub fn halves_added_in_singles(x: In<f32>, total: Total<f32>) {
    let sum = x.into_iter().fold(f16::ONE, |sum, v| f16::from_f32(sum.to_f32() + v)); // once for each thread
    total.reduce(Sum, sum.to_f32());
}

#[kernel]
pub fn divided_from_two(x: In<f32>, total: Total<f32>) {
    let quotient = x.into_iter().fold(2.0, |quotient, v| quotient / v); // once for each thread
    total.reduce(Product, quotient);
}

#[kernel]
pub fn remainders_from_one(x: In<u32>, total: Total<u32>) {
    let sum = x.into_iter().fold(1, |sum, v| (sum + v) % 65521); // once for each thread
    total.reduce(Fold(0, |a, b| (a + b) % 65521), sum);
}

#[kernel]
pub fn complex_product_from_two(x: In<[f64; 2]>, total: Total<[f64; 2]>) {
    let times = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a * c - b * d, a * d + b * c];
    let product = x.into_iter().fold([2.0, 0.0], times); // once for each thread
    total.reduce(Fold([1.0, 0.0], times), product);
}

#[kernel]
pub fn many_bins_from_one(x: In<u32>, total: Total<u32>) {
    let mut bins = [1; 64];
    x.for_each(|v| bins[v as usize % 64] += 1); // once for each thread
    total.reduce(Sum, bins[3]);
}

#[kernel]
pub fn one_bin_from_five(x: In<u32>, total: Total<[u32; 4]>) {
    let mut bins = [0, 0, 5, 0];
    x.for_each(|v| bins[v as usize % 4] += 1); // once for each thread
    total.reduce(Sum, bins);
}

#[kernel]
pub fn bins_on_the_heap_from_one(x: In<u32>, counts: Tally<u32>) {
    let mut bins = vec![1; counts.len()];
    x.for_each(|v| bins[v as usize] += 1); // once for each thread
    for (i, n) in bins.into_iter().enumerate() {
        counts.atomic(i).fetch_add(n, Relaxed);
    }
}

#[kernel]
pub fn sums_that_start_as_their_minima(x: In<u32>, sum: Total<u32>, least: Total<u32>) {
    let mut groups = [(9, 9); 4];
    for v in x { // once for each thread
        let group = &mut groups[v as usize % 4];
        *group = (group.0 + v, v.min(group.1));
    }
    sum.reduce(Sum, groups[1].0);
    least.reduce(Min, groups[1].1);
}

#[kernel]
pub fn products_in_bins_from_two(x: In<f32>, total: Total<[f32; 4]>) {
    let mut products = [2.0; 4];
    x.for_each(|v| products[v as usize % 4] *= v); // once for each thread
    total.reduce(Product, products);
}

#[kernel]
pub fn groups_from_a_padded_constant(x: In<u32>, total: Total<u64>) {
    const FIRST: (u64, u64, u32) = (1, 1, 1);
    let mut groups = [FIRST; 40];
    x.for_each(|v| groups[v as usize % 40].0 += 1); // once for each thread
    total.reduce(Sum, groups[3].0);
}

#[kernel]
pub fn least_or_zero(x: In<u32>, total: Total<u32>) {
    let least = x.into_iter().min().unwrap_or(0);
    total.reduce(Min, least); // `u32::MAX` for `Min`
}

#[kernel]
pub fn greatest_or_zero(x: In<f32>, total: Total<f32>) {
    let most = x.into_iter().reduce(f32::max).unwrap_or(0.0);
    total.reduce(Max, most); // Give `unwrap_or` the operation's identity
}

// Parts that are made by one operation and combined by another.

#[kernel]
pub fn total_of_row_maxima(x: InRows<f32>, total: Total<f32>) {
    let mut sum = 0.0;
    for row in x {
        let mut most = 0.0;
        for v in row {
            if v > most {
                most = v;
            }
        }
        sum += most;
    }
    total.reduce(Sum, sum); // `Max` for a greatest
}

#[kernel]
pub fn sum_and_greatest_in_one_total(x: In<u32>, total: Total<[u32; 2]>) {
    let (sum, most) = x.into_iter().fold((0, 0), |(sum, most), v| (sum + v, v.max(most)));
    total.reduce(Sum, [sum, most]); // another operation
}

#[kernel]
pub fn softmax_by_each_threads_greatest(x: InRows<f32>, out: OutPerRow<f32>) {
    for (row, slot) in x.zip(out) {
        let most = row.into_iter().fold(f32::MIN, f32::max);
        let sum = row.into_iter().map(|v| (v - most).exp()).sum();
        slot.set(team::reduce(Sum, sum)); // another operation
    }
}

#[kernel]
pub fn total_of_row_products(x: InRows<f32>, total: Total<f32>) {
    let sum = x.into_iter().map(|row| row.into_iter().product::<f32>()).sum();
    total.reduce(Sum, sum); // another operation
}

#[kernel]
pub fn bits_added_up(x: In<u32>, total: Total<u32>) {
    let bits = x.into_iter().fold(0, |bits, v| bits | v);
    total.reduce(Sum, bits); // another operation
}

#[kernel]
pub fn saturated_parts(x: In<u32>, total: Total<u32>) {
    let sum = x.into_iter().fold(0, u32::saturating_add);
    total.reduce(Sum, sum); // a sum that saturates
}

#[kernel]
pub fn best_stretch(x: In<i32>, total: Total<i32>) {
    let (mut sum, mut best) = (0, 0);
    for v in x {
        sum = 0.max(sum + v);
        best = sum.max(best);
    }
    total.reduce(Max, best); // depends on other elements
}

#[kernel]
pub fn sum_since_the_last_zero(x: In<u32>, total: Total<u32>) {
    let sum = x.into_iter().fold(0, |sum, v| if v == 0 { 0 } else { sum + v });
    total.reduce(Sum, sum); // another operation
}

#[kernel]
pub fn verdicts_added_up(x: In<u32>, total: Total<u32>) {
    let is_found = x.into_iter().any(|v| v == 3);
    total.reduce(Sum, is_found.into()); // `Max` for a greatest or a flag
}

#[kernel]
pub fn total_of_flagged_rows(x: InRows<u32>, total: Total<u32>) {
    let mut count = 0;
    for row in x {
        let mut is_flagged = false;
        row.for_each(|v| is_flagged |= v > 50);
        count += u32::from(is_flagged);
    }
    total.reduce(Sum, count); // `Max` for a greatest or a flag
}

// Functions of a part.

#[kernel]
pub fn range_of_parts(x: In<f32>, total: Total<f32>) {
    let (mut least, mut most) = (f32::MAX, f32::MIN);
    x.for_each(|v| (least, most) = (v.min(least), v.max(most)));
    total.reduce(Max, most - least); // Reduce first
}

#[kernel]
pub fn distinct_in_parts(x: In<u32>, total: Total<u32>) {
    let seen = x.into_iter().fold(0_u32, |seen, v| seen | 1 << (v % 32));
    total.reduce(Max, seen.count_ones()); // Reduce first
}

#[kernel]
pub fn part_over_the_limit(x: In<u32>, limit: u32, total: Total<u32>) {
    let sum: u32 = x.into_iter().sum();
    total.reduce(Max, u32::from(sum > limit)); // Reduce first
}

#[kernel]
pub fn product_of_two_sums(x: In<f32>, y: In<f32>, total: Total<f32>) {
    let (a, b): (f32, f32) = (x.into_iter().sum(), y.into_iter().sum());
    total.reduce(Sum, a * b); // Reduce first
}

#[kernel]
pub fn squares_of_local_bins(x: In<u32>, total: Total<u32>) {
    let mut bins = [0; 8];
    x.for_each(|v| bins[v as usize % 8] += 1);
    total.reduce(Sum, bins.iter().map(|n| n * n).sum()); // Reduce first
}

#[kernel]
pub fn fullest_local_bin(x: In<u32>, total: Total<u32>) {
    let mut bins = [0; 8];
    x.for_each(|v| bins[v as usize % 8] += 1);
    total.reduce(Max, bins.into_iter().fold(0, u32::max)); // depends on other elements
}

// Parts that show the order of their elements.

#[kernel]
pub fn polynomial_hash(x: In<u32>, total: Total<u32>) {
    let hash = x.into_iter().fold(0_u32, |hash, v| hash.wrapping_mul(31).wrapping_add(v));
    total.reduce(Sum, hash); // Weigh each element by its index
}

#[kernel]
pub fn rotating_hash(x: In<u32>, total: Total<u32>) {
    let hash = x.into_iter().fold(0_u32, |hash, v| hash.rotate_left(5) ^ v);
    total.reduce(Fold(0, |a, b| a ^ b), hash); // Weigh each element by its index
}

#[kernel]
pub fn moving_average(x: InRows<f32>, out: OutPerRow<f32>) {
    x.map(|row| row.fold(Sum, |mean: f32, v| mean + 0.1 * (v - mean))).store(out); // a moving average
}

#[kernel]
pub fn first_zero(x: In<u32>, total: Total<u64>) {
    let found = x.enumerate().into_iter().find(|&(_, v)| v == 0);
    total.reduce(Min, found.map_or(u64::MAX, |(i, _)| i as u64)); // reduce by `Min` or `Max`
}

#[kernel]
pub fn last_large(x: In<u32>, total: Total<u32>) {
    let mut last = 0;
    for v in x {
        if v > 5 {
            last = v;
        }
    }
    total.reduce(Max, last); // reduce by `Min` or `Max`
}

#[kernel]
pub fn index_without_its_value(x: In<u32>, total: Total<u64>) {
    let (mut most, mut at) = (0, 0);
    for (i, v) in x.enumerate() {
        if v > most {
            (most, at) = (v, i as u64);
        }
    }
    total.reduce(Max, at); // `ArgMax`
}

#[kernel]
pub fn index_by_max_by_key(x: InRows<u32>, out: OutPerRow<u64>) {
    for (row, slot) in x.zip(out) {
        let best = row.enumerate().into_iter().max_by_key(|&(_, v)| v);
        slot.set(team::reduce(Max, best.map_or(0, |(i, _)| i as u64))); // `row.arg_max()`
    }
}
