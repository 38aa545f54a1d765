//! Users' own pipelines, some of which go wrong.

use tile::{Fragment, Ring};
use warpsmith_std::prelude::*;

/// `c = aᵀ b`, and the greatest of each row in each 64 columns of that.
#[kernel]
pub fn greatest(a: Operand<f16>, b: Operand<f16>, c: OutProduct<f16>, greatest: OutProduct<f32>) {
    let steps = a.rows().div_ceil(64);
    let cols = c.cols();
    tile::pipeline(
        (c, greatest),
        (
            Ring::<f16, 64, 128, 3>::new(),
            Ring::<f16, 64, 64, 3>::new(),
        ),
        |(left, right), at| {
            for step in 0..steps {
                left.push(a.tile(at.batch, [64 * step, at.row]));
                right.push(b.tile(at.batch, [64 * step, at.col]));
            }
        },
        |group, (left, right), at| {
            let sums = group.sum(steps, |_| left.pop().t() * right.pop());
            let inside = sums.map_at(|sum, [_, col]| {
                if at.col + col < cols {
                    sum
                } else {
                    f32::NEG_INFINITY
                }
            });
            (sums, inside.reduce_rows(Max))
        },
    );
}

/// `c = a bᵀ + 1`, where each 128 terms have a scale.
#[kernel]
pub fn block_scaled(a: Operand<e4m3>, b: Operand<e4m3>, scales: &[f32], c: OutProduct<f32>) {
    tile::pipeline(
        c,
        (
            Ring::<e4m3, 128, 128, 4>::new(),
            Ring::<e4m3, 64, 128, 4>::new(),
        ),
        |(left, right), at| {
            for step in 0..scales.len() {
                left.push(a.tile(at.batch, [at.row, 128 * step]));
                right.push(b.tile(at.batch, [at.col, 128 * step]));
            }
        },
        |group, (left, right), _| {
            let mut sums = Fragment::<f32, 64>::splat(1.0);
            for scale in scales {
                let part = group.run(left.pop() * right.pop().t());
                sums = sums.zip(part, |sum, part| sum + scale * part);
            }
            sums
        },
    );
}

/// `c = Σ x wᵀ` over the blocks of 64 columns, up to 32, that `is_kept` marks. `x` is `even` or `odd`, by the block.
#[kernel]
pub fn sparse(
    even: Operand<f16>,
    odd: Operand<f16>,
    w: Operand<f16>,
    is_kept: &[u8],
    c: OutProduct<f32>,
) {
    let (mut kept, mut steps) = ([0_u32; 32], 0);
    for (block, _) in is_kept.iter().enumerate().filter(|(_, mark)| **mark != 0) {
        kept[steps] = block as u32;
        steps += 1;
    }
    tile::pipeline(
        c,
        (
            Ring::<f16, 128, 64, 2>::new(),
            Ring::<f16, 64, 64, 2>::new(),
        ),
        |(left, right), at| {
            for &block in &kept[..steps] {
                let (x, col) = (if block % 2 == 0 { even } else { odd }, 64 * block as usize);
                left.push(x.tile(at.batch, [at.row, col]));
                right.push(w.tile(at.batch, [at.col, col]));
            }
        },
        |group, (left, right), _| group.sum(steps, |_| left.pop() * right.pop().t()),
    );
}

/// What [`faulty`] does wrong.
#[derive(Clone, Copy, Debug, PartialEq, KernelParam)]
pub enum Fault {
    /// It is right.
    Nothing,
    /// The producer leaves its last step out.
    TooFewPushes,
    /// It pushes one tile more, for which there is room.
    OnePushMore,
    /// It pushes until it is stopped.
    EndlessPushes,
    /// It fills one ring while the consumers wait at the other.
    WrongOrder,
    /// The consumers forget a tile.
    Forgotten,
    /// They drop a product that was never run, which is allowed.
    DroppedProduct,
    /// One thread panics ahead of the pipeline.
    PanicBefore,
    /// The producer panics with loads in flight.
    ProducerPanics,
    /// All consumers panic while they hold a tile.
    ConsumersPanic,
    /// One element's closure panics while a product is in flight.
    /// One thread has two bad indices.
    ElementPanics,
    /// A loop has a bad index, and would never end if it went on with zeros.
    LoopPanics,
}

/// `c = 2 a aᵀ` for the first 64 rows on the right, in six steps, unless there is a fault.
#[kernel]
pub fn faulty(a: Operand<bf16>, fault: Fault, zeros: &[f32], c: OutProduct<f32>) {
    const STEPS: usize = 6;
    assert!(
        fault != Fault::PanicBefore || thread::thread_idx_x() != 200,
        "before"
    );
    tile::pipeline(
        c,
        (
            Ring::<bf16, 128, 64, 2>::new(),
            Ring::<bf16, 64, 64, 2>::new(),
        ),
        |(left, right), at| {
            let tile = |row, step: usize| a.tile([0; 2], [row, step.wrapping_mul(64)]);
            let early = match fault {
                Fault::EndlessPushes => usize::MAX,
                Fault::WrongOrder => STEPS,
                _ => 0,
            };
            (0..early).for_each(|step| left.push(tile(at.row, step)));
            for step in 0..STEPS - usize::from(fault == Fault::TooFewPushes) {
                left.push(tile(at.row, step));
                assert!(fault != Fault::ProducerPanics || step < 3, "producer");
                right.push(tile(0, step));
            }
            if fault == Fault::OnePushMore {
                right.push(tile(0, 0));
            }
        },
        |group, (left, right), _| {
            let mut sums = Fragment::<f32, 64>::splat(0.0);
            for step in 0..STEPS {
                let (a, b) = (left.pop(), right.pop().t());
                assert!(fault != Fault::ConsumersPanic || step < 3, "consumers");
                let mut link = if fault == Fault::LoopPanics {
                    4 + step
                } else {
                    1
                };
                while link != 1 {
                    link = zeros[link] as usize;
                }
                if fault == Fault::DroppedProduct {
                    drop(&a * &b);
                }
                let (part, more) = group.overlap(&a * &b, sums + &a * &b, |part| {
                    part.map_at(|value, [row, col]| {
                        let is_due = (step, row) == (3, 77) && (col == 13 || col == 21);
                        value
                            + zeros[if is_due && fault == Fault::ElementPanics {
                                1000 + row + col
                            } else {
                                0
                            }]
                    })
                });
                sums = more.zip(part, |sum, part| sum + part);
                if fault == Fault::Forgotten && step == 1 {
                    core::mem::forget(a);
                }
            }
            sums
        },
    );
}
