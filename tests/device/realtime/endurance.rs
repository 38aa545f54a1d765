//! Long runs of frames.

use std::time::Duration;

use anyhow::Result;
use warpsmith::Device;
use warpsmith::realtime::{Late, Layout, Schedule};
use warpsmith_tests::allocations;

use super::{ByGraph, ByKernel, Mirror, assert_mirrors, write};
use crate::support::{LEN, assert_flat, holding};
use crate::{Needs, Skipped, cases};

cases! {
    a_million_replayed_frames_are_whole_and_leave_memory_flat: Needs::Alone,
    a_million_resident_frames_are_whole_and_leave_memory_flat: Needs::Alone,
    a_replayed_frame_allocates_nothing: Needs::Isolation,
    a_resident_frame_allocates_nothing: Needs::Isolation,
}

fn a_million_replayed_frames_are_whole_and_leave_memory_flat(device: &Device) -> Result<()> {
    endure::<ByGraph>(device)
}

fn a_million_resident_frames_are_whole_and_leave_memory_flat(device: &Device) -> Result<()> {
    endure::<ByKernel>(device)
}

/// Every element of every frame is checked. Now one frame is in flight, and now three.
fn endure<E: Mirror>(device: &Device) -> Result<()> {
    let len = if device.is_gpu() { 1024 } else { LEN };
    let stream = device.stream()?;
    let offsets = stream.upload(&vec![1; len])?;
    let mut frames = E::start(stream, Layout::new(len, len).in_flight(3), &offsets)?;
    let (mut submitted, mut received) = (0, 0);
    let gain = |number: u64| (number / 16) as u32 | 1;
    let count = assert_flat(device, 1_000_000, |step| {
        if submitted % 16 == 0 {
            E::set(&mut frames, gain(submitted), &offsets)?;
        }
        frames.submit_with(|input| write(submitted, input))?;
        submitted += 1;
        while frames.in_flight() > if step & 64 == 0 { 0 } else { 2 } {
            assert_mirrors(&frames.receive()?, received, gain(received), 1);
            received += 1;
        }
        Ok(())
    })?;
    assert_eq!(received + frames.in_flight() as u64, count.into());
    Ok(())
}

fn a_replayed_frame_allocates_nothing(device: &Device) -> Result<()> {
    if !device.is_gpu() {
        return Err(Skipped(
            "the emulator allocates for each replay, so tests/driver counts these",
        )
        .into());
    }
    let offsets = holding(&device.stream()?, 0)?;
    let mut frames = ByGraph::start(device.stream()?, Layout::new(LEN, LEN), &offsets)?;
    let mut paced = frames.pace(Schedule::hz(20_000).frames(2000))?;
    for number in 0..2000 {
        let before = allocations::so_far();
        ByGraph::set_paced(&mut paced, number as u32, &offsets)?;
        let outcome = paced.next(write, Late::Wait)?.unwrap();
        assert_mirrors(outcome.frame().unwrap(), number, number as u32, 0);
        assert!(
            number < 3 || allocations::so_far() == before,
            "frame {number} allocated"
        );
    }
    Ok(())
}

fn a_resident_frame_allocates_nothing(device: &Device) -> Result<()> {
    let offsets = holding(&device.stream()?, 0)?;
    let mut frames = ByKernel::start(device.stream()?, Layout::new(LEN, LEN), &offsets)?;
    // On a GPU, that holds even for a frame which launches the kernel anew.
    let last_launch = if device.is_gpu() { 600 } else { 5 };
    if device.is_gpu() {
        frames.set_watchdog(Duration::from_millis(2))?;
    }
    let mut counted = 0;
    for number in 0.. {
        let (before, launches) = (allocations::so_far(), frames.launches());
        frames.set(number as u32);
        frames.submit_with(|input| write(number, input))?;
        assert_mirrors(&frames.receive()?, number, number as u32, 0);
        if launches > 3 && (device.is_gpu() || frames.launches() == launches) {
            assert_eq!(allocations::so_far(), before, "frame {number} allocated");
            counted += 1;
        }
        if launches > last_launch && counted > 100 {
            break;
        }
    }
    Ok(())
}
