//! Work that must not wait. A gate holds one stream, and the others must finish meanwhile.

use anyhow::Result;
use warpsmith::{Device, Error, LaunchConfig, Priority};
use warpsmith_fixtures::steps::{self, accumulate, add};
use warpsmith_tests::assert_mentions;

use crate::support::{
    Gate, LEN, PATIENCE, fails, holding, on_each_schedule, slow_copy, streams, value_of,
};
use crate::{Needs, cases};

cases! {
    priorities_are_named_or_in_the_range_of_the_device,
    only_conflicting_work_waits_for_another_stream: Needs::Isolation,
    overlapping_views_are_ordered,
    very_many_views_are_still_ordered,
    a_loaded_kernel_starts_while_another_waits_for_it: Needs::Isolation,
}

fn priorities_are_named_or_in_the_range_of_the_device(device: &Device) -> Result<()> {
    let (highest, lowest) = device.priorities().into_inner();
    assert!(highest < lowest);
    assert_eq!(device.stream()?.priority(), lowest);
    let mut data = holding(&device.stream()?, 0)?;
    let levels = device
        .priorities()
        .map(|level| (Priority::Level(level), level));
    for (priority, level) in
        levels.chain([(Priority::Highest, highest), (Priority::Lowest, lowest)])
    {
        let stream = device.stream_with(priority)?;
        assert_eq!(stream.priority(), level);
        stream.launch(add(&mut data, 1))?;
    }
    assert_eq!(
        value_of(&device.stream()?, &data)?,
        lowest.abs_diff(highest) + 3
    );
    for level in [highest - 1, lowest + 1] {
        let error = fails!(
            device.stream_with(Priority::Level(level)),
            Error::NoSuchPriority { .. }
        );
        assert_mentions(error, &[&level.to_string(), &highest.to_string()]);
    }
    Ok(())
}

fn only_conflicting_work_waits_for_another_stream(device: &Device) -> Result<()> {
    let [held, free, writer] = streams(device)?;
    let (mut input, mut out, dropped) =
        (holding(&held, 1)?, holding(&free, 0)?, holding(&free, 2)?);
    let (mut graph, _) =
        device.record(|g| g.launch(accumulate(&input.view(..8)?, &mut out.view_mut(16..24)?)))?;
    device.preload(add(&mut input, 0).kernel())?;

    let gate = Gate::shut(&held)?;
    held.launch(accumulate(&input.view(..8)?, &mut out.view_mut(..8)?))?;
    held.launch(accumulate(&dropped.view(..8)?, &mut out.view_mut(..8)?))?;
    drop(dropped);
    // The same input, other parts of the same output, and memory that may be the dropped buffer's.
    free.launch(accumulate(&input.view(..8)?, &mut out.view_mut(8..16)?))?;
    free.replay(&mut graph)?;
    free.fill(&mut input.view_mut(8..)?, 5)?;
    free.synchronize_timeout(PATIENCE)?;
    assert_eq!(value_of(&free, &out.view(8..24)?)?, 1);
    free.fill(&mut free.zeros(LEN)?, 9_u32)?;

    writer.launch(add(&mut input, 1))?;
    assert!(!writer.record()?.is_done()?);
    drop(gate);
    assert_eq!(value_of(&free, &out.view(..8)?)?, 3);
    Ok(())
}

fn overlapping_views_are_ordered(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, c]| {
        let (ones, mut data, mut seen) = (holding(&a, 1)?, holding(&a, 0)?, holding(&a, 0)?);
        a.launch(slow_copy(
            device,
            &ones.view(..32)?,
            &mut data.view_mut(..32)?,
        ))?;
        // One element in common with the write before it, and then one with this read.
        b.launch(slow_copy(
            device,
            &data.view(31..)?,
            &mut seen.view_mut(31..)?,
        ))?;
        c.fill(&mut data.view_mut(63..)?, 2)?;
        let seen = c.download(&seen)?;
        assert_eq!((seen[31], seen[63]), (1, 0));
        Ok(())
    })
}

fn very_many_views_are_still_ordered(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        const PARTS: usize = 200;
        let (ones, mut data) = (holding(&a, 1)?, a.upload(&[0; PARTS])?);
        a.launch(slow_copy(device, &ones, &mut holding(&a, 0)?))?;
        for part in 0..PARTS {
            a.copy(&mut data.view_mut(part..=part)?, &ones.view(..1)?)?;
        }
        assert_eq!(b.download(&data.view(5..6)?)?, [1]);
        Ok(())
    })
}

fn a_loaded_kernel_starts_while_another_waits_for_it(device: &Device) -> Result<()> {
    let [a, b, _] = streams(device)?;
    let (flag, mut saw, one) = (a.upload(&[0_u32])?, a.zeros(1)?, LaunchConfig::new(1, 1));
    // SAFETY: the flag outlives both launches, and each has one thread.
    let (wait, set) = unsafe {
        let polls = if device.is_gpu() { 1 << 25 } else { 1 << 22 };
        (
            steps::wait_for_flag(one, flag.address(), polls, &mut saw),
            steps::set_flag(one, flag.address()),
        )
    };
    device.preload(set.kernel())?;
    a.launch(wait)?;
    b.launch(set)?;
    assert_eq!(a.download(&saw)?, [1]);
    Ok(b.synchronize()?)
}
