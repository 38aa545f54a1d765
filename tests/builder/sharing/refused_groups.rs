// More that is refused: what a warp, a team or a block has combined, taken for one thread's or for the whole.

#[kernel]
pub fn total_of_block_sums(x: In<u32>, total: Total<u32>) {
    let sum = block::reduce(Sum, x.into_iter().sum::<u32>());
    total.reduce(Sum, sum); // count it once for each
}

#[kernel]
pub fn total_of_block_bins(x: In<u32>, total: Total<[u32; 8]>) {
    let mut bins = [0; 8];
    x.for_each(|v| bins[v as usize % 8] += 1);
    let bins = block::reduce(Sum, bins);
    total.reduce(Sum, bins); // count it once for each
}

#[kernel]
pub fn total_of_block_products(x: In<f32>, total: Total<f32>) {
    let product = block::reduce(Product, x.into_iter().product::<f32>());
    total.reduce(Product, product); // count it once for each
}

#[kernel]
pub fn every_lane_adds(x: In<u32>, total: Tally<u32>) {
    let sum = warp::reduce(Sum, x.into_iter().sum::<u32>());
    total.atomic(0).fetch_add(sum, Relaxed); // `warp::lane_id() == 0`
}

#[kernel]
pub fn every_lane_adds_in_the_loop(x: In<u32>, total: Tally<u32>) {
    for v in x {
        let sum = warp::reduce(Sum, v);
        total.atomic(0).fetch_add(sum, Relaxed); // `warp::lane_id() == 0`
    }
}

#[kernel]
pub fn total_of_team_sums(x: InRows<u32>, total: Total<u32>) {
    let mut sum = 0;
    for row in x {
        row.for_each(|v| sum += v);
    }
    let sum = team::reduce(Sum, sum);
    total.reduce(Sum, sum); // `thread::is_leader()`
}

#[kernel]
pub fn row_summed_twice(x: InRows<u32>, out: OutPerRow<u32>) {
    for (row, slot) in x.zip(out) {
        let sum = row.sum();
        slot.set(team::reduce(Sum, sum)); // count it once for each
    }
}

#[kernel]
pub fn every_thread_flushes_the_bins(x: In<u32>, counts: Tally<u32>) {
    let bins = shared![u32; 4];
    if thread::block_rank() < 4 {
        bins.store(thread::block_rank() as usize, 0);
    }
    thread::sync_threads();
    for v in x {
        bins.atomic(v as usize % 4).fetch_add(1, Relaxed);
    }
    thread::sync_threads();
    for i in 0..4 {
        counts.atomic(i).fetch_add(bins.load(i), Relaxed); // `thread::block_rank() == 0`
    }
}

#[kernel]
pub fn sum_and_length(x: In<f32>, total: Total<[f32; 2]>) {
    let sum = x.into_iter().sum();
    total.reduce(Sum, [sum, x.len() as f32]); // `thread::first()`
}

#[kernel]
pub fn normalise_by_the_block(x: In<f32>, out: Out<f32>) {
    let sum = block::reduce(Sum, x.into_iter().sum::<f32>());
    x.map(|v| v / sum).store(out); // use it in another kernel
}

#[kernel]
pub fn variance_about_the_block(x: In<f32>, total: Total<f32>) {
    let mean = block::reduce(Sum, x.into_iter().sum::<f32>()) / x.len() as f32;
    let squares = x.into_iter().map(|v| (v - mean) * (v - mean)).sum();
    total.reduce(Sum, squares); // the other blocks' elements
}

#[kernel]
pub fn greatest_block(x: In<u32>, total: Total<u32>) {
    let sum = block::reduce(Sum, x.into_iter().sum::<u32>());
    total.reduce(Max, sum); // the other blocks' elements
}

#[kernel]
pub fn every_lane_adds_the_votes(x: In<u32>, total: Tally<u32>) {
    for v in x {
        let votes = warp::ballot(v > 3).count_ones();
        total.atomic(0).fetch_add(votes, Relaxed); // `warp::lane_id() == 0`
    }
}
