// More that is accepted: parts that their reduction makes whole.

#[kernel]
pub fn products_of_halves(x: In<f16>, y: In<bf16>, total: Total<[f32; 2]>) {
    let (mut p, mut q) = (f16::ONE, bf16::ONE);
    x.zip(y).for_each(|(x, y)| (p, q) = (p * x, q * y));
    total.reduce(Product, [p.to_f32(), q.to_f32()]);
}

#[kernel]
pub fn halves_from_negative_zero(x: In<f16>, total: Total<f32>) {
    total.reduce(Sum, x.into_iter().fold(f16::NEG_ZERO, |sum, v| sum + v).to_f32());
}

#[kernel]
pub fn sum_narrowed_for_an_atomic(x: In<f32>, total: Tally<bf16>) {
    total.atomic(0).fetch_add(bf16::from_f32(x.into_iter().sum()), Relaxed);
}

#[kernel]
pub fn product_of_small_turns(x: In<f64>, total: Total<[f64; 2]>) {
    let times = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a * c - b * d, a * d + b * c];
    x.map(|v| [1.0, v]).reduce(Fold([1.0, 0.0], times), total);
}

#[derive(Clone, Copy)]
struct Group {
    least: f32,
    sum: f32,
    count: u32,
}

impl Group {
    const EMPTY: Self = Self { least: f32::INFINITY, sum: 0.0, count: 0 };

    fn add(&mut self, v: f32) {
        *self = Self { least: self.least.min(v), sum: self.sum + v, count: self.count + 1 };
    }
}

#[kernel]
pub fn sums_beside_minima(x: In<f32>, sum: Total<f32>, least: Total<f32>) {
    let (mut few, mut many) = ([Group::EMPTY; 4], vec![Group::EMPTY; x.len()]);
    for v in x {
        few[v as usize % 4].add(v);
        many[v as usize].add(v);
    }
    sum.reduce(Sum, few[3].sum + many[3].count as f32);
    least.reduce(Min, few[2].least.min(many[2].least));
}

#[kernel]
pub fn bins_from_a_constant(x: In<u32>, bins: Total<[u32; 8]>, least: Total<u32>) {
    const EMPTY: ([u32; 8], u32) = ([0; 8], u32::MAX);
    let mut own = EMPTY;
    for v in x {
        own.0[v as usize % 8] += 1;
        own.1 = own.1.min(v);
    }
    bins.reduce(Sum, own.0);
    least.reduce(Min, own.1);
}

#[kernel]
pub fn products_in_bins(x: In<f32>, total: Total<[f32; 4]>) {
    let mut products = [1.0; 4];
    x.for_each(|v| products[v as usize % 4] *= v);
    total.reduce(Product, products);
}

#[kernel]
pub fn fullest_bin_of_each_row(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        let mut bins = [0; 8];
        row.for_each(|v| bins[v as usize % 8] += 1);
        slot.set(team::reduce(Sum, bins).into_iter().fold(0, u32::max));
    }
}

#[kernel]
pub fn row_maxima_by_iterator(x: InRows<i32>, out: OutPerRow<i32>) {
    x.map(|row| team::reduce(Max, row.into_iter().max().unwrap_or(i32::MIN))).store(out);
}

#[kernel]
pub fn softmax_by_two_loops(x: InRows<f32>, out: OutPerRow<f32>) {
    for (row, slot) in x.zip(out) {
        let own = row.into_iter().fold(f32::MIN, f32::max);
        let sum: f32 = row.into_iter().map(|v| (v - own).exp()).sum();
        slot.set(team::reduce(Sum, sum * (own - team::reduce(Max, own)).exp()));
    }
}

#[kernel]
pub fn index_with_its_value(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        let (mut most, mut at) = (0, u32::MAX);
        for (i, v) in row.enumerate() {
            if v > most {
                (most, at) = (v, i as u32);
            }
        }
        let is_best = most == team::reduce(Max, most);
        slot.set(team::reduce(Min, if is_best { at } else { u32::MAX }));
    }
}

#[kernel]
pub fn picked_by_index(x: InRows<f32>, labels: InPerRow<u32>, out: OutPerRow<f32>) {
    for ((row, label), slot) in x.zip(labels).zip(out) {
        let mut picked = 0.0;
        for (i, v) in row.enumerate() {
            if i == label as usize {
                picked = v;
            }
        }
        slot.set(team::reduce(Sum, picked));
    }
}

#[kernel]
pub fn first_zero(x: In<u32>, total: Total<u64>) {
    x.enumerate().map(|(i, v)| if v == 0 { i as u64 } else { u64::MAX }).reduce(Min, total);
}

#[kernel]
pub fn saturated_throughout(x: In<u32>, total: Total<u32>) {
    total.reduce(Fold(0, u32::saturating_add), x.into_iter().fold(0, u32::saturating_add));
}

#[kernel]
pub fn sum_in_an_option(x: In<u32>, total: Total<u32>) {
    let sum = x.into_iter().fold(None, |sum, v| Some(sum.map_or(v, |sum: u32| sum + v)));
    total.reduce(Sum, sum.unwrap_or(0));
}

#[kernel]
pub fn greatest_by_compare_and_swap(x: In<f32>, most: Tally<f32>) {
    let (own, most) = (x.into_iter().fold(0.0, f32::max), most.atomic(0));
    let mut old = most.load(Relaxed);
    while old < own {
        match most.compare_exchange(old, own, Relaxed) {
            Ok(_) => break,
            Err(now) => old = now,
        }
    }
}

