//! The camera pipeline at small sizes, on a GPU if there is one and otherwise on the emulator.

#![forbid(unsafe_code)]

mod pictures;
mod program;
mod ring;
mod stages;

use warpsmith_camera::{Picture, Sensor};

/// Any bytes are a frame, padding included.
fn noise(sensor: &Sensor, seed: u64) -> Vec<u8> {
    let mut frame = vec![0; sensor.frame_bytes()];
    fastrand::Rng::with_seed(seed).fill(&mut frame);
    frame
}

/// The greatest difference between two pictures' bytes.
fn distance(a: &Picture, b: &Picture) -> u8 {
    assert_eq!(a.size, b.size);
    let pairs = a.pixels.as_flattened().iter().zip(b.pixels.as_flattened());
    pairs.map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}
