//! A short use of each feature, for the tests that break the driver or crowd it.

use warpsmith::{Arg, Error, Graph, Recording, Result, Stream};
use warpsmith_fixtures::mixing::{mix, risk, stir, total};

use crate::fake::{MEMSET_NODE, foreign_call};

type Feature = fn(&[Stream; 2]) -> Result<()>;

pub const FEATURES: [(&str, Feature); 9] = [
    ("streams", streams),
    ("callbacks", callbacks),
    ("launches", launches),
    ("copies", copies),
    ("host nodes", host_nodes),
    ("signals", signals),
    ("children", children),
    ("conditionals", conditionals),
    ("capture", capture),
];

/// A graph for the stream's partition, if it has one.
fn record<T>(
    stream: &Stream,
    record: impl FnOnce(&mut Recording) -> Result<T>,
) -> Result<(Graph, T)> {
    let mut g = stream.recording();
    let value = record(&mut g)?;
    Ok((g.instantiate()?, value))
}

fn streams([first, second]: &[Stream; 2]) -> Result<()> {
    let (mut x, mut pinned) = (first.upload(&[1; 4])?, first.device().pinned(4)?);
    second.time(|| second.launch(stir(&mut x, 0, 0)))?;
    first.copy(&mut pinned, &x)?;
    pinned.read()?;
    first.fill(&mut x, 1)?;
    first.launch(total(&mut first.zeros(1)?, &x, 0, 0))?;
    second.launch(risk(&mut first.zeros(1)?, &x, 0, 0, 1))?;
    // Two streams are reading it.
    drop(x);
    first.device().trim()
}

fn callbacks([first, second]: &[Stream; 2]) -> Result<()> {
    let owned = second.zeros::<u32>(4)?;
    first.call(move |_| drop(owned))?;
    second.wait(&first.record()?)?;
    second.synchronize()
}

fn launches([first, second]: &[Stream; 2]) -> Result<()> {
    let (mut x, mut y, mut sum) = (first.zeros(4)?, second.zeros(4)?, first.zeros(1)?);
    let (mut graph, (plain, reduction)) = record(first, |g| {
        g.fill(&mut y, 1)?;
        let plain = g.launch(mix(&mut x, &y, 0, 0))?;
        g.join();
        g.launch(risk(&mut y, &x, 0, 0, 1))?;
        Ok((plain, g.launch(total(&mut sum, &y, 0, 0))?))
    })?;
    graph.upload(first)?;
    first.replay(&mut graph)?;
    graph.set(plain, mix(&mut x, &y, 1, 0))?;
    graph.set(reduction, total(&mut sum, &x, 0, 0).grid(100))?;
    second.replay(&mut graph)
}

fn copies([first, second]: &[Stream; 2]) -> Result<()> {
    let (x, mut pinned) = (first.zeros::<u32>(4)?, first.device().pinned(4)?);
    let (mut graph, node) = record(first, |g| g.copy(&mut pinned, &x))?;
    second.replay(&mut graph)?;
    graph.set_copy(node, &mut pinned, &first.zeros(4)?)?;
    first.replay(&mut graph)?;
    graph.enable(node, false)?;
    second.replay(&mut graph)
}

fn host_nodes([first, second]: &[Stream; 2]) -> Result<()> {
    let record = || {
        let (mut g, owned) = (first.recording(), first.zeros::<u32>(1)?);
        g.call(move || assert_eq!(owned.len(), 1));
        Ok::<_, Error>(g)
    };
    let mut graph = record()?.instantiate()?;
    first.replay(&mut graph)?;
    graph.update(&record()?)?;
    second.replay(&mut graph)?;
    drop(graph);
    Ok(())
}

fn signals([first, second]: &[Stream; 2]) -> Result<()> {
    let (device, mut x) = (first.device(), first.zeros(4)?);
    let mut record = || {
        let (signal, [mut giver, mut waiter]) =
            (device.signal("x")?, [(); 2].map(|()| first.recording()));
        giver.launch(stir(&mut x, 0, 0))?;
        giver.signal(&signal)?;
        waiter.wait(&signal)?;
        waiter.launch(stir(&mut x, 1, 0))?;
        Ok::<_, Error>((giver, waiter, signal))
    };
    let (giver, waiter, _) = record()?;
    let (mut giver, mut waiter) = (giver.instantiate()?, waiter.instantiate()?);
    first.replay(&mut giver)?;
    second.replay(&mut waiter)?;
    let (new_giver, new_waiter, signal) = record()?;
    giver.update(&new_giver)?;
    waiter.update(&new_waiter)?;
    first.replay(&mut giver)?;
    second.replay(&mut waiter)?;
    signal.event()?.synchronize()
}

fn body(stream: &Stream) -> Result<Recording> {
    let mut g = stream.recording();
    g.launch(stir(&mut stream.zeros(4)?, 0, 0))?;
    Ok(g)
}

fn children([first, second]: &[Stream; 2]) -> Result<()> {
    let (mut graph, _) = record(first, |g| g.child(body(first)?))?;
    second.replay(&mut graph)?;
    graph.update_or_rebuild(&body(second)?)?;
    first.replay(&mut graph)
}

fn conditionals([first, second]: &[Stream; 2]) -> Result<()> {
    let (condition, mut outer) = (first.zeros(1)?, body(first)?);
    outer.if_then(&condition, body(second)?)?;
    let (mut graph, _) = record(first, |g| g.while_loop(&condition, 3, outer))?;
    second.replay(&mut graph)
}

fn capture([first, second]: &[Stream; 2]) -> Result<()> {
    let record = || {
        let (mut g, mut x) = (first.recording(), first.zeros::<u32>(4)?);
        let calls = |stream| {
            foreign_call(stream, MEMSET_NODE);
            Ok::<_, Error>(())
        };
        // SAFETY: the stand-in's call uses no memory.
        unsafe { g.capture(&[Arg::pointer_mut(&mut x)], calls)? };
        Ok::<_, Error>(g)
    };
    let mut graph = record()?.instantiate()?;
    second.replay(&mut graph)?;
    graph.update(&record()?)?;
    first.replay(&mut graph)
}
