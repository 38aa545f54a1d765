use warpsmith::{Device, Result};
use warpsmith_kernels as kernels;

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let stream = device.stream()?;
    let (mut a, mut b) = (stream.zeros(4)?, stream.zeros(4)?);
    let mut g = device.recording();
    let node = g.launch(kernels::vector_add(&a, &a, &mut b))?;
    g.copy(&mut a.view_mut(..2)?, &b.view(1..3)?)?;
    g.instantiate()?
        .set(node, kernels::vector_add(&a, &a, &mut b))?;
    Ok(())
}
