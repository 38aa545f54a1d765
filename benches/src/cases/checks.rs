//! What the emulator's checks cost, in time and in memory, and how that grows.
//!
//! Each run is a process of its own, since only a process has a peak of memory.

use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use warpsmith::Device;
use warpsmith::emulator::Config;
use warpsmith_kernels as kernels;

use super::Case;
use crate::peers::Peer;
use crate::report::Outcome;

/// Holds the length and whether to check, in the process that is measured.
const CHILD: &str = "WARPSMITH_BENCH_CHECKS";
const LEN: usize = 1 << 20;
const RUNS: usize = 5;
const MOST: [f64; 2] = [1000.0, 200.0];
const MOST_GROWTH: f64 = 12.0;

pub fn case() -> Case {
    let case = Case::new("emulator_checks", Peer::None, |_| {
        measure(LEN, false)?;
        let (small, large) = (measure(LEN, true)?, measure(10 * LEN, true)?);
        for (index, unit) in ["ms", "MB"].into_iter().enumerate() {
            let (small, most, growth) = (small[index], MOST[index], large[index] / small[index]);
            println!("ten times the elements take {growth:.1} times the {unit}");
            ensure!(small < most, "{small:.0} {unit} is not under {most}");
            ensure!(
                growth <= MOST_GROWTH,
                "the {unit} grow over {MOST_GROWTH} times"
            );
        }
        Ok(Outcome::default())
    });
    case.on_a_quiet_host()
}

/// The medians of a launch's milliseconds, and of its process's peak megabytes.
fn measure(len: usize, checks: bool) -> Result<[f64; 2]> {
    let mut figures = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        let output = Command::new(env::current_exe()?)
            .env(CHILD, format!("{len} {checks}"))
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        for (all, figure) in figures
            .iter_mut()
            .zip(str::from_utf8(&output.stdout)?.split_whitespace())
        {
            all.push(figure.parse()?);
        }
    }
    let [ms, mb] = figures.map(|mut all| {
        all.sort_by(f64::total_cmp);
        all[RUNS / 2]
    });
    let checks = if checks { "on" } else { "off" };
    println!("vector_add of {len} elements, checks {checks}: {ms:.0} ms, {mb:.0} MB");
    Ok([ms, mb])
}

/// Makes one run, if this process was started for that.
pub fn child() -> Option<Result<()>> {
    let request = env::var(CHILD).ok()?;
    let (len, checks) = request.split_once(' ')?;
    Some(run(len.parse().ok()?, checks.parse().ok()?))
}

fn run(len: usize, checks: bool) -> Result<()> {
    let stream = Device::emulator_with(Config::default().checks(checks).threads(1))?.stream()?;
    let values = Vec::from_iter((0..len).map(|i| (i % 1000) as f32));
    let (a, b, mut sum) = (
        stream.upload(&values)?,
        stream.upload(&values)?,
        stream.zeros(len)?,
    );
    stream.synchronize()?;

    let start = Instant::now();
    stream.launch(kernels::vector_add(&a, &b, &mut sum))?;
    stream.synchronize()?;
    let ms = start.elapsed().as_secs_f64() * 1e3;

    let doubled = values.iter().map(|value| 2.0 * value);
    ensure!(doubled.eq(stream.download(&sum)?), "the sums are wrong");
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let kib: f64 = peak
        .context("Linux gave no peak of memory")?
        .trim()
        .parse()?;
    println!("{ms} {}", kib * 1024.0 / 1e6);
    Ok(())
}
