use std::sync::Arc;

use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let (first, second) = (device.stream()?, device.stream()?);
    let mut ours = Arc::new(device.recording().instantiate()?);
    let mut theirs = Arc::clone(&ours);
    let thread = std::thread::spawn(move || first.replay(&mut theirs));
    second.replay(&mut ours)?;
    thread.join().unwrap()
}
