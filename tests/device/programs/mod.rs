//! Random programs over several streams give what their steps give in order on the CPU.
//!
//! `WARPSMITH_PROGRAMS=N` runs N programs of each style, and `WARPSMITH_PROGRAMS=A..B` those with
//! these numbers. `WARPSMITH_SEED` chooses another series.

mod doubts;
mod generate;
mod model;
mod operations;
mod program;
mod run;
mod shrink;
mod submit;

use std::collections::BTreeSet;
use std::fmt::{Debug, Write};
use std::ops::Range;
use std::{env, mem};

use anyhow::{Context, Result, bail, ensure};
use warpsmith::{Device, emulator};

use self::generate::{Generator, Style};
use self::program::Step;
use self::run::Run;
use crate::{Needs, cases};

cases! {
    on_streams: Needs::Quiet,
    with_graphs: Needs::Quiet,
    with_crowds_of_views_and_nodes: Needs::Quiet,
}

/// This many programs share an emulator, which saves loading their kernels.
const BATCH: u64 = 8;

/// The kinds of step and of outcome that must occur.
const OF_STREAMS: &str = "NewStream, NewBuffer, NewPinned, Run, Relay, Call, Write, Read, Guard, \
    RecordEvent, WaitEvent, Synchronize, Stir, Mix, Risk, Spread, Total, Tally, Copy, Fill, \
    an empty view, two views of one memory, wrote through a guard, dropped memory, \
    wrote a block with gaps, \
    dropped a stream, dropped an event, spoiled by its input, made sound again, a read gave Ok, \
    a read gave Panic, a wait gave Ok, a wait gave Panic, a wait gave CallbackPanic";
const OF_GRAPHS: &str = "Record, Replay, Upload, Signal, SignalEvent, node Op, node Relay, \
    node Call, node Join, node Order, node Signal, node Wait, node Child, If ran nothing, \
    If ran its first body, IfElse ran its first body, IfElse ran a later body, \
    Switch ran nothing, Switch ran its first body, Switch ran a later body, While ran no turn, \
    While ran one turn, While ran several turns, While stopped, a read gave TurnLimit, \
    a wait gave TurnLimit, NeverSignalled, WaitBeforeSignal, Handshake, a disabled node, \
    enabled again, set a value, set a shape, set other memory, set longer memory, \
    set refused for Race, set refused for NodeKind, set refused for MemoryKind, \
    updated in place, rebuilt, update refused for NodeCount, update refused for NodeKind, \
    update refused for NewEdge, update refused for MemoryKind, dropped a graph, \
    dropped a graph's memory";
const OF_SM_90: &str = "dependent launch, dependent launch turned off";
const OF_CROWDS: &str = "Run, Replay, Set, Update";

fn on_streams(device: &Device) -> Result<()> {
    check(device, Style::Streams, [400, 100], &[OF_STREAMS])
}

fn with_graphs(device: &Device) -> Result<()> {
    let is_older = matches!(device.info().compute_capability, Some((..9, _)));
    let expected = &[OF_STREAMS, OF_GRAPHS, OF_SM_90][..if is_older { 2 } else { 3 }];
    check(device, Style::Graphs, [400, 120], expected)
}

fn with_crowds_of_views_and_nodes(device: &Device) -> Result<()> {
    check(device, Style::Crowds, [60, 20], &[OF_CROWDS])
}

/// `counts` is for the emulator, and for a GPU.
fn check(device: &Device, style: Style, counts: [u64; 2], expected: &[&str]) -> Result<()> {
    let series = warpsmith_testing::seed()?;
    let numbers = chosen_numbers()?.unwrap_or(0..counts[usize::from(device.is_gpu())]);
    let (mut seen, mut scheduled) = (BTreeSet::new(), device.clone());
    for number in numbers.clone() {
        let seed = series.rotate_left(32) ^ number;
        if number == numbers.start || number % BATCH == 0 {
            scheduled = schedule(device, seed)?;
        }
        let (mut program, mut run) = (Vec::new(), Run::new(&scheduled)?);
        if let Err(error) = generate(&mut run, Generator::new(style, seed), &mut program) {
            drop(run);
            _ = scheduled.synchronize();
            let (program, smaller) = shrink::shrink(device, program);
            let mut listing = String::new();
            (program.iter()).try_for_each(|step| writeln!(listing, "    {step:?}"))?;
            let smaller = smaller.map_or("it did not fail again".to_owned(), |e| format!("{e:#}"));
            bail!(
                "program {number} of seed {series}: {error:#}\nShrunk to this, {smaller}\n{listing}"
            );
        }
        seen.extend(mem::take(&mut run.model.seen));
    }
    let expected = expected.iter().flat_map(|list| list.split(", "));
    let missing = Vec::from_iter(expected.filter(|what| !seen.contains(*what)));
    ensure!(
        missing.is_empty() || numbers.count() < counts[1] as usize,
        "these never occurred: {missing:?}"
    );
    Ok(())
}

/// Draws steps and runs them by turns, since what can come next depends on what was refused.
fn generate(run: &mut Run, mut generator: Generator, program: &mut Vec<Step>) -> Result<()> {
    for _ in 0..generator.length() {
        for step in generator.next(&run.model) {
            run.step(program.push_mut(step))?;
        }
    }
    run.finish()
}

/// The GPU, or an emulator that orders independent work by this seed. One in five is an older GPU.
fn schedule(device: &Device, seed: u64) -> Result<Device> {
    if device.is_gpu() {
        return Ok(device.clone());
    }
    Ok(Device::emulator_with(
        emulator::Config::default()
            .seed(seed)
            .architecture(if seed % 5 == 4 { 75 } else { 90 }),
    )?)
}

fn chosen_numbers() -> Result<Option<Range<u64>>> {
    let Ok(text) = env::var("WARPSMITH_PROGRAMS") else {
        return Ok(None);
    };
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    let number = |text: &str| text.parse().context("WARPSMITH_PROGRAMS must be N or A..B");
    Ok(Some(number(start)?..number(end)?))
}

/// The name of an enum's variant.
fn variant(value: &impl Debug) -> String {
    /// It stops the formatting at the end of the name.
    struct Name(String);

    impl Write for Name {
        fn write_str(&mut self, name: &str) -> std::fmt::Result {
            self.0.push_str(name);
            Err(std::fmt::Error)
        }
    }

    let mut name = Name(String::new());
    _ = write!(name, "{value:?}");
    name.0
}
