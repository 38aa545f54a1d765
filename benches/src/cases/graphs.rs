//! The costs of graphs.

use anyhow::Result;
use warpsmith::{Buffer, Graph, Node, Recording, Stream, node};
use warpsmith_fixtures::small::count_turn;
use warpsmith_fixtures_panics::panics::look_up;
use warpsmith_kernels as kernels;

use super::Case;
use crate::expected::Expected;
use crate::peers::{Peer, cuda};
use crate::report::Outcome;
use crate::rig::{Prepared, Rig};

const SET: Peer = cuda!("graphs", "bare cuGraphExecKernelNodeSetParams");
const LAUNCH: Peer = cuda!("graphs", "bare cuGraphLaunch");
const UPDATE: Peer = cuda!("graphs", "C++ capture and cuGraphExecUpdate");
const WHILE: Peer = cuda!("graphs", "a C++ WHILE node");

const PLAIN: Peer = cuda!("graphs", "a plain C++ graph");
const DEPENDENT: Peer = cuda!("graphs", "a C++ graph with dependent launch");

const LEN: usize = 1024;
const NODES: usize = 100;
/// Few enough replays that the driver's queue never fills, which would time the device instead.
const QUEUED: usize = 8;
/// The node that `graph_set` changes.
const CHOSEN: usize = NODES / 2;

pub fn cases() -> Vec<Case> {
    let cases = [
        Case::new("graph_set", SET, set).at_most(1.50),
        Case::new("graph_replay", LAUNCH, replay),
        Case::new("graph_replay_checked", LAUNCH, replay_checked).at_most(2.0),
        Case::new("graph_update", UPDATE, update),
        Case::new("graph_while", WHILE, turn),
        Case::new("graph_chain", PLAIN, |rig| chain(rig, false)).at_most(0.72),
        Case::new("graph_chain_tuned", DEPENDENT, |rig| chain(rig, true)).at_most(1.05),
    ];
    cases.map(Case::on_a_quiet_host).into()
}

/// A scalar, in one node.
fn set(rig: &Rig<'_>) -> Result<Outcome> {
    const TIMES: usize = 1000;
    let offsets: Vec<_> = (0..NODES)
        .map(|node| if node == CHOSEN { TIMES as f32 } else { 1.0 })
        .collect();
    race_on_a_chain(
        rig,
        TIMES,
        &offsets,
        |graph, node, data| {
            for offset in 1..=TIMES {
                graph.set(node, kernels::increment(data, offset as f32))?;
            }
            Ok(())
        },
        |data| rig.cuda("set", (data, LEN, TIMES)),
    )
}

/// The host's part of a replay.
fn replay(rig: &Rig<'_>) -> Result<Outcome> {
    race_on_a_chain(
        rig,
        QUEUED,
        &[1.0; (QUEUED + 1) * NODES],
        |graph, _, _| Ok((0..QUEUED).try_for_each(|_| rig.stream.replay(graph))?),
        |_| rig.cuda("replay", (QUEUED,)),
    )
}

/// The same for a chain of kernels that can panic. Each looks up the last one's results in a table.
fn replay_checked(rig: &Rig<'_>) -> Result<Outcome> {
    let (stream, start) = (rig.stream, rig.random(LEN, 3, |r| r.u32(..LEN as u32))?);
    let table = &stream.upload(&Vec::from_iter(
        (1..=LEN as u32).map(|next| next % LEN as u32),
    ))?;
    let expected = Expected::exact(LEN, |i| {
        (start.host[i] + (QUEUED * NODES) as u32) % LEN as u32
    });
    let check = |data: &Buffer<u32>| expected.check(stream, |out| Ok(stream.copy(out, data)?));
    rig.race_on_host(
        QUEUED,
        || {
            let (mut even, mut odd) = (stream.upload(&start.host)?, stream.zeros(LEN)?);
            let (mut graph, ()) = stream.device().record(|g| {
                (0..NODES / 2).try_for_each(|_| {
                    g.launch(look_up(table, &even, &mut odd))?;
                    g.launch(look_up(table, &odd, &mut even)).map(drop)
                })
            })?;
            let mut ours = move || Ok((0..QUEUED).try_for_each(|_| stream.replay(&mut graph))?);
            ours()?;
            check(&even)?;
            Ok(ours)
        },
        || {
            let (mut even, mut odd) = (stream.upload(&start.host)?, stream.zeros(LEN)?);
            let ptx = rig.ptx_of(look_up(table, &even, &mut odd).kernel())?;
            rig.cuda("load", (ptx.as_c_str(), c"look_up$aligned"))?;
            rig.cuda("make_look_ups", (table, &mut even, &mut odd, LEN, NODES))?;
            rig.cuda("replay", (QUEUED,))?;
            check(&even)?;
            Ok(move || {
                let _memory = (&even, &odd);
                rig.cuda("replay", (QUEUED,))
            })
        },
    )
}

/// A new recording in which every node differs, and an update from it.
fn update(rig: &Rig<'_>) -> Result<Outcome> {
    const TIMES: usize = 10;
    race_on_a_chain(
        rig,
        TIMES,
        &[TIMES as f32; NODES],
        |graph, _, data| {
            for offset in 1..=TIMES {
                let mut recording = rig.stream.device().recording();
                record_chain(&mut recording, data, offset as f32)?;
                graph.update(&recording)?;
            }
            Ok(())
        },
        |data| rig.cuda("update", (data, LEN, NODES, TIMES)),
    )
}

