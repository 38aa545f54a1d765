//! Iterates to convergence without the host: square roots by Newton's method, in a WHILE node.

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_example_kernels::refine_roots;
use warpsmith_kernels::increment;

/// A loop that gets this far ends, and the host gets an error.
const MAX_TURNS: u64 = 100;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("Device: {device}");
    let stream = device.stream()?;
    let len = if device.is_gpu() { 1 << 20 } else { 1 << 10 };
    let (mut squares, mut roots) = (stream.zeros(len)?, stream.zeros(len)?);
    let (mut unsettled, mut turns) = (stream.zeros(1)?, stream.zeros(1)?);

    let mut body = device.recording();
    body.launch(refine_roots(&squares, &mut roots, &mut unsettled))?;
    body.launch(increment(&mut turns, 1.0))?;
    let (mut graph, _) = device.record(|g| {
        g.fill(&mut roots, 1.0)?;
        g.fill(&mut turns, 0.0)?;
        // The condition is tested before each turn, and so before the first.
        g.fill(&mut unsettled, 1)?;
        g.while_loop(&unsettled, MAX_TURNS, body)
    })?;

    // The same graph takes as many turns as its data needs.
    for greatest in [2.0, 1e6, 1e30] {
        let values = (1..=len).map(|i| greatest * i as f32 / len as f32);
        let values: Vec<_> = values.collect();
        stream.write(&mut squares, &values)?;
        let time = stream.time(|| stream.replay(&mut graph))?;

        for (square, root) in values.iter().zip(stream.download(&roots)?) {
            let is_near = (root / square.sqrt() - 1.0).abs() < 1e-6;
            ensure!(is_near, "the root of {square} is not {root}");
        }
        let turns = stream.download(&turns)?[0];
        println!("{len} square roots of up to {greatest:e}: {turns} turns in {time:.1?}.");
    }
    Ok(())
}
