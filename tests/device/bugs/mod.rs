//! The emulator's checks, on Rust kernels with planted bugs.

mod planted;
mod sanitizer;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use warpsmith::emulator::{self, Config, FaultKind};
use warpsmith::{Device, Error, Fault};
use warpsmith_fixtures_bugs::{LEN, names, sizes};
use warpsmith_tests::assert_mentions;

use self::planted::{BUGS, Bug};
pub use self::sanitizer::command;
use crate::{Needs, cases};

cases! {
    every_bug_is_caught_at_its_lines: Needs::Emulator,
    every_mended_twin_is_right,
    no_seed_finds_fault_with_a_twin: Needs::Emulator,
    a_report_reads_like_rustcs: Needs::Emulator,
    a_report_names_the_argument_and_element: Needs::Emulator,
    the_seed_repeats_a_report: Needs::Emulator,
    the_checks_can_be_turned_off: Needs::Emulator,
    one_late_reader_is_found_among_more_reads_than_are_remembered: Needs::Emulator,
}

const SEEDS: u64 = 8;

fn emulator(seed: u64) -> Result<Device> {
    Ok(Device::emulator_with(
        Config::default().seed(seed).step_limit(1 << 16),
    )?)
}

fn fault<T>(result: warpsmith::Result<T>) -> Result<emulator::Fault> {
    match result {
        Err(Error::Fault(Fault::Emulator(fault))) => Ok(*fault),
        Err(other) => Err(other.into()),
        Ok(_) => bail!("nothing was reported"),
    }
}

impl Bug {
    fn named(name: &str) -> Result<&'static Self> {
        let bug = BUGS.iter().find(|bug| bug.name == name);
        bug.ok_or_else(|| anyhow::anyhow!("no planted bug is called `{name}`"))
    }

    fn report(&self, seed: u64) -> Result<emulator::Fault> {
        fault((self.run)(&emulator(seed)?, false)).map_err(|error| error.context(self.name))
    }

    fn marked_lines(&self) -> BTreeSet<u32> {
        let starts = ['<', '('].map(|mark| format!("fn {}{mark}", self.function));
        (self.source.lines().zip(1..))
            .skip_while(|(line, _)| !starts.iter().any(|start| line.contains(start)))
            .take_while(|(line, _)| *line != "}")
            .filter_map(|(line, number)| line.ends_with("// reported").then_some(number))
            .collect()
    }

    fn check_twin(&self, device: &Device) -> Result<()> {
        let expected = Vec::from_iter((0..LEN).map(self.expected));
        assert_eq!((self.run)(device, true)?, expected, "{}", self.name);
        Ok(())
    }
}

fn every_bug_is_caught_at_its_lines(_: &Device) -> Result<()> {
    let mut misses = Vec::new();
    for bug in BUGS {
        let file = format!("bugs/src/{}.rs", bug.family);
        for seed in 0..SEEDS {
            let fault = bug.report(seed)?;
            let lines = [&fault.site, &fault.other]
                .into_iter()
                .flatten()
                .map(|site| {
                    let first = site.source.first().filter(|at| at.file.ends_with(&file));
                    first
                        .filter(|_| site.kernel == bug.name)
                        .map_or(0, |at| at.line)
                });
            if !(bug.is_kind)(&fault.kind) || lines.collect::<BTreeSet<_>>() != bug.marked_lines() {
                misses.push(format!(
                    "expected lines {:?}, but: {fault}",
                    bug.marked_lines()
                ));
                break;
            }
        }
    }
    ensure!(misses.is_empty(), "{}", misses.join("\n\n"));
    Ok(())
}

fn every_mended_twin_is_right(device: &Device) -> Result<()> {
    BUGS.iter().try_for_each(|bug| bug.check_twin(device))
}

fn no_seed_finds_fault_with_a_twin(_: &Device) -> Result<()> {
    (1..SEEDS).try_for_each(|seed| every_mended_twin_is_right(&emulator(seed)?))
}

