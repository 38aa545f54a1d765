// More that is refused: chains that are cut short, ragged rows, scans by row, and bricks.

#[kernel]
pub fn first_ten_of_each_part(x: In<u32>, total: Total<u32>) {
    let sum = x.into_iter().take(10).sum(); // the chain's own `take(n)`
    total.reduce(Sum, sum);
}

#[kernel]
pub fn stored_up_to_one_threads_count(x: In<u32>, out: Out<u32>) {
    let mut count = 0;
    for v in x {
        count += usize::from(v > 0);
    }
    x.take(count).store(out); // depends on other elements
}

#[kernel]
pub fn summed_up_to_one_threads_count(x: In<u32>, total: Total<u32>) {
    let count = x.into_iter().filter(|&v| v > 0).count();
    let sum = x.take(count).into_iter().sum(); // depends on other elements
    total.reduce(Sum, sum);
}

#[kernel]
pub fn ragged_sum_by_loop(rows: InRagged<f32>, out: OutPerRow<f32>) {
    for (row, slot) in rows.zip(out) {
        let mut sum = 0.0;
        for v in row {
            sum += v;
        }
        slot.set(sum); // `team::reduce(op, value)`
    }
}

#[kernel]
pub fn row_scanned_by_its_leader(x: InRows<u32>, out: OutRows<u32>) {
    for (row, out) in x.zip(out) {
        if thread::is_leader() {
            row.scan(Sum, out); // not every thread reaches it
        }
    }
}

#[kernel]
pub fn columns_numbered_by_a_counter(out: OutBricks<u32, 4, 8, 32>) {
    for brick in out {
        let mut count = 0;
        brick.march(|_, _| { // a counter
            count += 1;
            let column = count;
            move |plane| column + plane as u32
        });
    }
}

#[kernel]
pub fn bricks_numbered_by_a_counter(out: OutBricks<u32, 4, 8, 32>) {
    let mut count = 0;
    for brick in out { // a counter
        count += 1;
        brick.march(|_, _| move |plane| count + plane as u32);
    }
}

#[kernel]
pub fn ragged_shares_of_one_threads_sum(rows: InRagged<f32>, out: Global<f32>) {
    for row in rows {
        let sum: f32 = row.into_iter().sum();
        row.map(|v| v / sum).store(out.view(row.range())); // depends on other elements
    }
}

#[kernel]
pub fn shares_of_one_threads_sum_by_index(x: In<f32>, out: Global<f32>) {
    let sum: f32 = x.into_iter().sum();
    x.enumerate().for_each(|(i, v)| out.store(i, v / sum)); // depends on other elements
}

#[kernel]
pub fn row_scanned_to_a_length_for_each_thread(x: InRows<u32>, out: OutRows<u32>) {
    for (row, out) in x.zip(out) {
        let len = thread::thread_idx_x() as usize;
        row.take(len).scan(Sum, out); // one length in the whole team
    }
}
