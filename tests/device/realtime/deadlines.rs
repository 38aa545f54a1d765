//! Frames on a schedule. A manual clock decides which are late.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use warpsmith::realtime::{FrameError, FrameLoop, Late, Layout, ManualClock, Outcome, Schedule};
use warpsmith::{Device, Error};
use warpsmith_fixtures::frames::busy;

use super::{Mirror, NEVER, assert_mirrors, in_each_engine, input_of, write};
use crate::support::{Gate, LEN, fails, holding};

in_each_engine! {
    each_frame_is_submitted_when_it_is_due,
    in_real_time_no_frame_is_submitted_early,
    finishing_waits_out_a_stall,
    late_frames_that_are_waited_for_all_arrive,
    a_stall_counts_against_every_frame_that_fell_due,
    late_frames_are_skipped_and_keep_their_slots: Needs::Isolation,
    the_fallback_makes_each_late_frame: Needs::Isolation,
    a_miss_under_load_is_reported_and_holds_its_memory: Needs::Isolation,
    a_slow_fallback_hands_back_to_the_device,
    a_wrong_schedule_is_refused,
}

const PERIOD: Duration = Duration::from_millis(2);

/// A frame is given up this long after its deadline.
const TICK: Duration = Duration::from_nanos(1);

fn stalled_for(time: Duration) -> ManualClock {
    let clock = ManualClock::new();
    clock.stall(time);
    clock
}

/// [`write`], which also lists the frames that it is called for.
fn listing(written: &mut Vec<u64>) -> impl FnMut(u64, &mut [u32]) {
    |number, input| {
        written.push(number);
        write(number, input);
    }
}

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

fn each_frame_is_submitted_when_it_is_due<E: Mirror>(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let offsets = holding(&stream, 0)?;
    let mut frames = E::start(stream, Layout::new(LEN, LEN), &offsets)?;
    let (clock, mut written) = (ManualClock::new(), Vec::new());
    let mut paced = frames.pace_with(Schedule::every(PERIOD).frames(12), &clock)?;
    for number in 0..12 {
        E::set_paced(&mut paced, number as u32, &offsets)?;
        let Some(Outcome::OnTime(frame)) = paced.next(listing(&mut written), Late::Skip)? else {
            bail!("frame {number} was not on time");
        };
        assert_eq!(
            (frame.number(), clock.now()),
            (number, PERIOD * number as u32)
        );
        assert_mirrors(&frame, number, number as u32, 0);
        // The host's own work does not make the rate drift.
        clock.advance(PERIOD / 3);
    }
    assert!(paced.next(write, Late::Skip)?.is_none());
    let report = paced.finish()?;
    assert_eq!(
        (report.frames, report.misses, report.latencies.count()),
        (12, 0, 12)
    );
    assert_eq!(report.latencies.max(), Duration::ZERO);
    assert_eq!(written, Vec::from_iter(0..12));
    Ok(())
}

/// A slow machine cannot fail this: it asserts only that nothing is early.
fn in_real_time_no_frame_is_submitted_early<E: Mirror>(device: &Device) -> Result<()> {
    let mut frames = start::<E>(device, 1)?;
    // Long enough to sleep in.
    let period = 3 * PERIOD;
    let mut paced = frames.pace(Schedule::every(period).deadline(NEVER).frames(12))?;
    let before = Instant::now();
    let mut check = |number, input: &mut [u32]| {
        assert!(before.elapsed() >= period * number as u32);
        write(number, input);
    };
    while paced.next(&mut check, Late::Skip)?.is_some() {}
    let report = paced.finish()?;
    assert_eq!((report.frames, report.misses), (12, 0));
    Ok(())
}

