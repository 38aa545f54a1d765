use warpsmith_std::prelude::*;

pub fn halves(out: Out<f32>, len: usize) {
    for slot in out.take(len) {
        slot.set(1.0);
    }
    out.indices().map(|_| 2.0).store(out);
}

pub fn scanned_twice(x: In<f32, Row>, out: Out<f32, Row>) {
    x.scan(Sum, out);
    x.exclusive_scan(Sum, out);
}

fn main() {}
