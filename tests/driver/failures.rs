//! Driver calls that fail.

use anyhow::Result;
use warpsmith::{Buffer, Device, Error, Fault, Recording};
use warpsmith_fixtures::mixing::{stir, total};
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

use crate::fake::{
    OUT_OF_MEMORY, fail_after, last_replay, settled_handles, stop_failing, streams, with_fake,
};
use crate::tour::FEATURES;

const UNKNOWN: u32 = 999;

#[test]
fn errors_say_whether_the_device_survives() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let mut data = stream.zeros(4)?;
        fail_after(0, 701);
        assert_mentions(
            stream
                .launch(kernels::realtime_fused(&mut data))
                .unwrap_err(),
            &["`realtime_fused` was not launched", "701"],
        );
        fail_after(0, 700);
        assert!(matches!(
            stream.synchronize(),
            Err(Error::Fault(Fault::Gpu(_)))
        ));
        Ok(())
    })
}

#[test]
fn whichever_call_fails_there_is_no_panic_and_no_leak() -> Result<()> {
    with_fake(&[], || {
        for (feature, run) in FEATURES {
            let mut errors = 0;
            for call in 0.. {
                let streams = streams()?;
                fail_after(call, UNKNOWN);
                let has_failed = run(&streams).is_err();
                errors += u32::from(has_failed);
                if has_failed {
                    run(&streams)?;
                }
                drop(streams);
                assert_eq!(settled_handles(0), 0, "call {call} of {feature}");
                if stop_failing() {
                    break;
                }
            }
            assert!(errors > 5, "{feature} reported only {errors} failures");
        }
        Ok(())
    })
}

#[test]
fn whichever_call_fails_in_opening_a_device_there_is_an_error_and_no_leak() -> Result<()> {
    with_fake(&[], || {
        let mut errors = 0;
        for call in 0.. {
            fail_after(call, UNKNOWN);
            errors += u32::from(streams::<1>().is_err());
            assert_eq!(settled_handles(0), 0, "call {call}");
            if stop_failing() {
                break;
            }
        }
        assert!(errors > 50, "only {errors} failures were reported");
        Ok(())
    })
}

#[test]
fn an_allocation_that_finds_no_room_is_tried_again_after_a_trim() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        fail_after(0, OUT_OF_MEMORY);
        stream.zeros::<u8>(1)?;
        assert!(!stop_failing());
        Ok(())
    })
}

#[test]
fn a_graph_whose_change_failed_half_way_replays_its_old_values() -> Result<()> {
    /// Its nodes all differ with the salt.
    fn record(device: &Device, data: &mut [Buffer<u32>; 3], salt: u32) -> Result<Recording> {
        let ([a, b, sum], mut g, len) = (data, device.recording(), salt as usize);
        g.launch(stir(a, salt, 0))?;
        g.join();
        g.copy(&mut b.view_mut(..len)?, &a.view(..len)?)?;
        g.join();
        g.launch(total(sum, b, salt, 0))?;
        g.fill(a, salt)?;
        Ok(g)
    }
    with_fake(&[], || {
        let [stream] = streams()?;
        let data = &mut [stream.zeros(4)?, stream.zeros(4)?, stream.zeros(1)?];
        // An empty copy is disabled, and one that was recorded empty needs a new executable.
        for (old, new, least) in [(1, 2, 5), (1, 0, 5), (0, 1, 7)] {
            let new = record(stream.device(), data, new)?;
            for call in 0.. {
                let mut graph = record(stream.device(), data, old)?.instantiate()?;
                stream.replay(&mut graph)?;
                let before = last_replay();
                fail_after(call, UNKNOWN);
                let outcome = graph.update(&new);
                stop_failing();
                stream.replay(&mut graph)?;
                let Err(error) = outcome else {
                    assert!(call >= least && last_replay() != before);
                    break;
                };
                assert_mentions(error, &["cannot be updated", "999"]);
                assert_eq!(last_replay(), before, "after failing call {call}");
            }
        }
        Ok(())
    })
}

#[test]
fn a_node_whose_change_failed_replays_its_old_values() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (x, mut sum, mut y) = (stream.zeros(4)?, stream.zeros(1)?, stream.zeros(4)?);
        let (mut graph, [plain, reduction]) = stream.device().record(|g| {
            let plain = g.launch(stir(&mut y, 1, 0))?;
            Ok([plain, g.launch(total(&mut sum, &x, 1, 0))?])
        })?;
        stream.replay(&mut graph)?;
        let before = last_replay();
        for (change, call) in [(0, 0), (1, 0), (2, 0), (2, 1)] {
            fail_after(call, UNKNOWN);
            let outcome = match change {
                0 => graph.set(plain, stir(&mut y, 2, 0)),
                1 => graph.set(reduction, total(&mut sum, &x, 2, 0)),
                _ => graph.enable(reduction, false),
            };
            assert_mentions(outcome.unwrap_err(), &["999"]);
            stream.replay(&mut graph)?;
            assert_eq!(last_replay(), before, "call {call} of change {change}");
        }
        Ok(())
    })
}

/// The stand-in refuses a launch whose kernel holds the condition of a graph that is gone.
#[test]
fn an_update_straight_after_one_that_failed_decides_the_new_conditions() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (device, flag, mut data) = (stream.device(), stream.zeros(1)?, stream.zeros(4)?);
        let mut record = |salt| {
            let (mut g, mut body) = (device.recording(), device.recording());
            body.launch(stir(&mut data, salt, 0))?;
            g.while_loop(&flag, 5, body).map(|_| g)
        };
        let (mut graph, new) = (record(1)?.instantiate()?, record(2)?);
        fail_after(0, UNKNOWN);
        assert_mentions(graph.update(&new).unwrap_err(), &["999"]);
        graph.update(&new)?;
        Ok(stream.replay(&mut graph)?)
    })
}
