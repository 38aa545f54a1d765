//! The edges that a recording infers or is given, as its DOT shows them.

use anyhow::Result;
use warpsmith::{Device, Error, GraphError};
use warpsmith_fixtures::steps::{accumulate, add};
use warpsmith_tests::assert_mentions;

use super::recorded;
use crate::support::{fails, holding, value_of};
use crate::{Needs, cases};

cases! {
    independent_work_forks_and_joins,
    a_chain_has_no_edge_that_others_imply: Needs::Emulator,
    the_user_may_add_edges_and_joins,
    edges_grow_linearly_with_the_nodes,
    dot_shows_bodies_and_keeps_text_as_text: Needs::Emulator,
}

const PROGRAMMATIC: &str = " [label=programmatic];";

pub fn edges(dot: &str) -> Vec<(usize, usize)> {
    edges_ending(&dot.replace(PROGRAMMATIC, ";"), ";")
}

pub fn programmatic_edges(dot: &str) -> Vec<(usize, usize)> {
    edges_ending(dot, PROGRAMMATIC)
}

fn edges_ending(dot: &str, end: &str) -> Vec<(usize, usize)> {
    let edge = |line: &str| {
        let (from, to) = line.trim().strip_prefix('n')?.split_once(" -> n")?;
        Some((from.parse().ok()?, to.strip_suffix(end)?.parse().ok()?))
    };
    dot.lines().filter_map(edge).collect()
}

fn independent_work_forks_and_joins(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut input, mut out) = (holding(&stream, 0)?, holding(&stream, 0)?);
    let (mut graph, _) = device.record(|g| {
        g.fill(&mut input, 3)?;
        g.launch(accumulate(&input.view(..32)?, &mut out.view_mut(..32)?))?;
        g.launch(accumulate(&input.view(..32)?, &mut out.view_mut(32..)?))?;
        g.copy(&mut input, &out)
    })?;
    assert_eq!(edges(&graph.to_dot()), [(0, 1), (0, 2), (1, 3), (2, 3)]);
    graph.upload(&stream)?;
    assert_eq!(value_of(&stream, &out)?, 0);
    stream.replay(&mut graph)?;
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &input)?, 6);
    Ok(())
}

fn a_chain_has_no_edge_that_others_imply(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut input, mut total) = (holding(&stream, 0)?, holding(&stream, 0)?);
    let (chain, ()) = recorded(device, |g| {
        g.fill(&mut input, 1)?;
        (0..300).try_for_each(|_| g.launch(accumulate(&input, &mut total)).map(drop))
    })?;
    assert_eq!(edges(&chain.to_dot()), Vec::from_iter((0..300).zip(1..)));
    Ok(())
}

fn the_user_may_add_edges_and_joins(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut data, mut g) = (stream.zeros::<u32>(5)?, device.recording());
    let mut next =
        |g: &mut warpsmith::Recording, at| g.launch(add(&mut data.view_mut(at..=at)?, 1));
    let [first, second, _] = [next(&mut g, 0)?, next(&mut g, 1)?, next(&mut g, 2)?];
    g.order(first, second)?;
    g.order(first, second)?;
    g.join();
    next(&mut g, 3)?;
    next(&mut g, 4)?;
    let expected = [(0, 1), (0, 3), (1, 3), (2, 3), (3, 4), (3, 5)];
    assert_eq!(edges(&g.to_dot()), expected);

    let error = fails!(
        g.order(second, first),
        Error::Graph(GraphError::Edge { .. })
    );
    assert_mentions(error, &["node 0 (add)", "node 1 (add)", "recorded before"]);
    fails!(g.order(first, first), Error::Graph(GraphError::Edge { .. }));
    let (child, inner) = recorded(device, |g| next(g, 0))?;
    fails!(g.order(first, inner), Error::Graph(GraphError::ForeignNode));
    g.child(child)?;
    assert_mentions(g.order(first, inner).unwrap_err(), &["same graph or body"]);
    stream.replay(&mut g.instantiate()?)?;
    assert_eq!(stream.download(&data)?, [2, 1, 1, 1, 1]);
    Ok(())
}

/// Each of many reads follows each of many writes, and the other way round.
fn edges_grow_linearly_with_the_nodes(device: &Device) -> Result<()> {
    let count = if crate::is_quick(device) { 3333 } else { 200 };
    let stream = device.stream()?;
    let (mut data, mut copies) = (stream.zeros::<u32>(count)?, stream.zeros(count * count)?);
    let (mut graph, ()) = device.record(|g| {
        (0..count).try_for_each(|at| g.fill(&mut data.view_mut(at..=at)?, 1).map(drop))?;
        for at in 0..count {
            g.launch(accumulate(
                &data,
                &mut copies.view_mut(at * count..(at + 1) * count)?,
            ))?;
        }
        (0..count).try_for_each(|at| g.fill(&mut data.view_mut(at..=at)?, 2).map(drop))
    })?;
    assert!(edges(&graph.to_dot()).len() <= 6 * count);
    stream.replay(&mut graph)?;
    assert_eq!(
        [value_of(&stream, &copies)?, value_of(&stream, &data)?],
        [1, 2]
    );
    Ok(())
}

fn dot_shows_bodies_and_keeps_text_as_text(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut flag, signal) = (stream.zeros::<u32>(1)?, device.signal("a\"b")?);
    let (then, step) = recorded(device, |g| g.launch(add(&mut flag, 1)))?;
    let (child, _) = recorded(device, |g| g.fill(&mut flag, 0))?;
    let (otherwise, _) = recorded(device, |g| g.child(child))?;
    let (mut graph, _) = device.record(|g| {
        g.if_else(&flag, then, otherwise)?;
        g.label(step, "\"]; x -> y; \\N &lt;\n\0")?;
        g.signal(&signal)
    })?;
    graph.enable(step, false)?;
    let expected = r#"digraph {
  node [shape=box];
  n0 [label="0: if"];
  subgraph cluster_0_0 {
    label="then";
    n1 [label="1: \"]; x -> y; \\N &amp;lt;\n�\nadd$aligned, grid (1, 1, 1), block (256, 1, 1)", style=dashed];
  }
  subgraph cluster_0_1 {
    label="else";
    n2 [label="2: child graph"];
    subgraph cluster_2_0 {
      label="";
      n3 [label="3: fill\n4 bytes"];
    }
  }
  n4 [label="4: signal a\"b"];
  n0 -> n1 [style=dotted];
  n0 -> n2 [style=dotted];
  n2 -> n3 [style=dotted];
  n0 -> n4;
}
"#;
    assert_eq!(graph.to_dot(), expected);
    Ok(())
}
