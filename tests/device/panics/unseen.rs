//! Panics that no memory shows, because their kernels have no output.

use std::env;
use std::process::Command;

use anyhow::{Result, ensure};
use warpsmith::realtime::{FrameLoop, Layout};
use warpsmith::{Device, Launch};
use warpsmith_fixtures::steps::add;
use warpsmith_fixtures_panics::panics::{broadcast, fail_at, look_up};
use warpsmith_tests::assert_mentions;

use super::panic_of;
use crate::graphs::recorded;
use crate::{Needs, cases};

cases! {
    the_next_download_in_the_stream_reports_it_once,
    a_read_of_pinned_memory_reports_what_came_before_its_copy,
    an_output_of_no_elements_is_none,
    a_download_reports_it_from_a_graph_a_child_or_a_body,
    a_crowd_of_other_panics_does_not_hide_it,
    an_error_counts_the_other_panics_that_its_call_covers,
    each_of_many_frames_in_flight_reports_its_own,
    what_no_call_reported_is_printed_when_the_device_goes: Needs::Emulator,
}

/// A launch of 32 threads that has no output, in which this thread panics if there is one.
fn failing(thread: u32) -> impl Into<Launch<'static>> {
    fail_at([0; 3], [thread, 0, 0]).grid(1).block(32)
}

#[track_caller]
fn thread_of<T: std::fmt::Debug>(result: warpsmith::Result<T>) -> u32 {
    let panic = panic_of(result);
    assert_eq!((panic.kernel, panic.spoiled.len()), ("fail_at", 0));
    panic.thread[0]
}

fn the_next_download_in_the_stream_reports_it_once(device: &Device) -> Result<()> {
    let (stream, other) = (device.stream()?, device.stream()?);
    let x = stream.upload(&[5_u32])?;
    stream.launch(failing(99))?;
    assert_eq!(stream.download(&x)?, [5]);

    stream.launch(failing(3))?;
    stream.upload(&[0])?;
    assert_eq!(other.download(&x)?, [5]);
    assert_eq!(thread_of(stream.download(&x)), 3);
    assert_eq!(stream.download(&x)?, [5]);
    stream.synchronize()?;

    stream.launch(failing(4))?;
    assert_eq!(thread_of(stream.synchronize()), 4);
    assert_eq!(stream.download(&x)?, [5]);
    Ok(())
}

fn a_read_of_pinned_memory_reports_what_came_before_its_copy(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut early, mut late) = (stream.upload(&[5])?, device.pinned(1)?, device.pinned(2)?);
    stream.copy(&mut early, &x)?;
    stream.launch(failing(7))?;
    stream.copy(&mut late.view_mut(1..)?, &x)?;
    assert_eq!(*early.read()?, [5]);
    assert_eq!(thread_of(late.read()), 7);
    assert_eq!(*late.read()?, [0, 5]);
    Ok(stream.synchronize()?)
}

fn an_output_of_no_elements_is_none(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut out) = (stream.upload(&[5])?, stream.zeros(100)?);
    let (mut graph, node) = device.record(|g| g.launch(broadcast(&table, 1, &mut out).grid(1)))?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&table)?, [5]);
    panic_of(stream.download(&out));

    graph.set(node, broadcast(&table, 1, &mut out.view_mut(..0)?).grid(1))?;
    stream.replay(&mut graph)?;
    assert_eq!(panic_of(stream.download(&table)).kernel, "broadcast");
    stream.launch(broadcast(&table, 1, &mut out.view_mut(..0)?).grid(1))?;
    assert_eq!(panic_of(stream.download(&table)).kernel, "broadcast");
    Ok(stream.synchronize()?)
}

fn a_download_reports_it_from_a_graph_a_child_or_a_body(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (flag, mut count) = (stream.upload(&[1])?, stream.zeros(1)?);
    for place in 0..4 {
        let (body, _) = recorded(device, |g| {
            g.launch(add(&mut count, 1))?;
            g.launch(failing(place))
        })?;
        let mut whole = device.recording();
        match place {
            0 => whole = body,
            1 => _ = whole.child(body)?,
            2 => _ = whole.if_then(&flag, body)?,
            _ => _ = whole.while_loop(&flag, 1, body)?,
        }
        stream.replay(&mut whole.instantiate()?)?;
        assert_eq!(panic_of(stream.download(&flag)).thread, [place, 0, 0]);
        assert_eq!(stream.download(&flag)?, [1]);
        stream.fill(&mut count, 0)?;
    }
    Ok(stream.synchronize()?)
}

