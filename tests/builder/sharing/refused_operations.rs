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
    total.reduce(Product, 1.0 - product); // another operation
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
