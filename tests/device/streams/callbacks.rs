//! Host callbacks, in streams and in graphs.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, ThreadId};

use anyhow::Result;
use warpsmith::{Device, Error};
use warpsmith_fixtures::steps::add;
use warpsmith_tests::assert_mentions;

use crate::support::{LEN, PATIENCE, fails, holding, on_each_schedule, slow_copy, value_of};
use crate::{Needs, cases};

cases! {
    a_callback_runs_in_order_and_can_read_pinned_results,
    a_panic_in_a_callback_is_reported_once: Needs::Quiet,
    a_callback_cannot_use_a_device,
    a_callback_may_own_the_last_of_everything,
    a_graph_calls_back_at_each_replay_even_once_dropped,
}

fn a_callback_runs_in_order_and_can_read_pinned_results(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, ..]| {
        let (sender, seen) = mpsc::channel();
        for value in 1..=3 {
            let (sender, mut host) = (sender.clone(), device.pinned(LEN)?);
            a.launch(slow_copy(device, &holding(&a, value)?, &mut host))?;
            a.call(move |done| _ = sender.send(done.and_then(|()| Ok(host.read()?[LEN - 1]))))?;
        }
        a.synchronize()?;
        assert_eq!(seen.try_iter().collect::<Result<Vec<_>, _>>()?, [1, 2, 3]);
        Ok(())
    })
}

fn a_panic_in_a_callback_is_reported_once(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut data = holding(&stream, 0)?;
    let (mut graph, _) = device.record(|g| {
        g.call(|| std::panic::resume_unwind(Box::new("in a graph")));
        g.launch(add(&mut data, 1))
    })?;
    stream.call(|_| std::panic::resume_unwind(Box::new("in a stream".to_owned())))?;
    let error = fails!(stream.synchronize(), Error::CallbackPanic { .. });
    assert_mentions(error, &["in a stream"]);
    for _ in 0..2 {
        stream.replay(&mut graph)?;
        assert_mentions(
            stream.synchronize().unwrap_err(),
            &["callback", "in a graph"],
        );
    }
    stream.synchronize()?;
    assert_eq!(value_of(&stream, &data)?, 2);

    // It belongs to the replay that it was in.
    let (other, mut calls) = (device.stream()?, 0);
    let second_fails = move || {
        calls += 1;
        assert!(calls != 2, "on purpose");
    };
    let (mut graph, _) = device.record(|g| Ok(g.call(second_fails)))?;
    stream.replay(&mut graph)?;
    other.replay(&mut graph)?;
    fails!(other.synchronize(), Error::CallbackPanic { .. });
    stream.synchronize()?;
    Ok(())
}

fn a_callback_cannot_use_a_device(device: &Device) -> Result<()> {
    let (stream, other) = (device.stream()?, device.stream()?);
    let (mut data, event, signal) = (holding(&other, 0)?, other.record()?, device.signal("s")?);
    let (mut graph, node) = device.record(|g| g.launch(add(&mut data, 1)))?;
    let (sender, outcomes) = mpsc::channel();
    stream.call(move |_| {
        let device = other.device();
        _ = sender.send(vec![
            other.launch(add(&mut data, 1)),
            other.fill(&mut data, 1),
            other.zeros::<u8>(1).map(drop),
            other.download(&data).map(drop),
            other.replay(&mut graph),
            other.record().map(drop),
            other.signal(&signal),
            other.call(|_| {}),
            other.synchronize(),
            event.is_done().map(drop),
            event.synchronize(),
            signal.event().map(drop),
            graph.set(node, add(&mut data, 2)),
            graph.enable(node, false),
            graph.upload(&other),
            device.record(|_| Ok(())).map(drop),
            device.stream().map(drop),
            device.pinned::<u8>(1).map(drop),
            device.load("").map(drop),
            device.memory_in_use().map(drop),
            device.trim(),
            device.synchronize(),
        ]);
    })?;
    for (index, outcome) in outcomes.recv_timeout(PATIENCE)?.into_iter().enumerate() {
        assert!(
            matches!(outcome, Err(Error::Confined { .. })),
            "call {index}: {outcome:?}"
        );
    }
    Ok(stream.synchronize()?)
}

/// Tells on which thread it is dropped.
struct Tell(Sender<ThreadId>);

impl Drop for Tell {
    fn drop(&mut self) {
        _ = self.0.send(thread::current().id());
    }
}

fn a_callback_may_own_the_last_of_everything(device: &Device) -> Result<()> {
    let device = if device.is_gpu() {
        device.clone()
    } else {
        Device::emulator()?
    };
    let (stream, other, (sender, dropped)) = (device.stream()?, device.stream()?, mpsc::channel());
    let (mut data, pinned, signal) = (
        holding(&other, 0)?,
        device.pinned::<u8>(1)?,
        device.signal("s")?,
    );
    let tell = Tell(sender);
    let (mut graph, _) = device.record(|g| {
        g.launch(add(&mut data, 1))?;
        g.call(move || _ = &tell);
        g.signal(&signal)
    })?;
    other.replay(&mut graph)?;
    let (sender, called) = mpsc::channel();
    let owned = (graph, data, pinned, signal, other.record()?, other, device);
    stream.call(move |_| {
        drop(owned);
        drop(Tell(sender));
    })?;
    drop(stream);
    assert_ne!(called.recv_timeout(PATIENCE)?, thread::current().id());
    assert_ne!(dropped.recv_timeout(PATIENCE)?, thread::current().id());
    Ok(())
}

fn a_graph_calls_back_at_each_replay_even_once_dropped(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        let (source, mut out, (sender, calls)) =
            (holding(&a, 1)?, holding(&a, 0)?, mpsc::channel());
        let mut record = |mut count| {
            let (mut recording, sender) = (device.recording(), sender.clone());
            recording.launch(slow_copy(device, &source, &mut out))?;
            recording.call(move || {
                count += 1;
                _ = sender.send(count);
            });
            anyhow::Ok(recording)
        };
        let mut graph = record(0)?.instantiate()?;
        a.replay(&mut graph)?;
        b.replay(&mut graph)?;
        graph.update(&record(10)?)?;
        a.replay(&mut graph)?;
        drop((graph, sender));
        // It ends when both callbacks have been dropped.
        let counts = std::iter::from_fn(|| match calls.recv_timeout(PATIENCE) {
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("a callback was kept"),
            other => other.ok(),
        });
        assert_eq!(Vec::from_iter(counts), [1, 2, 11]);
        Ok(())
    })
}
