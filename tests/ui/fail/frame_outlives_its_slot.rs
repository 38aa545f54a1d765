use warpsmith::Result;
use warpsmith::realtime::{Engine, FrameLoop};

pub fn first<E: Engine<Input = u32, Output = u32>>(frames: &mut FrameLoop<E>) -> Result<u32> {
    let first = frames.receive()?;
    frames.submit(&[0])?;
    Ok(first[0])
}

fn main() {}
