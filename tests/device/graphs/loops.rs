//! A panic ends the loops that it spoils, and no others.

use anyhow::Result;
use warpsmith::{Buffer, Device, Graph, Recording, Stream};
use warpsmith_fixtures::steps::add;
use warpsmith_fixtures_panics::panics::{flip, look_up};
use warpsmith_tests::assert_mentions;

use super::recorded;
use crate::panics::panic_of;
use crate::support::on_each_schedule;
use crate::{Needs, cases};

cases! {
    the_turn_that_panics_is_the_last: Needs::Quiet,
    a_panic_ends_an_inner_loop_that_follows_it: Needs::Quiet,
    a_panic_before_a_loop_ends_it_if_it_spoils_it: Needs::Quiet,
    a_loop_watches_no_later_launch_through_a_slot_from_before_a_signal: Needs::Quiet,
    a_panic_ends_only_its_own_replay_and_loop: Needs::Quiet,
    any_of_a_great_many_launches_ends_the_loop: Needs::Quiet,
    a_kernel_that_is_put_in_later_ends_the_loop: Needs::Quiet,
}

const BOUND: u64 = 20;

/// A walk along a table of three entries, which panics at its fourth step.
struct Walk {
    table: Buffer<u32>,
    index: Buffer<u32>,
    out: Buffer<u32>,
    /// A condition that is always true.
    always: Buffer<u32>,
}

impl Walk {
    fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            table: stream.zeros(3)?,
            index: stream.zeros(1)?,
            out: stream.zeros(1)?,
            always: stream.upload(&[1])?,
        })
    }

    fn step(&mut self, device: &Device) -> Result<Recording> {
        let mut step = device.recording();
        step.launch(look_up(&self.table, &self.index, &mut self.out))?;
        step.launch(add(&mut self.index, 1))?;
        Ok(step)
    }

    fn endless(&self, device: &Device, bound: u64, body: Recording) -> Result<Recording> {
        Ok(recorded(device, |g| g.while_loop(&self.always, bound, body))?.0)
    }

    /// Replays a graph from the start of the table, and checks that it ends with the step that panics.
    #[track_caller]
    fn assert_ends(&mut self, stream: &Stream, graph: &mut Graph) -> Result<()> {
        stream.fill(&mut self.index, 0)?;
        stream.replay(graph)?;
        assert_mentions(panic_of(stream.synchronize()), &["the index is 3"]);
        panic_of(stream.download(&self.index));
        stream.accept_spoiled(&mut self.index)?;
        assert_eq!(stream.download(&self.index)?, [4]);
        Ok(())
    }
}

fn the_turn_that_panics_is_the_last(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut walk, mut beside) = (Walk::new(&stream)?, stream.zeros(1)?);
    // The small bound comes first, so that a loop which does not end fails the test and hangs nothing.
    for bound in [BOUND, u64::MAX] {
        for place in 0..6 {
            let (step, mut body) = (walk.step(device)?, device.recording());
            match place {
                0 => body = step,
                1 => _ = body.child(recorded(device, |g| g.child(step))?.0)?,
                2 => _ = body.if_then(&walk.always, step)?,
                3 => _ = body.while_loop(&walk.always, bound, step)?,
                4 => {
                    body = step;
                    body.disable_dependent_launch();
                }
                _ => {
                    body = step;
                    body.launch(add(&mut beside, 1))?;
                }
            }
            let mut graph = walk.endless(device, bound, body)?.instantiate()?;
            // The second replay is given the same slots, whose flags the first has set.
            walk.assert_ends(&stream, &mut graph)?;
            stream.fill(&mut beside, 0)?;
            walk.assert_ends(&stream, &mut graph)?;
            stream.fill(&mut beside, 0)?;
        }
    }
    Ok(())
}

fn a_panic_ends_an_inner_loop_that_follows_it(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut walk, mut turns) = (Walk::new(&stream)?, stream.zeros(1)?);
    stream.fill(&mut walk.out, 1)?;
    stream.fill(&mut walk.index, 3)?;
    let (inner, _) = recorded(device, |g| g.launch(add(&mut turns, 1)))?;
    let mut then = walk.step(device)?;
    // The lookup would have made this condition false.
    then.while_loop(&walk.out, BOUND, inner)?;
    stream.replay(&mut device.record(|g| g.if_then(&walk.always, then))?.0)?;
    panic_of(stream.download(&turns));
    stream.accept_spoiled(&mut turns)?;
    assert_eq!(stream.download(&turns)?, [1]);
    Ok(())
}

