use warpsmith_std::prelude::*;

#[kernel]
pub fn twice(out: OutBricks<f32, 4, 8, 8>) {
    for brick in out {
        brick.march(|_, _| |_| 2.0);
    }
}

fn main() {}
