use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let (first, _, third) = (device.recording(), device.recording(), device.recording());
    let mut parent = device.recording();
    first.instantiate()?;
    first.instantiate()?;
    parent.child(third)?;
    third.instantiate()?;
    Ok(())
}