#[kernel]
pub fn any_part_not_finite(x: In<f32>, total: Total<u32>) {
    total.reduce(Max, u32::from(!x.into_iter().sum::<f32>().is_finite()));
}

#[kernel]
pub fn bins_from_a_constant_of_zeros(x: In<u32>, total: Total<[u32; 16]>) {
    const EMPTY: [u32; 16] = [0; 16];
    let mut bins = EMPTY;
    x.for_each(|v| bins[v as usize % 16] += 1);
    total.reduce(Sum, bins);
}

#[kernel]
pub fn groups_from_a_padded_constant(x: In<u64>, sum: Total<u64>, least: Total<u64>) {
    const EMPTY: (u64, u64, u32) = (0, u64::MAX, 0);
    let mut groups = [EMPTY; 40];
    for v in x {
        let group = &mut groups[v as usize % 40];
        *group = (group.0 + v, group.1.min(v), group.2 + 1);
    }
    sum.reduce(Sum, groups[3].0);
    least.reduce(Min, groups[3].1);
}

#[kernel]
pub fn greatest_in_an_option(x: In<f32>, total: Total<f32>) {
    let most = x.into_iter().fold(None, |most, v| Some(most.map_or(v, |most: f32| most.max(v))));
    total.reduce(Max, most.unwrap_or(f32::NEG_INFINITY));
}

#[kernel]
pub fn both_bounds_with_one_negated(x: In<f32>, total: Total<[f32; 2]>) {
    let (mut least, mut most) = (f32::MAX, f32::MIN);
    x.for_each(|v| (least, most) = (v.min(least), v.max(most)));
    total.reduce(Max, [-least, most]);
}

#[kernel]
pub fn flags_by_bits_and_by_all(x: In<u32>, is_any: Total<u32>, is_all: Total<u32>) {
    is_any.reduce(Max, x.into_iter().fold(0, |flag, v| flag | u32::from(v == 3)));
    is_all.reduce(Min, x.into_iter().all(|v| v > 3).into());
}

#[kernel]
pub fn lengths_by_their_own_fold(x: In<f32>, total: Total<f32>) {
    total.reduce(Fold(0.0, f32::hypot), x.into_iter().fold(0.0, f32::hypot));
}

#[kernel]
pub fn greatest_of_wide_integers(x: In<i128>, total: Total<i128>) {
    total.reduce(Max, x.into_iter().max().unwrap_or(i128::MIN));
}

#[kernel]
pub fn row_up_to_its_teams_count(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        let count = team::reduce(Sum, row.into_iter().filter(|&v| v > 0).count());
        slot.set(row.take(count).sum());
    }
}

#[kernel]
pub fn options_across_rows(x: InRows<f32>, total: Total<f32>, greatest: Total<f32>) {
    let (mut sum, mut most) = (None::<f32>, None::<f32>);
    for row in x {
        for v in row {
            sum = Some(sum.map_or(v, |sum| sum + v));
            most = Some(most.map_or(v, |most| most.max(v)));
        }
    }
    total.reduce(Sum, sum.unwrap_or(0.0));
    greatest.reduce(Max, most.unwrap_or(f32::MIN));
}

#[kernel]
pub fn choices_in_other_words(x: In<f32>, y: In<f16>, cap: f32, most: Total<[f32; 3]>) {
    let below = x.into_iter().fold(0.0, |most, v| if v > most && v < cap { v } else { most });
    let in_order = x.into_iter().max_by(f32::total_cmp).unwrap_or(f32::MIN);
    let half = y.into_iter().fold(f16::NEG_INFINITY, |most, v| if v > most { v } else { most });
    most.reduce(Max, [below, in_order, half.to_f32()]);
}

#[kernel]
pub fn sums_too_small_to_wrap(x: In<u32>, total: Total<[f64; 2]>) {
    let (mut count, mut sum) = (0_u32, 0_u64);
    x.for_each(|v| (count, sum) = (count + u32::from(v > 5), sum + u64::from(v)));
    total.reduce(Sum, [count.into(), sum as f64]);
}

#[kernel]
pub fn ties_settled_by_index(x: In<u32>, total: Total<Found<u32>>) {
    let (mut most, mut at) = (0, usize::MAX);
    for (i, v) in x.enumerate() {
        if v > most || (v == most && i < at) {
            (most, at) = (v, i);
        }
    }
    total.reduce(ArgMax, Found::from((at, most)));
}

#[kernel]
pub fn values_that_were_seen(x: In<u8>, total: Total<[u32; 40]>) {
    let mut is_seen = [0; 40];
    x.for_each(|v| is_seen[usize::from(v) % 40] = 1);
    total.reduce(Max, is_seen);
}

#[kernel]
pub fn dot_of_bytes(x: In<i8>, w: In<i8>, total: Total<i32>) {
    let mut sum = 0;
    for (x, w) in x.zip(w) {
        sum += i32::from(x) * i32::from(w);
    }
    total.reduce(Sum, sum);
}

#[kernel]
pub fn dots_of_halves(x: InRows<bf16>, w: InPerColumn<bf16>, out: OutPerRow<f32>) {
    for (row, slot) in x.zip(out) {
        let mut sum = 0.0;
        for (x, w) in row.zip(w) {
            sum += x.to_f32() * w.to_f32();
        }
        slot.set(team::reduce(Sum, sum));
    }
}

#[kernel]
pub fn greatest_in_a_band(x: In<f32>, total: Total<f32>) {
    let most = x.into_iter().fold(0.0, |most, v| if v > 20.0 && v < 2e4 && v > most { v } else { most });
    total.reduce(Max, most);
}
