//! An urgent kernel, and then a sensor loop in each engine, on an idle device and on a busy one.

// A dependency on the optics crate would build its kernels for the demo too.
#[path = "../../../pipelines/optics/src/background.rs"]
mod background;
mod sensor;

use std::time::Duration;

use anyhow::{Result, ensure};
use warpsmith::realtime::Report;
use warpsmith::{Device, Error, Priority, Stream};
use warpsmith_example_kernels::churn;
use warpsmith_kernels::realtime_fused;

use crate::background::keep_busy;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("Device: {device}");
    urgent_kernel(&device)?;

    let (count, [period, deadline]) = (
        if device.is_gpu() { 10_000 } else { 20 },
        sensor::timing(device.is_gpu()),
    );
    println!(
        "\n{count} frames of 4 KiB, one every {period:?}, each due within {deadline:?}. Times are in µs."
    );
    println!(
        "{:<10}{:<26}{:>9}{:>9}{:>9}{:>9}{:>8}",
        "engine", "device", "p50", "p99", "p99.9", "max", "late"
    );
    let mut last = Report::default();
    for (engine, run) in sensor::ENGINES {
        let urgent = || device.stream_with(Priority::Highest);
        print_row(engine, "idle", &run(urgent()?, count)?);
        last = under_load(&device.stream()?, || run(urgent()?, count))?;
        print_row(engine, "busy, highest priority", &last);

        let (reserved, rest) = match device.partition(8) {
            Err(error @ Error::Unsupported { .. }) => {
                println!("{error}");
                continue;
            }
            partitions => partitions?,
        };
        last = under_load(&rest.stream()?, || run(reserved.stream()?, count))?;
        print_row(
            engine,
            &format!("busy, {} SMs reserved", reserved.sm_count()),
            &last,
        );
    }
    println!(
        "\nEvery frame was right. The last row's:\n{}",
        last.latencies.histogram()
    );
    if !device.is_gpu() {
        println!("The emulator's times say nothing of a GPU's.");
    }
    Ok(())
}

/// The data is made on the device, and comes back through pinned memory.
fn urgent_kernel(device: &Device) -> Result<()> {
    let stream = device.stream_with(Priority::Highest)?;
    let len = if device.is_gpu() { 1 << 20 } else { 1 << 12 };
    let (mut data, mut host) = (stream.zeros(len)?, device.pinned(len)?);
    let mut work = || {
        stream.launch(realtime_fused(&mut data))?;
        stream.copy(&mut host, &data)
    };
    // The first launch also compiles the kernel.
    work()?;
    let time = stream.time(work)?;
    let expected = (0..len).map(|i| i as f32 * 0.001 * 2.0);
    ensure!(
        expected.eq(host.read()?.iter().copied()),
        "realtime_fused is wrong"
    );
    println!(
        "realtime_fused at priority {}: {len} elements, made and copied in {time:.1?}.",
        stream.priority()
    );
    Ok(())
}

/// Runs `work` while blocks of about 100 µs fill every multiprocessor that `stream` has.
fn under_load<T>(stream: &Stream, work: impl FnOnce() -> Result<T>) -> Result<T> {
    const WAVES: u32 = 32;
    const TRIAL: u32 = 100;
    let all = stream.device().info().multiprocessors;
    let sms = all.map(|all| stream.partition().map_or(all, |part| part.sm_count()));
    // A multiprocessor has up to 2,048 threads, and each takes four elements.
    let len = sms.map_or(256, |sms| (WAVES * sms * 2048 * 4) as usize);
    let (from, mut to) = (stream.zeros(len)?, stream.zeros(len)?);
    let mut launch = |rounds| stream.launch(churn(&from, &mut to, rounds));
    launch(TRIAL)?;
    let wave = stream.time(|| launch(TRIAL))? / WAVES;
    let rounds =
        (f64::from(TRIAL) * Duration::from_micros(100).div_duration_f64(wave)).min(1e5) as u32;
    Ok(keep_busy(stream, || launch(rounds), work)?.0)
}

fn print_row(engine: &str, device: &str, report: &Report) {
    print!("{engine:<10}{device:<26}");
    for percent in [50.0, 99.0, 99.9, 100.0] {
        print!(
            "{:>9.1}",
            report.latencies.percentile(percent).as_secs_f64() * 1e6
        );
    }
    println!("{:>8}", report.misses);
}
