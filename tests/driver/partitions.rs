//! Green contexts: where each node is made, and when they go.

use std::{env, thread};

use anyhow::Result;
use warpsmith::realtime::{FrameLoop, Layout};
use warpsmith::{Arg, Device, Error, Partition, Stream};
use warpsmith_fixtures::mixing::{mix, stir, total};
use warpsmith_tests::assert_mentions;

use crate::fake::{
    MEMSET_NODE, REPLAY, calls, dropping, fail_after, foreign_call, last_replay_sms, refused,
    settled_handles, stop_failing, streams, swap_context, with_fake,
};
use crate::foreign::work as foreign_work;
use crate::tour::FEATURES;

fn reserved_streams(device: &Device) -> warpsmith::Result<[Stream; 2]> {
    let (reserved, _) = device.partition(8)?;
    Ok([reserved.stream()?, reserved.stream()?])
}

#[test]
fn every_node_of_every_feature_stays_in_its_partition() -> Result<()> {
    with_fake(&[], || {
        let [whole] = streams()?;
        for (feature, run) in FEATURES {
            run(&reserved_streams(whole.device())?)?;
            let sms = last_replay_sms();
            let has_nodes = !["streams", "callbacks", "host nodes"].contains(&feature);
            assert_eq!(sms, if has_nodes { "8" } else { "" }, "{feature}");
        }
        let mut x = whole.zeros(4)?;
        whole.replay(&mut whole.device().record(|g| g.fill(&mut x, 1))?.0)?;
        assert_eq!(last_replay_sms(), "132");
        Ok(())
    })
}

#[test]
fn a_graph_that_is_built_again_after_a_failure_stays_too() -> Result<()> {
    with_fake(&[], || {
        let [whole] = streams()?;
        let (_, rest) = whole.device().partition(8)?;
        let (stream, mut x, mut sum) = (rest.stream()?, whole.zeros(4)?, whole.zeros(1)?);
        let (mut graph, node) = rest.record(|g| {
            let foreign = |stream| {
                foreign_call(stream, MEMSET_NODE);
                Ok::<_, Error>(())
            };
            // SAFETY: the stand-in's call uses no memory.
            unsafe { g.capture(&[Arg::pointer_mut(&mut x)], foreign)? };
            g.launch(total(&mut sum, &x, 0, 0))
        })?;
        fail_after(0, 999);
        // A new shape takes several calls, so a failure leaves the graph half changed.
        graph
            .set(node, total(&mut sum, &x, 1, 0).grid(2))
            .unwrap_err();
        assert_mentions(calls(|| stream.replay(&mut graph)), &["cuGraphCreate"]);
        assert_eq!(last_replay_sms(), "124");
        Ok(())
    })
}

#[test]
fn a_replay_and_a_set_are_one_call_each_and_leave_no_green_context_current() -> Result<()> {
    with_fake(&[], || {
        let [whole] = streams()?;
        let (reserved, _) = whole.device().partition(8)?;
        let primary = whole.device().raw().unwrap().addr();
        let stream = reserved.stream()?;
        let mut x = stream.zeros(4)?;
        let (mut graph, node) = reserved.record(|g| g.launch(stir(&mut x, 0, 0)))?;
        assert_eq!(calls(|| stream.replay(&mut graph)), REPLAY);
        for (before, after) in [(0, primary), (primary, primary), (0xf00, 0xf00)] {
            swap_context(before);
            let made = calls(|| graph.set(node, stir(&mut x, 1, 0)));
            assert_eq!(made, "cuGraphExecKernelNodeSetParams");
            assert_eq!(swap_context(primary), after);
        }
        Ok(())
    })
}

/// The stand-in ends the process if two calls use a green context at once.
#[test]
fn threads_take_turns_with_a_green_context() -> Result<()> {
    with_fake(&[], || {
        let [whole] = streams()?;
        let (reserved, rest) = whole.device().partition(8)?;
        let work = |[first, second]: [&Partition; 2]| {
            let own = [first.stream()?, first.stream()?];
            let (other, mut x) = (second.stream()?, own[0].zeros(4)?);
            let (mut graph, node) = first.record(|g| g.launch(stir(&mut x, 0, 0)))?;
            for salt in 0..100 {
                graph.set(node, stir(&mut x, salt, 0))?;
                own[0].replay(&mut graph)?;
                other.launch(stir(&mut x, salt, 0))?;
                let address = x.address();
                let calls = |raw| {
                    foreign_work(raw, address);
                    Ok::<_, Error>(())
                };
                // SAFETY: the work uses only this buffer.
                unsafe { own[1].lend(&[Arg::pointer_mut(&mut x)], calls)? };
            }
            FEATURES.iter().try_for_each(|(_, run)| run(&own))
        };
        let sides = [[&reserved, &rest], [&rest, &reserved]];
        thread::scope(|scope| {
            let threads = [0, 1, 0, 1].map(|side| scope.spawn(move || work(sides[side])));
            threads
                .into_iter()
                .try_for_each(|thread| Ok(thread.join().unwrap()?))
        })
    })
}

