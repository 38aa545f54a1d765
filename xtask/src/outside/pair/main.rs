use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let stream = Device::auto()?.stream()?;
    let mut data = stream.upload(&[11.0, 22.0])?;
    stream.launch(from_packages::increment(&mut data))?;
    stream.launch(warpsmith_kernels::increment(&mut data, 1.0))?;
    println!("{:?}", stream.download(&data)?);
    Ok(())
}
