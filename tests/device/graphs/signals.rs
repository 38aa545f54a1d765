//! Events between graphs.

use std::time::Duration;

use anyhow::Result;
use warpsmith::{Device, Error, GraphError};
use warpsmith_fixtures::steps::{accumulate, add, append};
use warpsmith_fixtures_panics::panics::{flip, look_up};
use warpsmith_tests::assert_mentions;

use super::recorded;
use crate::panics::panic_of;
use crate::support::{
    Gate, LEN, PATIENCE, fails, holding, on_each_schedule, slow_copy, streams, value_of,
};
use crate::{Needs, cases};

cases! {
    waiters_see_each_replays_data,
    waiters_go_on_before_the_giver_ends: Needs::Isolation,
    a_wait_is_bound_when_its_graph_is_replayed: Needs::Isolation,
    odd_and_even_steps_form_a_chain,
    a_wait_before_its_signal_is_refused,
    a_handshake_is_refused_and_a_child_graph_serves,
    an_update_may_change_a_signal,
    a_panic_reaches_through_a_signal: Needs::Quiet,
}

fn waiters_see_each_replays_data(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        let (start, ready) = (device.timed_signal("start")?, device.timed_signal("ready")?);
        let [mut step, mut data, mut total] = [0; 3].map(|zero| holding(&a, zero).unwrap());
        let (mut host, link) = (device.pinned(LEN)?, device.signal("link")?);
        let (mut giver, _) = device.record(|g| {
            g.launch(add(&mut step, 1))?;
            g.signal(&start)?;
            g.launch(slow_copy(device, &step, &mut data))?;
            g.copy(&mut host, &data)?;
            g.signal(&ready)?;
            g.signal(&link)?;
            g.launch(slow_copy(device, &step, &mut a.zeros(LEN)?))
        })?;
        let (mut waiter, _) = device.record(|g| {
            g.wait(&link)?;
            g.launch(accumulate(&data, &mut total))
        })?;
        drop(link);
        fails!(
            ready.event(),
            Error::Graph(GraphError::NeverSignalled { .. })
        );
        fails!(
            ready.since(&start),
            Error::Graph(GraphError::NeverSignalled { .. })
        );

        for replay in 1..=4 {
            a.replay(&mut giver)?;
            b.replay(&mut waiter)?;
            ready.event()?.synchronize()?;
            assert_eq!(*host.read()?, [replay; LEN]);
            assert!(ready.since(&start)? > Duration::ZERO);
        }
        fails!(start.since(&ready), Error::EventOrder);
        assert_eq!(value_of(&b, &total)?, 10);
        Ok(())
    })
}

fn waiters_go_on_before_the_giver_ends(device: &Device) -> Result<()> {
    let ([a, b, _], ready, (gate, wait)) = (streams(device)?, device.signal("ready")?, Gate::new());
    let [mut data, mut early, mut late] = [0; 3].map(|zero| holding(&a, zero).unwrap());
    let mut host = device.pinned(LEN)?;
    let (mut giver, _) = device.record(|g| {
        g.launch(add(&mut data, 1))?;
        g.copy(&mut host, &data)?;
        g.signal(&ready)?;
        g.call(wait);
        g.launch(accumulate(&data, &mut late))
    })?;
    let (mut waiter, _) = device.record(|g| {
        g.wait(&ready)?;
        g.launch(accumulate(&data, &mut early))
    })?;
    a.replay(&mut giver)?;
    b.replay(&mut waiter)?;
    b.synchronize_timeout(PATIENCE)?;
    ready.event()?.synchronize_timeout(PATIENCE)?;
    assert_eq!((value_of(&b, &early)?, host.read()?[0]), (1, 1));

    // What the giver writes after its signal still holds a reader back.
    b.launch(accumulate(&late, &mut early))?;
    assert!(!b.record()?.is_done()?);
    drop(gate);
    assert_eq!(value_of(&b, &early)?, 2);
    Ok(())
}

