use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let mut data = device.stream()?.zeros::<f32>(4)?;
    let host = vec![0.0_f32; 4];
    device.record(|g| g.copy(&mut data, &host[..]))?;
    Ok(())
}
