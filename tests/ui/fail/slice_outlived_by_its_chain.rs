use warpsmith_std::prelude::*;

#[kernel]
pub fn add(x: In<u32>, out: Out<u32>) {
    let pairs;
    {
        let table = [1_u32; 4];
        pairs = x.zip(&table[..]);
    }
    pairs.map(|(x, y)| x + y).store(out);
}

fn main() {}