fn a_report_reads_like_rustcs(_: &Device) -> Result<()> {
    let fault = Bug::named("flag_before_the_value")?.report(5)?;
    let [site, other] = [&fault.site, &fault.other].map(|site| site.as_ref().unwrap());
    let (writer, reader) = (
        site.block[0].min(other.block[0]),
        site.block[0].max(other.block[0]),
    );
    assert_mentions(
        &fault,
        &[
            "data race",
            "--> ",
            "::: ",
            "bugs/src/global.rs:",
            &format!("thread [0, 0, 0] of block [{writer}, 0, 0] writes"),
            &format!("thread [0, 0, 0] of block [{reader}, 0, 0] reads"),
            &format!("in kernel `flag_before_the_value`, at `out[{writer}]`"),
            "WARPSMITH_SEED=5",
        ],
    );
    // The bundle has no source to quote.
    if std::path::Path::new(&site.source[0].file).exists() {
        assert_mentions(
            &fault,
            &["|     out.store(block(), sum);", "|         ^^^^^ thread"],
        );
    }
    Ok(())
}

fn a_report_names_the_argument_and_element(_: &Device) -> Result<()> {
    for (name, element) in [
        ("write_past_the_end", "`out[256]`"),
        ("write_before_the_start", "`out[-1]`"),
        ("read_past_a_view", "`x[256]`, whose length is 256"),
    ] {
        assert_mentions(Bug::named(name)?.report(0)?, &[element]);
    }

    let stream = emulator(0)?.stream()?;
    let (x, mut total, mut cells) = (stream.zeros(100)?, stream.zeros(1)?, stream.zeros(9)?);
    stream.launch(names::race_in_wide_elements(
        1,
        (),
        &x,
        &mut total,
        &mut cells,
    ))?;
    assert_mentions(
        fault(stream.synchronize())?,
        &["`race_in_wide_elements`, at `cells[5]`, whose length is 9"],
    );

    let stream = emulator(0)?.stream()?;
    stream.launch(names::race_in_launch_sized_memory(70, 4).grid(1))?;
    assert_mentions(
        fault(stream.synchronize())?,
        &["`second[3]`, whose length is 4"],
    );
    Ok(())
}

fn the_seed_repeats_a_report(_: &Device) -> Result<()> {
    let (bug, mut threads) = (Bug::named("relaxed_unlock")?, BTreeSet::new());
    for seed in 0..SEEDS {
        let fault = bug.report(seed)?;
        let site = fault.site.as_ref().unwrap();
        assert_eq!(bug.report(site.seed)?, fault);
        threads.insert((site.block, site.thread));
    }
    assert!(threads.len() > 1);
    Ok(())
}

fn one_late_reader_is_found_among_more_reads_than_are_remembered(_: &Device) -> Result<()> {
    let run = |late| {
        let stream = Device::emulator_with(Config::default().race_history(1 << 16))?.stream()?;
        let (mut table, mut cell) = (stream.zeros(4099)?, stream.zeros(1)?);
        let (mut done, mut out) = (stream.zeros(1)?, stream.zeros(70 * 256)?);
        let call = sizes::late_reader(&mut table, 20, late, &mut cell, &mut done, &mut out);
        stream.launch(call.grid(70))?;
        stream.synchronize()
    };
    run(usize::MAX)?;
    assert_mentions(fault(run(10 * 256 + 100))?, &["data race", "`cell[0]`"]);
    Ok(())
}

fn the_checks_can_be_turned_off(_: &Device) -> Result<()> {
    let device = Device::emulator_with(Config::default().checks(false))?;
    for name in [
        "read_before_the_barrier",
        "tile_left_unpadded",
        "barrier_in_a_branch",
    ] {
        (Bug::named(name)?.run)(&device, false)?;
    }
    let kind = fault((Bug::named("write_past_the_end")?.run)(&device, false))?.kind;
    assert!(matches!(kind, FaultKind::OutOfBounds { .. }));
    Ok(())
}
