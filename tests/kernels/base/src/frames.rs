//! Kernels for frame loops.

use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::misc;
use warpsmith_std::prelude::*;

/// A frame's body, in either engine: the input backwards, times `gain`, plus each element's offset.
#[inline(always)]
fn mirror_body(input: &[u32], gain: u32, offsets: In<u32>, out: Out<u32>) {
    let value = |(i, offset): (usize, u32)| {
        input[input.len() - 1 - i]
            .wrapping_mul(gain)
            .wrapping_add(offset)
    };
    offsets.enumerate().map(value).store(out);
}

/// One frame. It panics if the input is shorter than the output.
#[kernel]
pub fn mirror(input: &[u32], gain: u32, offsets: In<u32>, out: Out<u32>) {
    mirror_body(input, gain, offsets, out);
}

/// [`mirror`], resident.
#[kernel]
pub fn mirror_frames(frames: Frames<u32, u32, u32>, offsets: In<u32>) {
    frames.serve(|input, gain, out| mirror_body(input, gain, offsets, out));
}

/// Copies as many bytes as both have. The others are not written.
#[kernel]
pub fn echo_frames(frames: Frames<u8, u8>) {
    frames.serve(|input, (), out| {
        for (i, slot) in out.enumerate() {
            if let Some(byte) = input.get(i) {
                slot.set(*byte);
            }
        }
    });
}

/// Each output is the frame's one input and its own tag, twice. Beside the narrow tags, a thread takes
/// several outputs.
#[kernel]
pub fn tag_frames(frames: Frames<u32, [u32; 4]>, tags: In<u32>) {
    frames.serve(|input, (), out| {
        for (tag, slot) in tags.zip(out) {
            slot.set([input[0], tag, input[0], tag]);
        }
    });
}

/// Each output is the sum of all inputs so far, by way of both kinds of shared memory.
#[kernel]
pub fn integrate_frames(frames: Frames<u32, u32>, total: Global<u32>, scratch: Shared<u32>) {
    frames.serve(|input, (), out| {
        let (rank, threads) = (thread::block_rank() as usize, thread::block_size() as usize);
        let own = input.iter().skip(rank).step_by(threads).sum();
        let sum: u32 = block::reduce(Sum, own);
        if rank == 0 {
            scratch.store(0, total.load(0) + sum);
            total.store(0, scratch.load(0));
        }
        thread::sync_threads();
        out.indices().map(|_| scratch.load(0)).store(out);
    });
}

/// Copies a frame, after a barrier before which the first `panicking` threads panic.
#[kernel]
pub fn fragile_frames(frames: Frames<u32, u32, u32>) {
    frames.serve(|input, panicking, out| {
        assert!(thread::block_rank() >= panicking, "a bad frame");
        thread::sync_threads();
        out.indices().map(|i| input[i]).store(out);
    });
}

/// Its first `absent` threads never serve.
#[kernel]
pub fn absent_frames(frames: Frames<u32, u32>, absent: u32) {
    if thread::block_rank() >= absent {
        frames.serve(|_, (), out| out.own_part().for_each(|slot| slot.set(1)));
    }
}

/// The work of the benchmarks' frames.
#[kernel]
pub fn gain(input: In<f32>, gain: f32, out: Out<f32>) {
    input.map(|x| x * gain).store(out);
}

/// [`gain`], resident.
#[kernel]
pub fn gain_frames(frames: Frames<f32, f32, f32>) {
    frames.serve(|input, gain, out| out.indices().map(|i| input[i] * gain).store(out));
}

/// Keeps each thread busy for as long as `rounds` says, and counts the few whose hash is 1.
#[kernel(block = 256)]
pub fn busy(rounds: u32, ones: Global<u32>) {
    let step = |x: u32, _| (x ^ (x >> 15)).wrapping_mul(0x2c1b_3c6d) ^ 1;
    if (0..rounds).fold(thread::index(), step) == 1 {
        ones.atomic(0).fetch_add(1, Relaxed);
    }
}

/// Has each block hold its place for this many cycles.
#[kernel(block = 256)]
pub fn occupy(cycles: u32) {
    let start = misc::clock();
    // Each turn takes a cycle at least.
    for _ in 0..cycles {
        if misc::clock() - start >= cycles.into() {
            break;
        }
    }
}

/// Its first warp returns from each frame ahead of a barrier.
#[kernel(block = 64)]
pub fn hasty_frames(frames: Frames<u32, u32>) {
    frames.serve(|_, (), _| {
        if thread::block_rank() >= 32 {
            thread::sync_threads();
        }
    });
}

/// Each output is its input's entry in `table`, less the table's sum, plus the number of frames so far.
/// What it prepares before `serve`, in each kind of memory, no frame changes.
#[kernel]
pub fn prepared_frames(
    frames: Frames<u32, u32>,
    table: &[u32],
    count: Global<u32>,
    staged: Shared<u32>,
    scratch: Shared<u32>,
) {
    let (rank, threads) = (thread::block_rank() as usize, thread::block_size() as usize);
    let own = (rank..table.len()).step_by(threads);
    own.clone().for_each(|i| staged.store(i, table[i]));
    let sum: u32 = block::reduce(Sum, own.map(|i| table[i]).sum());
    let (identity, ones) = (Vec::from_iter(0..table.len()), shared![u32; 1]);
    if rank == 0 {
        ones.store(0, 1);
    }
    thread::sync_threads();
    frames.serve(|input, (), out| {
        let one: u32 = block::reduce(Max, ones.load(0));
        if rank == 0 {
            count.store(0, count.load(0) + one);
            scratch.store(0, count.load(0));
        }
        thread::sync_threads();
        let entry = |i: usize| staged.load(identity[input[i] as usize]);
        let value = |i| (entry(i) + scratch.load(0)).wrapping_sub(sum);
        out.indices().map(value).store(out);
    });
}

/// Gives the size of its block and a sum over the block, in code that would take many registers.
#[kernel]
pub fn hungry_frames(frames: Frames<f32, f32>) {
    frames.serve(|input, (), out| {
        let (rank, threads) = (thread::block_rank() as usize, thread::block_size() as usize);
        let mut values = [0.0_f32; 96];
        unroll(96, |i| {
            values[i] = input[(rank + i * threads) % input.len()]
        });
        for _ in 0..input.len() / 2048 {
            unroll(96, |i| values[i] += values[(i + 1) % 96]);
        }
        let mut own = 0.0;
        unroll(96, |i| own += values[i]);
        let results = [threads as f32, block::reduce(Sum, own)];
        out.indices().map(|i| results[i % 2]).store(out);
    });
}

/// Keeps its state in shared memory: a delay line, a histogram and a count of frames. It gives the input
/// of `line.len()` frames ago, how often this input has come, and its entry in a table that no frame changes.
#[kernel]
pub fn delay_frames(frames: Frames<u32, u32>, table: Shared<u32>, line: Shared<u32>) {
    if thread::first() {
        (0..table.len()).for_each(|i| table.store(i, 10 * i as u32));
    }
    frames.serve(|input, (), out| {
        let (seen, count) = (shared![u8; 1001], shared![u32; 1]);
        thread::sync_threads();
        let (value, at) = (input[0] as usize, count.load(0) as usize % line.len());
        let results = [
            line.load(at),
            seen.load(value).into(),
            table.load(value % 3),
        ];
        thread::sync_threads();
        if thread::first() {
            line.store(at, input[0]);
            seen.store(value, seen.load(value) + 1);
            count.store(0, count.load(0) + 1);
        }
        out.indices().map(|i| results[i]).store(out);
    });
}
