use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let (first, second, third) = (device.recording(), device.recording(), device.recording());
    let mut parent = device.recording();
    first.instantiate()?;
    second.instantiate()?;
    parent.child(third)?;
    parent.instantiate()?;
    Ok(())
}
