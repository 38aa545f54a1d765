//! Algorithms of several kernels that are written once, for streams and recordings.

use anyhow::Result;
use warpsmith::{Buffer, Device, Error, LaunchConfig, Queue};
use warpsmith_kernels as kernels;

use crate::cases;
use crate::support::{fails, on_each_schedule, scale, scaling};

cases! {
    one_algorithm_runs_in_a_stream_and_in_a_graph,
    scratch_is_zeros_in_every_replay,
    algorithms_call_each_other,
    too_much_scratch_is_an_error,
}

/// The sum of the squares of `a + b`.
fn energy(
    mut queue: impl Queue,
    a: &Buffer<f32>,
    b: &Buffer<f32>,
    out: &mut Buffer<f32>,
) -> warpsmith::Result<()> {
    let mut sums = queue.scratch(a.len())?;
    queue.launch(kernels::vector_add(a, b, &mut sums))?;
    queue.launch(kernels::dot(&sums, &sums, out))
}

fn one_algorithm_runs_in_a_stream_and_in_a_graph(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [first, second, _]| {
        let (a, mut b) = (first.upload(&[1.0; 100])?, first.upload(&[2.0; 100])?);
        let mut out = first.zeros(1)?;
        energy(&first, &a, &b, &mut out)?;
        assert_eq!(second.download(&out)?, [900.0]);

        let (mut graph, ()) = device.record(|g| energy(g, &a, &b, &mut out))?;
        for (stream, value, expected) in [(&first, 3.0, 1600.0), (&second, 4.0, 2500.0)] {
            stream.fill(&mut b, value)?;
            stream.replay(&mut graph)?;
            assert_eq!(stream.download(&out)?, [expected]);
        }

        let mut recording = device.recording();
        energy(&mut recording, &a, &a, &mut out)?;
        graph.update(&recording)?;
        drop(recording);
        first.replay(&mut graph)?;
        drop(graph);
        assert_eq!(second.download(&out)?, [400.0]);
        Ok(())
    })
}

fn scratch_is_zeros_in_every_replay(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut graph, scratch) = device.record(|g| {
        g.scratch::<u8>(0)?;
        let mut scratch = g.scratch(5)?;
        g.launch(kernels::increment(&mut scratch, 1.0))?;
        Ok(scratch)
    })?;
    assert_eq!(stream.download(&scratch)?, [0.0; 5]);
    (0..3).try_for_each(|_| stream.replay(&mut graph))?;
    assert_eq!(stream.download(&scratch)?, [1.0; 5]);
    Ok(())
}

fn algorithms_call_each_other(device: &Device) -> Result<()> {
    fn outer(mut queue: impl Queue, out: &mut Buffer<f32>) -> warpsmith::Result<()> {
        let [mut twos, mut copied, mut tens] =
            [queue.scratch(3)?, queue.scratch(3)?, queue.scratch(3)?];
        queue.fill(&mut twos, 2.0)?;
        queue.copy(&mut copied, &twos)?;
        let (function, config) = (
            scale(queue.device())?,
            LaunchConfig::new(1, 32).shared_bytes(128),
        );
        // SAFETY: both buffers have three elements, and there is shared memory for them.
        unsafe { queue.launch_raw(&function, config, &scaling(5.0, &copied, &mut tens))? };
        energy(&mut queue, &twos, &tens, out)
    }
    let stream = device.stream()?;
    let (mut direct, mut replayed) = (stream.zeros(1)?, stream.zeros(1)?);
    outer(&stream, &mut direct)?;
    stream.replay(&mut device.record(|g| outer(g, &mut replayed))?.0)?;
    assert_eq!(
        [stream.download(&direct)?, stream.download(&replayed)?],
        [[432.0]; 2]
    );
    Ok(())
}

fn too_much_scratch_is_an_error(device: &Device) -> Result<()> {
    let (stream, mut recording) = (device.stream()?, device.recording());
    fails!(
        (&stream).scratch::<u64>(usize::MAX / 4),
        Error::OutOfMemory { .. }
    );
    fails!(
        recording.scratch::<u64>(usize::MAX / 4),
        Error::OutOfMemory { .. }
    );
    assert_eq!(recording.to_dot(), device.recording().to_dot());
    Ok(())
}
