use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let (first, second) = (std::sync::Arc::new(1), std::sync::Arc::new(2_u8));
    device.stream()?.call(move |_| drop(first))?;
    device.recording().call(move || assert_eq!(*second, 2));
    Ok(())
}
