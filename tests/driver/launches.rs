//! What each kind of launch asks of the driver and of the allocator.

use anyhow::Result;
use warpsmith::{Buffer, Graph, LaunchConfig, Stream};
use warpsmith_fixtures::mixing::{risk, stir, tally, total};
use warpsmith_fixtures::raw::raw_peek;
use warpsmith_fixtures_panics::statics::apply_gain;
use warpsmith_kernels as kernels;
use warpsmith_tests::{allocations, assert_mentions};

use crate::fake::{
    LAUNCH, REPLAY, calls, keep_up, last_attributes, last_replay, live_handles, refused, streams,
    with_fake,
};

#[test]
fn no_kind_of_launch_allocates() -> Result<()> {
    with_fake(&[], || {
        keep_up();
        let [stream] = streams()?;
        let (x, mut y, mut one) = (stream.zeros(64)?, stream.zeros(64)?, stream.zeros(1)?);
        let (matrix, mut rows, mut held) = (stream.zeros(64)?, stream.zeros(64)?, stream.zeros(4)?);
        let _graph = stream
            .device()
            .record(|g| g.launch(stir(&mut held, 0, 0)))?;
        let mut launch = |kind| match kind {
            "elements" => stream.launch(stir(&mut y, 0, 0)),
            "rows" => stream.launch(kernels::softmax(
                matrix.matrix(4, 16)?,
                rows.matrix_mut(4, 16)?,
            )),
            "total" => stream.launch(total(&mut one, &x, 0, 0)),
            "tally" => stream.launch(tally(&mut one, &x, 0, 0)),
            "view" => stream.launch(stir(&mut y.view_mut(1..9)?, 0, 0)),
            "held" => stream.launch(stir(&mut held, 0, 0)),
            "panic" => stream.launch(risk(&mut y, &x, 0, 0, 1)),
            _ => stream.launch(apply_gain(0, &mut y)),
        };
        // From "panic" on, every launch is also tracked.
        for kind in "elements rows total tally view held panic static elements".split(' ') {
            (0..600).try_for_each(|_| launch(kind))?;
            let before = allocations::so_far();
            (0..600).try_for_each(|_| launch(kind))?;
            assert_eq!(allocations::so_far(), before, "{kind}");
        }
        Ok(())
    })
}

/// A graph of so many kernels that can panic.
fn risky_graph(stream: &Stream, kernels: u32) -> Result<Graph> {
    let (mut x, y) = (stream.zeros(4)?, stream.zeros(4)?);
    let (graph, ()) = (stream.device()).record(|g| {
        (0..kernels).try_for_each(|salt| g.launch(risk(&mut x, &y, salt, 0, 1)).map(drop))
    })?;
    Ok(graph)
}

/// The driver calls and allocations of eight queued replays of so many kernels that can panic, and of the
/// wait for them, once the queue has been that long before.
fn cost_of_queued_replays(stream: &Stream, kernels: u32) -> Result<(String, u64)> {
    let mut graph = risky_graph(stream, kernels)?;
    let mut allocated = 0;
    let mut batch = || {
        let before = allocations::so_far();
        (0..8).try_for_each(|_| stream.replay(&mut graph))?;
        stream
            .synchronize()
            .map(|()| allocated = allocations::so_far() - before)
    };
    (0..3).try_for_each(|_| batch())?;
    Ok((calls(batch), allocated))
}

#[test]
fn a_queued_replay_costs_the_same_however_many_of_its_kernels_can_panic() -> Result<()> {
    with_fake(&[], || {
        let [first, second] = streams()?;
        let few = cost_of_queued_replays(&first, 1)?;
        assert_eq!(
            few.0,
            format!("{} cuStreamSynchronize", [REPLAY; 8].join(" "))
        );
        assert_eq!(cost_of_queued_replays(&second, 300)?, few);
        Ok(())
    })
}

#[test]
fn attributes_reach_the_driver_in_launches_and_nodes() -> Result<()> {
    with_fake(&[("FAKE_ARCHITECTURE", "90")], || {
        let [stream] = streams()?;
        let (x, mut y) = (stream.zeros(1)?, stream.zeros(1)?);
        fn peek<'a>(
            config: LaunchConfig,
            x: &'a Buffer<u32>,
            y: &'a mut Buffer<u32>,
        ) -> warpsmith::Launch<'a> {
            // SAFETY: this driver runs no kernel.
            unsafe { raw_peek(config, x, 0, y) }
        }
        let plain = LaunchConfig::new((4, 2), 1);
        stream.launch(peek(plain, &x, &mut y))?;
        assert_eq!(calls(|| stream.launch(peek(plain, &x, &mut y))), LAUNCH);
        assert_eq!(
            calls(|| stream.launch(peek(plain.cooperative(), &x, &mut y))),
            format!(
                "cuOccupancyMaxActiveBlocksPerMultiprocessor {}cuLaunchKernelEx",
                "cuFuncGetParamInfo ".repeat(3)
            )
        );

        let (mut graph, node) = stream.device().record(|g| {
            g.launch(stir(&mut y, 0, 0))?;
            g.launch(peek(plain, &x, &mut y))
        })?;
        for (config, expected) in [
            (
                plain.cluster((2, 2)),
                "cluster: Some([2, 2, 1]), is_cooperative: false",
            ),
            (plain.cooperative(), "cluster: None, is_cooperative: true"),
            (
                plain.cluster(4).cooperative(),
                "cluster: Some([4, 1, 1]), is_cooperative: true",
            ),
        ] {
            assert_eq!(
                calls(|| stream.launch(peek(config, &x, &mut y))),
                "cuLaunchKernelEx"
            );
            assert_mentions(last_attributes(), &[expected]);

            graph.set(node, peek(config, &x, &mut y))?;
            let mut wider = config;
            wider.grid.x = 8;
            let widening = calls(|| graph.set(node, peek(wider, &x, &mut y)));
            match config.is_cooperative && config.cluster.is_some() {
                true => assert_mentions(widening, &["cuGraphInstantiate"]),
                false => assert_eq!(widening, "cuGraphExecKernelNodeSetParams"),
            }
            graph.enable(node, false)?;
            graph.enable(node, true)?;
            stream.replay(&mut graph)?;
            assert_mentions(last_replay(), &["[8, 2, 1, 1, 1, 1, 0]", expected]);
        }
        graph.set(node, peek(plain, &x, &mut y))?;
        stream.replay(&mut graph)?;
        assert_eq!(
            last_replay()
                .matches("cluster: None, is_cooperative: false")
                .count(),
            2
        );
        Ok(())
    })
}

