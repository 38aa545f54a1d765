use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let stream = device.stream()?;
    let (start, end) = (stream.record()?, stream.record_timed()?);
    end.since(&start)?;
    let signal = device.signal("done")?;
    stream.signal(&signal)?;
    signal.since(&signal)?;
    Ok(())
}
