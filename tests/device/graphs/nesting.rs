//! Child graphs and conditional nodes.

use anyhow::Result;
use warpsmith::{Device, Error, GraphError, Recording};
use warpsmith_fixtures::steps::{add, append};
use warpsmith_fixtures_panics::panics::look_up;
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

use super::recorded;
use crate::panics::panic_of;
use crate::support::{fails, holding, on_each_schedule, slow_copy, value_of};
use crate::{Needs, cases};

cases! {
    a_child_runs_in_its_place_and_can_be_changed,
    a_kernel_chooses_the_branch,
    a_switch_runs_one_body_or_none,
    nested_loops_count_right_at_every_replay,
    a_body_may_hold_copies_reductions_and_children,
    nodes_in_a_body_can_be_changed_and_disabled,
    an_endless_loop_is_stopped_and_says_so: Needs::Quiet,
    a_panic_in_a_loop_comes_before_its_bound: Needs::Quiet,
    what_a_body_cannot_hold_is_refused_by_name,
}

const MINUS_ONE: u32 = u32::MAX;

fn a_child_runs_in_its_place_and_can_be_changed(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, ..]| {
        let (ones, mut data) = (holding(&a, 1)?, holding(&a, 0)?);
        let (grandchild, innermost) = recorded(device, |g| g.launch(append(&mut data, 3)))?;
        let (child, inner) = recorded(device, |g| {
            let inner = g.launch(append(&mut data, 2))?;
            g.call(|| {});
            g.child(grandchild).map(|_| inner)
        })?;
        let (mut graph, _) = device.record(|g| {
            g.launch(slow_copy(device, &ones, &mut data))?;
            g.child(child)?;
            g.launch(append(&mut data, 4))
        })?;
        a.replay(&mut graph)?;
        assert_eq!(value_of(&a, &data)?, 1234);
        graph.set(innermost, append(&mut data, 9))?;
        graph.enable(inner, false)?;
        a.replay(&mut graph)?;
        assert_eq!(value_of(&a, &data)?, 194);
        Ok(())
    })
}

fn a_kernel_chooses_the_branch(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut flag, mut data) = (stream.upload(&[3_u32])?, holding(&stream, 0)?);
    let mut body = |digit| recorded(device, |g| g.launch(append(&mut data, digit))).map(|(g, _)| g);
    let [only, then, otherwise] = [body(1)?, body(2)?, body(3)?];
    let (mut graph, _) = device.record(|g| {
        g.launch(add(&mut flag, MINUS_ONE))?;
        g.if_then(&flag, only)?;
        g.if_then(&flag, device.recording())?;
        g.if_else(&flag, then, otherwise)
    })?;
    // The flag is 2, 1, 0 and then -1.
    (0..4).try_for_each(|_| stream.replay(&mut graph))?;
    assert_eq!(value_of(&stream, &data)?, 1_212_312);
    Ok(())
}

fn a_switch_runs_one_body_or_none(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut index, mut data) = (device.pinned(1)?, holding(&stream, 0)?);
    let mut body = |digit| recorded(device, |g| g.launch(append(&mut data, digit))).map(|(g, _)| g);
    let bodies = [body(1)?, body(2)?, device.recording(), body(4)?];
    let (mut graph, _) = device.record(|g| g.switch(&index, bodies))?;
    for chosen in [3, 0, 4, 2, u32::MAX, 1, 1] {
        index.write()?[0] = chosen;
        stream.replay(&mut graph)?;
    }
    assert_eq!(value_of(&stream, &data)?, 4122);
    Ok(())
}

fn nested_loops_count_right_at_every_replay(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let [mut outer, mut inner, mut count] = [(); 3].map(|()| stream.zeros::<u32>(1).unwrap());
    let (innermost, _) = recorded(device, |g| {
        g.launch(add(&mut count, 1))?;
        g.launch(add(&mut inner, MINUS_ONE))
    })?;
    let (body, _) = recorded(device, |g| {
        g.launch(add(&mut outer, MINUS_ONE))?;
        g.copy(&mut inner, &outer)?;
        // Each bound is just enough, so a count that is not reset would pass it.
        g.while_loop(&inner, 4, innermost)
    })?;
    let (mut graph, _) = device.record(|g| g.while_loop(&outer, 5, body))?;
    for turns in [5, 0, 1, 5, 3] {
        stream.fill(&mut outer, turns)?;
        stream.fill(&mut count, 0)?;
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&count)?, [(0..turns).sum()]);
    }
    Ok(stream.synchronize()?)
}

fn a_body_may_hold_copies_reductions_and_children(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut left, mut x, mut total) =
        (stream.upload(&[3])?, stream.zeros(9000)?, stream.zeros(1)?);
    let (mut host, mut kept) = (device.pinned(1)?, device.pinned(1)?);
    let (child, _) = recorded(device, |g| g.launch(kernels::increment(&mut x, 1.0)))?;
    let (body, _) = recorded(device, |g| {
        g.child(child)?;
        g.launch(kernels::sum(&x, &mut total))?;
        g.copy(&mut host, &total)?;
        g.copy(&mut kept, &host)?;
        g.launch(add(&mut left, MINUS_ONE))
    })?;
    stream.replay(&mut device.record(|g| g.while_loop(&left, 10, body))?.0)?;
    assert_eq!(*kept.read()?, [27_000.0]);
    Ok(())
}

