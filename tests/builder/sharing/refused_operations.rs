// More that is refused: parts that reach a stock operation which did not make them.

#[kernel]
pub fn least_of_the_greatest(x: In<u32>, total: Total<u32>) {
    let most = x.into_iter().fold(0, u32::max);
    total.reduce(Min, most); // another operation
}

#[kernel]
pub fn both_bounds_by_one_operation(x: In<f32>, total: Total<[f32; 2]>) {
    let (mut least, mut most) = (f32::MAX, f32::MIN);
    for v in x {
        least = if v < least { v } else { least };
        most = most.max(v);
    }
    total.reduce(Max, [least, most]); // another operation
}

#[kernel]
pub fn greatest_by_arg_min(x: In<u32>, total: Total<Found<u32>>) {
    let (mut most, mut at) = (0, 0);
    for (i, v) in x.enumerate() {
        if v > most {
            (most, at) = (v, i);
        }
    }
    total.reduce(ArgMin, Found::from((at, most))); // another operation
}

#[kernel]
pub fn any_in_every_part(x: In<u32>, total: Total<u32>) {
    let is_found = x.into_iter().any(|v| v == 3);
    total.reduce(Min, is_found.into()); // `Max` for a greatest or a flag
}

#[kernel]
pub fn greatest_of_merged_bits(x: In<u32>, most: Tally<u32>) {
    let bits = x.into_iter().fold(0, |bits, v| bits | v);
    most.atomic(0).fetch_max(bits, Relaxed); // another operation
}

#[kernel]
pub fn parities_added_up(x: In<u32>, total: Total<u32>) {
    let parities = x.into_iter().fold(0, |bits, v| bits ^ v);
    total.reduce(Sum, parities); // another operation
}

#[kernel]
pub fn product_of_sums(x: In<f32>, total: Total<f32>) {
    let sum = x.into_iter().sum();
    total.reduce(Product, sum); // another operation
}

#[kernel]
pub fn product_of_complements(x: In<f32>, total: Total<f32>) {
    let product: f32 = x.into_iter().product();
    total.reduce(Product, 1.0 - product); // Reduce first
}

#[kernel]
pub fn alternating_sum(x: In<i32>, total: Total<i32>) {
    let sum = x.into_iter().fold(0, |sum, v| v - sum);
    total.reduce(Sum, sum); // another operation
}

#[kernel]
pub fn lengths_added_up(x: In<f32>, total: Total<f32>) {
    let length = x.into_iter().fold(0.0, f32::hypot);
    total.reduce(Sum, length); // a `Fold` for any other
}

#[kernel]
pub fn remainders_added_up(x: In<u32>, total: Total<u32>) {
    let sum = x.into_iter().fold(0, |sum, v| (sum + v) % 1009);
    total.reduce(Sum, sum); // has a modulus
}

#[kernel]
pub fn bytes_that_wrap(x: In<u8>, total: Total<u32>) {
    let sum = x.into_iter().fold(0, u8::wrapping_add);
    total.reduce(Sum, sum.into()); // in the type that is reduced
}

#[kernel]
pub fn local_maxima_added_up(x: In<u32>, total: Total<[u32; 4]>) {
    let mut most = [0; 4];
    x.for_each(|v| most[v as usize % 4] = most[v as usize % 4].max(v));
    total.reduce(Sum, most); // another operation
}

#[kernel]
pub fn wide_sum_from_high_bits(x: In<u64>, total: Total<u128>) {
    let sum = x.into_iter().fold(1 << 64, |sum, v| sum + u128::from(v)); // once for each thread
    total.reduce(Sum, sum);
}

// A fold in an `Option`.

#[kernel]
pub fn optional_greatest_or_zero(x: In<f32>, total: Total<f32>) {
    let most = x.into_iter().fold(None, |most, v| Some(most.map_or(v, |most: f32| most.max(v))));
    total.reduce(Max, most.unwrap_or(0.0)); // Give `unwrap_or` the operation's identity
}

#[kernel]
pub fn optional_sum_without_the_first(x: In<f32>, total: Total<f32>) {
    let sum = x.into_iter().fold(None, |sum, v| Some(sum.map_or(0.0, |sum: f32| sum + v))); // `.own_part()`
    total.reduce(Sum, sum.unwrap_or(0.0));
}

// Sums that may wrap, and functions of a part.

#[kernel]
pub fn words_that_wrap(x: In<u32>, total: Total<u64>) {
    let sum = x.into_iter().fold(0, u32::wrapping_add);
    total.reduce(Sum, sum.into()); // in the type that is reduced
}

#[kernel]
pub fn bins_that_wrap(x: In<u32>, counts: Tally<u32>) {
    let mut bins = [0_u8; 40];
    x.for_each(|v| bins[v as usize % 40] += 1);
    counts.atomic(0).fetch_add(bins[3].into(), Relaxed); // in the type that is reduced
}

