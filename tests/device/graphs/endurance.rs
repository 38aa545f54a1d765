//! Long runs, which must leave memory as they found it.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_fixtures::steps::{accumulate, add};
use warpsmith_fixtures_panics::panics::look_up;

use super::recorded;
use crate::support::{LEN, assert_flat, holding, value_of};
use crate::{Needs, cases};

cases! {
    replays_leave_memory_flat: Needs::Alone,
    updates_leave_memory_flat: Needs::Alone,
    building_and_dropping_leaves_memory_flat: Needs::Alone,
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
