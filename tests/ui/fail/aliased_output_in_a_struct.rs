use warpsmith::{Buffer, Result, Stream};
use warpsmith_fixtures::parameters::{PairArgs, biased, flip_pair};

pub fn launch(stream: &Stream, [mut a, mut b, c]: [Buffer<u32>; 3]) -> Result<()> {
    stream.launch(flip_pair(PairArgs(&a, &mut a)))?;
    stream.launch(biased(None, &c, Some(&mut b), None, &mut b))
}

fn main() {}
