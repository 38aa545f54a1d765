//! Launches that share a mutable static are ordered as those that share a buffer are.

use std::thread;

use anyhow::Result;
use warpsmith::realtime::{FrameLoop, Layout};
use warpsmith::{Buffer, Call, Device, Error, Refusal, Stream};
use warpsmith_fixtures::steps::add;
use warpsmith_fixtures_panics::heap::scratch;
use warpsmith_fixtures_panics::statics::{
    apply_gain, calibrate_frames, count, set_gain, set_offset,
};
use warpsmith_tests::assert_mentions;

use crate::support::{fails, holding, on_each_schedule, value_of};
use crate::{Needs, cases};

// A device has one copy of each static, so these tests would disturb each other.
cases! {
    the_builder_tells_readers_from_writers: Needs::Emulator,
    streams_are_ordered_by_a_static: Needs::Quiet,
    nodes_are_ordered_by_a_static: Needs::Quiet,
    only_conflicting_uses_make_edges: Needs::Quiet,
    threads_take_turns_with_a_static: Needs::Quiet,
    a_resident_kernel_makes_way_for_a_writer: Needs::Quiet,
    a_panic_spoils_a_static_until_it_is_reported: Needs::Quiet,
    work_that_was_submitted_before_the_report_stays_spoiled: Needs::Quiet,
}

/// A delay after which a GPU has long started any work that does not wait.
fn late(device: &Device) -> u32 {
    if device.is_gpu() { 200_000 } else { 100 }
}

/// Memory from which [`setting`] picks a gain.
fn gains(stream: &Stream) -> Result<Buffer<u32>> {
    Ok(stream.upload(&Vec::from_iter(0..10))?)
}

fn setting(rounds: u32, gains: &Buffer<u32>, gain: usize) -> Call<'_> {
    set_gain(rounds, gains, gain).grid(1).block(1)
}

fn the_builder_tells_readers_from_writers(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (gains, mut x) = (gains(&stream)?, holding(&stream, 1)?);
    let uses = |call: Call<'_>| {
        let statics = call.kernel().statics().iter();
        Vec::from_iter(statics.map(|used| (used.id, used.is_written)))
    };
    let ([(gain, true)], [(offset, true)]) = (&*uses(setting(0, &gains, 0)), &*uses(set_offset(0)))
    else {
        panic!("each setter writes one static");
    };
    assert_ne!(gain, offset);
    assert_eq!(uses(apply_gain(0, &mut x)), [(*gain, false)]);
    assert_eq!(uses(scratch(&gains, &mut x)), []);
    Ok(())
}

fn streams_are_ordered_by_a_static(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [first, second, third]| {
        let (gains, mut x, mut y) = (gains(&first)?, holding(&second, 1)?, holding(&third, 1)?);
        first.launch(setting(late(device), &gains, 2))?;
        second.launch(apply_gain(0, &mut x))?;
        third.launch(apply_gain(late(device), &mut y))?;
        first.launch(setting(0, &gains, 3))?;
        second.launch(apply_gain(0, &mut x))?;
        // The static's order outlasts the streams that have used it.
        first.launch(setting(late(device), &gains, 5))?;
        drop((first, second, third));
        let last = device.stream()?;
        last.launch(apply_gain(0, &mut y))?;
        assert_eq!([value_of(&last, &x)?, value_of(&last, &y)?], [6, 10]);
        Ok(())
    })
}

fn nodes_are_ordered_by_a_static(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [first, second, _]| {
        let (gains, mut x, mut y) = (gains(&first)?, holding(&first, 1)?, holding(&second, 1)?);
        let (mut graph, setter) = device.record(|g| {
            let setter = g.launch(setting(late(device), &gains, 2))?;
            g.launch(apply_gain(0, &mut x))?;
            let mut child = device.recording();
            child.launch(setting(0, &gains, 3))?;
            g.child(child)?;
            Ok(setter)
        })?;
        first.replay(&mut graph)?;
        second.launch(apply_gain(late(device), &mut y))?;
        graph.set(setter, setting(0, &gains, 5))?;
        first.replay(&mut graph)?;
        assert_eq!([value_of(&first, &x)?, value_of(&second, &y)?], [10, 3]);
        Ok(())
    })
}

fn only_conflicting_uses_make_edges(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (gains, mut x, mut y) = (gains(&stream)?, holding(&stream, 1)?, holding(&stream, 1)?);
    let (mut graph, node) = device.record(|g| {
        g.launch(apply_gain(0, &mut x))?;
        g.launch(set_offset(0).grid(1).block(1))?;
        g.launch(apply_gain(0, &mut y))
    })?;
    assert!(!graph.to_dot().contains("->"), "{}", graph.to_dot());
    graph.set(node, add(&mut y, 1))?;
    fails!(
        graph.set(node, setting(0, &gains, 2)),
        Error::UpdateRefused(Refusal::Race { .. })
    );
    Ok(())
}

fn threads_take_turns_with_a_static(device: &Device) -> Result<()> {
    let work = || {
        let stream = device.stream()?;
        let mut olds = Result::<Vec<_>, _>::from_iter((0..50).map(|_| stream.zeros::<u32>(1)))?;
        for old in &mut olds {
            stream.launch(count(late(device) / 100, old).grid(1).block(1))?;
        }
        Result::<Vec<_>>::from_iter(olds.iter().map(|old| value_of(&stream, old)))
    };
    let seen = thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(work));
        Result::<Vec<_>>::from_iter(threads.map(|thread| thread.join().unwrap()))
    });
    let mut seen = seen?.concat();
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(seen[0]..seen[0] + 200));
    Ok(())
}

fn a_resident_kernel_makes_way_for_a_writer(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let gains = gains(&stream)?;
    let mut frames =
        FrameLoop::resident(device.stream()?, Layout::new(1, 1), (), calibrate_frames)?;
    for gain in 1..6 {
        stream.launch(setting(late(device), &gains, gain as usize))?;
        stream.launch(set_offset(gain).grid(1).block(1))?;
        assert_eq!(*frames.exchange(&[10])?, [11 * gain]);
    }
    Ok(())
}

fn a_panic_spoils_a_static_until_it_is_reported(device: &Device) -> Result<()> {
    let (first, second) = (device.stream()?, device.stream()?);
    let gains = gains(&first)?;
    let gain = || {
        let mut x = second.upload(&[1])?;
        second.launch(apply_gain(0, &mut x))?;
        second.download(&x)
    };
    first.launch(setting(0, &gains, 2))?;
    first.launch(setting(0, &gains, 99))?;
    assert_mentions(fails!(gain(), Error::Panic(_)), &["set_gain", "99"]);
    assert_eq!(gain()?, [2]);

    // A kernel that only reads it spoils nothing there.
    first.launch(apply_gain(0, &mut holding(&first, u32::MAX)?))?;
    assert_eq!(gain()?, [2]);
    fails!(first.synchronize(), Error::Panic(_));
    Ok(())
}

fn work_that_was_submitted_before_the_report_stays_spoiled(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [first, second, third]| {
        let (gains, mut x, mut y) = (gains(&first)?, holding(&second, 1)?, holding(&third, 1)?);
        first.launch(setting(0, &gains, 2))?;
        first.launch(setting(0, &gains, 99))?;
        second.launch(apply_gain(late(device), &mut x))?;
        fails!(first.synchronize(), Error::Panic(_));
        third.launch(apply_gain(0, &mut y))?;
        assert_eq!(value_of(&third, &y)?, 2);
        assert_mentions(fails!(second.download(&x), Error::Panic(_)), &["set_gain"]);
        Ok(second.synchronize()?)
    })
}
