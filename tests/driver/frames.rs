//! What a frame asks of the driver and of the allocator.

use std::time::{Duration, Instant};

use anyhow::Result;
use warpsmith::realtime::{Engine, FrameLoop, Layout};
use warpsmith_fixtures::frames::{busy, gain, mirror, mirror_frames};
use warpsmith_fixtures_panics::panics::look_up;
use warpsmith_tests::allocations;

use crate::fake::{OUT_OF_MEMORY, fail_after, keep_up, live_handles, logged, streams, with_fake};

/// A loop of one kernel, after its first frame.
fn warm_loop() -> Result<FrameLoop<impl Engine<Input = f32>>> {
    keep_up();
    let mut frames = FrameLoop::replayed(streams::<1>()?, Layout::new(4, 4), |g, slot| {
        g.launch(gain(slot.input, 1.0, slot.output))
    })?;
    frames.exchange(&[0.0; 4])?;
    Ok(frames)
}

#[test]
fn a_frame_is_a_replay_and_an_event() -> Result<()> {
    with_fake(&[], || {
        let mut frames = warm_loop()?;
        let (outcome, calls) = logged(|| frames.exchange(&[0.0; 4]).map(drop));
        outcome?;
        assert_eq!(calls, "cuGraphLaunch cuEventRecord cuEventQuery");
        Ok(())
    })
}

/// Were it an error, a retry would step the loop's state twice.
#[test]
fn a_frame_whose_event_fails_still_counts() -> Result<()> {
    with_fake(&[], || {
        let mut frames = warm_loop()?;
        let (outcome, calls) = (0..8)
            .map(|passing| {
                fail_after(passing, OUT_OF_MEMORY);
                logged(|| frames.exchange(&[0.0; 4]).map(drop))
            })
            .find(|(_, calls)| calls.contains("cuEventRecord"))
            .expect("some failure comes after the replay");
        outcome?;
        assert!(
            calls.ends_with("cuEventRecord cuStreamSynchronize cuEventQuery"),
            "{calls}"
        );
        Ok(())
    })
}

/// The hardest case: kernels that can panic, values and buffers that change, and state that crosses streams.
#[test]
fn a_frame_allocates_loads_and_frees_nothing() -> Result<()> {
    with_fake(&[], || {
        keep_up();
        let [own, first, second] = streams()?;
        let (table, mut state) = (own.zeros(4)?, own.zeros(4)?);
        let (other, layout) = (own.zeros(4)?, Layout::new(4, 4).in_flight(3));
        let mut frames = FrameLoop::replayed([first, second], layout, |g, slot| {
            let mut staged = own.zeros(4)?;
            g.copy(&mut staged, slot.input)?;
            for _ in 0..5 {
                g.launch(look_up(&table, &state, &mut staged))?;
                g.launch(look_up(&table, &staged, &mut state))?;
            }
            let (sums, mut tally) = (own.zeros(4)?, own.zeros(4)?);
            let plain = g.launch(gain(&sums, 1.0, slot.output))?;
            let panicking = g.launch(mirror(slot.input, 1, &table, &mut staged))?;
            let merging = g.launch(busy(1, &mut tally).grid(2))?;
            g.label(panicking, "a label")?;
            Ok(([plain, panicking, merging], sums, staged, tally))
        })?;
        let mut run = |count| {
            (0..count).try_for_each(|number| {
                let table = [&table, &other][number / 5 % 2];
                frames.update(|graph, slot, (nodes, sums, staged, tally)| {
                    graph.set(nodes[0], gain(sums, number as f32, slot.output))?;
                    graph.set(nodes[1], mirror(slot.input, number as u32, table, staged))?;
                    graph.set(nodes[2], busy(number as u32, tally).grid(2))
                })?;
                frames.submit(&[0; 4])?;
                while frames.in_flight() > number % 3 {
                    frames.receive()?;
                }
                anyhow::Ok(())
            })
        };
        run(12)?;

        let handles = live_handles();
        let (allocated, calls) = logged(|| {
            let before = allocations::so_far();
            run(1200).map(|()| allocations::so_far() - before)
        });
        assert_eq!((allocated?, live_handles()), (0, handles));
        let allowed = "cuGraphExecKernelNodeSetParams cuGraphLaunch cuEventRecord cuEventQuery cuStreamWaitEvent";
        let other = calls.split(' ').find(|call| !allowed.contains(call));
        assert_eq!(other, None);
        Ok(())
    })
}

/// A stall does that, and is the worst time to allocate.
#[test]
fn more_frames_in_flight_than_ever_before_allocate_nothing() -> Result<()> {
    const DEPTH: usize = 200;
    with_fake(&[], || {
        keep_up();
        let [own, first, second] = streams()?;
        let (table, mut state) = (own.zeros(4)?, own.zeros(4)?);
        // Work that is unfinished when the loop is built, and needs less room than a frame.
        own.launch(look_up(&table, &table, &mut state))?;
        own.fill(&mut state, 0)?;
        own.fill(&mut state, 0)?;
        let layout = Layout::new(4, 4).in_flight(DEPTH);
        let mut frames = FrameLoop::replayed([first, second], layout, |g, slot| {
            (0..3).try_for_each(|_| g.launch(look_up(&table, slot.input, &mut state)).map(drop))?;
            g.copy(slot.output, &state)
        })?;
        (0..DEPTH).try_for_each(|_| frames.exchange(&[0; 4]).map(drop))?;

        let (handles, before) = (live_handles(), allocations::so_far());
        (0..DEPTH).try_for_each(|_| frames.submit(&[0; 4]).map(drop))?;
        (0..DEPTH).try_for_each(|_| frames.receive().map(drop))?;
        assert_eq!((allocations::so_far(), live_handles()), (before, handles));
        Ok(())
    })
}

#[test]
fn a_resident_kernel_is_launched_anew_without_allocating() -> Result<()> {
    with_fake(&[], || {
        keep_up();
        let [stream] = streams()?;
        let (offsets, layout) = (stream.zeros(4)?, Layout::new(4, 4).in_flight(4));
        let mut frames =
            FrameLoop::resident(stream, layout, 1, |port| mirror_frames(port, &offsets))?;

        let (handles, before) = (live_handles(), allocations::so_far());
        for _ in 0..4 {
            // No frame comes back, so the loop does not learn that these have ended.
            (0..200).try_for_each(|_| frames.set_watchdog(Duration::from_secs(3600)))?;
            frames.submit(&[0; 4])?;
        }
        assert_eq!(frames.launches(), 801);
        assert_eq!((allocations::so_far(), live_handles()), (before, handles));
        Ok(())
    })
}

#[test]
fn waiting_for_a_frame_allocates_nothing() -> Result<()> {
    with_fake(&[], || {
        let mut frames = FrameLoop::replayed(streams::<1>()?, Layout::new(4, 4), |g, slot| {
            g.launch(gain(slot.input, 1.0, slot.output))
        })?;
        frames.submit(&[0.0; 4])?;
        let before = allocations::so_far();
        assert!(frames.receive_by(Instant::now())?.is_none());
        assert_eq!(allocations::so_far(), before);
        Ok(())
    })
}
