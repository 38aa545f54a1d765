use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let recording = device.recording();
    let _other = device.recording();
    let graph = recording.instantiate()?;
    let _twin = graph;
    Ok(())
}
