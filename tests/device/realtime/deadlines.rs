//! Frames on a schedule. A gate, or a deadline of an hour or a nanosecond, decides which are late.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use warpsmith::realtime::{FrameError, FrameLoop, Late, Layout, Outcome, Schedule};
use warpsmith::{Device, Error};
use warpsmith_fixtures::frames::busy;

use super::{Mirror, NEVER, assert_mirrors, in_each_engine, input_of, write};
use crate::support::{Gate, LEN, fails, holding};

in_each_engine! {
    no_frame_is_submitted_before_it_is_due,
    late_frames_that_are_waited_for_all_arrive,
    a_stall_counts_against_every_frame_that_fell_due: Needs::Isolation,
    late_frames_are_skipped_and_keep_their_slots: Needs::Isolation,
    the_fallback_makes_each_late_frame: Needs::Isolation,
    a_miss_under_load_is_reported_and_holds_its_memory: Needs::Isolation,
    a_slow_fallback_hands_back_to_the_device: Needs::Isolation,
    a_wrong_schedule_is_refused,
}

const PERIOD: Duration = Duration::from_millis(2);

fn start<E: Mirror>(device: &Device, depth: usize) -> Result<FrameLoop<E>> {
    let stream = device.stream()?;
    let offsets = holding(&stream, 0)?;
    E::start(stream, Layout::new(LEN, LEN).in_flight(depth), &offsets)
}

/// A loop none of whose frames can run until the gate is dropped.
fn gated<E: Mirror>(device: &Device, depth: usize) -> Result<(FrameLoop<E>, Gate)> {
    drop(start::<E>(device, 1)?);
    let stream = device.stream()?;
    let offsets = holding(&stream, 0)?;
    let gate = Gate::shut(&stream)?;
    Ok((
        E::start(stream, Layout::new(LEN, LEN).in_flight(depth), &offsets)?,
        gate,
    ))
}

fn no_frame_is_submitted_before_it_is_due<E: Mirror>(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let offsets = holding(&stream, 0)?;
    let mut frames = E::start(stream, Layout::new(LEN, LEN), &offsets)?;
    // Long enough to sleep in.
    let period = 3 * PERIOD;
    let mut paced = frames.pace(Schedule::every(period).deadline(NEVER).frames(12))?;
    let (before, mut written) = (Instant::now(), Vec::new());
    for number in 0..12 {
        E::set_paced(&mut paced, number as u32, &offsets)?;
        let note = |number, input: &mut [u32]| {
            assert!(before.elapsed() >= period * number as u32);
            written.push(number);
            write(number, input);
        };
        let Some(Outcome::OnTime(frame)) = paced.next(note, Late::Skip)? else {
            bail!("frame {number} was not on time");
        };
        assert_eq!(frame.number(), number);
        assert_mirrors(&frame, number, number as u32, 0);
    }
    assert!(paced.next(write, Late::Skip)?.is_none());
    let report = paced.finish()?;
    assert_eq!(
        (report.frames, report.misses, report.latencies.count()),
        (12, 0, 12)
    );
    assert_eq!(written, Vec::from_iter(0..12));
    Ok(())
}

fn late_frames_that_are_waited_for_all_arrive<E: Mirror>(device: &Device) -> Result<()> {
    for depth in [1, 3] {
        let mut frames = start::<E>(device, depth)?;
        let mut paced = frames.pace(Schedule::every(Duration::from_nanos(1)).frames(20))?;
        for number in 0..20 {
            let Some(Outcome::Late(frame)) = paced.next(write, Late::Wait)? else {
                bail!("frame {number} was not late");
            };
            assert_mirrors(&frame, number, 1, 0);
        }
        let report = paced.finish()?;
        assert_eq!(
            (report.misses, report.dropped, report.latencies.count()),
            (20, 0, 20)
        );
    }
    Ok(())
}

fn a_stall_counts_against_every_frame_that_fell_due<E: Mirror>(device: &Device) -> Result<()> {
    let (mut frames, gate) = gated::<E>(device, 1)?;
    let mut paced = frames.pace(Schedule::every(PERIOD).frames(50))?;
    let mut gate = Some(gate);
    std::thread::scope(|scope| {
        let mut stall = |number, input: &mut [u32]| {
            write(number, input);
            if let Some(gate) = gate.take() {
                scope.spawn(move || {
                    std::thread::sleep(50 * PERIOD);
                    drop(gate);
                });
            }
        };
        while paced.next(&mut stall, Late::Wait)?.is_some() {}
        anyhow::Ok(())
    })?;
    // Only one frame was on the device meanwhile, but frame `n` had to wait for `50 - n` periods.
    let report = paced.finish()?;
    assert!(
        report.misses >= 49 && report.latencies.max() >= 50 * PERIOD,
        "{report}"
    );
    assert!(report.latencies.percentile(50.0) >= 24 * PERIOD, "{report}");
    Ok(())
}

