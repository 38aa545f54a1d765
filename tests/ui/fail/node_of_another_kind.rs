use warpsmith::{Device, Result};
use warpsmith_kernels as kernels;

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let stream = device.stream()?;
    let (mut a, mut b) = (stream.zeros(4)?, stream.zeros(4)?);
    let (mut graph, (launch, copy)) = device.record(|g| {
        Ok((
            g.launch(kernels::increment(&mut a, 1.0))?,
            g.copy(&mut b, &a)?,
        ))
    })?;
    graph.set(copy, kernels::increment(&mut a, 2.0))?;
    graph.set_copy(launch, &mut b, &a)?;
    Ok(())
}
