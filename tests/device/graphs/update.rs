//! Changes to one node, and to a whole graph.

use anyhow::Result;
use warpsmith::{Buffer, Device, Error, GraphError, LaunchConfig, Refusal, Update};
use warpsmith_fixtures::steps::{accumulate, add, append, shape};
use warpsmith_fixtures_panics::panics::{flip, look_up};
use warpsmith_kernels as kernels;
use warpsmith_tests::assert_mentions;

use super::recorded;
use crate::panics::panic_of;
use crate::support::{LEN, fails, holding, on_each_schedule, scale, scaling, slow_copy, value_of};
use crate::{Needs, cases};

cases! {
    a_launch_takes_new_values_memory_shape_and_kernel,
    a_changed_launch_is_checked_again,
    a_reduction_takes_a_longer_input,
    a_foreign_kernel_can_be_changed,
    queued_replays_keep_their_values_and_memory,
    copies_and_fills_change_length_even_to_nothing,
    a_copy_may_outlive_its_first_memory: Needs::Quiet,
    a_disabled_node_is_passed_over,
    a_changed_node_reports_its_own_panics: Needs::Quiet,
    a_stale_or_foreign_handle_is_refused,
    memory_that_would_race_is_refused,
    a_whole_graph_takes_new_values_and_memory,
    a_refused_update_leaves_the_graph_or_rebuilds_it,
}

fn a_launch_takes_new_values_memory_shape_and_kernel(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut data, mut shapes) = (holding(&stream, 0)?, stream.zeros(100)?);
    let (mut graph, step) = device.record(|g| g.launch(append(&mut data, 1)))?;
    stream.replay(&mut graph)?;
    graph.set(step, append(&mut data, 2))?;
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &data)?, 12);

    data = stream.upload(&[4; 5000])?;
    graph.set(step, append(&mut data, 3))?;
    stream.replay(&mut graph)?;
    graph.set(step, append(&mut data.view_mut(1..)?, 5))?;
    stream.replay(&mut graph)?;
    assert_eq!(
        [
            value_of(&stream, &data.view(..1)?)?,
            value_of(&stream, &data.view(1..)?)?
        ],
        [43, 435]
    );

    for [grid, block] in [[3, 64], [1, 7], [2, 128]] {
        graph.set(step, shape(&mut shapes).grid(grid).block(block))?;
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&shapes)?, [[grid, block]; 100]);
    }
    // A call that sets no shape gets the runtime's, and not the last one.
    graph.set(step, shape(&mut shapes))?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&shapes)?, [[1, 256]; 100]);
    Ok(())
}

fn a_changed_launch_is_checked_again(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (ones, mut total) = (holding(&stream, 1)?, holding(&stream, 0)?);
    let (mut graph, step) = device.record(|g| g.launch(accumulate(&ones, &mut total)))?;
    fails!(
        graph.set(step, accumulate(&ones.view(1..)?, &mut total)),
        Error::LengthMismatch { .. }
    );
    fails!(
        graph.set(step, accumulate(&ones, &mut total).block(2048)),
        Error::Limit { .. }
    );
    fails!(
        graph.set(step, accumulate(&ones, &mut total).grid(0)),
        Error::Limit { .. }
    );
    let (x, mut sum) = (stream.zeros(4)?, stream.zeros(1)?);
    let refused = graph.set(step, kernels::sum(&x, &mut sum));
    fails!(refused, Error::UpdateRefused(Refusal::NodeKind { .. }));
    // More threads than elements still visit each once.
    graph.set(step, accumulate(&ones, &mut total).grid(9))?;
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &total)?, 1);
    Ok(())
}

