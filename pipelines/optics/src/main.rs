//! Runs the adaptive-optics loop on an idle device and beside telemetry, and checks it.

#![forbid(unsafe_code)]

use anyhow::{Result, ensure};
use clap::Parser;
use warpsmith::{Device, Error, Priority};
use warpsmith_optics::{Log, STILL_FRAMES, Size, Trial, beside_telemetry};

/// Runs an adaptive-optics loop on an idle device and beside telemetry, and checks it.
///
/// WARPSMITH_DEVICE chooses the device.
#[derive(Parser)]
#[command(name = "optics")]
struct Args {}

fn main() -> Result<()> {
    Args::parse();
    let device = Device::auto()?;
    println!("Device: {device}");
    let (size, frames) = if device.is_gpu() {
        (Size::FULL, 2000)
    } else {
        (Size::SMALL, 130)
    };
    let trial = Trial::new(&device, size)?;
    println!("{size}.");
    println!(
        "{frames} frames at {} Hz, each due within {:?}. Times are in µs.\n",
        Trial::RATE,
        Trial::DEADLINE
    );
    println!(
        "{:<28}{:>10}{:>10}{:>10}{:>10}{:>6}{:>13}{:>9}{:>11}",
        "device", "p50", "p99", "p99.9", "max", "late", "at a change", "swap at", "telemetry"
    );

    let urgent = || device.stream_with(Priority::Highest);
    let idle = trial.run(urgent()?, frames)?;
    report(&trial, "idle", &idle, 0)?;

    let (log, passes) =
        beside_telemetry(&device.stream()?, &idle, || trial.run(urgent()?, frames))?;
    report(&trial, "telemetry, lowest priority", &log, passes)?;

    // The product needs the memory's whole bandwidth, so the loop gets the larger part.
    match device.partition(8) {
        Err(error @ Error::Unsupported { .. }) => println!("{error}"),
        partitions => {
            let (few, rest) = partitions?;
            let run = || trial.run(rest.stream_with(Priority::Highest)?, frames);
            let (log, passes) = beside_telemetry(&few.stream()?, &idle, run)?;
            report(
                &trial,
                &format!("telemetry on {} SMs", few.sm_count()),
                &log,
                passes,
            )?;
        }
    }

    println!(
        "\nNo frame was lost to new gains or the new matrix, and each agrees with the f64 reference."
    );
    println!("The residual of a fixed aberration:");
    let residuals = trial.residuals(&idle);
    for frame in [0, 1, 5, 10, 15, 20, 50, STILL_FRAMES] {
        println!("{:>10.4}% after frame {frame}", 100.0 * residuals[frame]);
    }
    if !device.is_gpu() {
        println!("The emulator's times say nothing of a GPU's.");
    }
    Ok(())
}

/// Prints a run's row, and then checks the run.
fn report(trial: &Trial, setting: &str, log: &Log, passes: u64) -> Result<()> {
    let report = &log.report;
    print!("{setting:<28}");
    for percent in [50.0, 99.0, 99.9, 100.0] {
        print!(
            "{:>10.1}",
            report.latencies.percentile(percent).as_secs_f64() * 1e6
        );
    }
    println!(
        "{:>6}{:>13}{:>9}{passes:>11}",
        report.misses, log.late_changes, log.swapped
    );
    let residual = trial.residuals(log)[STILL_FRAMES];
    ensure!(
        residual < 0.01,
        "{}% of the aberration is left",
        100.0 * residual
    );
    trial.check(log)
}
