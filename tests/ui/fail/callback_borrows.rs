use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let (first, second) = (String::from("first"), String::from("second"));
    device.stream()?.call(|_| assert!(!first.is_empty()))?;
    device.recording().call(|| assert!(!second.is_empty()));
    Ok(())
}
