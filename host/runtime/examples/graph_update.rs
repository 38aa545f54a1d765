//! Changes a graph without making it anew: one node, and then the whole.
//!
//! Each time the graph adds 1, is changed to add 2, and leaves 3 in every element.

use anyhow::{Result, bail, ensure};
use warpsmith::{Buffer, Device, Stream, Update};
use warpsmith_kernels::increment;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("Device: {device}");
    let stream = device.stream()?;
    let len = if device.is_gpu() { 1 << 20 } else { 1 << 12 };

    let mut data = stream.zeros(len)?;
    let (mut graph, step) = device.record(|g| g.launch(increment(&mut data, 1.0)))?;
    stream.replay(&mut graph)?;
    // That replay may not have started yet. It still adds 1.
    graph.set(step, increment(&mut data, 2.0))?;
    stream.replay(&mut graph)?;
    check(&stream, &data, "By one node")?;

    let mut data = stream.zeros(len)?;
    let (mut graph, _) = device.record(|g| g.launch(increment(&mut data, 1.0)))?;
    stream.replay(&mut graph)?;
    let mut recording = device.recording();
    recording.launch(increment(&mut data, 2.0))?;
    graph.update(&recording)?;
    stream.replay(&mut graph)?;
    check(&stream, &data, "By the whole graph")?;

    // An update changes values and memory, but cannot add a node.
    let mut longer = stream.zeros(2 * len)?;
    let mut recording = device.recording();
    recording.launch(increment(&mut longer, 1.0))?;
    recording.launch(increment(&mut longer, 2.0))?;
    let Update::Rebuilt(refusal) = graph.update_or_rebuild(&recording)? else {
        bail!("an update added a node");
    };
    stream.replay(&mut graph)?;
    check(&stream, &longer, &format!("Rebuilt, as {refusal}"))
}

fn check(stream: &Stream, data: &Buffer<f32>, how: &str) -> Result<()> {
    let wrong = stream.download(data)?.into_iter().find(|x| *x != 3.0);
    ensure!(wrong.is_none(), "{how}: an element is {wrong:?}, not 3");
    println!("{how}: all {} elements are 3.", data.len());
    Ok(())
}
