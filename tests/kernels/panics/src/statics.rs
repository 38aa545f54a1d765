//! Kernels that share mutable statics.

use core::hint::black_box;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::prelude::*;

static GAIN: AtomicU32 = AtomicU32::new(1);
static OFFSET: AtomicU32 = AtomicU32::new(0);
static COUNT: AtomicU32 = AtomicU32::new(0);

fn dawdle(rounds: u32) {
    (0..rounds).for_each(|round| _ = black_box(round));
    core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
}

/// Sets the gain to one of `gains`, after a delay.
#[kernel]
pub fn set_gain(rounds: u32, gains: &[u32], at: usize) {
    dawdle(rounds);
    GAIN.store(gains[at], Relaxed);
}

/// Multiplies by the gain, after a delay. An overflow panics.
#[kernel]
pub fn apply_gain(rounds: u32, x: InOut<u32>) {
    dawdle(rounds);
    x.update(|x| x.strict_mul(GAIN.load(Relaxed)));
}

/// Sets the offset, by way of a function that is given its address.
#[kernel]
pub fn set_offset(offset: u32) {
    black_box(&OFFSET).store(offset, Relaxed);
}

/// Uses both statics, which puts all these kernels in one module.
#[kernel]
pub fn calibrate_frames(frames: Frames<u32, u32>) {
    frames.serve(|input, (), out| {
        let (gain, offset) = (GAIN.load(Relaxed), OFFSET.load(Relaxed));
        out.indices().map(|i| input[i] * gain + offset).store(out);
    });
}

/// Adds 1 with no atomic update, and gives the old count.
#[kernel]
pub fn count(rounds: u32, old: Global<u32>) {
    old.store(0, COUNT.load(Relaxed));
    dawdle(rounds);
    COUNT.store(old.load(0) + 1, Relaxed);
}
