use warpsmith::{Device, Result};
use warpsmith_kernels as kernels;

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let stream = device.stream()?;
    let mut pinned = device.pinned::<f32>(4)?;
    let guard = pinned.read()?;
    assert_eq!(guard[0], 0.0);
    drop(guard);
    stream.launch(kernels::increment(&mut pinned, 1.0))?;
    Ok(())
}