fn a_reduction_takes_a_longer_input(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (ones, mut totals) = (stream.upload(&vec![1.0; 200_000])?, stream.zeros(4)?);
    let (mut graph, node) =
        device.record(|g| g.launch(kernels::sum(&ones.view(..1)?, &mut totals.view_mut(..1)?)))?;
    for (at, len) in [10, 200_000, 0, 30_000].into_iter().enumerate() {
        graph.set(
            node,
            kernels::sum(&ones.view(..len)?, &mut totals.view_mut(at..=at)?),
        )?;
        stream.replay(&mut graph)?;
    }
    assert_eq!(stream.download(&totals)?, [10.0, 200_000.0, 0.0, 30_000.0]);
    Ok(())
}

fn a_foreign_kernel_can_be_changed(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (input, mut out) = (stream.upload(&[1.0_f32; 3])?, stream.zeros::<f32>(3)?);
    let (mut graph, node) = device.record(|g| g.launch(kernels::increment(&mut out, 1.0)))?;
    let scale = scale(device)?;
    let config = LaunchConfig::new(1, 32).shared_bytes(1024);
    let args = scaling(2.5, &input, &mut out);
    // SAFETY: both buffers have three elements, and there is shared memory for them.
    unsafe {
        fails!(
            graph.set_raw(node, &scale, config, &args[1..]),
            Error::ArgumentCount { .. }
        );
        graph.set_raw(node, &scale, config, &args)?;
    }
    drop(scale);
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&out)?, [2.5; 3]);
    Ok(())
}

fn queued_replays_keep_their_values_and_memory(device: &Device) -> Result<()> {
    const REPLAYS: u32 = 1000;
    let stream = device.stream()?;
    let (mut total, mut results) = (holding(&stream, 0)?, stream.zeros(REPLAYS as usize)?);
    let (mut graph, (sum, mark)) = device.record(|g| {
        let (none, mut scratch) = (stream.zeros(LEN)?, stream.zeros(LEN)?);
        g.launch(warpsmith_fixtures::owned::slow_copy(
            if crate::is_quick(device) { 20_000 } else { 2 },
            &none,
            &mut scratch,
        ))?;
        g.join();
        Ok((
            g.launch(accumulate(&none, &mut total))?,
            g.launch(add(&mut scratch, 0))?,
        ))
    })?;
    for replay in 0..REPLAYS {
        let (mut input, at) = (stream.zeros(LEN)?, replay as usize);
        stream.fill(&mut input, replay)?;
        graph.set(sum, accumulate(&input, &mut total))?;
        graph.set(mark, add(&mut results.view_mut(at..=at)?, replay))?;
        stream.replay(&mut graph)?;
    }
    assert_eq!(value_of(&stream, &total)?, (0..REPLAYS).sum());
    assert_eq!(stream.download(&results)?, Vec::from_iter(0..REPLAYS));
    Ok(())
}

fn copies_and_fills_change_length_even_to_nothing(device: &Device) -> Result<()> {
    const MOST: usize = 100_000;
    let stream = device.stream()?;
    let (mut data, mut host) = (stream.zeros::<u32>(MOST)?, device.pinned(MOST)?);
    for first in [0, 5] {
        let (mut graph, (fill, copy)) = device.record(|g| {
            let fill = g.fill(&mut data.view_mut(..first)?, 0)?;
            g.join();
            Ok((
                fill,
                g.copy(&mut host.view_mut(..first)?, &data.view(..first)?)?,
            ))
        })?;
        for len in [0, 3, MOST, 0, 0, 7] {
            host.write()?.fill(0);
            graph.set_fill(fill, &mut data.view_mut(..len)?, len as u32)?;
            graph.set_copy(copy, &mut host.view_mut(..len)?, &data.view(..len)?)?;
            graph.enable(copy, false)?;
            graph.enable(copy, true)?;
            stream.replay(&mut graph)?;
            let host = host.read()?;
            assert!(
                host[..len].iter().all(|x| *x == len as u32) && host[len..].iter().all(|x| *x == 0)
            );
        }
        fails!(
            graph.set_copy(copy, &mut host, &data.view(1..)?),
            Error::CopyLength { .. }
        );
        let reversed = graph.set_copy(copy, &mut data, &host);
        fails!(reversed, Error::UpdateRefused(Refusal::MemoryKind { .. }));
    }
    Ok(())
}