fn late_frames_that_are_waited_for_all_arrive<E: Mirror>(device: &Device) -> Result<()> {
    for depth in [1, 3] {
        let (mut frames, mut written) = (start::<E>(device, depth)?, Vec::new());
        let schedule = Schedule::every(PERIOD).frames(20);
        let mut paced = frames.pace_with(schedule, &stalled_for(100 * PERIOD))?;
        for number in 0..20 {
            let Some(Outcome::Late(frame)) = paced.next(listing(&mut written), Late::Wait)? else {
                bail!("frame {number} was not late");
            };
            assert_mirrors(&frame, number, 1, 0);
            // The stall has filled every slot.
            assert_eq!(written.len(), depth.max(number as usize + 1));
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
    let mut frames = start::<E>(device, 1)?;
    let schedule = Schedule::every(PERIOD).frames(50);
    let mut paced = frames.pace_with(schedule, &stalled_for(40 * PERIOD))?;
    while paced.next(write, Late::Wait)?.is_some() {}
    // Only one frame was on the device meanwhile, but frame `n` had to wait for `40 - n` periods.
    // Frame 39 just met its deadline.
    let report = paced.finish()?;
    assert_eq!((report.misses, report.latencies.max()), (39, 40 * PERIOD));
    let median = report.latencies.percentile(50.0).div_duration_f64(PERIOD);
    assert!((15.0..15.02).contains(&median), "{report}");
    Ok(())
}

fn finishing_waits_out_a_stall<E: Mirror>(device: &Device) -> Result<()> {
    let mut frames = start::<E>(device, 1)?;
    let mut paced = frames.pace_with(Schedule::every(PERIOD), &stalled_for(7 * PERIOD))?;
    assert!(matches!(
        paced.next(write, Late::Skip)?,
        Some(Outcome::Skipped(0))
    ));
    assert_eq!(paced.report().latencies.count(), 0);
    assert_eq!(paced.finish()?.latencies.max(), 7 * PERIOD);
    Ok(())
}

fn late_frames_are_skipped_and_keep_their_slots<E: Mirror>(device: &Device) -> Result<()> {
    let (mut frames, gate) = gated::<E>(device, 2)?;
    let (clock, mut written) = (stalled_for(NEVER), Vec::new());
    let mut paced = frames.pace_with(Schedule::every(PERIOD), &clock)?;
    for number in 0..12 {
        let outcome = paced.next(listing(&mut written), Late::Skip)?;
        assert!(matches!(outcome, Some(Outcome::Skipped(skipped)) if skipped == number));
        assert_eq!(clock.now(), PERIOD * (number as u32 + 1) + TICK);
    }
    assert_eq!((paced.report().misses, paced.report().dropped), (12, 10));
    assert_eq!(written, [0, 1]);
    drop((paced, gate));

    for number in written {
        assert_mirrors(&frames.receive()?, number, 1, 0);
    }
    assert_eq!(frames.in_flight(), 0);
    Ok(())
}

fn the_fallback_makes_each_late_frame<E: Mirror>(device: &Device) -> Result<()> {
    let (mut frames, gate) = gated::<E>(device, 2)?;
    let clock = stalled_for(NEVER);
    let mut paced = frames.pace_with(Schedule::every(PERIOD).deadline(10 * PERIOD), &clock)?;
    let mut tripled = |input: &[u32], output: &mut [u32]| {
        (output.iter_mut().rev().zip(input)).for_each(|(to, from)| *to = from.wrapping_mul(3));
    };
    for number in 0..20 {
        match paced.next(write, Late::Fallback(&mut tripled))? {
            Some(Outcome::Fallback(frame)) => assert_mirrors(&frame, number, 3, 0),
            other => bail!("frame {number} was {other:?}"),
        }
    }
    drop(gate);
    clock.stall(Duration::ZERO);
    match paced.next(write, Late::Fallback(&mut tripled))? {
        Some(Outcome::OnTime(frame)) => assert_mirrors(&frame, 20, 1, 0),
        other => bail!("after the stall, the frame was {other:?}"),
    }
    let report = paced.finish()?;
    assert_eq!((report.frames, report.misses, report.dropped), (21, 20, 18));
    // The frames that never reached the device waited for it too.
    assert_eq!(
        (report.latencies.count(), report.latencies.max()),
        (21, 29 * PERIOD + TICK)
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

    let mut paced = frames.pace_with(Schedule::every(PERIOD), &stalled_for(NEVER))?;
    assert!(matches!(
        paced.next(write, Late::Skip)?,
        Some(Outcome::Skipped(0))
    ));
    assert_eq!((paced.report().misses, paced.report().dropped), (1, 0));
    drop((paced, offsets, gate));
    let newer = Vec::from_iter((0..8).map(|_| holding(&other, 99)));
    assert_mirrors(&frames.receive()?, 0, 1, 7);
    for buffer in newer {
        assert_eq!(other.download(&buffer?)?, [99; LEN]);
    }
    Ok(())
}

fn a_slow_fallback_hands_back_to_the_device<E: Mirror>(device: &Device) -> Result<()> {
    let (mut frames, clock) = (start::<E>(device, 1)?, stalled_for(2 * PERIOD));
    let mut paced = frames.pace_with(Schedule::every(PERIOD), &clock)?;
    let mut slow = |_: &[u32], _: &mut [u32]| clock.advance(3 * PERIOD);
    for number in 0..6 {
        // The fallback ends just after frame 4 falls due, so the three before that start late.
        match (number, paced.next(write, Late::Fallback(&mut slow))?) {
            (0, Some(Outcome::Fallback(_))) => {}
            (1..=3, Some(Outcome::Late(frame))) | (4.., Some(Outcome::OnTime(frame))) => {
                assert_mirrors(&frame, number, 1, 0);
            }
            (_, other) => bail!("frame {number} was {other:?}"),
        }
    }
    Ok(())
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