fn nodes_in_a_body_can_be_changed_and_disabled(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut left, mut data, mut copy) =
        (stream.zeros(1)?, holding(&stream, 0)?, holding(&stream, 0)?);
    let mut record = |digit, turns| {
        let (case, inner) = recorded(device, |g| g.launch(append(&mut data, digit)))?;
        let (body, copied) = recorded(device, |g| {
            g.launch(add(&mut left, MINUS_ONE))?;
            g.switch(&left, [case])?;
            g.launch(append(&mut data, 0))?;
            g.copy(&mut copy, &data)
        })?;
        let (whole, _) = recorded(device, |g| {
            g.fill(&mut data, 0)?;
            g.fill(&mut left, turns)?;
            g.while_loop(&left, turns.into(), body)
        })?;
        anyhow::Ok((whole, inner, copied))
    };
    let ((first, inner, copied), (second, ..)) = (record(1, 1)?, record(2, 3)?);
    let mut graph = first.instantiate()?;
    let replay = |graph: &mut _, memory: &_| {
        stream.replay(graph)?;
        value_of(&stream, memory)
    };
    assert_eq!(replay(&mut graph, &copy)?, 10);
    graph.update(&second)?;
    assert_eq!(replay(&mut graph, &copy)?, 20);
    graph.set(inner, append(&mut data, 3))?;
    let mut other = holding(&stream, 0)?;
    graph.set_copy(copied, &mut other, &data)?;
    assert_eq!(replay(&mut graph, &other)?, 30);
    graph.enable(inner, false)?;
    graph.enable(copied, false)?;
    assert_eq!(
        [replay(&mut graph, &data)?, value_of(&stream, &other)?],
        [0, 30]
    );
    Ok(stream.synchronize()?)
}

fn an_endless_loop_is_stopped_and_says_so(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut flag, mut count) = (stream.upload(&[1])?, holding(&stream, 0)?);
    let (body, _) = recorded(device, |g| g.launch(add(&mut count, 1)))?;
    let (mut graph, _) = device.record(|g| {
        g.while_loop(&flag, 25, body)?;
        g.launch(add(&mut count, 100))
    })?;
    stream.replay(&mut graph)?;
    let error = fails!(stream.synchronize(), Error::TurnLimit { max_turns: 25 });
    assert_mentions(error, &["25 turns"]);
    assert_eq!(value_of(&stream, &count)?, 125);

    // A program that never waits hears of it too, and can then read what there is.
    stream.replay(&mut graph)?;
    fails!(stream.download(&count), Error::TurnLimit { .. });
    assert_eq!(value_of(&stream, &count)?, 250);
    stream.fill(&mut flag, 0)?;
    stream.replay(&mut graph)?;
    stream.synchronize()?;

    // The slot that the loop reported through serves a kernel next.
    let table = holding(&stream, 99)?;
    stream.launch(look_up(&table, &table, &mut count))?;
    panic_of(stream.synchronize());
    Ok(())
}

fn a_panic_in_a_loop_comes_before_its_bound(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (flag, table) = (stream.upload(&[1])?, stream.zeros(3)?);
    let (mut index, mut out) = (stream.zeros(1)?, stream.zeros(1)?);
    let (body, _) = recorded(device, |g| {
        g.launch(look_up(&table, &index, &mut out))?;
        g.launch(add(&mut index, 1))
    })?;
    stream.replay(&mut device.record(|g| g.while_loop(&flag, 9, body))?.0)?;
    assert_mentions(panic_of(stream.synchronize()), &["the index is 3"]);
    panic_of(stream.download(&out));
    Ok(())
}

fn what_a_body_cannot_hold_is_refused_by_name(device: &Device) -> Result<()> {
    let (stream, signal) = (device.stream()?, device.signal("s")?);
    let (flag, mut g) = (stream.zeros::<u32>(1)?, device.recording());
    let of = |record: &dyn Fn(&mut Recording) -> warpsmith::Result<_>| {
        recorded(device, record).unwrap().0
    };
    let callback = || of(&|g| Ok(g.call(|| {})));
    let refusals = [
        (g.if_then(&flag, callback()), "host callback"),
        (
            g.switch(&flag, [of(&|g| g.child(callback()))]),
            "host callback",
        ),
        (g.while_loop(&flag, 1, of(&|g| g.signal(&signal))), "signal"),
        (
            g.if_else(&flag, device.recording(), of(&|g| g.wait(&signal))),
            "wait",
        ),
        (g.child(of(&|g| g.signal(&signal))), "signal"),
        (
            g.child(of(&|g| g.if_then(&flag, device.recording()))),
            "child graph cannot hold a conditional",
        ),
    ];
    for (refused, rule) in refusals {
        assert_mentions(
            fails!(refused, Error::Graph(GraphError::Nesting { .. })),
            &[rule],
        );
    }
    let long = g.if_then(&stream.zeros(2)?, device.recording());
    fails!(long, Error::Graph(GraphError::ConditionLength { len: 2 }));
    fails!(g.switch(&flag, []), Error::Graph(GraphError::NothingToRun));
    fails!(
        g.while_loop(&flag, 0, device.recording()),
        Error::Graph(GraphError::NothingToRun)
    );
    assert_eq!(g.to_dot(), device.recording().to_dot());
    Ok(())
}
