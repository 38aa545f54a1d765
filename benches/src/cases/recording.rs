//! How the time to make a graph grows with its nodes. It has no peer, and prints a table of its own.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use warpsmith::{Buffer, Recording, Stream};
use warpsmith_fixtures::small::pick_one;
use warpsmith_kernels as kernels;

use super::Case;
use crate::expected::Expected;
use crate::peers::Peer;
use crate::report::Outcome;
use crate::rig::Rig;

const NODES: [usize; 3] = [100, 1000, 10_000];
/// Each graph is made again and again for this long.
const PATIENCE: Duration = Duration::from_millis(200);

/// A way for nodes to depend on each other, through a buffer with an element for each.
struct Pattern {
    name: &'static str,
    /// Records the node with this number.
    record: fn(&mut Recording, &mut Buffer<f32>, usize) -> warpsmith::Result<()>,
    /// What a replay leaves in an element, given its index and the number of nodes.
    result: fn(usize, usize) -> usize,
}

const PATTERNS: [Pattern; 4] = [
    Pattern {
        name: "a chain",
        record: |g, data, _| add(g, data, 0, 1),
        result: |i, nodes| if i == 0 { nodes } else { 0 },
    },
    Pattern {
        name: "independent nodes",
        record: |g, data, node| add(g, data, node, node + 1),
        result: |i, _| i + 1,
    },
    Pattern {
        name: "readers of one input",
        record: |g, data, node| read_after_writes(g, data, node, 1),
        result: |_, _| 1,
    },
    Pattern {
        name: "partial writes, whole reads",
        record: |g, data, node| read_after_writes(g, data, node, data.len() / 2),
        result: |i, nodes| i % (nodes / 2) + 1,
    },
];

fn add(g: &mut Recording, data: &mut Buffer<f32>, at: usize, by: usize) -> warpsmith::Result<()> {
    let call = g.launch(kernels::increment(&mut data.view_mut(at..=at)?, by as f32));
    call.map(drop)
}

/// The first nodes each write one element of a table, and the others each take all of it.
fn read_after_writes(
    g: &mut Recording,
    data: &mut Buffer<f32>,
    node: usize,
    writers: usize,
) -> warpsmith::Result<()> {
    let Some(reader) = node.checked_sub(writers) else {
        return add(g, data, node, node + 1);
    };
    let (table, mut rest) = data.split_at_mut(writers)?;
    let mut out = rest.view_mut(reader..=reader)?;
    g.launch(pick_one(&table, reader % writers, &mut out))
        .map(drop)
}

pub fn cases() -> Vec<Case> {
    vec![Case::new("graph_recording", Peer::None, growth).on_a_quiet_host()]
}

fn growth(rig: &Rig<'_>) -> Result<Outcome> {
    let [few, some, many] = NODES;
    println!(
        "\n{:<42}{few:>9}{some:>9}{many:>9}{:>9}",
        "µs for each node, with nodes:", "growth"
    );
    for pattern in &PATTERNS {
        let times = NODES.map(|nodes| {
            measure(rig.stream, pattern, nodes)
                .with_context(|| format!("{}, with {nodes} nodes", pattern.name))
        });
        let times = times.into_iter().collect::<Result<Vec<_>>>()?;
        for (step, name) in ["record", "instantiate"].into_iter().enumerate() {
            let [few, some, many] = [0, 1, 2].map(|size| times[size][step]);
            println!(
                "{:<30}{name:<12}{few:>9.2}{some:>9.2}{many:>9.2}{:>9.2}",
                pattern.name,
                many / few
            );
        }
    }
    println!("Growth is the last time over the first: 1 is linear, and 100 quadratic.\n");
    Ok(Outcome::default())
}

/// The median microseconds for each node, of recording and of instantiation.
fn measure(stream: &Stream, pattern: &Pattern, nodes: usize) -> Result<[f64; 2]> {
    let make = |data: &mut Buffer<f32>| -> Result<_> {
        let start = Instant::now();
        let mut recording = stream.device().recording();
        (0..nodes).try_for_each(|node| (pattern.record)(&mut recording, data, node))?;
        let recorded = start.elapsed();
        let graph = recording.instantiate()?;
        Ok((graph, [recorded, start.elapsed() - recorded]))
    };
    let result = pattern.result;
    let mut data = Expected::exact(nodes, |i| result(i, nodes) as f32)
        .check(stream, |data| Ok(stream.replay(&mut make(data)?.0)?))?;

    let (mut laps, start) = (Vec::new(), Instant::now());
    while laps.is_empty() || start.elapsed() < PATIENCE {
        laps.push(make(&mut data)?.1);
    }
    Ok([0, 1].map(|step| {
        laps.sort_by_key(|lap| lap[step]);
        laps[laps.len() / 2][step].as_secs_f64() * 1e6 / nodes as f64
    }))
}
