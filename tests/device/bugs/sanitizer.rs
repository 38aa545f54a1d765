//! `--compare-with-sanitizer`: a table of what the emulator and `compute-sanitizer` each make of the
//! planted bugs.

use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use warpsmith::emulator::FaultKind;
use warpsmith::{Device, Error};

use super::planted::{BUGS, Bug};

/// A tool, and the options with which it finds most.
type Tool = (&'static str, &'static [&'static str]);

/// Older releases lack it, and their initcheck has nothing to say of these bugs.
const ADDRESS_SPACE: &str = "--initcheck-address-space";
const TOOLS: [Tool; 4] = [
    ("memcheck", &["--padding", "32"]),
    ("racecheck", &[]),
    ("synccheck", &[]),
    ("initcheck", &[ADDRESS_SPACE, "shared"]),
];
const RUN: &str = "--run-planted";
const EACH: Duration = Duration::from_secs(100);
const ALL: Duration = Duration::from_secs(180);
const MISSED: &str = "no";

/// Runs the command that the arguments name, if they name one.
pub fn command() -> Option<Result<()>> {
    let mut arguments = env::args().skip(1);
    match arguments.next()?.as_str() {
        "--compare-with-sanitizer" => Some(compare()),
        RUN => Some(run(arguments)),
        _ => None,
    }
}

/// The process that a tool watches.
fn run(names: impl Iterator<Item = String>) -> Result<()> {
    let device = Device::auto()?;
    for name in names {
        match (Bug::named(&name)?.run)(&device, false) {
            Err(Error::Fault(_)) => println!("planted: faulted"),
            other => other.map(drop)?,
        }
    }
    println!("planted: finished");
    Ok(())
}

/// What a tool makes of these kernels, all in one process.
fn verdict((tool, options): Tool, bugs: &[&Bug], deadline: Instant) -> Result<&'static str> {
    let limit = EACH
        .min(deadline.saturating_duration_since(Instant::now()))
        .as_secs();
    if limit == 0 {
        return Ok("not run in time");
    }
    let output = Command::new("timeout")
        .args([
            "--signal=KILL",
            &limit.to_string(),
            "compute-sanitizer",
            "--tool",
            tool,
        ])
        .args(options)
        .args(["--report-api-errors=no", "--print-limit=4"])
        .arg(env::current_exe()?)
        .arg(RUN)
        .args(bugs.iter().map(|bug| bug.name))
        .env("WARPSMITH_DEVICE", "gpu")
        .output()?;
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    let names: Vec<_> = bugs.iter().map(|bug| bug.name).collect();
    eprintln!("== {tool}: {}\n{text}", names.join(" "));
    // Both `ERROR SUMMARY: 2 errors` and `RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)`.
    let summary = text.lines().find_map(|line| line.split_once(" SUMMARY: "));
    let has_findings = summary.map(|(_, counts)| !counts.starts_with("0 "));
    Ok(match has_findings {
        _ if matches!(output.status.code(), None | Some(137)) => "timed out",
        Some(true) if text.contains("Race reported") || tool != "racecheck" => "**yes**",
        _ if text.contains("planted: faulted") => "the GPU faults",
        Some(true) => "**yes**",
        Some(false) if text.contains("planted: finished") => MISSED,
        _ => "the run failed",
    })
}

fn ask(option: &str) -> Result<String> {
    let output = Command::new("compute-sanitizer").arg(option).output();
    let output = output.context("found no `compute-sanitizer` on the PATH")?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn compare() -> Result<()> {
    let version = ask("--version")?;
    let has_address_spaces = ask("--help")?.contains(ADDRESS_SPACE);
    let tools: Vec<_> = (TOOLS.into_iter())
        .filter(|(_, options)| has_address_spaces || !options.contains(&ADDRESS_SPACE))
        .collect();
    let deadline = Instant::now() + ALL;
    let kinds = BUGS.iter().map(|bug| Ok(bug.report(0)?.kind));
    let kinds: Vec<_> = kinds.collect::<Result<_>>()?;
    let hangs = |kind: &FaultKind| {
        matches!(
            kind,
            FaultKind::Deadlock { .. } | FaultKind::StepLimit { .. }
        )
    };
    let bugs: Vec<_> = (BUGS.iter().zip(&kinds))
        .filter_map(|(bug, kind)| (!hangs(kind)).then_some(bug))
        .collect();

    // A process takes long to start. So a family runs in one, and is parted only if anything is found.
    let cells = Mutex::new(Vec::new());
    let families = bugs.chunk_by(|a, b| a.family == b.family);
    let jobs = families.flat_map(|family| tools.iter().map(move |&tool| (tool, family)));
    in_parallel(jobs, |(tool, family)| {
        let is_clean = verdict(tool, family, deadline)? == MISSED;
        in_parallel(family.iter(), |&bug| {
            let cell = if is_clean {
                MISSED
            } else {
                verdict(tool, &[bug], deadline)?
            };
            cells.lock().unwrap().push(((bug.name, tool), cell));
            Ok(())
        })
    })?;

    let cells = cells.into_inner()?;
    let names: Vec<_> = tools.iter().map(|(name, _)| *name).collect();
    println!("{}\n", version.lines().last().unwrap_or_default());
    println!("| Kernel | Emulator | {} |", names.join(" | "));
    println!("|---|---|{}", "---|".repeat(names.len()));
    for (bug, kind) in BUGS.iter().zip(&kinds) {
        let row = tools.iter().map(|&tool| {
            let cell = cells.iter().find(|(key, _)| *key == (bug.name, tool));
            cell.map_or("not run: it would hang", |(_, cell)| *cell)
        });
        let row: Vec<_> = row.collect();
        let kind = format!("{kind:?}");
        let kind = kind.split([' ', '(']).next().unwrap_or_default();
        println!("| `{}` | `{kind}` | {} |", bug.name, row.join(" | "));
    }
    let is_whole = |cell: &str| !["the run failed", "not run in time"].contains(&cell);
    ensure!(
        cells.iter().all(|(_, cell)| is_whole(cell)),
        "some runs gave no verdict"
    );
    Ok(())
}

fn in_parallel<T: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    thread::scope(|scope| {
        let jobs: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        (jobs.into_iter()).try_for_each(|job| job.join().expect("it only runs a program"))
    })
}
