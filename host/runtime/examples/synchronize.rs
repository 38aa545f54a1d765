//! The three ways to wait for a kernel, and how to time one.
//!
//! No way of reading a result can come too early: each waits for the work that writes it.

use anyhow::{Result, ensure};
use warpsmith::{Buffer, Device};
use warpsmith_kernels as kernels;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("Device: {device}");
    let stream = device.stream()?;
    // No block size divides this, so the last block has threads to spare.
    let len = if device.is_gpu() { 1 << 24 } else { 1 << 14 } + 3;
    let ramp: Vec<_> = (0..len).map(|i| (i % 1000) as f32).collect();
    let (a, b) = (stream.upload(&ramp)?, stream.upload(&vec![0.5; len])?);

    // A launch returns at once. This one gives its output, and an event that follows it.
    let add = || -> Result<_> {
        let mut sum = stream.zeros(len)?;
        stream.launch(kernels::vector_add(&a, &b, &mut sum))?;
        Ok((sum, stream.record()?))
    };
    let check = |sum: &Buffer<f32>| {
        let expected = ramp.iter().map(|x| x + 0.5);
        ensure!(expected.eq(stream.download(sum)?), "the sums are wrong");
        Ok(())
    };

    let (sum, added) = add()?;
    device.synchronize()?;
    ensure!(added.is_done()?, "the wait for the device ended early");
    check(&sum)?;
    println!("1. Waited for the device: every stream has finished.");

    let (sum, added) = add()?;
    added.synchronize()?;
    ensure!(added.is_done()?, "the wait for the event ended early");
    check(&sum)?;
    println!("2. Waited for an event: later work, and other streams, may still be running.");

    let (mut sum, _) = add()?;
    check(&sum)?;
    println!("3. Only downloaded: a blocking copy waits for the kernel that writes its source.");

    // The kernel is warm by now. One launch says little, so take the median of many.
    let mut times = Vec::new();
    for _ in 0..21 {
        let start = stream.record_timed()?;
        stream.launch(kernels::vector_add(&a, &b, &mut sum))?;
        times.push(stream.record_timed()?.since(&start)?);
    }
    check(&sum)?;
    times.sort();
    let (least, median, most) = (times[0], times[10], times[20]);
    println!("Between two events, {len} sums take {median:.1?} ({least:.1?} to {most:.1?}).");
    Ok(())
}