#[test]
fn a_cooperative_grid_is_held_to_its_partition_and_its_shared_memory() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (x, mut y) = (stream.zeros(1)?, stream.zeros(1)?);
        let (partition, _) = stream.device().partition(8)?;
        // One of the stand-in's multiprocessors has 48 KiB.
        let most = 3 * partition.sm_count();
        let config = |blocks: u32| {
            LaunchConfig::new(blocks, 1)
                .shared_bytes(16 << 10)
                .cooperative()
        };
        // SAFETY: this driver runs no kernel.
        unsafe {
            let (mut graph, node) =
                partition.record(|g| g.launch(raw_peek(config(most), &x, 0, &mut y)))?;
            let (inside, over) = (partition.stream()?, config(most + 1));
            for error in [
                refused(|| graph.set(node, raw_peek(over, &x, 0, &mut y))),
                refused(|| inside.launch(raw_peek(over, &x, 0, &mut y))),
            ] {
                assert_mentions(
                    error,
                    &[&format!("is {},", most + 1), &format!("to {most}")],
                );
            }
            stream.launch(raw_peek(over, &x, 0, &mut y))?;
        }
        Ok(())
    })
}

#[test]
fn graphs_leave_launches_the_slots_that_were_prepared_for_them() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut x, y) = (stream.zeros(4)?, stream.zeros(4)?);
        let mut graphs = [risky_graph(&stream, 600)?, risky_graph(&stream, 200)?];
        let made = calls(|| {
            graphs
                .iter_mut()
                .try_for_each(|graph| graph.upload(&stream))
        });
        assert_eq!(made.matches("cuMemHostAlloc").count(), 1);
        assert!(!made.contains("cuStreamCreate"), "{made}");

        // None of these finishes, so each needs a slot of its own.
        let mut lots_for = |launches| {
            calls(|| (0..launches).try_for_each(|_| stream.launch(risk(&mut x, &y, 0, 0, 1))))
                .matches("cuMemHostAlloc")
                .count()
        };
        assert_eq!(lots_for(256), 0);
        assert_eq!(lots_for(512 + 1024 + 2048), 3);
        Ok(())
    })
}

#[test]
fn rings_serve_later_graphs_of_other_sizes_and_are_freed_when_the_device_is_idle() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let lots_for = |kernels| -> Result<usize> {
            let mut graph = risky_graph(&stream, kernels)?;
            let made = calls(|| (0..8).try_for_each(|_| stream.replay(&mut graph)));
            stream.synchronize()?;
            Ok(made.matches("cuMemHostAlloc").count())
        };
        lots_for(1)?;
        stream.device().synchronize()?;
        let before = live_handles();
        assert_eq!(lots_for(1024)?, 4);
        for kernels in [1024, 900, 700, 1100] {
            assert_eq!(lots_for(kernels)?, 0, "{kernels}");
        }
        let freed = calls(|| stream.device().synchronize());
        assert_eq!(freed.matches("cuMemFreeHost").count(), 4);
        // A stream makes an event when it is first polled.
        assert!(live_handles() <= before + 1);
        Ok(())
    })
}

#[test]
fn the_first_replay_after_an_upload_is_one_call() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let mut graph = risky_graph(&stream, 3)?;
        let uploading = calls(|| graph.upload(&stream));
        assert!(uploading.ends_with("cuGraphUpload"), "{uploading}");
        assert_eq!(calls(|| stream.replay(&mut graph)), REPLAY);
        Ok(())
    })
}

#[test]
fn giving_a_node_other_memory_allocates_nothing() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (x, mut y, mut z) = (
            stream.zeros::<u32>(4)?,
            stream.zeros(4)?,
            stream.zeros(999)?,
        );
        let signal = stream.device().signal("done")?;
        let (mut graph, (copy, fill, launch)) = stream.device().record(|g| {
            let (copy, fill) = (g.copy(&mut y, &x)?, g.fill(&mut y, 1)?);
            let launch = g.launch(stir(&mut y, 0, 0))?;
            g.signal(&signal).map(|_| (copy, fill, launch))
        })?;
        let before = allocations::so_far();
        graph.set_copy(copy, &mut z.view_mut(..4)?, &x)?;
        graph.set_fill(fill, &mut z, 2)?;
        graph.set(launch, stir(&mut z.view_mut(1..)?, 0, 0))?;
        assert_eq!(allocations::so_far(), before);
        Ok(())
    })
}
