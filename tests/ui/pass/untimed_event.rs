use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let stream = device.stream()?;
    let (start, end) = (stream.record_timed()?, stream.record_timed()?);
    end.since(&start)?;
    let signal = device.timed_signal("done")?;
    stream.signal(&signal)?;
    signal.since(&signal)?;
    Ok(())
}
