//! Dependent launch: which edges are programmatic, and that no change makes one unsafe.

use anyhow::Result;
use warpsmith::{
    Arg, Buffer, Device, Error, Function, Graph, LaunchConfig, Node, Recording, emulator, node,
};
use warpsmith_fixtures::mixing::risk;
use warpsmith_fixtures::steps::{accumulate, add, append};
use warpsmith_kernels as kernels;

use super::edges::programmatic_edges;
use super::recorded;
use crate::support::{LEN, fails, holding, on_each_schedule, slow_copy, value_of};
use crate::{Needs, Skipped, cases};

cases! {
    only_edges_between_our_own_kernels_are_programmatic,
    a_recording_can_turn_them_off_for_all_that_it_holds,
    an_older_gpu_gets_plain_edges: Needs::Emulator,
    fills_and_reductions_wait_in_a_chain,
    a_join_waits_for_every_branch,
    children_and_bodies_have_chains_of_their_own,
    any_nodes_of_a_chain_can_be_disabled_and_set,
    a_node_that_becomes_foreign_gets_plain_edges,
    an_update_can_turn_them_off,
    a_kernel_that_panics_does_not_break_its_chain: Needs::Quiet,
}

/// Appends a 7 to each element, and waits for nothing.
const FOREIGN: &str = ".version 7.8\n.target sm_75\n.address_size 64
.visible .entry append_seven(.param .u64 data) {
    .reg .b32 %x;
    .reg .b64 %at;
    ld.param.u64 %at, [data];
    mov.u32 %x, %tid.x;
    mad.wide.u32 %at, %x, 4, %at;
    ld.global.u32 %x, [%at];
    mad.lo.u32 %x, %x, 10, 7;
    st.global.u32 [%at], %x;
    ret;
}";

fn foreign(device: &Device) -> Result<(Function, LaunchConfig)> {
    Ok((
        device.load(FOREIGN)?.function("append_seven")?,
        LaunchConfig::new(1, LEN as u32),
    ))
}

fn needs_sm_90(device: &Device) -> Result<()> {
    match device.info().compute_capability {
        Some((..9, _)) => Err(Skipped("it needs sm_90").into()),
        _ => Ok(()),
    }
}

/// Slowly sets `data` to what `one` holds, and then appends 2, 3 and 4.
fn chain(
    device: &Device,
    one: &Buffer<u32>,
    data: &mut Buffer<u32>,
) -> Result<(Recording, [Node<node::Kernel>; 4])> {
    recorded(device, |g| {
        let first = g.launch(slow_copy(device, one, data))?;
        let [a, b, c] = [2, 3, 4].map(|digit| g.launch(append(data, digit)));
        Ok([first, a?, b?, c?])
    })
}

fn only_edges_between_our_own_kernels_are_programmatic(device: &Device) -> Result<()> {
    needs_sm_90(device)?;
    let (stream, (function, config)) = (device.stream()?, foreign(device)?);
    let (mut x, mut y, mut z) = (
        holding(&stream, 0)?,
        holding(&stream, 0)?,
        holding(&stream, 0)?,
    );
    let (g, _) = recorded(device, |g| {
        g.fill(&mut y, 1)?;
        g.launch(append(&mut y, 2))?;
        g.copy(&mut x, &y)?;
        g.launch(append(&mut x, 3))?;
        // SAFETY: there is an element for each thread.
        unsafe { g.launch_raw(&function, config, &[Arg::pointer_mut(&mut x)])? };
        g.launch(append(&mut x, 5))?;
        // The next two are a fork, and the last joins them.
        g.launch(accumulate(&x.view(..32)?, &mut z.view_mut(..32)?))?;
        g.launch(accumulate(&x.view(..32)?, &mut z.view_mut(32..)?))?;
        g.launch(append(&mut z, 8))
    })?;
    let dot = g.to_dot();
    assert_eq!(programmatic_edges(&dot), [(0, 1), (6, 8), (7, 8)]);
    let mut graph = g.instantiate()?;
    assert_eq!(graph.to_dot(), dot);
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &z)?, 123_758);
    Ok(())
}