fn a_copy_may_outlive_its_first_memory(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut graph, copy) =
        device.record(|g| g.copy(&mut device.pinned::<u32>(1 << 22)?, &stream.zeros(1 << 22)?))?;
    for (value, len) in [(1, 1 << 20), (2, 0), (3, 10)] {
        let mut host = device.pinned(len)?;
        graph.set_copy(copy, &mut host, &stream.upload(&vec![value; len])?)?;
        device.trim()?;
        stream.replay(&mut graph)?;
        assert_eq!(*host.read()?, *vec![value; len]);
    }
    Ok(())
}

fn a_disabled_node_is_passed_over(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, ..]| {
        let (source, mut data, mut counts) =
            (holding(&a, 1)?, holding(&a, 0)?, a.upload(&[9; 256])?);
        let mut record = |digit| {
            recorded(device, |g| {
                g.launch(slow_copy(device, &source, &mut data))?;
                let middle = g.launch(append(&mut data, digit))?;
                g.launch(append(&mut data, 3))?;
                Ok((
                    middle,
                    g.launch(kernels::histogram(&a.zeros(1)?, &mut counts))?,
                ))
            })
        };
        let ((first, (middle, tally)), (second, _)) = (record(2)?, record(5)?);
        let mut graph = first.instantiate()?;
        graph.enable(middle, false)?;
        graph.enable(tally, false)?;
        graph.update(&second)?;
        a.replay(&mut graph)?;
        assert_eq!(
            (value_of(&a, &data)?, a.download(&counts)?),
            (13, vec![9; 256])
        );

        graph.set(middle, append(&mut data, 7))?;
        graph.enable(middle, true)?;
        a.replay(&mut graph)?;
        assert_eq!(value_of(&a, &data)?, 173);
        Ok(())
    })
}

fn a_changed_node_reports_its_own_panics(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut out) = (holding(&stream, 99)?, holding(&stream, 0)?);
    let (mut graph, node) = device.record(|g| g.launch(flip(&table, &mut out)))?;
    graph.set(node, look_up(&table, &table, &mut out))?;
    stream.replay(&mut graph)?;
    assert_eq!(panic_of(stream.synchronize()).kernel, "look_up");

    // A node that does not run overwrites nothing.
    graph.set(node, flip(&table, &mut out))?;
    graph.enable(node, false)?;
    stream.replay(&mut graph)?;
    panic_of(stream.download(&out));
    graph.enable(node, true)?;
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &out)?, !99);
    Ok(())
}

fn a_stale_or_foreign_handle_is_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut data = holding(&stream, 0)?;
    let record = |data: &mut Buffer<u32>| recorded(device, |g| g.launch(append(data, 1)));
    let ((first, own), (mut second, later), (_, dropped)) =
        (record(&mut data)?, record(&mut data)?, record(&mut data)?);
    let mut graph = first.instantiate()?;
    for node in [later, dropped] {
        fails!(
            graph.set(node, append(&mut data, 9)),
            Error::Graph(GraphError::ForeignNode)
        );
        fails!(
            graph.enable(node, false),
            Error::Graph(GraphError::ForeignNode)
        );
    }

    graph.update(&second)?;
    graph.set(own, append(&mut data, 2))?;
    graph.set(later, append(&mut data, 3))?;
    let added = second.launch(append(&mut data, 4))?;
    fails!(
        graph.enable(added, false),
        Error::Graph(GraphError::ForeignNode)
    );
    stream.replay(&mut graph)?;

    assert!(matches!(
        graph.update_or_rebuild(&second)?,
        Update::Rebuilt(_)
    ));
    fails!(
        graph.enable(own, false),
        Error::Graph(GraphError::ForeignNode)
    );
    graph.set(added, append(&mut data, 5))?;
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &data)?, 315);
    Ok(())
}