fn a_crowd_of_other_panics_does_not_hide_it(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (bad, mut out) = (stream.upload(&[9])?, stream.zeros(1)?);
    for launch in 0..300 {
        stream.launch(look_up(&bad, &bad, &mut out))?;
        if launch == 100 {
            stream.launch(failing(2))?;
        }
    }
    assert_eq!(thread_of(stream.download(&bad)), 2);
    assert_eq!(panic_of(stream.synchronize()).kernel, "look_up");
    Ok(())
}

fn an_error_counts_the_other_panics_that_its_call_covers(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (bad, mut out) = (stream.upload(&[9])?, stream.zeros(1)?);
    stream.launch(failing(1))?;
    assert_eq!(panic_of(stream.download(&bad)).others, []);

    let (mut graph, _) = device.record(|g| {
        g.launch(failing(2))?;
        g.launch(broadcast(&bad, 1, &mut out.view_mut(..0)?).grid(1))?;
        g.launch(failing(3))
    })?;
    stream.launch(failing(1))?;
    stream.replay(&mut graph)?;
    let panic = panic_of(stream.download(&bad));
    assert_eq!(panic.thread, [1, 0, 0]);
    assert_eq!(panic.others, [("fail_at", 2), ("broadcast", 1)]);
    assert_mentions(panic, &["2 of kernel `fail_at`, 1 of kernel `broadcast`"]);
    stream.synchronize()?;

    // A kernel is named even if its one panic is in the middle of more than are kept.
    for launch in 0..300 {
        match launch {
            150 => stream.launch(broadcast(&bad, 1, &mut out).grid(1))?,
            _ => stream.launch(look_up(&bad, &bad, &mut out))?,
        }
    }
    assert!(
        panic_of(stream.synchronize())
            .others
            .contains(&("broadcast", 1))
    );
    Ok(stream.synchronize()?)
}

fn each_of_many_frames_in_flight_reports_its_own(device: &Device) -> Result<()> {
    const FRAMES: usize = 200;
    let layout = Layout::new(1, 1).in_flight(FRAMES);
    let mut frames = FrameLoop::replayed([device.stream()?], layout, |g, slot| {
        g.launch(failing(slot.index as u32 % 32))?;
        g.copy::<u32>(slot.output, slot.input)
    })?;
    for _ in 0..FRAMES {
        frames.submit(&[1])?;
    }
    // All are judged at once after this, before any is received.
    device.trim()?;
    for frame in 0..FRAMES as u32 {
        assert_eq!(thread_of(frames.receive()), frame % 32);
    }
    Ok(())
}

/// The suite keeps its GPU open, so this needs a device of its own.
fn what_no_call_reported_is_printed_when_the_device_goes(_: &Device) -> Result<()> {
    const CHILD: &str = "WARPSMITH_TEST_CLOSES";
    if env::var_os(CHILD).is_some() {
        let stream = Device::emulator()?.stream()?;
        stream.launch(failing(1))?;
        stream.call(|_| std::panic::resume_unwind(Box::new("passed over")))?;
        panic_of(stream.synchronize());
        stream.launch(failing(2))?;
        let bad = stream.upload(&[9])?;
        return Ok(stream.launch(look_up(&bad, &bad, &mut stream.zeros(1)?))?);
    }
    let name = "emulator::panics::unseen::what_no_call_reported_is_printed_when_the_device_goes";
    let mut command = Command::new(env::current_exe()?);
    let output = command.args([name, "--exact"]).env(CHILD, "1").output()?;
    let text = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "the child failed:\n{text}");
    let times = [
        "thread [1, 0, 0]",
        "thread [2, 0, 0]",
        "the index is 9",
        "passed over",
    ]
    .map(|part| text.matches(part).count());
    assert_eq!(times, [0, 1, 1, 1], "{text}");
    Ok(())
}