/// The runtime's order rests on this: a wait neither misses its own replay nor takes a later one.
fn a_wait_is_bound_when_its_graph_is_replayed(device: &Device) -> Result<()> {
    let ([a, b, _], ready) = (streams(device)?, device.signal("ready")?);
    let [mut data, mut total, mut scratch] = [0; 3].map(|zero| holding(&a, zero).unwrap());
    let ones = holding(&a, 1)?;
    let (mut giver, _) = device.record(|g| {
        g.launch(add(&mut data, 1))?;
        g.signal(&ready)
    })?;
    let (mut waiter, _) = device.record(|g| {
        g.launch(slow_copy(device, &ones, &mut scratch))?;
        g.join();
        g.wait(&ready)?;
        g.launch(accumulate(&data, &mut total))
    })?;
    for expected in [1, 3, 6] {
        let gate = Gate::shut(&a)?;
        a.replay(&mut giver)?;
        b.replay(&mut waiter)?;
        fails!(
            b.synchronize_timeout(Duration::from_millis(50)),
            Error::Timeout { .. }
        );
        let (event, _later) = (ready.event()?, Gate::shut(&a)?);
        a.signal(&ready)?;
        drop(gate);
        event.synchronize_timeout(PATIENCE)?;
        b.synchronize_timeout(PATIENCE)?;
        assert_eq!(value_of(&b, &total)?, expected);
    }

    // Nor does the event for one giving wait for an earlier one.
    let _gate = Gate::shut(&a)?;
    a.signal(&ready)?;
    let held = ready.event()?;
    b.signal(&ready)?;
    ready.event()?.synchronize_timeout(PATIENCE)?;
    assert!(!held.is_done()?);
    Ok(())
}

fn odd_and_even_steps_form_a_chain(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, streams| {
        let done = [device.signal("even")?, device.signal("odd")?];
        let pair = || [0; 2].map(|zero| holding(&streams[0], zero).unwrap());
        let (mut states, mut outputs) = (pair(), pair());
        let mut record = |side: usize| {
            let [own, other] = states.get_disjoint_mut([side, 1 - side]).unwrap();
            device.record(|g| {
                g.wait(&done[1 - side])?;
                g.launch(slow_copy(device, other, own))?;
                g.launch(append(own, side as u32 + 1))?;
                g.signal(&done[side])?;
                g.launch(slow_copy(device, own, &mut outputs[side]))
            })
        };
        let mut graphs = [record(0)?.0, record(1)?.0];
        let error = streams[0].replay(&mut graphs[0]).unwrap_err();
        assert_mentions(error, &["Stream::signal"]);
        streams[1].signal(&done[1])?;
        (0..7).try_for_each(|step| streams[step % 2].replay(&mut graphs[step % 2]))?;
        let twice = streams[0].replay(&mut graphs[0]);
        fails!(twice, Error::Graph(GraphError::WaitBeforeSignal { .. }));
        assert_eq!(value_of(&streams[2], &outputs[0])?, 1_212_121);
        assert_eq!(value_of(&streams[2], &outputs[1])?, 121_212);
        Ok(())
    })
}

fn a_wait_before_its_signal_is_refused(device: &Device) -> Result<()> {
    let ([a, b, _], ready) = (streams(device)?, device.signal("ready")?);
    let mut data = holding(&a, 0)?;
    let (mut giver, _) = device.record(|g| {
        g.launch(append(&mut data, 1))?;
        g.signal(&ready)?;
        fails!(g.wait(&ready), Error::Graph(GraphError::SignalTwice { .. }));
        Ok(())
    })?;
    let mut record = |digit| {
        recorded(device, |g| {
            g.wait(&ready)?;
            g.launch(append(&mut data, digit))
        })
    };
    let (mut first, mut second) = (record(2)?.0.instantiate()?, record(3)?.0.instantiate()?);
    for _ in 0..2 {
        // No update makes an old signal new.
        let elsewhere = device.signal("elsewhere")?;
        first.update_or_rebuild(&recorded(device, |g| g.wait(&elsewhere))?.0)?;
        first.update_or_rebuild(&record(2)?.0)?;
        first.update(&record(2)?.0)?;
        let error = fails!(
            b.replay(&mut first),
            Error::Graph(GraphError::WaitBeforeSignal { .. })
        );
        assert_mentions(error, &["`ready`", "skip", "one graph", "child graph"]);
        a.replay(&mut giver)?;
        b.replay(&mut first)?;
        b.replay(&mut second)?;
    }
    assert_eq!(value_of(&a, &data)?, 123_123);
    Ok(())
}

