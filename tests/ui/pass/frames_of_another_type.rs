use warpsmith::realtime::{FrameLoop, Layout};
use warpsmith::{Result, Stream};
use warpsmith_fixtures::frames::gain_frames;

pub fn start(stream: Stream) -> Result<()> {
    let mut frames = FrameLoop::resident(stream, Layout::new(1, 1), 2.0, gain_frames)?;
    frames.submit(&[1_f32]).map(drop)
}

fn main() {}
