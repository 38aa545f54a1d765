//! The driver calls that graphs make.

use std::cell::Cell;

use anyhow::Result;
use warpsmith::{Error, Graph, Recording, Stream};
use warpsmith_fixtures::mixing::{mix, risk, stir, total};
use warpsmith_kernels as kernels;
use warpsmith_tests::allocations;

use crate::fake::{CROSSING, REPLAY, calls, last_replay, streams, with_fake};

const SET: &str = "cuGraphExecKernelNodeSetParams";

#[test]
fn a_long_sum_is_shared_among_several_waves_of_blocks() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        for (len, blocks) in [(1 << 26, 1024), (3 << 26, 6144), (1 << 28, 8192)] {
            let (x, mut sum) = (stream.zeros(len)?, stream.zeros(1)?);
            let (mut graph, _) = stream
                .device()
                .record(|g| g.launch(kernels::sum(&x, &mut sum)))?;
            stream.replay(&mut graph)?;
            let (nodes, shape) = (last_replay(), format!("[{blocks}, 1, 1, 256, 1, 1,"));
            assert!(nodes.contains(&shape), "{len} elements: {nodes}");
        }
        Ok(())
    })
}

#[test]
fn a_replay_and_a_set_are_one_call_each() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut x, mut y, mut sum) = (stream.zeros(4)?, stream.zeros(4)?, stream.zeros(1)?);
        let (mut graph, (plain, reduction, fill)) = stream.device().record(|g| {
            let fill = g.fill(&mut y, 1)?;
            let plain = g.launch(mix(&mut x, &y, 0, 0))?;
            Ok((plain, g.launch(total(&mut sum, &x, 0, 0))?, fill))
        })?;
        // The first follows the allocation of the workspace.
        stream.replay(&mut graph)?;
        let mut longer = stream.zeros(4096)?;
        let mut check = |change: &mut dyn FnMut(&mut Graph) -> warpsmith::Result<()>| {
            let before = last_replay();
            assert_eq!(calls(|| change(&mut graph)), SET);
            assert_eq!(calls(|| stream.replay(&mut graph)), REPLAY);
            assert_ne!(last_replay(), before);
        };
        check(&mut |graph| graph.set(plain, mix(&mut x, &y, 1, 0)));
        check(&mut |graph| graph.set(plain, mix(&mut x, &y, 1, 0).grid(3).block(32)));
        check(&mut |graph| graph.set(plain, mix(&mut longer, &y, 1, 0)));
        check(&mut |graph| graph.set(reduction, total(&mut sum, &x, 1, 0)));
        check(&mut |graph| graph.set_fill(fill, &mut y, 2));
        Ok(())
    })
}

#[test]
fn recording_calls_nothing_once_the_kernels_are_loaded() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut x, mut y, mut g) = (
            stream.zeros(4)?,
            stream.zeros(4)?,
            stream.device().recording(),
        );
        let recorded = calls(|| {
            g.fill(&mut x, 1)?;
            g.copy(&mut y, &x)?;
            g.launch(mix(&mut x, &y, 0, 0))
        });
        assert_eq!(recorded, "");
        Ok(())
    })
}

#[test]
fn an_update_calls_only_for_the_nodes_that_differ() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut x, mut y, condition) = (stream.zeros(4)?, stream.zeros(4)?, stream.zeros(1)?);
        let mut record = |changed: &[u32], len| {
            let [mut g, mut body] = [(); 2].map(|()| stream.device().recording());
            let salt = |node| u32::from(changed.contains(&node));
            for node in 0..20 {
                g.launch(stir(&mut x, salt(node), 0))?;
            }
            g.launch(risk(&mut y, &x, salt(20), 0, 1))?;
            g.copy(&mut y.view_mut(..len)?, &x.view(..len)?)?;
            body.launch(stir(&mut y, salt(21), 0))?;
            g.if_then(&condition, body)?;
            Ok::<_, Error>(g)
        };
        let mut graph = record(&[], 4)?.instantiate()?;
        stream.replay(&mut graph)?;
        let steps: [(&[u32], usize, &str); 5] = [
            (&[], 4, ""),
            (&[7], 4, SET),
            (&[7, 20, 21], 4, &[SET; 2].join(" ")),
            (&[7, 20, 21], 3, "cuGraphExecMemcpyNodeSetParams"),
            (&[7, 20, 21], 3, ""),
        ];
        for (changed, len, expected) in steps {
            let recording = record(changed, len)?;
            assert_eq!(calls(|| graph.update(&recording)), expected, "{changed:?}");
        }
        Ok(())
    })
}