#[test]
fn a_wait_blocks_in_the_driver_only_once_its_work_is_over() -> Result<()> {
    with_fake(&[], || {
        let [whole] = streams()?;
        let [stream, _] = reserved_streams(whole.device())?;
        stream.launch(stir(&mut whole.zeros(4)?, 0, 0))?;
        let made = calls(|| stream.synchronize());
        assert_mentions(&made, &["cuEventQuery cuEventQuery cuEventSynchronize"]);
        assert_eq!(made.matches("Synchronize").count(), 1, "{made}");
        Ok(())
    })
}

/// The stand-in ends the process if a stream records another context's event.
#[test]
fn a_stream_records_only_events_of_its_own_context() -> Result<()> {
    with_fake(&[], || {
        let [whole] = streams()?;
        let [stream, other] = reserved_streams(whole.device())?;
        let (signal, mut x) = (whole.device().signal("ready")?, stream.zeros(4)?);
        stream.launch(stir(&mut x, 0, 0))?;
        stream.signal(&signal)?;
        signal.event()?.synchronize()?;
        assert!(
            stream.record()?.is_done()?,
            "the signal came before the work"
        );

        let ones = whole.upload(&[1; 4])?;
        let mut frames = FrameLoop::replayed(
            [stream, other],
            Layout::new(4, 4).in_flight(2),
            |g, slot| g.launch(mix(slot.output, &ones, 0, 0)),
        )?;
        (0..3).try_for_each(|_| frames.exchange(&[0_u32; 4]).map(drop))?;
        Ok(())
    })
}

#[test]
fn a_gpu_without_green_contexts_has_no_partitions() -> Result<()> {
    const NOT_SUPPORTED: u32 = 801;
    with_fake(&[], || {
        let [whole] = streams()?;
        for (call, name) in [(0, "cuDeviceGetDevResource"), (3, "cuGreenCtxCreate")] {
            fail_after(call, NOT_SUPPORTED);
            let error = whole.device().partition(8).unwrap_err();
            assert!(matches!(error, Error::Unsupported { .. }), "{error}");
            assert_mentions(error, &["green contexts", name]);
        }
        Ok(whole.launch(stir(&mut whole.zeros(4)?, 0, 0))?)
    })
}

#[test]
fn a_green_context_goes_after_its_streams_graphs_and_work_in_any_order_of_drops() -> Result<()> {
    with_fake(&[], || {
        for first in 0..4 {
            let [whole] = streams()?;
            let (reserved, rest) = whole.device().partition(8)?;
            let (stream, mut x) = (reserved.stream()?, whole.zeros(4)?);
            let (mut graph, _) = reserved.record(|g| g.launch(stir(&mut x, 0, 0)))?;
            stream.replay(&mut graph)?;
            drop((whole, rest));
            let mut handles: [Box<dyn Send>; 4] = [
                Box::new(reserved),
                Box::new(stream),
                Box::new(graph),
                Box::new(x),
            ];
            handles.rotate_left(first);
            let destroyed =
                handles.map(|handle| dropping(handle).matches("cuGreenCtxDestroy").count());
            assert_eq!(destroyed, [0, 0, 0, 2]);
            assert_eq!(settled_handles(0), 0);
        }
        Ok(())
    })
}

#[test]
fn counts_that_the_driver_would_let_through_are_refused() -> Result<()> {
    with_fake(&[], || {
        let device = Device::gpu(0)?;
        for asked in [0, 132, 133] {
            assert!(matches!(
                refused(|| device.partition(asked)),
                Error::SmCount { total: 132, .. }
            ));
        }
        assert_mentions(device.partition(129).unwrap_err(), &["129", "132"]);
        let (reserved, rest) = device.partition(1)?;
        assert_eq!([reserved.sm_count(), rest.sm_count()], [8, 124]);
        assert!(!calls(|| device.partition(8)).contains("cuGreenCtxCreate"));
        Ok(())
    })
}

#[test]
fn whichever_call_fails_in_a_split_there_is_an_error_and_no_leak() -> Result<()> {
    with_fake(&[], || {
        for call in 0.. {
            let device = Device::gpu(0)?;
            fail_after(call, 999);
            let has_failed = reserved_streams(&device).is_err();
            let is_past_the_last = stop_failing();
            reserved_streams(&device)?;
            drop(device);
            assert_eq!(settled_handles(0), 0, "call {call}");
            assert!(has_failed || call > 8, "call {call}");
            if is_past_the_last {
                break;
            }
        }
        Ok(())
    })
}

#[test]
fn an_old_or_incomplete_driver_lacks_only_partitions() -> Result<()> {
    let check = || {
        let streams = streams()?;
        let error = refused(|| streams[0].device().partition(8));
        assert!(matches!(error, Error::Unsupported { .. }));
        assert_mentions(error, &["green contexts", "12.5", "555"]);
        Ok(FEATURES.iter().try_for_each(|(_, run)| run(&streams))?)
    };
    if env::var_os("FAKE_VERSION").is_some() {
        return check();
    }
    with_fake(&[("FAKE_VERSION", "12040")], check)?;
    let functions = "cuDeviceGetDevResource cuDevSmResourceSplitByCount cuDevResourceGenerateDesc \
        cuGreenCtxCreate cuCtxFromGreenCtx cuGreenCtxStreamCreate cuGreenCtxDestroy";
    functions.split(' ').try_for_each(|missing| {
        with_fake(
            &[("FAKE_VERSION", "12050"), ("FAKE_MISSING", missing)],
            check,
        )
    })
}
