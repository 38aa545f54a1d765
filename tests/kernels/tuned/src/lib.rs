//! Kernels that list candidates for tuning.

#![no_std]
#![forbid(unsafe_code)]

use core::ops::Add;
use core::sync::atomic::{AtomicU32, Ordering};

use warpsmith_std::bytemuck::Pod;
use warpsmith_std::prelude::*;

/// `data[i] += by`.
#[kernel(
    instances(shift_f32 = <f32>, shift_u8 = <u8>),
    tune(block = [256, 64], items_per_thread = [4, 1])
)]
pub fn shift<T: Pod + Add<Output = T>>(data: InOut<T>, by: T) {
    data.update(|x| x + by);
}

/// `out[col][row] = x[row][col]`. The largest tile is only for wide matrices.
#[kernel(block = (32, 8), tune(TILE = [32, 16, 2 * 32]), require(TILE < 64 || x.cols() >= TILE))]
pub fn transpose<const TILE: usize>(x: Matrix<f32>, out: OutTiles<f32, TILE, TILE>) {
    for tile in out {
        let (top, left) = tile.origin();
        tile.fill(|row, col| x[(left + col, top + row)]);
    }
}

/// Numbers each element by its plane.
#[kernel(tune(PLANES = [8, 1]))]
pub fn planes<const PLANES: usize>(out: OutBricks<u32, PLANES, 8, 32>) {
    for brick in out {
        let [front, ..] = brick.origin();
        brick.march(|_, _| move |plane| (front + plane) as u32);
    }
}

/// `out[i] = x[i]`, but each candidate after the first has a flaw of its own.
#[kernel(tune(FLAW = [0, 1, 2, 3, 4]))]
pub fn flawed<const FLAW: u32>(x: &[f32], is_careful: bool, out: Out<f32>) {
    if FLAW == 4 && !is_careful {
        return;
    }
    let copy = |at: usize| match FLAW {
        _ if is_careful || at != 7 => x[at],
        1 => x[at] * 1.001,
        2 => f32::NAN,
        3 => x[at + x.len()],
        _ => x[at],
    };
    out.indices().map(copy).store(out);
}

/// Adds one to a bin for each value, and its second candidate two.
#[kernel(tune(STEP = [1, 2]))]
pub fn count<const STEP: u32>(values: In<u32>, bins: Global<u32>) {
    for value in values {
        bins.atomic(value as usize)
            .fetch_add(STEP, Ordering::Relaxed);
    }
}

/// `data[i] += 1000`, but its second candidate is wrong for an element that starts as `odd`.
#[kernel(tune(IS_PICKY = [false, true]))]
pub fn picky<const IS_PICKY: bool>(data: InOut<u32>, odd: u32) {
    data.update(|x| if IS_PICKY && x == odd { 0 } else { x + 1000 });
}

/// Its second candidate has a data race.
#[kernel(tune(IS_RACY = [false, true]), block = 64)]
pub fn racy<const IS_RACY: bool>(out: Global<u32>) {
    let (staged, rank) = (shared![u32; 64], thread::block_rank() as usize);
    staged.store(rank, rank as u32);
    if !IS_RACY {
        thread::sync_threads();
    }
    out.store(rank, staged.load(63 - rank));
}

static LAUNCHES: AtomicU32 = AtomicU32::new(0);

/// Numbers its elements, over all launches.
#[kernel(tune(block = [32, 64]))]
pub fn numbered(out: Out<u32>) {
    out.indices()
        .map(|_| LAUNCHES.fetch_add(1, Ordering::Relaxed))
        .store(out);
}

/// `c = a bᵀ`, in a pipeline of its own.
#[kernel(tune(STAGES = [4, 2]))]
pub fn staged<const STAGES: usize>(a: Operand<f16>, b: Operand<f16>, c: OutProduct<f32>) {
    let (steps, ring) = (
        a.cols().div_ceil(64),
        tile::Ring::<f16, 128, 64, STAGES>::new(),
    );
    tile::pipeline(
        c,
        (ring, tile::Ring::<f16, 64, 64, STAGES>::new()),
        |(left, right), at| {
            for step in 0..steps {
                left.push(a.tile(at.batch, [at.row, 64 * step]));
                right.push(b.tile(at.batch, [at.col, 64 * step]));
            }
        },
        |group, (left, right), _| group.sum(steps, |_| left.pop() * right.pop().t()),
    );
}