#[kernel]
pub fn remainders_of_sums(x: In<u32>, total: Total<u32>) {
    let sum: u32 = x.into_iter().sum();
    total.reduce(Sum, sum % 1009); // Reduce first
}

#[kernel]
pub fn product_of_sines(x: In<f32>, total: Total<f32>) {
    let sum: f32 = x.into_iter().sum();
    total.reduce(Product, sum.sin()); // another operation
}

#[kernel]
pub fn greatest_times_any_sign(x: In<f32>, factor: f32, total: Total<f32>) {
    let most = x.into_iter().fold(0.0, f32::max);
    total.reduce(Max, most * factor); // Reduce first
}

#[kernel]
pub fn low_byte_of_the_greatest(x: In<u32>, total: Total<u8>) {
    let most = x.into_iter().fold(0, u32::max);
    total.reduce(Max, most as u8); // Reduce first
}

// Arrays.

#[kernel]
pub fn last_of_each_bin(x: In<u32>, total: Total<[u32; 4]>) {
    let mut last = [0; 4];
    x.for_each(|v| last[v as usize % 4] = v);
    total.reduce(Max, last); // another operation
}

#[kernel]
pub fn the_wrong_field(x: In<u32>, total: Total<u32>) {
    let mut groups = [(0, 0); 40];
    for v in x {
        let (sum, most) = &mut groups[v as usize % 40];
        (*sum, *most) = (*sum + v, v.max(*most));
    }
    total.reduce(Sum, groups[3].1); // another operation
}

#[kernel]
pub fn a_pair_of_two_kinds(x: In<u32>, total: Total<[u32; 2]>) {
    let pair = x.into_iter().fold([0, 0], |[sum, most], v| [sum + v, v.max(most)]);
    total.reduce(Sum, pair); // another operation
}

// State that other state decides.

#[kernel]
pub fn distinct_values(x: In<u8>, total: Total<u32>) {
    let (mut is_seen, mut count) = ([false; 256], 0);
    for v in x {
        count += u32::from(!is_seen[usize::from(v)]);
        is_seen[usize::from(v)] = true;
    }
    total.reduce(Sum, count); // depends on other elements
}

#[kernel]
pub fn second_greatest(x: In<u32>, total: Total<u32>) {
    let (_, second) = x.into_iter().fold((0, 0), |(a, b): (u32, u32), v| (a.max(v), b.max(a.min(v))));
    total.reduce(Max, second); // depends on other elements
}

// Choices.

#[kernel]
pub fn least_of_the_greatest_below(x: In<f32>, cap: f32, total: Total<f32>) {
    let most = x.into_iter().fold(0.0, |most, v| if v > most && v < cap { v } else { most });
    total.reduce(Min, most); // another operation
}

#[kernel]
pub fn greatest_by_magnitude(x: In<f32>, total: Total<f32>) {
    let peak = x.into_iter().fold(0.0, |peak: f32, v| if v.abs() > peak.abs() { v } else { peak });
    total.reduce(Max, peak); // another operation
}

#[kernel]
pub fn last_of_the_greatest(x: In<u32>, total: Total<Found<u32>>) {
    let best = x.enumerate().into_iter().max_by_key(|&(_, v)| v);
    total.reduce(ArgMax, Found::from(best.unwrap_or((0, 0)))); // where the best values tie
}

#[kernel]
pub fn first_in_a_thread_and_last_of_all(x: In<u32>, total: Total<u64>) {
    let (mut most, mut at) = (0, 0);
    for (i, v) in x.enumerate() {
        if v > most {
            (most, at) = (v, i as u32);
        }
    }
    total.reduce(Max, u64::from(most) << 32 | u64::from(at)); // where the best values tie
}

#[kernel]
pub fn least_from_a_zero_that_means_none(x: In<u32>, total: Total<u32>) {
    let least = x.into_iter().fold(0, |least, v| if least == 0 || v < least { v } else { least });
    total.reduce(Min, least); // another operation
}

#[kernel]
pub fn greatest_by_the_low_half(x: In<u64>, total: Total<u64>) {
    let most = x.into_iter().fold(0, |most, v| if v as u32 > most as u32 { v } else { most });
    total.reduce(Max, most); // another operation
}

#[kernel]
pub fn greatest_of_two_flags(x: In<f32>, total: Total<u32>) {
    let signs = x.into_iter().fold(0, |signs, v| signs | if v > 0.0 { 1 } else { 2 });
    total.reduce(Max, signs); // another operation
}

#[kernel]
pub fn sums_made_odd(x: In<u32>, total: Total<u32>) {
    let sum: u32 = x.into_iter().sum();
    total.reduce(Sum, sum | 1); // Reduce first
}

#[kernel]
pub fn decibels_of_the_greatest(x: In<f32>, total: Total<f32>) {
    let most = x.into_iter().fold(0.0, f32::max);
    total.reduce(Max, 10.0 * most.log10()); // Reduce first
}
