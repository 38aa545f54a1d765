//! Launch attributes: clusters and cooperative launches.

use anyhow::Result;
use warpsmith::{Arg, Device, Error, LaunchConfig, Queue, emulator};
use warpsmith_fixtures::raw::raw_saxpy;
use warpsmith_tests::assert_mentions;

use crate::support::fails;
use crate::{Needs, Skipped, cases};

cases! {
    the_blocks_of_a_cooperative_launch_can_wait_for_each_other: Needs::Isolation,
    a_cooperative_launch_that_cannot_fit_is_refused: Needs::Isolation,
    a_cooperative_node_cannot_grow_past_what_fits: Needs::Isolation,
    a_kernel_sees_its_cluster_in_streams_and_through_updates,
    impossible_clusters_are_refused: Needs::Emulator,
    clusters_do_not_change_a_kernels_results: Needs::Emulator,
}

fn meet(mut queue: impl Queue, blocks: u32) -> warpsmith::Result<warpsmith::Buffer<u32>> {
    let function = (queue.device().load(include_str!("ptx/attributes.ptx"))?).function("meet")?;
    let (config, mut words) = (
        LaunchConfig::new(blocks, 1).cooperative(),
        queue.scratch(2)?,
    );
    // SAFETY: the kernel uses two words, and only through atomics.
    unsafe { queue.launch_raw(&function, config, &[Arg::pointer_mut(&mut words)])? };
    Ok(words)
}

fn the_blocks_of_a_cooperative_launch_can_wait_for_each_other(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    assert_eq!(stream.download(&meet(&stream, 24)?)?, [24; 2]);
    let (mut graph, words) = device.record(|g| meet(g, 24))?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&words)?, [24; 2]);
    Ok(())
}

fn a_cooperative_launch_that_cannot_fit_is_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let error = meet(&stream, 1 << 20).unwrap_err().to_string();
    assert_mentions(error.to_lowercase(), &["meet", "cooperative"]);
    assert_eq!(stream.download(&meet(&stream, 2)?)?, [2; 2]);
    Ok(())
}

fn a_cooperative_node_cannot_grow_past_what_fits(device: &Device) -> Result<()> {
    let function = (device.load(include_str!("ptx/attributes.ptx"))?).function("meet")?;
    let stream = device.stream()?;
    let mut words = stream.zeros::<u32>(2)?;
    let config = |blocks: u32| LaunchConfig::new(blocks, 1).cooperative();
    // SAFETY: the kernel uses two words, and only through atomics.
    unsafe {
        let args = [Arg::pointer_mut(&mut words)];
        let (mut graph, node) = device.record(|g| g.launch_raw(&function, config(2), &args))?;
        graph.set_raw(node, &function, config(24), &args)?;
        let outcome = graph.set_raw(node, &function, config(1 << 20), &args);
        let error = fails!(outcome, Error::Limit { max: 24.., .. });
        assert_mentions(error, &["meet", "cooperative", "1048576"]);
        stream.replay(&mut graph)?;
    }
    assert_eq!(stream.download(&words)?, [24; 2]);
    Ok(())
}

/// Stores the number of blocks in its cluster.
const CLUSTER_SIZE: &str = ".version 7.8\n.target sm_90\n.address_size 64
    .visible .entry cluster_size(.param .u64 out) {
        .reg .b32 %size;
        .reg .b64 %out;
        ld.param.u64 %out, [out];
        mov.u32 %size, %cluster_nctarank;
        st.relaxed.gpu.global.u32 [%out], %size;
        ret;
    }";

fn a_kernel_sees_its_cluster_in_streams_and_through_updates(device: &Device) -> Result<()> {
    if (device.info().compute_capability).is_some_and(|capability| capability < (9, 0)) {
        return Err(Skipped("clusters need sm_90").into());
    }
    let (stream, function) = (
        device.stream()?,
        device.load(CLUSTER_SIZE)?.function("cluster_size")?,
    );
    let (mut out, plain) = (stream.zeros::<u32>(1)?, LaunchConfig::new((4, 2), 32));
    // SAFETY: in any launch, the kernel only stores one word atomically.
    unsafe {
        stream.launch_raw(
            &function,
            plain.cluster((2, 2)),
            &[Arg::pointer_mut(&mut out)],
        )?;
        assert_eq!(stream.download(&out)?, [4]);
        let (mut graph, node) = device
            .record(|g| g.launch_raw(&function, plain.cluster(2), &[Arg::pointer_mut(&mut out)]))?;
        let larger = LaunchConfig::new(16, 32).cluster(2);
        for (config, size) in [
            (plain.cluster(2), 2),
            (larger, 2),
            (plain.cluster((4, 2)), 8),
            (plain, 1),
        ] {
            graph.set_raw(node, &function, config, &[Arg::pointer_mut(&mut out)])?;
            stream.fill(&mut out, 0)?;
            stream.replay(&mut graph)?;
            assert_eq!(stream.download(&out)?, [size], "{config:?}");
        }
    }
    Ok(())
}

/// `2 * x + y` on 4 blocks in such clusters, in a stream and then in a graph.
fn saxpy(architecture: u32, cluster: (u32, u32)) -> Result<[warpsmith::Result<Vec<f32>>; 2]> {
    let device = Device::emulator_with(emulator::Config::default().architecture(architecture))?;
    let (stream, config) = (device.stream()?, LaunchConfig::new(4, 1).cluster(cluster));
    let (a, x, mut y) = (
        stream.upload(&[2.0])?,
        stream.upload(&[1.0; 4])?,
        stream.zeros(4)?,
    );
    // SAFETY: `y` is as long as `x`, and the launch is 1-D.
    let launched = stream.launch(unsafe { raw_saxpy(config, &a, &x, &mut y) });
    let launched = launched.and_then(|()| stream.download(&y));
    // SAFETY: as above.
    let recorded = device.record(|g| g.launch(unsafe { raw_saxpy(config, &a, &x, &mut y) }));
    let replayed = recorded.and_then(|(mut graph, _)| stream.replay(&mut graph));
    Ok([launched, replayed.and_then(|()| stream.download(&y))])
}

fn impossible_clusters_are_refused(_: &Device) -> Result<()> {
    for (architecture, cluster, reason) in [
        (80, (1, 1), "sm_90"),
        (90, (0, 1), "from 1 to 8"),
        (90, (4, 4), "from 1 to 8"),
        (90, (3, 1), "divide"),
        (90, (2, 2), "divide"),
    ] {
        for outcome in saxpy(architecture, cluster)? {
            assert_mentions(
                fails!(outcome, Error::WrongCluster { .. }),
                &["raw_saxpy", reason],
            );
        }
    }
    Ok(())
}

fn clusters_do_not_change_a_kernels_results(_: &Device) -> Result<()> {
    for blocks in [1, 2, 4] {
        let [launched, replayed] = saxpy(90, (blocks, 1))?;
        assert_eq!([launched?, replayed?], [[2.0; 4], [4.0; 4]]);
    }
    Ok(())
}