#[test]
fn an_update_of_values_reaches_the_next_replay_which_allocates_nothing() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let mut x = stream.zeros(4)?;
        let mut record = |salt| {
            let mut g = stream.recording();
            g.fill(&mut x, salt)?;
            g.launch(stir(&mut x, salt, 0)).map(|_| g)
        };
        let (mut graph, mut fresh) = (record(1)?.instantiate()?, record(2)?.instantiate()?);
        stream.replay(&mut fresh)?;
        let expected = last_replay();
        stream.replay(&mut graph)?;
        assert_ne!(last_replay(), expected);

        graph.update(&record(2)?)?;
        let before = allocations::so_far();
        stream.replay(&mut graph)?;
        assert_eq!(allocations::so_far(), before);
        assert_eq!(last_replay(), expected);
        Ok(())
    })
}

/// Two kernels that can panic, perhaps with a signal between them.
fn risky(stream: &Stream, has_signal: bool) -> Result<Graph> {
    let (mut x, y, signal) = (
        stream.zeros(4)?,
        stream.zeros(4)?,
        stream.device().signal("half")?,
    );
    let (graph, _) = stream.device().record(|g| {
        g.launch(risk(&mut x, &y, 0, 0, 1))?;
        has_signal.then(|| g.signal(&signal)).transpose()?;
        g.launch(risk(&mut x, &y, 1, 0, 1))
    })?;
    Ok(graph)
}

fn assert_steady(stream: &Stream, graphs: &mut [Graph]) -> Result<()> {
    for round in 0..20 {
        for graph in &mut *graphs {
            let made = calls(|| stream.replay(graph));
            assert!(round == 0 || made == REPLAY, "round {round}: {made}");
        }
        stream.synchronize()?;
    }
    Ok(())
}

#[test]
fn a_waited_for_graph_that_can_panic_is_one_call_from_its_second_replay() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        assert_steady(&stream, &mut [risky(&stream, false)?])
    })
}

#[test]
fn so_is_one_with_a_signal_between_its_kernels() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        assert_steady(&stream, &mut [risky(&stream, true)?])
    })
}

#[test]
fn so_are_two_that_are_waited_for_together() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        assert_steady(
            &stream,
            &mut [risky(&stream, false)?, risky(&stream, false)?],
        )
    })
}

#[test]
fn graphs_cross_streams_only_where_they_conflict() -> Result<()> {
    with_fake(&[], || {
        let [first, second] = streams()?;
        let (device, mut input, mut out) = (first.device(), first.zeros(4)?, first.zeros(8)?);
        let mut half = |start| {
            let mut half = out.view_mut(start..start + 4)?;
            device.record(|g| g.launch(mix(&mut half, &input, 0, 0)))
        };
        let ((mut front, _), (mut back, _)) = (half(0)?, half(4)?);
        let (mut writer, _) = device.record(|g| g.launch(stir(&mut input, 0, 0)))?;
        first.synchronize()?;
        for _ in 0..3 {
            assert_eq!(calls(|| first.replay(&mut front)), REPLAY);
            assert_eq!(calls(|| second.replay(&mut back)), REPLAY);
        }
        let crossed = format!("{CROSSING} {REPLAY}");
        assert_eq!(calls(|| first.replay(&mut writer)), crossed);
        assert_eq!(calls(|| second.replay(&mut back)), crossed);
        Ok(())
    })
}

