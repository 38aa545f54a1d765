use warpsmith::{Device, Event, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let events: [Event; 2] = [Event::default(), Event { device }];
    events.iter().try_for_each(Event::synchronize)?;
    Ok(())
}
