//! Timeouts and futures.

use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{mem, thread};

use anyhow::Result;
use warpsmith::{Device, Error, LaunchConfig};
use warpsmith_fixtures::raw;
use warpsmith_fixtures::steps::add;
use warpsmith_fixtures_panics::panics::look_up;

use crate::support::{
    Gate, PATIENCE, fails, holding, on_each_schedule, slow_copy, streams, value_of,
};
use crate::{Needs, cases};

cases! {
    a_wait_gives_up_and_the_work_goes_on: Needs::Isolation,
    futures_are_woken_on_any_executor,
    a_dropped_or_leaked_future_cancels_nothing,
    every_kind_of_wait_reports_a_panic: Needs::Quiet,
    every_waiter_hears_of_a_fault: Needs::Isolation,
    the_process_may_end_with_work_in_flight: Needs::Isolation,
}

struct Wakes(Sender<()>);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}

/// An executor that polls only when it is woken.
fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let (sender, woken) = mpsc::channel();
    let (waker, mut future) = (
        Waker::from(Arc::new(Wakes(sender))),
        pin!(future.into_future()),
    );
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.recv_timeout(PATIENCE).expect("it was never woken"),
        }
    }
}

fn poll_once(future: &mut (impl Future + Unpin)) -> bool {
    (pin!(future).poll(&mut Context::from_waker(Waker::noop()))).is_ready()
}

fn a_wait_gives_up_and_the_work_goes_on(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut data = holding(&stream, 0)?;
    stream.launch(add(&mut data, 1))?;
    let gate = Gate::shut(&stream)?;
    stream.launch(add(&mut data, 1))?;
    for timeout in [Duration::ZERO, Duration::from_millis(3)] {
        fails!(stream.synchronize_timeout(timeout), Error::Timeout { .. });
    }
    // So does one that another thread's download keeps from the stream.
    let gate = thread::scope(|scope| {
        let download = scope.spawn(|| stream.download(&data));
        for _ in 0..20 {
            fails!(
                stream.synchronize_timeout(Duration::from_millis(2)),
                Error::Timeout { .. }
            );
        }
        drop(gate);
        assert_eq!(download.join().unwrap()?[0], 2);
        Gate::shut(&stream)
    })?;
    // It moves to another task, and only that task's waker can wake it.
    let mut future = stream.record()?.into_future();
    assert!(!poll_once(&mut future));
    let waiter = thread::spawn(|| block_on(future));
    drop(gate);
    waiter.join().unwrap()?;
    stream.synchronize_timeout(Duration::MAX)?;
    assert_eq!(value_of(&stream, &data)?, 2);
    Ok(())
}

fn futures_are_woken_on_any_executor(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, streams| {
        let work = async |stream: &warpsmith::Stream| {
            let mut out = device.pinned(64)?;
            stream.launch(slow_copy(device, &holding(stream, 7)?, &mut out))?;
            let later = stream.record()?;
            stream.record()?.await?;
            assert!(later.is_done()?);
            assert_eq!(*out.read()?, [7; 64]);
            anyhow::Ok(())
        };
        thread::scope(|scope| {
            let tasks = streams
                .each_ref()
                .map(|stream| scope.spawn(|| block_on(work(stream))));
            tasks.into_iter().try_for_each(|task| task.join().unwrap())
        })
    })
}

fn a_dropped_or_leaked_future_cancels_nothing(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        for end in [drop, mem::forget] {
            let (source, mut out) = (holding(&a, 1)?, holding(&a, 0)?);
            a.launch(slow_copy(device, &source, &mut out))?;
            let mut future = a.record()?.into_future();
            poll_once(&mut future);
            end(future);
            drop(source);
            let _newcomer = holding(&b, 2)?;
            assert_eq!(value_of(&b, &out)?, 1);
        }
        Ok(())
    })
}

fn every_kind_of_wait_reports_a_panic(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut out) = (holding(&stream, 99)?, holding(&stream, 0)?);
    let (sender, told) = mpsc::channel();
    stream.launch(look_up(&table, &table, &mut out))?;
    stream.call(move |outcome| _ = sender.send(outcome))?;
    fails!(told.recv_timeout(PATIENCE)?, Error::Panic(_));
    // A callback does not use the report up.
    fails!(block_on(stream.record()?), Error::Panic(_));

    stream.launch(look_up(&table, &table, &mut out))?;
    fails!(stream.synchronize_timeout(PATIENCE), Error::Panic(_));
    Ok(stream.synchronize()?)
}

fn every_waiter_hears_of_a_fault(device: &Device) -> Result<()> {
    let [a, b, _] = streams(device)?;
    let (table, mut out) = (holding(&a, 1)?, holding(&a, 0)?);
    let (mut graph, _) = device.record(|g| {
        g.launch(add(&mut out, 1))?;
        Ok(g.call(|| {}))
    })?;
    // SAFETY: both devices stop at a misaligned access.
    let peek = unsafe { raw::raw_peek(LaunchConfig::new(1, 1), &table, 2, &mut out) };
    device.preload(peek.kernel())?;

    let (gate, (sender, told)) = (Gate::shut(&a)?, mpsc::channel());
    a.launch(peek)?;
    a.call(move |outcome| _ = sender.send(outcome))?;
    b.replay(&mut graph)?;
    let (mut future, event) = (b.record()?.into_future(), b.record()?);
    assert!(!poll_once(&mut future));
    drop(gate);

    fails!(block_on(future), Error::Fault(_));
    fails!(told.recv_timeout(PATIENCE)?, Error::Fault(_));
    fails!(event.synchronize_timeout(PATIENCE), Error::Fault(_));
    fails!(b.replay(&mut graph), Error::Fault(_));
    fails!(a.call(|_| {}), Error::Fault(_));
    Ok(())
}

/// On a GPU this is a process of its own, which must end with a status of 0.
fn the_process_may_end_with_work_in_flight(device: &Device) -> Result<()> {
    thread_local!(static KEPT: std::cell::Cell<Option<Box<dyn Send>>> = const { std::cell::Cell::new(None) });
    let stream = device.stream()?;
    let (source, mut out) = (holding(&stream, 1)?, holding(&stream, 0)?);
    let (mut graph, _) = device.record(|g| {
        g.launch(slow_copy(device, &source, &mut out))?;
        Ok(g.call(|| {}))
    })?;
    (0..200).try_for_each(|_| stream.replay(&mut graph))?;
    let mut future = stream.record()?.into_future();
    poll_once(&mut future);
    mem::forget(future);
    assert!(KEPT.replace(Some(Box::new((graph, stream, out)))).is_none());
    Ok(())
}
