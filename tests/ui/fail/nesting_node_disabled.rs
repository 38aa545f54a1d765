use warpsmith::{Device, Result};

fn main() -> Result<()> {
    let device = Device::emulator()?;
    let mut flag = device.stream()?.zeros(1)?;
    let mut g = device.recording();
    let (mut first, mut second) = (device.recording(), device.recording());
    let inner = [first.fill(&mut flag, 1)?, second.fill(&mut flag, 0)?];
    let outer = [g.child(first)?, g.if_then(&flag, second)?];
    g.order(outer[0], outer[1])?;
    g.label(inner[0], "raise")?;
    let mut graph = g.instantiate()?;
    graph.enable(outer[0], false)?;
    graph.enable(outer[1], false)?;
    Ok(())
}