#[test]
fn a_signals_wait_adds_no_crossing() -> Result<()> {
    with_fake(&[], || {
        let [first, second] = streams()?;
        let (device, mut state) = (first.device(), first.zeros(4)?);
        let signals = [device.signal("odd")?, device.signal("even")?];
        let mut step = |own: usize| {
            let mut rest = first.zeros(4)?;
            device.record(|g| {
                g.wait(&signals[1 - own])?;
                g.launch(mix(&mut state, &rest, 0, 0))?;
                g.signal(&signals[own])?;
                g.launch(stir(&mut rest, 0, 0))
            })
        };
        let ((mut odd, _), (mut even, _)) = (step(0)?, step(1)?);
        assert_eq!(calls(|| first.signal(&signals[1])), "cuEventRecord");
        for _ in 0..3 {
            assert_eq!(calls(|| first.replay(&mut odd)), REPLAY);
            assert_eq!(calls(|| second.replay(&mut even)), REPLAY);
        }
        Ok(())
    })
}

/// The kernels in a replay of a branch whose body is this, without the one that decides it.
fn kernels_in_a_body(
    stream: &Stream,
    record: impl FnOnce(&mut Recording) -> warpsmith::Result<()>,
    change: impl FnOnce(&mut Graph) -> warpsmith::Result<()>,
) -> Result<usize> {
    let (flag, mut body) = (stream.zeros::<u32>(1)?, stream.recording());
    record(&mut body)?;
    let (mut graph, _) = stream.device().record(|g| g.if_then(&flag, body))?;
    change(&mut graph)?;
    stream.replay(&mut graph)?;
    Ok(last_replay().matches("Kernel").count() - 1)
}

#[test]
fn the_driver_is_never_given_an_empty_body() -> Result<()> {
    let check = || {
        let [stream] = streams()?;
        let (mut x, y) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
        let kernels = |record: &mut dyn FnMut(&mut Recording) -> warpsmith::Result<()>| {
            kernels_in_a_body(&stream, record, |_| Ok(()))
        };
        assert_eq!(kernels(&mut |_| Ok(()))?, 1);
        assert_eq!(
            kernels(&mut |g| g.child(stream.recording()).map(|_| _ = g.join()))?,
            1
        );
        assert_eq!(
            kernels(&mut |g| g.copy(&mut x.view_mut(..0)?, &y.view(..0)?).map(drop))?,
            1
        );

        // Only a driver that would hang pays for a body that a change could empty.
        let is_old = std::env::var_os("FAKE_VERSION").is_some();
        let node = Cell::new(None);
        let disabled = kernels_in_a_body(
            &stream,
            |g| g.fill(&mut x, 1).map(|fill| node.set(Some(fill))),
            |graph| graph.enable(node.get().unwrap(), false),
        );
        assert_eq!(disabled?, usize::from(is_old));
        Ok(())
    };
    with_fake(&[("FAKE_VERSION", "12040")], check)?;
    with_fake(&[], check)
}

#[test]
fn watching_for_panics_costs_a_loop_no_kernel_and_no_call() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (flag, mut x) = (stream.zeros::<u32>(1)?, stream.zeros(4)?);
        let mut body = stream.recording();
        for _ in 0..3 {
            body.launch(risk(&mut x, &flag, 0, 0, 0))?;
        }
        let (mut graph, _) = stream.device().record(|g| g.while_loop(&flag, 9, body))?;
        stream.replay(&mut graph)?;
        // The three, one on each side of the body, and the one that begins any graph that can fail.
        assert_eq!(last_replay().matches("Kernel").count(), 6);
        stream.synchronize()?;
        assert_eq!(calls(|| stream.replay(&mut graph)), REPLAY);
        // The first replay to be queued behind another takes a larger ring of records.
        stream.replay(&mut graph)?;
        stream.synchronize()?;
        for _ in 0..2 {
            assert_eq!(calls(|| stream.replay(&mut graph)), REPLAY);
        }
        Ok(())
    })
}
