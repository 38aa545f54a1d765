use core::cell::Cell;

use warpsmith_std::prelude::*;

#[kernel]
pub fn keep(frames: Frames<u32, u32>) {
    let kept = Cell::new(None);
    frames.serve(|input, (), _| kept.set(Some(input)));
}

fn main() {}
