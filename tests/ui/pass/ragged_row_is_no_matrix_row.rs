use warpsmith_std::prelude::*;

pub fn zipped(ragged: In<f32, Segment>, row: In<f32, Segment>) -> f32 {
    ragged.zip(row).map(|(a, b)| a * b).sum()
}

pub fn stored(ragged: In<f32, Segment>, out: Global<f32>) {
    ragged.store(out);
}

pub fn kept(ragged: In<f32, Segment>) -> f32 {
    ragged.max() - ragged.min()
}

fn main() {}