fn a_recording_can_turn_them_off_for_all_that_it_holds(device: &Device) -> Result<()> {
    needs_sm_90(device)?;
    let stream = device.stream()?;
    let (one, mut data) = (holding(&stream, 1)?, holding(&stream, 0)?);
    let mut edges = |is_off: [bool; 3]| {
        let (mut g, mut child) = (
            chain(device, &one, &mut data)?.0,
            chain(device, &one, &mut data)?.0,
        );
        let [before, after, inside] = is_off;
        inside.then(|| child.disable_dependent_launch());
        before.then(|| g.disable_dependent_launch());
        g.child(child)?;
        g.launch(append(&mut data, 5))?;
        g.launch(append(&mut data, 6))?;
        after.then(|| g.disable_dependent_launch());
        let mut graph = g.instantiate()?;
        stream.replay(&mut graph)?;
        assert_eq!(value_of(&stream, &data)?, 123_456);
        anyhow::Ok(programmatic_edges(&graph.to_dot()))
    };
    let (outer, inner) = ([(0, 1), (1, 2), (2, 3), (9, 10)], [(5, 6), (6, 7), (7, 8)]);
    assert_eq!(
        edges([false; 3])?,
        [&outer[..3], &inner, &outer[3..]].concat()
    );
    assert_eq!(edges([false, false, true])?, outer);
    assert_eq!(edges([true, false, false])?, []);
    assert_eq!(edges([false, true, false])?, []);
    Ok(())
}

fn an_older_gpu_gets_plain_edges(_: &Device) -> Result<()> {
    let device = Device::emulator_with(emulator::Config::default().architecture(89))?;
    let stream = device.stream()?;
    let (one, mut data) = (holding(&stream, 1)?, holding(&stream, 0)?);
    let mut graph = chain(&device, &one, &mut data)?.0.instantiate()?;
    assert_eq!(programmatic_edges(&graph.to_dot()), []);
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &data)?, 1234);
    Ok(())
}

fn fills_and_reductions_wait_in_a_chain(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [stream, ..]| {
        let (mut from, mut to) = (holding(&stream, 1)?, holding(&stream, 0)?);
        let (mut x, mut sum) = (stream.zeros::<f32>(5000)?, stream.zeros::<f32>(1)?);
        let (mut graph, _) = device.record(|g| {
            // The fill must wait for a slow reader, and the reduction for its own fill.
            g.launch(slow_copy(device, &from, &mut to))?;
            g.fill(&mut from, 5)?;
            g.launch(accumulate(&from, &mut to))?;
            g.launch(kernels::increment(&mut x, 1.0))?;
            g.launch(kernels::sum(&x, &mut sum))?;
            g.launch(kernels::increment(&mut sum, 0.5))
        })?;
        stream.replay(&mut graph)?;
        assert_eq!(value_of(&stream, &to)?, 6);
        (0..3).try_for_each(|_| stream.replay(&mut graph))?;
        assert_eq!(stream.download(&sum)?, [20_000.5]);
        Ok(())
    })
}

fn a_join_waits_for_every_branch(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [stream, ..]| {
        let (one, mut parts) = (holding(&stream, 1)?, stream.zeros::<u32>(3 * LEN)?);
        let (mut graph, _) = device.record(|g| {
            g.launch(slow_copy(device, &one, &mut parts.view_mut(..LEN)?))?;
            g.fill(&mut parts.view_mut(LEN..2 * LEN)?, 1)?;
            g.copy(&mut parts.view_mut(2 * LEN..)?, &one)?;
            g.launch(append(&mut parts, 2))
        })?;
        stream.replay(&mut graph)?;
        assert_eq!(value_of(&stream, &parts)?, 12);
        Ok(())
    })
}

fn children_and_bodies_have_chains_of_their_own(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [stream, ..]| {
        let (one, mut data) = (holding(&stream, 1)?, holding(&stream, 0)?);
        let (three, mut left, mut next) =
            (stream.upload(&[3])?, stream.zeros(1)?, stream.zeros(1)?);
        let mut turns = stream.zeros(1)?;
        let (child, _) = chain(device, &one, &mut data)?;
        let (body, _) = recorded(device, |g| {
            g.launch(add(&mut next, u32::MAX))?;
            g.launch(accumulate(&left, &mut turns))?;
            // The kernel that decides the loop must wait for this one.
            g.launch(slow_copy(device, &next, &mut left))
        })?;
        let (mut graph, _) = device.record(|g| {
            g.child(child)?;
            g.launch(append(&mut data, 5))?;
            g.copy(&mut next, &three)?;
            g.launch(slow_copy(device, &three, &mut left))?;
            g.while_loop(&left, 10, body)?;
            g.launch(append(&mut turns, 0))
        })?;
        stream.replay(&mut graph)?;
        stream.replay(&mut graph)?;
        assert_eq!(value_of(&stream, &data)?, 12345);
        assert_eq!(
            stream.download(&turns)?,
            [((3 + 2 + 1) * 10 + 3 + 2 + 1) * 10]
        );
        Ok(())
    })
}

