use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let (first, second) = (String::from("first"), String::from("second"));
    device.stream()?.call(move |_| assert!(!first.is_empty()))?;
    device.recording().call(move || assert!(!second.is_empty()));
    Ok(())
}
