//! Long runs, which must leave memory as they found it.

use anyhow::{Context, Result, bail};
use warpsmith::Device;
use warpsmith_fixtures::steps::{accumulate, add};
use warpsmith_fixtures_panics::panics::look_up;

use super::recorded;
use crate::support::{LEN, holding, value_of};
use crate::{Needs, cases};

cases! {
    replays_leave_memory_flat: Needs::Alone,
    updates_leave_memory_flat: Needs::Alone,
    building_and_dropping_leaves_memory_flat: Needs::Alone,
}

fn resident_bytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    Ok(line
        .context("no VmRSS")?
        .trim_end_matches("kB")
        .trim()
        .parse::<u64>()?
        << 10)
}

/// Runs `step` that often on a GPU, after a tenth as many to warm up, and returns how often in all.
///
/// The emulator shares its process with other tests, so there only the device's memory counts.
fn assert_flat(
    device: &Device,
    times: u32,
    mut step: impl FnMut(u32) -> Result<()>,
) -> Result<u32> {
    let times = if device.is_gpu() { times } else { 500 };
    let mut run = |count| {
        (0..count).try_for_each(&mut step)?;
        device.synchronize()?;
        anyhow::Ok([resident_bytes()?, device.memory_in_use()?])
    };
    let mut before = run(times / 10)?;
    // The queues keep the room of their longest backlog, which any run may be the first to reach.
    // A leak grows in every run.
    for runs in 1..=3 {
        let after = run(times)?;
        eprintln!(
            "{times} times on {device}: host and device bytes went from {before:?} to {after:?}"
        );
        let is_flat = match device.is_gpu() {
            true => after[0] <= before[0] + (2 << 20) && after[1] <= before[1],
            false => after[1] <= before[1] + (16 << 10),
        };
        if is_flat {
            return Ok(runs * times + times / 10);
        }
        before = after;
    }
    bail!("memory grew in every run")
}

fn replays_leave_memory_flat(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let [ones, mut out, mut total] = [1, 0, 0].map(|value| holding(&stream, value).unwrap());
    let (mut graph, _) = device.record(|g| {
        g.launch(look_up(&ones, &ones, &mut out))?;
        g.launch(accumulate(&out, &mut total))
    })?;
    let count = assert_flat(device, 1_000_000, |replay| {
        stream.replay(&mut graph)?;
        // Mostly with no wait at all.
        if replay < 50_000 {
            stream.synchronize()?;
        }
        Ok(())
    })?;
    assert_eq!(value_of(&stream, &total)?, count);
    Ok(())
}

fn updates_leave_memory_flat(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (ones, mut total) = (holding(&stream, 1)?, holding(&stream, 0)?);
    let (mut graph, node) = device.record(|g| g.launch(add(&mut total, 1)))?;
    let count = assert_flat(device, 100_000, |update| {
        let mut fresh = stream.zeros(LEN)?;
        stream.copy(&mut fresh, &ones)?;
        match update % 3 {
            0 => graph.set(node, add(&mut total, 1))?,
            1 => graph.set(node, accumulate(&fresh, &mut total))?,
            _ => {
                graph.update(&recorded(device, |g| g.launch(accumulate(&fresh, &mut total)))?.0)?
            }
        }
        Ok(stream.replay(&mut graph)?)
    })?;
    assert_eq!(value_of(&stream, &total)?, count);
    Ok(())
}

fn building_and_dropping_leaves_memory_flat(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut total = holding(&stream, 0)?;
    let count = assert_flat(device, 10_000, |_| {
        let mut left = stream.zeros(1)?;
        let (body, _) = recorded(device, |g| {
            g.launch(add(&mut total, 1))?;
            g.fill(&mut left, 0)
        })?;
        let (mut graph, _) = device.record(|g| {
            g.fill(&mut left, 1)?;
            g.while_loop(&left, 2, body)?;
            g.signal(&device.signal("end")?)
        })?;
        Ok(stream.replay(&mut graph)?)
    })?;
    assert_eq!(value_of(&stream, &total)?, count);
    Ok(())
}
