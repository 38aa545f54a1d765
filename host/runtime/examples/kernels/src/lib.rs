//! The kernels of the examples.

#![no_std]
#![forbid(unsafe_code)]

use warpsmith_std::prelude::*;

/// `to[i] ^= scramble(from[i], rounds)`. On a few elements it runs for long and leaves most of a GPU
/// free, so it can overlap other kernels.
#[kernel]
pub fn churn(from: In<u32>, to: InOut<u32>, rounds: u32) {
    to.update_with(from, |to, from| to ^ scramble(from, rounds));
}

/// A hash that takes as long as `rounds` says.
#[inline]
pub fn scramble(x: u32, rounds: u32) -> u32 {
    (0..rounds).fold(x, |x, _| (x ^ (x >> 15)).wrapping_mul(0x2c1b_3c6d) ^ 1)
}

/// Improves each root by one step, and counts those that have not settled.
#[kernel]
pub fn refine_roots(squares: In<f32>, roots: InOut<f32>, unsettled: Total<u32>) {
    let (guesses, roots) = roots.split();
    squares
        .zip(guesses)
        .map(|(square, guess)| newton_step(square, guess))
        .map(|(root, is_settled)| (root, u32::from(!is_settled)))
        .store((roots, unsettled.by(Sum)));
}

/// A better guess at a square root, and whether it hardly differs.
#[inline]
pub fn newton_step(square: f32, guess: f32) -> (f32, bool) {
    let root = 0.5 * (guess + square / guess);
    (root, (root - guess).abs() <= 1e-6 * root)
}

/// A sensor's reading, less its dark level, times the gain, and never negative.
#[inline]
pub fn calibrated(raw: f32, dark: f32, gain: f32) -> f32 {
    ((raw - dark) * gain).max(0.0)
}

/// Calibrates one frame.
#[kernel]
pub fn sensor(raw: In<f32>, dark: In<f32>, gain: f32, out: Out<f32>) {
    raw.zip(dark)
        .map(|(raw, dark)| calibrated(raw, dark, gain))
        .store(out);
}

/// Stays on the device, and calibrates each frame that comes. The gain comes with it.
#[kernel]
pub fn sensor_frames(frames: Frames<f32, f32, f32>, dark: In<f32>) {
    frames.serve(|raw, gain, out| {
        dark.enumerate()
            .map(|(i, dark)| calibrated(raw[i], dark, gain))
            .store(out);
    });
}