fn any_nodes_of_a_chain_can_be_disabled_and_set(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [stream, ..]| {
        let (one, mut data) = (holding(&stream, 1)?, holding(&stream, 0)?);
        let (g, nodes) = chain(device, &one, &mut data)?;
        let (dot, mut graph) = (g.to_dot(), g.instantiate()?);
        for mask in 0..16_u32 {
            let runs = |place: usize| mask >> place & 1 == 1;
            (0..4).try_for_each(|place| graph.enable(nodes[place], runs(place)))?;
            // A value that is set while its node is disabled must not enable it, nor be lost.
            if !runs(1) {
                graph.set(nodes[1], append(&mut data, 6 + mask / 4))?;
            }
            stream.fill(&mut data, 0)?;
            stream.replay(&mut graph)?;
            let digits = (0..)
                .zip([1, 6 + mask / 4, 3, 4])
                .filter(|(place, _)| runs(*place));
            let expected = digits.fold(0, |number, (_, digit)| 10 * number + digit);
            assert_eq!(value_of(&stream, &data)?, expected, "{mask:04b}");
        }
        assert_eq!(graph.to_dot(), dot);
        Ok(())
    })
}

fn a_node_that_becomes_foreign_gets_plain_edges(device: &Device) -> Result<()> {
    needs_sm_90(device)?;
    on_each_schedule(device, |device, [stream, ..]| {
        let (one, mut data) = (holding(&stream, 1)?, holding(&stream, 0)?);
        let ((function, config), (g, nodes)) = (foreign(device)?, chain(device, &one, &mut data)?);
        let mut graph = g.instantiate()?;
        let result = |graph: &mut Graph, data: &Buffer<u32>| {
            stream.replay(graph)?;
            anyhow::Ok((
                value_of(&stream, data)?,
                programmatic_edges(&graph.to_dot()),
            ))
        };
        // SAFETY: there is an element for each thread.
        unsafe { graph.set_raw(nodes[1], &function, config, &[Arg::pointer_mut(&mut data)])? };
        assert_eq!(result(&mut graph, &data)?, (1734, vec![(2, 3)]));
        graph.set(nodes[1], append(&mut data, 2))?;
        assert_eq!(result(&mut graph, &data)?, (1234, vec![(2, 3)]));

        let (other, _) = recorded(device, |g| {
            g.launch(append(&mut data, 0))?;
            g.launch(append(&mut data, 0))?;
            g.launch(slow_copy(device, &one, &mut data))?;
            // SAFETY: as above.
            unsafe { g.launch_raw(&function, config, &[Arg::pointer_mut(&mut data)]) }
        })?;
        graph.update(&other)?;
        assert_eq!(result(&mut graph, &data)?, (17, vec![(0, 1), (1, 2)]));
        Ok(())
    })
}

fn an_update_can_turn_them_off(device: &Device) -> Result<()> {
    needs_sm_90(device)?;
    let stream = device.stream()?;
    let (one, mut data) = (holding(&stream, 1)?, holding(&stream, 0)?);
    let (g, nodes) = chain(device, &one, &mut data)?;
    let (mut graph, (mut plain, _)) = (g.instantiate()?, chain(device, &one, &mut data)?);
    graph.enable(nodes[2], false)?;
    graph.update(&plain)?;
    assert_eq!(programmatic_edges(&graph.to_dot()).len(), 3);
    plain.disable_dependent_launch();
    graph.update(&plain)?;
    assert_eq!(programmatic_edges(&graph.to_dot()), []);
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &data)?, 124);
    Ok(())
}

fn a_kernel_that_panics_does_not_break_its_chain(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [stream, ..]| {
        let (one, mut data, mut lost) =
            (holding(&stream, 1)?, holding(&stream, 0)?, stream.zeros(1)?);
        let (mut graph, _) = device.record(|g| {
            g.launch(slow_copy(device, &one, &mut data))?;
            // With no bit in its mask it always panics. Only it orders the other two.
            g.launch(risk(&mut lost, &data, 0, 0, 0))?;
            g.launch(append(&mut data, 2))
        })?;
        stream.replay(&mut graph)?;
        fails!(stream.synchronize(), Error::Panic(_));
        assert_eq!(value_of(&stream, &data)?, 12);
        Ok(())
    })
}
