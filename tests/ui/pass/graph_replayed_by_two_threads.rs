use std::sync::Arc;

use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let (first, second) = (device.stream()?, device.stream()?);
    let ours = Arc::new(std::sync::Mutex::new(device.recording().instantiate()?));
    let theirs = Arc::clone(&ours);
    let thread = std::thread::spawn(move || first.replay(&mut theirs.lock().unwrap()));
    second.replay(&mut ours.lock().unwrap())?;
    thread.join().unwrap()
}
