//! A resident kernel always ends, and holds nothing up for good.
//!
//! On a GPU the watchdog is mostly an hour, so only the thing under test can end the kernel.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, TryRecvError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Result, ensure};
use warpsmith::realtime::{FrameError, FrameLoop, Layout};
use warpsmith::{Device, Error, LaunchConfig};
use warpsmith_fixtures::frames::{absent_frames, fragile_frames};
use warpsmith_fixtures::raw;
use warpsmith_fixtures::steps::add;

use super::{ByGraph, ByKernel, Mirror, NEVER, assert_mirrors, input_of};
use crate::support::{LEN, PATIENCE, fails, holding, scale, value_of};
use crate::{Needs, Skipped, cases};

cases! {
    it_ends_on_drop: Needs::Isolation,
    it_ends_when_the_host_panics: Needs::Isolation,
    it_ends_when_the_host_goes_quiet: Needs::Isolation,
    it_ends_when_it_is_forgotten: Needs::Isolation,
    it_ends_when_it_panics: Needs::Quiet,
    it_ends_if_a_thread_does_not_serve,
    loading_and_dropping_beside_it_return: Needs::Isolation,
    loading_and_dropping_in_another_thread_return: Needs::Isolation,
    another_librarys_stall_returns: Needs::Isolation,
    a_fault_reaches_every_waiter: Needs::Isolation,
}

fn running(device: &Device) -> Result<FrameLoop<ByKernel>> {
    running_in(device.stream()?)
}

fn running_in(stream: warpsmith::Stream) -> Result<FrameLoop<ByKernel>> {
    let offsets = holding(&stream, 0)?;
    let mut frames = ByKernel::start(stream, Layout::new(LEN, LEN), &offsets)?;
    frames.set_watchdog(NEVER)?;
    assert_mirrors(&frames.exchange(&input_of(0, LEN))?, 0, 1, 0);
    Ok(frames)
}

fn eventually(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < PATIENCE, "{what}");
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// Runs `end` on a loop, and waits for the kernel to have ended without asking it to.
fn assert_ends(device: &Device, end: impl FnOnce(FrameLoop<ByKernel>) -> Result<()>) -> Result<()> {
    let stream = device.stream()?;
    let raw = stream.raw();
    // Memory keeps the stream that allocated it.
    let _keeper = holding(&stream, 0)?;
    let is_idle = |raw| {
        // SAFETY: this is the driver, the function's type and a live stream.
        unsafe {
            let driver = libloading::Library::new("libcuda.so.1")?;
            let query = driver
                .get::<unsafe extern "C" fn(*mut std::ffi::c_void) -> i32>(b"cuStreamQuery")?;
            anyhow::Ok(query(raw) == 0)
        }
    };
    let frames = running_in(stream)?;
    assert!(raw.is_none_or(|raw| !is_idle(raw).unwrap()));
    end(frames)?;
    if let Some(raw) = raw {
        eventually("the kernel still runs", || is_idle(raw))?;
    }
    Ok(device.synchronize()?)
}

fn it_ends_on_drop(device: &Device) -> Result<()> {
    assert_ends(device, |mut frames| {
        Ok(frames.submit(&input_of(1, LEN)).map(drop)?)
    })
}

fn it_ends_when_the_host_panics(device: &Device) -> Result<()> {
    assert_ends(device, |mut frames| {
        let panic = move || frames.submit_with(|_| resume_unwind(Box::new(())));
        assert!(catch_unwind(AssertUnwindSafe(panic)).is_err());
        Ok(())
    })
}

fn it_ends_when_it_is_forgotten(device: &Device) -> Result<()> {
    assert_ends(device, |mut frames| {
        frames.set_watchdog(Duration::from_millis(50))?;
        mem::forget(frames);
        Ok(())
    })
}

fn it_ends_when_the_host_goes_quiet(device: &Device) -> Result<()> {
    let mut frames = running(device)?;
    frames.set_watchdog(Duration::from_millis(50))?;
    for number in 1..4 {
        eventually("the kernel still runs", || Ok(!frames.is_running()?))?;
        let launches = frames.launches();
        assert_mirrors(&frames.exchange(&input_of(number, LEN))?, number, 1, 0);
        assert!(frames.launches() > launches);
    }
    Ok(())
}