fn a_panic_before_a_loop_ends_it_if_it_spoils_it(device: &Device) -> Result<()> {
    let (stream, signal) = (device.stream()?, device.signal("set up")?);
    let (bad, mut turns) = (stream.upload(&[9])?, stream.zeros(1)?);
    let (mut first, mut left) = (stream.zeros(1)?, stream.zeros(2)?);
    for between in 0..7 {
        let mut g = device.recording();
        let set_up = g.launch(look_up(&bad, &bad, &mut first))?;
        g.copy(&mut left.view_mut(..1)?, &first)?;
        match between {
            0 => {}
            1 => _ = g.signal(&signal)?,
            2 => _ = g.fill(&mut first, 0)?,
            3 => _ = g.fill(&mut left.view_mut(1..)?, 5)?,
            4 => _ = g.if_then(&bad, recorded(device, |g| g.fill(&mut left, 5))?.0)?,
            5 => _ = g.fill(&mut left, 5)?,
            _ => {}
        }
        let (body, _) = recorded(device, |g| {
            g.launch(add(&mut turns, 1))?;
            g.launch(add(&mut left, u32::MAX))
        })?;
        g.while_loop(&left.view(..1)?, BOUND, body)?;
        let mut graph = g.instantiate()?;
        graph.enable(set_up, between != 6)?;
        for _ in 0..2 {
            stream.fill(&mut first, 5)?;
            stream.fill(&mut left, 5)?;
            stream.fill(&mut turns, 0)?;
            stream.replay(&mut graph)?;
            assert_eq!(stream.synchronize().is_ok(), between == 6);
            if between < 5 {
                panic_of(stream.download(&turns));
                stream.accept_spoiled(&mut turns)?;
            }
            let expected = if between < 5 { 1 } else { 5 };
            assert_eq!(stream.download(&turns)?, [expected], "case {between}");
        }
    }
    Ok(())
}

fn a_loop_watches_no_later_launch_through_a_slot_from_before_a_signal(
    device: &Device,
) -> Result<()> {
    on_each_schedule(device, |device, [stream, other, _]| {
        let (signal, table) = (device.signal("set up")?, stream.upload(&[BOUND as u32])?);
        let (zero, mut left, mut out) = (stream.zeros(1)?, stream.zeros(1)?, other.zeros(1)?);
        let (body, _) = recorded(device, |g| g.launch(add(&mut left, u32::MAX)))?;
        let (mut graph, _) = device.record(|g| {
            g.launch(look_up(&table, &zero, &mut left))?;
            g.signal(&signal)?;
            g.while_loop(&left, BOUND, body)
        })?;
        stream.replay(&mut graph)?;
        signal.event()?.synchronize()?;
        other.launch(look_up(&table, &table, &mut out))?;
        panic_of(other.synchronize());
        assert_eq!(stream.download(&left)?, [0]);
        Ok(())
    })
}

fn a_panic_ends_only_its_own_replay_and_loop(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [stream, ..]| {
        let (mut failing, mut sound) = (Walk::new(&stream)?, Walk::new(&stream)?);
        let (mut left, mut seen) = (stream.zeros(1)?, stream.zeros(4)?);
        let step = failing.step(device)?;
        let mut whole = failing.endless(device, BOUND, step)?;
        let mut body = sound.step(device)?;
        body.launch(add(&mut left, u32::MAX))?;
        whole.fill(&mut sound.index, 0)?;
        whole.while_loop(&left, BOUND, body)?;
        let mut graph = whole.instantiate()?;

        // No wait comes between these, so each has slots of its own.
        for (replay, turns) in [3, 9, 2, 3].into_iter().enumerate() {
            stream.fill(&mut left, turns)?;
            stream.replay(&mut graph)?;
            stream.copy(&mut seen.view_mut(replay..=replay)?, &sound.index)?;
        }
        panic_of(stream.synchronize());
        assert_eq!(stream.download(&seen.view(2..)?)?, [2, 3]);
        panic_of(stream.download(&seen.view(1..2)?));
        stream.accept_spoiled(&mut seen)?;
        assert_eq!(stream.download(&seen)?, [3, 4, 2, 3]);
        Ok(())
    })
}

fn any_of_a_great_many_launches_ends_the_loop(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut walk, zero, mut other) = (Walk::new(&stream)?, stream.zeros(1)?, stream.zeros(1)?);
    for (before, after) in [(0, 15), (0, 16), (100, 100), (0, 479), (0, 480), (500, 1)] {
        let mut body = device.recording();
        let mut pad = |body: &mut Recording, count| {
            (0..count).try_for_each(|_| body.launch(look_up(&zero, &zero, &mut other)).map(drop))
        };
        pad(&mut body, before)?;
        body.child(walk.step(device)?)?;
        pad(&mut body, after)?;
        let mut graph = walk.endless(device, BOUND, body)?.instantiate()?;
        walk.assert_ends(&stream, &mut graph)?;
    }
    Ok(())
}

fn a_kernel_that_is_put_in_later_ends_the_loop(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut walk, zero, mut other) = (Walk::new(&stream)?, stream.zeros(1)?, stream.zeros(1)?);
    // With 16 others that can panic, the loop has no room to watch one more.
    for others in [0, 16] {
        let mut body = device.recording();
        let node = body.launch(flip(&walk.index, &mut walk.out))?;
        body.launch(add(&mut walk.index, 1))?;
        for _ in 0..others {
            body.launch(look_up(&zero, &zero, &mut other))?;
        }
        let mut graph = walk.endless(device, BOUND, body)?.instantiate()?;
        stream.replay(&mut graph)?;
        assert!(stream.synchronize().is_err());
        graph.set(node, look_up(&walk.table, &walk.index, &mut walk.out))?;
        walk.assert_ends(&stream, &mut graph)?;
    }
    Ok(())
}
