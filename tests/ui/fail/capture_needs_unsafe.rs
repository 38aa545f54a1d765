use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let mut g = device.recording();
    let outcome: Result<_> = g.capture(&[], |_| Ok(()));
    // The emulator cannot capture.
    assert!(outcome.is_err());
    Ok(())
}