fn it_ends_when_it_panics(device: &Device) -> Result<()> {
    for (panicking, is_renewed) in [(1, false), (33, true), (u32::MAX, false), (u32::MAX, true)] {
        let layout = Layout::new(256, 256).in_flight(3);
        let mut frames = FrameLoop::resident(device.stream()?, layout, 0, fragile_frames)?;
        frames.set_watchdog(NEVER)?;
        for panicking in [0, panicking, 0] {
            frames.set(panicking);
            frames.submit(&[4; 256])?;
        }
        if is_renewed {
            frames.set_watchdog(NEVER)?;
        }
        assert_eq!(*frames.receive()?, [4; 256]);
        let Error::Panic(panic) = fails!(frames.receive(), Error::Panic(_)) else {
            unreachable!()
        };
        assert_eq!(
            (panic.kernel, &*panic.message),
            ("fragile_frames", "a bad frame")
        );
        assert!(!frames.is_running()?);
        fails!(frames.receive(), Error::Panic(_));
        fails!(frames.submit(&[4; 256]), Error::Panic(_));
        fails!(frames.exchange(&[4; 256]), Error::Panic(_));
    }
    running(device).map(drop)
}

fn it_ends_if_a_thread_does_not_serve(device: &Device) -> Result<()> {
    for absent in [1, u32::MAX] {
        let call = |port| absent_frames(port, absent);
        let mut frames = FrameLoop::resident(device.stream()?, Layout::new(LEN, LEN), (), call)?;
        fails!(
            frames.exchange(&[0; LEN]),
            Error::Frame(FrameError::Ended { .. })
        );
    }
    Ok(())
}

/// With this watchdog, a call that the kernel holds up returns after more than half of it.
const HELD_UP: Duration = Duration::from_secs(16);

/// Makes each of the calls that wait for every kernel on a GPU, after a frame that `serve` awaits.
fn stall_in_every_way(device: &Device, mut serve: impl FnMut() -> Result<()>) -> Result<()> {
    let mut held_up = Vec::new();
    let mut step = |name, call: &mut dyn FnMut() -> warpsmith::Result<()>| {
        serve()?;
        let start = Instant::now();
        call()?;
        held_up.extend((start.elapsed() > HELD_UP / 2).then_some(name));
        anyhow::Ok(())
    };
    let stream = device.stream()?;
    let (mut data, mut graph, mut again) = (holding(&stream, 1)?, None, None);
    step("a first launch", &mut || stream.launch(add(&mut data, 1)))?;
    assert_eq!(value_of(&stream, &data)?, 2);
    step("a module", &mut || scale(device).map(drop))?;
    // Enough that the garbage must be released.
    for _ in 0..3 {
        step("pinned memory", &mut || {
            device.pinned::<u8>(150 << 20).map(drop)
        })?;
        step("a buffer", &mut || stream.zeros::<u8>(1 << 20).map(drop))?;
    }
    let mut streams = Vec::new();
    step("new streams", &mut || {
        (0..70).try_for_each(|_| device.stream().map(|stream| streams.push(stream)))
    })?;
    // Some share a queue of the hardware's with the kernel.
    step("work in each", &mut || {
        streams.iter().try_for_each(|stream| {
            stream
                .launch(add(&mut data, 0))
                .and_then(|()| stream.synchronize())
        })
    })?;
    step("recording a loop", &mut || {
        let mut body = device.recording();
        body.fill(&mut data, 0)?;
        graph = Some(
            device
                .record(|g| g.while_loop(&data.view(..1)?, 1, body))?
                .0,
        );
        Ok(())
    })?;
    step("replaying it", &mut || {
        stream
            .replay(graph.as_mut().unwrap())
            .and_then(|()| stream.synchronize())
    })?;
    step("dropping it", &mut || {
        graph = None;
        Ok(())
    })?;
    step("a partition", &mut || device.partition(8).map(drop))?;
    step("another device", &mut || {
        Device::open(device.info().id).map(|device| again = Some(device))
    })?;
    step("its first kernel", &mut || {
        again.as_ref().unwrap().preload(add(&mut data, 1).kernel())
    })?;
    step("closing it", &mut || {
        again = None;
        Ok(())
    })?;
    step("trimming", &mut || device.trim())?;
    ensure!(held_up.is_empty(), "the kernel held up {held_up:?}");
    Ok(())
}

fn loading_and_dropping_beside_it_return(device: &Device) -> Result<()> {
    let (mut frames, mut number) = (running(device)?, 0);
    frames.set_watchdog(HELD_UP)?;
    stall_in_every_way(device, || {
        number += 1;
        assert_mirrors(&frames.exchange(&input_of(number, LEN))?, number, 1, 0);
        Ok(())
    })
}

