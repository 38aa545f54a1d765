//! Long runs, which must leave memory as they found it.

use std::sync::mpsc;

use anyhow::Result;
use warpsmith::{Device, Stream};
use warpsmith_fixtures::steps::{accumulate, add};
use warpsmith_fixtures_panics::panics::look_up;

use super::recorded;
use crate::support::{LEN, assert_flat, holding, value_of};
use crate::{Needs, cases};

cases! {
    replays_leave_memory_flat: Needs::Alone,
    updates_leave_memory_flat: Needs::Alone,
    building_and_dropping_leaves_memory_flat: Needs::Alone,
    a_graph_keeps_only_the_panic_records_that_its_queue_needs: Needs::Emulator,
}

/// Lets the stream catch up at every 32nd step, in a way that the runtime does not see as a wait.
fn limit_backlog(stream: &Stream, step: u32) -> Result<()> {
    if step % 32 == 31 {
        let (sender, receiver) = mpsc::channel();
        stream.call(move |_| _ = sender.send(()))?;
        receiver.recv()?;
    }
    Ok(())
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
        limit_backlog(&stream, replay)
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
        stream.replay(&mut graph)?;
        limit_backlog(&stream, update)
    })?;
    assert_eq!(value_of(&stream, &total)?, count);
    Ok(())
}

fn building_and_dropping_leaves_memory_flat(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut total = holding(&stream, 0)?;
    let count = assert_flat(device, 10_000, |step| {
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
        stream.replay(&mut graph)?;
        limit_backlog(&stream, step)
    })?;
    assert_eq!(value_of(&stream, &total)?, count);
    Ok(())
}

fn a_graph_keeps_only_the_panic_records_that_its_queue_needs(_: &Device) -> Result<()> {
    // The emulator counts pinned memory as its own.
    let device = Device::emulator()?;
    let stream = device.stream()?;
    let (zero, mut out) = (stream.upload(&[0])?, stream.zeros(1)?);
    stream.launch(look_up(&zero, &zero, &mut out))?;
    device.synchronize()?;
    let before = device.memory_in_use()?;
    let mib_taken = || {
        device.synchronize()?;
        anyhow::Ok(device.memory_in_use()?.saturating_sub(before) >> 20)
    };
    let (mut graph, ()) = device.record(|g| {
        (0..1024).try_for_each(|_| g.launch(look_up(&zero, &zero, &mut out)).map(drop))
    })?;
    // The stream is held up, so that all eight replays are queued at once.
    let (go, gate) = mpsc::channel::<()>();
    stream.call(move |_| _ = gate.recv())?;
    (0..8).try_for_each(|_| stream.replay(&mut graph))?;
    drop(go);
    assert_eq!(mib_taken()?, 9);
    drop(graph);
    assert_eq!(mib_taken()?, 0);
    Ok(())
}