fn late_frames_are_skipped_and_keep_their_slots<E: Mirror>(device: &Device) -> Result<()> {
    let (mut frames, gate) = gated::<E>(device, 2)?;
    let (mut paced, mut written) = (frames.pace(Schedule::every(PERIOD))?, Vec::new());
    let mut number = 0;
    while paced.report().dropped < 10 || written.len() < 2 {
        let note = |number, input: &mut [u32]| {
            written.push(number);
            write(number, input);
        };
        assert!(
            matches!(paced.next(note, Late::Skip)?, Some(Outcome::Skipped(skipped)) if skipped == number)
        );
        number += 1;
    }
    let report = paced.report();
    assert_eq!(
        (report.misses, report.dropped, written.len()),
        (number, number - 2, 2)
    );
    drop(paced);

    drop(gate);
    for number in written {
        assert_mirrors(&frames.receive()?, number, 1, 0);
    }
    assert_eq!(frames.in_flight(), 0);
    Ok(())
}

fn the_fallback_makes_each_late_frame<E: Mirror>(device: &Device) -> Result<()> {
    let (mut frames, gate) = gated::<E>(device, 2)?;
    // It can catch up only if a frame takes less than a period, on a busy emulator too.
    let period = 20 * PERIOD;
    let mut paced = frames.pace(Schedule::every(period).deadline(10 * period).frames(1000))?;
    let (mut gate, mut fallbacks, mut waited) = (Some(gate), 0, 0);
    let mut tripled = |input: &[u32], output: &mut [u32]| {
        fallbacks += 1;
        (output.iter_mut().rev().zip(input)).for_each(|(to, from)| *to = from.wrapping_mul(3));
    };
    for number in 0.. {
        if number == 20 {
            gate = None;
        }
        match paced
            .next(write, Late::Fallback(&mut tripled))?
            .context("it never recovered")?
        {
            Outcome::Fallback(frame) => assert_mirrors(&frame, number, 3, 0),
            Outcome::OnTime(frame) if gate.is_none() => {
                assert_mirrors(&frame, number, 1, 0);
                break;
            }
            Outcome::Late(_) if gate.is_none() => waited += 1,
            other => bail!("frame {number} was {other:?}"),
        }
    }
    let report = paced.finish()?;
    assert!(fallbacks >= 20);
    assert_eq!(
        (report.misses, report.frames),
        (fallbacks + waited, fallbacks + waited + 1)
    );
    assert_eq!(report.latencies.count(), report.frames);
    // The frames that never reached the device waited for it too.
    assert!(
        report.dropped >= 18 && report.latencies.percentile(100.0) >= 20 * period,
        "{report}"
    );
    Ok(())
}

fn a_miss_under_load_is_reported_and_holds_its_memory<E: Mirror>(device: &Device) -> Result<()> {
    let (load, other) = (device.stream()?, device.stream()?);
    let (mut offsets, mut ones) = (holding(&load, 6)?, load.zeros(1)?);
    let mut frames = E::start(device.stream()?, Layout::new(LEN, LEN), &offsets)?;
    let (rounds, blocks) = if device.is_gpu() {
        (2_000_000, 4096)
    } else {
        (200, 16)
    };
    device.preload(busy(rounds, &mut ones).kernel())?;
    // The frame follows the load, which the gate keeps from ending early.
    let gate = Gate::shut(&load)?;
    load.launch(busy(rounds, &mut ones).grid(blocks))?;
    load.fill(&mut offsets, 7)?;

    let mut paced = frames.pace(Schedule::every(PERIOD))?;
    let mut sent = None;
    while sent.is_none() {
        let note = |number, input: &mut [u32]| {
            sent = Some(number);
            write(number, input);
        };
        assert!(matches!(
            paced.next(note, Late::Skip)?,
            Some(Outcome::Skipped(_))
        ));
    }
    assert_eq!(paced.report().misses, paced.report().frames);
    drop((paced, offsets, gate));
    let newer = Vec::from_iter((0..8).map(|_| holding(&other, 99)));
    assert_mirrors(&frames.receive()?, sent.unwrap(), 1, 7);
    for buffer in newer {
        assert_eq!(other.download(&buffer?)?, [99; LEN]);
    }
    Ok(())
}

fn a_slow_fallback_hands_back_to_the_device<E: Mirror>(device: &Device) -> Result<()> {
    let (mut frames, gate) = gated::<E>(device, 1)?;
    let (mut gate, period) = (Some(gate), 10 * PERIOD);
    let mut paced = frames.pace(Schedule::every(period).frames(200))?;
    let mut slow = |_: &[u32], _: &mut [u32]| {
        gate = None;
        std::thread::sleep(3 * period);
    };
    while let Some(outcome) = paced.next(write, Late::Fallback(&mut slow))? {
        match outcome {
            Outcome::OnTime(_) => return Ok(()),
            Outcome::Late(frame) => assert_mirrors(&frame, frame.number(), 1, 0),
            other => assert!(other.frame().is_some()),
        }
    }
    bail!("no frame was on time again")
}

fn a_wrong_schedule_is_refused<E: Mirror>(device: &Device) -> Result<()> {
    let mut frames = start::<E>(device, 1)?;
    for schedule in [
        Schedule::hz(0),
        Schedule::every(Duration::ZERO),
        Schedule::hz(1).deadline(Duration::ZERO),
    ] {
        fails!(
            frames.pace(schedule),
            Error::Frame(FrameError::Schedule { .. })
        );
    }
    assert_eq!(frames.pace(Schedule::hz(1).frames(0))?.finish()?.frames, 0);
    frames.submit(&input_of(0, LEN))?;
    fails!(
        frames.pace(Schedule::hz(1)),
        Error::Frame(FrameError::Busy { .. })
    );
    Ok(())
}