fn a_handshake_is_refused_and_a_child_graph_serves(device: &Device) -> Result<()> {
    let ([a, b, _], ask, answer) = (
        streams(device)?,
        device.signal("ask")?,
        device.signal("answer")?,
    );
    let mut data = holding(&a, 0)?;
    let (mut asker, _) = device.record(|g| {
        g.launch(append(&mut data, 1))?;
        g.signal(&ask)?;
        g.wait(&answer)?;
        g.launch(append(&mut data, 3))
    })?;
    let (mut answerer, _) = device.record(|g| {
        g.wait(&ask)?;
        g.launch(append(&mut data, 2))?;
        g.signal(&answer)
    })?;
    for refused in [a.replay(&mut asker), b.replay(&mut answerer)] {
        let error = fails!(refused, Error::Graph(GraphError::Handshake { .. }));
        assert_mentions(
            error,
            &[
                "`ask`",
                "`answer`",
                "wrong order",
                "one graph",
                "child graph",
            ],
        );
    }

    let (child, _) = recorded(device, |g| g.launch(append(&mut data, 2)))?;
    let (mut whole, _) = device.record(|g| {
        g.launch(append(&mut data, 1))?;
        g.child(child)?;
        g.launch(append(&mut data, 3))
    })?;
    a.replay(&mut whole)?;
    assert_eq!(value_of(&b, &data)?, 123);
    Ok(())
}

fn an_update_may_change_a_signal(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        let [ones, mut data, mut total] = [1, 0, 0].map(|value| holding(&a, value).unwrap());
        let mut record = || {
            let signal = device.signal("link")?;
            let (giver, _) = recorded(device, |g| {
                g.launch(slow_copy(device, &ones, &mut data))?;
                g.signal(&signal)
            })?;
            let (waiter, _) = recorded(device, |g| {
                g.wait(&signal)?;
                g.launch(accumulate(&data, &mut total))?;
                g.fill(&mut data, 0)
            })?;
            anyhow::Ok((giver, waiter))
        };
        let (giver, waiter) = record()?;
        let (mut giver, mut waiter) = (giver.instantiate()?, waiter.instantiate()?);
        for _ in 0..3 {
            a.replay(&mut giver)?;
            b.replay(&mut waiter)?;
            let new = record()?;
            giver.update(&new.0)?;
            waiter.update(&new.1)?;
        }
        assert_eq!(value_of(&a, &total)?, 3);
        Ok(())
    })
}

fn a_panic_reaches_through_a_signal(device: &Device) -> Result<()> {
    let ([a, b, _], ready) = (streams(device)?, device.signal("ready")?);
    let [table, mut data, mut out] = [99, 0, 0].map(|value| holding(&a, value).unwrap());
    let (mut giver, _) = device.record(|g| {
        g.launch(look_up(&table, &table, &mut data))?;
        g.signal(&ready)
    })?;
    let (mut waiter, _) = device.record(|g| {
        g.wait(&ready)?;
        g.launch(flip(&data, &mut out))
    })?;
    a.replay(&mut giver)?;
    b.replay(&mut waiter)?;
    let panic = panic_of(ready.event()?.synchronize());
    assert_eq!(panic_of(b.download(&out)), panic);
    Ok(())
}
