//! What only a loop of graphs does.

use anyhow::Result;
use warpsmith::realtime::{FrameError, FrameLoop, Layout};
use warpsmith::{Device, Error};
use warpsmith_fixtures::frames::mirror;
use warpsmith_fixtures::steps::accumulate;
use warpsmith_fixtures_panics::panics::look_up;

use super::{ByGraph, Mirror, assert_mirrors, input_of};
use crate::support::{Gate, LEN, fails, holding, on_each_schedule, value_of};
use crate::{Needs, cases};

cases! {
    slots_in_several_streams_share_state_in_order,
    slots_in_several_streams_overlap: Needs::Isolation,
    a_panic_costs_one_frame: Needs::Quiet,
    the_next_slot_is_changed_alone,
    a_frame_comes_with_what_its_slot_keeps,
    the_streams_must_be_of_one_device,
}

fn slots_in_several_streams_share_state_in_order(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, streams| {
        let stream = device.stream()?;
        let mut total = holding(&stream, 0)?;
        let mut frames =
            FrameLoop::replayed(streams, Layout::new(LEN, LEN).in_flight(4), |g, slot| {
                let mut staged = stream.zeros(LEN)?;
                g.copy(&mut staged, slot.input)?;
                g.launch(accumulate(&staged, &mut total))?;
                g.copy(slot.output, &total)
            })?;
        for round in [0, 4, 8] {
            (1..=4).try_for_each(|step| frames.submit(&[round + step; LEN]).map(drop))?;
            for n in round + 1..=round + 4 {
                assert_eq!(*frames.receive()?, [n * (n + 1) / 2; LEN]);
            }
        }
        Ok(())
    })
}

fn slots_in_several_streams_overlap(device: &Device) -> Result<()> {
    let (stream, streams) = (device.stream()?, [device.stream()?, device.stream()?]);
    let offsets = holding(&stream, 0)?;
    let mut seen = [holding(&stream, 0)?, holding(&stream, 0)?];
    device.preload(mirror(&offsets, 1, &offsets, &mut seen[0]).kernel())?;
    let gate = Gate::shut(&streams[0])?;
    let mut frames =
        FrameLoop::replayed(streams, Layout::new(LEN, LEN).in_flight(2), |g, slot| {
            g.launch(mirror(slot.input, 1, &offsets, slot.output))?;
            g.fill(&mut seen[slot.index], 1)
        })?;
    frames.submit(&input_of(0, LEN))?;
    frames.submit(&input_of(1, LEN))?;
    assert_eq!(value_of(&stream, &seen[1])?, 1);
    drop(gate);
    for number in 0..2 {
        assert_mirrors(&frames.receive()?, number, 1, 0);
    }
    Ok(())
}

fn a_panic_costs_one_frame(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let table = holding(&stream, 8)?;
    let mut frames =
        FrameLoop::replayed([stream], Layout::new(LEN, LEN).in_flight(2), |g, slot| {
            g.launch(look_up(&table, slot.input, slot.output))
        })?;
    for _ in 0..3 {
        frames.submit(&[1000; LEN])?;
        frames.submit(&[1; LEN])?;
        fails!(frames.receive(), Error::Panic(_));
        assert_eq!(*frames.receive()?, [8; LEN]);
        assert_eq!(*frames.exchange(&[2; LEN])?, [8; LEN]);
    }
    Ok(())
}

fn the_next_slot_is_changed_alone(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let offsets = holding(&stream, 0)?;
    let mut frames = ByGraph::start(stream, Layout::new(LEN, LEN).in_flight(3), &offsets)?;
    for (number, gain) in (0..).zip([1, 5, 1, 1, 5, 1]) {
        if number == 1 {
            frames.update_next(|graph, slot, node| {
                graph.set(*node, mirror(slot.input, 5, &offsets, slot.output))
            })?;
        }
        assert_mirrors(&frames.exchange(&input_of(number, LEN))?, number, gain, 0);
    }
    Ok(())
}

fn a_frame_comes_with_what_its_slot_keeps(device: &Device) -> Result<()> {
    let (streams, layout) = (
        [device.stream()?, device.stream()?],
        Layout::new(LEN, LEN).in_flight(3),
    );
    let offsets = holding(&streams[0], 0)?;
    let mut frames = FrameLoop::replayed(streams, layout, |g, slot| {
        let mut second = device.pinned(LEN)?;
        g.launch(mirror(slot.input, 1, &offsets, slot.output))?;
        g.launch(mirror(slot.input, 7, &offsets, &mut second))?;
        Ok((slot.index, second))
    })?;
    fails!(frames.receive_kept(), Error::Frame(FrameError::Empty));
    frames.submit(&input_of(0, LEN))?;
    for number in 0..8 {
        frames.submit(&input_of(number + 1, LEN))?;
        let (frame, (index, second)) = frames.receive_kept()?;
        assert_eq!((frame.number(), *index as u64), (number, number % 3));
        assert_mirrors(&frame, number, 1, 0);
        assert_mirrors(&second.read()?, number, 7, 0);
    }
    Ok(())
}

fn the_streams_must_be_of_one_device(device: &Device) -> Result<()> {
    let start = |streams: Vec<_>| {
        FrameLoop::<super::Replayed<u32, u32, _>>::replayed(
            streams,
            Layout::new(1, 1).in_flight(2),
            |g, slot| g.copy(slot.output, slot.input),
        )
    };
    fails!(start(vec![]), Error::Frame(FrameError::NoStream));
    fails!(
        start(vec![device.stream()?, Device::emulator()?.stream()?]),
        Error::WrongDevice { .. }
    );
    Ok(())
}