/// Returns the chosen node.
fn record_chain(
    recording: &mut Recording,
    data: &mut Buffer<f32>,
    offset: f32,
) -> warpsmith::Result<Node<node::Kernel>> {
    let mut step = || recording.launch(kernels::increment(data, offset));
    (0..CHOSEN).try_for_each(|_| step().map(drop))?;
    let chosen = step()?;
    (CHOSEN + 1..NODES).try_for_each(|_| step().map(drop))?;
    Ok(chosen)
}

/// Each side works on a chain whose nodes add 1. That work and one replay must add `offsets`.
fn race_on_a_chain(
    rig: &Rig<'_>,
    times: usize,
    offsets: &[f32],
    ours: impl Fn(&mut Graph, Node<node::Kernel>, &mut Buffer<f32>) -> Result<()>,
    peer: impl Fn(&mut Buffer<f32>) -> Result<()>,
) -> Result<Outcome> {
    let (stream, a) = (rig.stream, rig.a(LEN)?);
    let expected = Expected::exact(LEN, |i| offsets.iter().fold(a[i], |x, offset| x + offset));
    let check = |data: &Buffer<f32>| expected.check(stream, |out| Ok(stream.copy(out, data)?));
    rig.race_on_host(
        times,
        || {
            let mut data = stream.upload(&a)?;
            let (mut graph, node) = stream
                .device()
                .record(|g| record_chain(g, &mut data, 1.0))?;
            ours(&mut graph, node, &mut data)?;
            stream.replay(&mut graph)?;
            check(&data)?;
            Ok(move || ours(&mut graph, node, &mut data))
        },
        || {
            let mut data = stream.upload(&a)?;
            let kernel = kernels::increment(&mut data, 1.0).kernel();
            let ptx = rig.ptx_of(kernel)?;
            rig.cuda("load", (ptx.as_c_str(), c"increment$aligned"))?;
            rig.cuda("make_chain", (&mut data, LEN, NODES, CHOSEN))?;
            peer(&mut data)?;
            rig.cuda("replay", (1_usize,))?;
            check(&data)?;
            Ok(move || peer(&mut data))
        },
    )
}

/// A replay of the chain, until the host knows that it has ended. The peer's kernel is C++.
fn chain(rig: &Rig<'_>, is_dependent: bool) -> Result<Outcome> {
    let (stream, a) = (rig.stream, rig.a(LEN)?);
    let expected = Expected::exact(LEN, |i| (0..NODES).fold(a[i], |x, _| x + 1.0));
    let check = |data: &Buffer<f32>| expected.check(stream, |out| Ok(stream.copy(out, data)?));
    rig.race_on_host(
        1,
        || {
            let mut data = stream.upload(&a)?;
            let (mut graph, _) = stream
                .device()
                .record(|g| record_chain(g, &mut data, 1.0))?;
            stream.replay(&mut graph)?;
            check(&data)?;
            Ok(replays(stream, graph))
        },
        || {
            let mut data = stream.upload(&a)?;
            rig.cuda(
                "capture_chain",
                (&mut data, LEN, NODES, usize::from(is_dependent)),
            )?;
            rig.cuda("replay", (1_usize,))?;
            check(&data)?;
            Ok(peer_replays(rig, data))
        },
    )
}

/// One turn of a loop whose body only counts.
fn turn(rig: &Rig<'_>) -> Result<Outcome> {
    const TURNS: u32 = 1000;
    let (stream, device) = (rig.stream, rig.stream.device());
    let expected = Expected::exact(1, |_| TURNS);
    let check = |turns: &Buffer<u32>| expected.check(stream, |out| Ok(stream.copy(out, turns)?));
    rig.race_on_host(
        TURNS as usize,
        || {
            let (mut turns, mut go_on) = (stream.zeros(1)?, stream.zeros(1)?);
            let (mut graph, _) = device.record(|g| {
                g.fill(&mut turns, 0)?;
                g.fill(&mut go_on, 1)?;
                let mut body = device.recording();
                body.launch(count_turn(&mut turns, TURNS, &mut go_on))?;
                g.while_loop(&go_on, TURNS.into(), body)
            })?;
            stream.replay(&mut graph)?;
            check(&turns)?;
            Ok(replays(stream, graph))
        },
        || {
            let mut turns = stream.zeros(1)?;
            rig.cuda("make_loop", (&mut turns, TURNS as usize))?;
            rig.cuda("replay", (1_usize,))?;
            check(&turns)?;
            Ok(peer_replays(rig, turns))
        },
    )
}

/// A replay, until the host knows that it has ended.
fn replays(stream: &Stream, mut graph: Graph) -> impl Prepared {
    move || {
        stream.replay(&mut graph)?;
        Ok(stream.synchronize()?)
    }
}

/// The same of the peer's graph, which does not keep its memory alive, so this does.
fn peer_replays<T>(rig: &Rig<'_>, memory: Buffer<T>) -> impl Prepared {
    move || {
        let _memory = &memory;
        rig.cuda("replay", (1_usize,))?;
        Ok(rig.stream.synchronize()?)
    }
}