fn memory_that_would_race_is_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let [mut x, mut y, mut z] = [1, 10, 100].map(|value| holding(&stream, value).unwrap());
    let (child, inner) = recorded(device, |g| g.launch(accumulate(&x, &mut y)))?;
    let (mut graph, (outer, last)) = device.record(|g| {
        g.child(child)?;
        let outer = g.launch(accumulate(&x, &mut z))?;
        g.label(outer, "sum")?;
        Ok((outer, g.launch(accumulate(&y, &mut z))?))
    })?;
    let races = [
        graph.set(outer, accumulate(&x, &mut y)),
        graph.set(outer, accumulate(&y, &mut z)),
        graph.set(outer, add(&mut x.view_mut(63..)?, 1)),
        graph.set(inner, accumulate(&x, &mut z)),
    ];
    for race in races {
        let error = fails!(race, Error::UpdateRefused(Refusal::Race { .. }));
        assert_mentions(error, &["node 1 (accumulate)", "node 2 (sum)"]);
    }
    // It follows both branches, so it may use anything.
    graph.set(last, accumulate(&z, &mut x))?;
    stream.replay(&mut graph)?;
    assert_eq!([value_of(&stream, &x)?, value_of(&stream, &y)?], [102, 11]);
    Ok(())
}

fn a_whole_graph_takes_new_values_and_memory(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut short, mut long) = (holding(&stream, 0)?, stream.zeros(3000)?);
    let (mut graph, _) = device.record(|g| {
        g.launch(append(&mut short, 1))?;
        g.launch(append(&mut short, 2))
    })?;
    stream.replay(&mut graph)?;
    // These need no edge, and keep the one that there is.
    let (apart, _) = recorded(device, |g| {
        g.launch(append(&mut short, 3))?;
        g.launch(append(&mut long, 4))
    })?;
    graph.update(&apart)?;
    stream.replay(&mut graph)?;
    let (together, _) = recorded(device, |g| {
        g.launch(append(&mut long, 5))?;
        g.launch(append(&mut long, 6))
    })?;
    assert!(matches!(
        graph.update_or_rebuild(&together)?,
        Update::InPlace
    ));
    stream.replay(&mut graph)?;
    assert_eq!(
        [value_of(&stream, &short)?, value_of(&stream, &long)?],
        [123, 456]
    );
    Ok(())
}

fn a_refused_update_leaves_the_graph_or_rebuilds_it(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (ones, mut host) = (holding(&stream, 1)?, device.pinned(LEN)?);
    for case in 0..4 {
        let (mut data, mut copy) = (holding(&stream, 0)?, holding(&stream, 0)?);
        let (mut graph, _) = device.record(|g| {
            g.launch(append(&mut data, 1))?;
            g.copy(&mut copy, &ones)
        })?;
        let (new, ()) = recorded(device, |g| {
            g.launch(append(&mut data, 2))?;
            match case {
                0 => Ok(()),
                1 => g.fill(&mut copy, 0).map(drop),
                2 => g.copy(&mut host, &ones).map(drop),
                _ => g.copy(&mut copy, &data).map(drop),
            }
        })?;
        let is_expected = |refusal: &Refusal| {
            matches!(
                (case, refusal),
                (0, Refusal::NodeCount { old: 2, new: 1 })
                    | (1, Refusal::NodeKind { .. })
                    | (2, Refusal::MemoryKind { .. })
                    | (3, Refusal::NewEdge { .. })
            )
        };
        let refused = graph.update(&new);
        assert!(
            matches!(&refused, Err(Error::UpdateRefused(why)) if is_expected(why)),
            "{refused:?}"
        );
        stream.replay(&mut graph)?;
        assert!(
            matches!(graph.update_or_rebuild(&new)?, Update::Rebuilt(why) if is_expected(&why))
        );
        stream.replay(&mut graph)?;
        assert_eq!(value_of(&stream, &data)?, 12);
    }
    Ok(())
}