fn loading_and_dropping_in_another_thread_return(device: &Device) -> Result<()> {
    let mut frames = running(device)?;
    frames.set_watchdog(HELD_UP)?;
    let (served, next_frame) = mpsc::sync_channel(0);
    thread::scope(|scope| {
        // It is dropped when the stalls end, even by a panic.
        let (stalling, is_stalling) = mpsc::channel::<()>();
        let looping = scope.spawn(|| {
            let (served, is_stalling) = (served, is_stalling);
            for number in (1..).take_while(|_| is_stalling.try_recv() == Err(TryRecvError::Empty)) {
                assert_mirrors(&frames.exchange(&input_of(number, LEN))?, number, 1, 0);
                _ = served.try_send(());
            }
            anyhow::Ok(())
        });
        let stalled = stall_in_every_way(device, || {
            // Long enough for a launch that began in the last stall to have been renewed.
            thread::sleep(Duration::from_millis(30));
            Ok(next_frame.recv_timeout(PATIENCE)?)
        });
        drop(stalling);
        looping.join().unwrap().and(stalled)
    })
}

/// Nothing asks the kernel to exit for another library's call, so the renewal must let it through.
fn another_librarys_stall_returns(device: &Device) -> Result<()> {
    let Some(context) = device.raw().map(|context| context.expose_provenance()) else {
        return Err(Skipped("it needs the driver").into());
    };
    let mut frames = running(device)?;
    frames.set_watchdog(Duration::from_millis(200))?;
    // SAFETY: this is the driver, with the functions' types and a live context.
    let stall = thread::spawn(move || unsafe {
        let driver = libloading::Library::new("libcuda.so.1")?;
        let call = |name: &[u8], argument: usize| {
            anyhow::Ok(driver.get::<unsafe extern "C" fn(usize) -> i32>(name)?(
                argument,
            ))
        };
        let allocate =
            driver.get::<unsafe extern "C" fn(*mut usize, usize) -> i32>(b"cuMemAllocHost_v2")?;
        let mut memory = 0;
        anyhow::Ok([
            call(b"cuCtxSetCurrent", context)?,
            allocate(&mut memory, 64 << 20),
            call(b"cuMemFreeHost", memory)?,
            call(b"cuCtxSynchronize", 0)?,
        ])
    });
    let start = Instant::now();
    for number in (1..).take_while(|_| !stall.is_finished()) {
        assert_mirrors(&frames.exchange(&input_of(number, LEN))?, number, 1, 0);
        ensure!(start.elapsed() < HELD_UP, "the call is still held up");
    }
    assert_eq!(stall.join().unwrap()?, [0; 4]);
    Ok(())
}

fn a_fault_reaches_every_waiter(device: &Device) -> Result<()> {
    let (stream, looping) = (device.stream()?, device.stream()?);
    let (mut offsets, mut out) = (holding(&stream, 0)?, stream.zeros(1)?);
    // SAFETY: it is not launched.
    let peek = unsafe { raw::raw_peek(LaunchConfig::new(1, 1), &offsets, 0, &mut out) }.kernel();
    device.preload(peek)?;
    let layout = Layout::new(LEN, LEN);
    let mut resident = ByKernel::start(device.stream()?, layout, &offsets)?;
    let mut replayed = ByGraph::start(looping, layout, &offsets)?;

    // All of this is queued before the fault, and the frames follow it.
    let gate = crate::support::Gate::shut(&stream)?;
    // SAFETY: both devices stop at a misaligned access.
    stream.launch(unsafe { raw::raw_peek(LaunchConfig::new(1, 1), &out, 2, &mut offsets) })?;
    let (told, status) = mpsc::channel();
    stream.call(move |status| _ = told.send(status))?;
    let event = stream.record()?;
    resident.submit(&[0; LEN])?;
    replayed.submit(&[0; LEN])?;
    thread::scope(|scope| {
        let waiters = [
            scope.spawn(|| resident.receive().map(drop)),
            scope.spawn(|| replayed.receive().map(drop)),
            scope.spawn(|| event.synchronize()),
        ];
        drop(gate);
        for waiter in waiters {
            fails!(waiter.join().unwrap(), Error::Fault(_));
        }
    });
    fails!(status.recv_timeout(PATIENCE)?, Error::Fault(_));
    fails!(resident.exchange(&[0; LEN]), Error::Fault(_));
    fails!(replayed.exchange(&[0; LEN]), Error::Fault(_));
    fails!(device.synchronize(), Error::Fault(_));
    Ok(())
}
