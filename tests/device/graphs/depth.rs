//! Children that are large, or nested deeply.

use anyhow::Result;
use warpsmith::{Buffer, Device, Error, GraphError, Recording, Refusal};
use warpsmith_fixtures::steps::{accumulate, add};
use warpsmith_tests::allocations;

use super::edges::edges;
use super::recorded;
use crate::support::fails;
use crate::{Needs, cases};

cases! {
    a_large_child_follows_and_precedes_just_what_it_conflicts_with,
    deep_children_keep_their_order_and_their_handles: Needs::Emulator,
    the_cost_of_children_grows_with_their_depth: Needs::Emulator,
}

/// A child with `len` launches, each of which adds an element of `from` to that of `to`.
fn large(
    device: &Device,
    from: &Buffer<u32>,
    to: &mut Buffer<u32>,
    len: usize,
) -> Result<Recording> {
    let mut child = device.recording();
    for at in 0..len {
        child.launch(accumulate(&from.view(at..=at)?, &mut to.view_mut(at..=at)?))?;
    }
    Ok(child)
}

fn a_large_child_follows_and_precedes_just_what_it_conflicts_with(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| stream.zeros::<u32>(400).unwrap());
    let (first, second) = (
        large(device, &a, &mut b, 150)?,
        large(device, &b, &mut c, 300)?,
    );
    // It is inside another, so what it uses must be passed on.
    let (second, _) = recorded(device, |g| g.child(second))?;
    let (mut graph, _) = device.record(|g| {
        g.fill(&mut a.view_mut(..150)?, 5)?; // 0
        g.fill(&mut a.view_mut(150..)?, 6)?; // 1
        g.child(first)?; // 2
        g.copy(&mut d.view_mut(..150)?, &a.view(..150)?)?; // 153
        g.child(second)?; // 154
        g.fill(&mut b.view_mut(299..300)?, 7)?; // 456
        g.fill(&mut b.view_mut(300..)?, 8)?; // 457
        g.copy(&mut d.view_mut(150..151)?, &c.view(149..150)?) // 458
    })?;
    let expected = [(0, 2), (0, 153), (2, 154), (154, 456), (154, 458)];
    assert_eq!(edges(&graph.to_dot()), expected);
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&d.view(..151)?)?, [5; 151]);
    assert_eq!(stream.download(&c.view(150..)?)?, [0; 250]);
    Ok(())
}

/// Children nested `depth` deep, which set `data[level]` to `data[level + 1] + 1` from the inside out.
/// The gaps between the elements keep their ranges apart.
fn nested(
    device: &Device,
    data: &mut Buffer<u32>,
    depth: usize,
    mut inner: Recording,
) -> Result<Recording> {
    for at in (0..depth).rev().map(|level| 2 * level) {
        let (mut outer, (mut own, below)) = (device.recording(), data.split_at_mut(at + 1)?);
        let mut own = own.view_mut(at..)?;
        outer.fill(&mut own, 1)?;
        let child = outer.child(inner)?;
        outer.label(child, "deeper")?;
        outer.launch(accumulate(&below.view(1..2)?, &mut own))?;
        inner = outer;
    }
    Ok(inner)
}

fn deep_children_keep_their_order_and_their_handles(device: &Device) -> Result<()> {
    const DEPTH: usize = 300;
    let stream = device.stream()?;
    let (mut data, mut beside) = (stream.zeros(2 * DEPTH + 1)?, stream.zeros(1)?);
    let mut record = |start| {
        let (innermost, nodes) = recorded(device, |g| {
            let fill = g.fill(&mut data.view_mut(2 * DEPTH..)?, start)?;
            Ok((fill, g.join()))
        })?;
        let mut whole = nested(device, &mut data, DEPTH, innermost)?;
        let outside = whole.launch(add(&mut beside, 1))?;
        whole.label(nodes.0, "innermost")?;
        whole.order(nodes.0, nodes.1)?;
        fails!(
            whole.order(nodes.0, outside),
            Error::Graph(GraphError::Edge { .. })
        );
        anyhow::Ok((whole, nodes.0))
    };
    let ((first, fill), (second, _)) = (record(10)?, record(20)?);
    assert!(
        first
            .to_dot()
            .contains(&format!("{}: innermost", 2 * DEPTH))
    );
    let mut graph = first.instantiate()?;
    let result = |graph: &mut _, data: &Buffer<u32>| {
        stream.replay(graph)?;
        anyhow::Ok(stream.download(&data.view(..1)?)?[0] as usize)
    };
    assert_eq!(result(&mut graph, &data)?, DEPTH + 10);
    graph.update(&second)?;
    assert_eq!(result(&mut graph, &data)?, DEPTH + 20);
    let raced = graph.set_fill(fill, &mut beside, 0);
    fails!(raced, Error::UpdateRefused(Refusal::Race { .. }));

    // A callback at any depth keeps them all out of a body.
    let (calling, _) = recorded(device, |g| Ok(g.call(|| {})))?;
    let calling = nested(device, &mut data, DEPTH, calling)?;
    let refused = device.recording().if_then(&beside, calling);
    fails!(refused, Error::Graph(GraphError::Nesting { .. }));
    Ok(())
}

/// It counts the bytes that the host allocates, which grow with the square of the depth if each level
/// moves or lists the nodes below it.
fn the_cost_of_children_grows_with_their_depth(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let cost = |depth: usize| {
        let mut data = stream.zeros(2 * depth + 1)?;
        let before = allocations::bytes_so_far();
        let (innermost, fill) = recorded(device, |g| g.fill(&mut data.view_mut(2 * depth..)?, 0))?;
        let mut graph = nested(device, &mut data, depth, innermost)?.instantiate()?;
        graph.set_fill(fill, &mut data.view_mut(2 * depth - 1..)?, 7)?;
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&data)?[0] as usize, depth + 7);
        assert!(graph.to_dot().contains("deeper"));
        anyhow::Ok(allocations::bytes_so_far() - before)
    };
    let (shallow, deep) = (cost(300)?, cost(3000)?);
    assert!(deep < 15 * shallow, "{shallow} bytes, and then {deep}");
    Ok(())
}
