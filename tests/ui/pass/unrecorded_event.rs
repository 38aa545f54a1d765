use warpsmith::{Device, Event, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let events: [Event; 2] = [device.stream()?.record()?, device.stream()?.record()?];
    events.iter().try_for_each(Event::synchronize)?;
    Ok(())
}
