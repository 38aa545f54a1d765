// What types cannot refuse of a pipeline.

use core::sync::atomic::Ordering::Relaxed;

use tile::{Fragment, Ring};
use warpsmith_std::prelude::*;

const RING: Ring<f16, 128, 64, 2> = Ring::new();

#[kernel]
pub fn product_in_some_threads(a: Operand<f16>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            ring.push(a.tile(at.batch, [at.row, 0]));
        },
        |group, ring, _| {
            let tile = ring.pop();
            if thread::thread_idx_x() % 2 == 0 {
                return group.run(&tile * tile.view().t()); // must get here together
            }
            Fragment::splat(0.0)
        },
    );
}

#[kernel]
pub fn pops_counted_by_an_atomic(a: Operand<f16>, count: Tally<u32>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            ring.push(a.tile(at.batch, [at.row, 0]));
        },
        |_, ring, _| {
            for _ in 0..count.atomic(0).fetch_add(1, Relaxed) {
                drop(ring.pop()); // must get here together
            }
            Fragment::<f32, 64>::splat(0.0)
        },
    );
}

#[kernel]
pub fn dropped_by_some_threads(a: Operand<f16>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            ring.push(a.tile(at.batch, [at.row, 0]));
        },
        |_, ring, _| {
            let mut tile = Some(ring.pop());
            if thread::thread_idx_x() < 200 {
                drop(tile.take()); // must get here together
            }
            core::mem::forget(tile);
            Fragment::<f32, 64>::splat(0.0)
        },
    );
}

#[kernel]
pub fn place_by_thread(a: Operand<f16>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            ring.push(a.tile(at.batch, [thread::thread_idx_x() as usize, 0])); // the same stage and the same place
        },
        |group, ring, _| {
            let tile = ring.pop();
            group.run(&tile * tile.view().t())
        },
    );
}

#[kernel]
pub fn operand_by_thread(a: Operand<f16>, b: Operand<f16>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            let own = if thread::thread_idx_x() < 7 { a } else { b };
            ring.push(own.tile(at.batch, [at.row, 0])); // the same stage and the same place
        },
        |group, ring, _| {
            let tile = ring.pop();
            group.run(&tile * tile.view().t())
        },
    );
}

#[kernel]
pub fn place_from_a_local_table(a: Operand<f16>, c: OutProduct<f32>) {
    let mut rows = [0; 40];
    rows[a.cols() % 40] = thread::thread_idx_x() as usize;
    let copy = core::hint::black_box(rows);
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            ring.push(a.tile(at.batch, [copy[at.row % 40], 0])); // the same stage and the same place
        },
        |group, ring, _| {
            let tile = ring.pop();
            group.run(&tile * tile.view().t())
        },
    );
}

#[kernel]
pub fn code_follows(a: Operand<f16>, count: Tally<u32>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            ring.push(a.tile(at.batch, [at.row, 0]));
        },
        |group, ring, _| {
            let tile = ring.pop();
            group.run(&tile * tile.view().t())
        },
    );
    count.atomic(0).fetch_add(1, Relaxed); // must be the last thing
}

#[kernel]
pub fn barrier_in_a_role(a: Operand<f16>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            thread::sync_threads(); // cannot all meet at a barrier
            ring.push(a.tile(at.batch, [at.row, 0]));
        },
        |group, ring, _| {
            let tile = ring.pop();
            group.run(&tile * tile.view().t())
        },
    );
}

#[kernel]
pub fn prints(a: Operand<f16>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            warpsmith_std::println!("{}", at.row); // cannot print
            ring.push(a.tile(at.batch, [at.row, 0]));
        },
        |group, ring, _| {
            let tile = ring.pop();
            group.run(&tile * tile.view().t())
        },
    );
}

#[kernel]
pub fn formats_a_panic(a: Operand<f16>, c: OutProduct<f32>) {
    tile::matmul(a, a.t())
        .map_at(|sum, at| {
            assert!(sum.is_finite(), "in row {}", at.row); // Give it a plain message
            sum
        })
        .store(c);
}

#[kernel]
pub fn compares_with_assert_eq(a: Operand<f16>, c: OutProduct<f32>) {
    assert_eq!(a.rows(), a.cols()); // Give it a plain message
    tile::matmul(a, a).store(c);
}

#[kernel]
pub fn operand_used_both_ways(a: Operand<f16>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            ring.push(a.tile(at.batch, [at.row, 0]));
            ring.push(a.t().tile(at.batch, [at.row, 0])); // Pass it once for each use
        },
        |group, ring, _| {
            let tile = ring.pop();
            group.run(&tile * tile.view().t())
        },
    );
}

#[kernel]
pub fn only_some_blocks(a: Operand<i8>, c: OutProduct<i32>) {
    if thread::block_idx_x() > 0 {
        tile::matmul(a, a.t()).store(c); // every thread of the launch must reach
    }
}

#[kernel]
pub fn output_by_block(a: Operand<i8>, c: OutProduct<i32>, d: OutProduct<i32>) {
    let own = if thread::block_idx_x() > 0 { c } else { d };
    tile::matmul(a, a.t()).store(own); // every block must run the same
}

#[kernel]
pub fn splits_by_block(a: Operand<i8>, b: Operand<i8>, c: OutProduct<i32>) {
    let own = if thread::block_idx_x() > 0 { a } else { b };
    tile::matmul(own, own.t()).store(c); // every block must run the same
}

type Product = fn(Operand<i8>, OutProduct<i32>);

fn squared(a: Operand<i8>, c: OutProduct<i32>) {
    tile::matmul(a, a.t()).store(c);
}

#[kernel]
pub fn behind_a_pointer(a: Operand<i8>, c: OutProduct<i32>) {
    core::hint::black_box(squared as Product)(a, c); // call through a pointer
}

#[inline(never)]
fn descend(depth: u32, a: Operand<i8>, c: OutProduct<i32>) -> u32 {
    if depth == 0 {
        tile::matmul(a, a.t()).store(c);
        return 1;
    }
    descend(depth - 1, a, c).rotate_left(depth) ^ core::hint::black_box(depth)
}

#[kernel]
pub fn in_a_recursion(depth: u32, a: Operand<i8>, c: OutProduct<i32>) {
    assert!(descend(depth, a, c) != 7); // recurse
}

#[inline(never)]
fn last_words(a: Operand<i8>, c: OutProduct<i32>) -> ! {
    tile::matmul(a, a.t()).store(c);
    panic!()
}

#[kernel]
pub fn in_a_function_that_never_returns(a: Operand<i8>, c: OutProduct<i32>) {
    last_words(a, c); // never returns
}

#[inline(never)]
fn last_product(group: &mut tile::Group, tile: tile::Landed<f16, 128, 64>) -> ! {
    let _ = group.run(&tile * tile.view().t());
    panic!()
}

#[kernel]
pub fn product_on_the_way_to_a_panic(a: Operand<f16>, c: OutProduct<f32>) {
    tile::pipeline(
        c,
        RING,
        |ring, at| {
            ring.push(a.tile(at.batch, [at.row, 0]));
        },
        |group, ring, _| {
            let tile = ring.pop();
            if thread::thread_idx_x() == 200 {
                last_product(group, tile); // never returns
            }
            Fragment::<f32, 64>::splat(0.0)
        },
    );
}

#[kernel]
pub fn operand_from_an_array(choice: usize, a: Operand<i8>, b: Operand<i8>, c: OutProduct<i32>) {
    let operands = [a, b, a, b];
    tile::matmul(operands[choice % 4], a.t()).store(c); // which parameter this operand is
}
