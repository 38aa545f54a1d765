// More that is accepted: what a warp, a team or a block has combined, counted once.

#[kernel]
pub fn first_of_each_block_gives_its_sum(x: In<u32>, total: Total<u32>) {
    let sum = block::reduce(Sum, x.into_iter().sum::<u32>());
    total.reduce(Sum, if thread::block_rank() == 0 { sum } else { 0 });
}

#[kernel]
pub fn greatest_of_block_maxima(x: In<u32>, total: Total<u32>) {
    total.reduce(Max, block::reduce(Max, x.into_iter().fold(0, u32::max)));
}

#[kernel]
pub fn first_lane_adds_in_the_loop(x: In<u32>, total: Tally<u32>) {
    for v in x {
        let sum = warp::reduce(Sum, v);
        if warp::lane_id() == 0 {
            total.atomic(0).fetch_add(sum, Relaxed);
        }
    }
}

#[kernel]
pub fn softmax_state_of_each_block(x: In<f32>, out: Global<f32>) {
    let most = block::reduce(Max, x.into_iter().fold(f32::MIN, f32::max));
    let sum = block::reduce(Sum, x.into_iter().map(|v| (v - most).exp()).sum::<f32>());
    if thread::block_rank() == 0 {
        out.store(thread::block_number() as usize, most + sum.ln());
    }
}

#[kernel]
pub fn normalise_in_one_block(x: In<f32>, out: Out<f32>) {
    let sum = block::reduce(Sum, x.own_part().sum::<f32>());
    x.map(|v| v / sum).store(out);
}

#[kernel]
pub fn length_from_one_thread(x: In<u32>, total: Total<[u32; 2]>) {
    let len = if thread::first() { x.len() as u32 } else { 0 };
    total.reduce(Sum, [x.into_iter().sum(), len]);
}

#[kernel]
pub fn row_result_for_each_element(x: InRows<f32>, total: Total<f32>) {
    let mut sum = 0.0;
    for row in x {
        let most = row.max();
        row.for_each(|_| sum += most);
    }
    total.reduce(Sum, sum);
}
