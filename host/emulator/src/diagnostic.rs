//! Writes a [`Fault`] in the manner of rustc, and quotes source for any report.

use std::path::Path;
use std::{env, fmt, fs};

use crate::{AccessKind, Element, Fault, FaultKind, SourceLine};

/// Deep recursion would otherwise print a thousand lines.
const MOST_CALLERS: usize = 12;
/// PTX can name any file.
const MOST_FILE_BYTES: u64 = 4 << 20;
/// A longer line was generated, and is not quoted.
const MOST_LINE_BYTES: usize = 1000;

/// `main` and `unwrap` print an error in this form, so it is the message too.
impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        let Some(site) = self.site.as_deref() else {
            return Ok(());
        };
        let sites = || [Some(site), self.other.as_deref()].into_iter().flatten();
        let lines = sites().filter_map(|site| Some(site.source.first()?.line.to_string().len()));
        let gutter = " ".repeat(lines.max().unwrap_or(1));
        for ((site, deed), arrow) in sites().zip(deeds(&self.kind)).zip(["-->", ":::"]) {
            let label = format!("thread {:?} of block {:?} {deed}", site.thread, site.block);
            excerpt(f, (&site.source, site.ptx_line), &label, &gutter, arrow)?;
        }
        write!(f, "\n{gutter} = note: in kernel `{}`", site.kernel)?;
        if let Some(element) = &self.element {
            write!(f, ", at {element}")?;
        }
        if let Some(help) = help(&self.kind) {
            write!(f, "\n{gutter} = help: {help}")?;
        }
        write!(
            f,
            "\n{gutter} = note: seed {0} repeats this (WARPSMITH_SEED={0})",
            site.seed
        )
    }
}

/// A place and its callers, with its line of source if that can be read.
pub fn excerpt(
    f: &mut fmt::Formatter<'_>,
    (source, ptx_line): (&[SourceLine], u32),
    label: &str,
    gutter: &str,
    arrow: &str,
) -> fmt::Result {
    let Some((at, callers)) = source.split_first() else {
        return write!(
            f,
            "\n{gutter}{arrow} PTX line {ptx_line}\n{gutter} | {label}"
        );
    };
    write!(
        f,
        "\n{gutter}{arrow} {at} (PTX line {ptx_line})\n{gutter} |"
    )?;
    if let Some(text) = quote(at) {
        let indent = text.chars().take_while(|&c| c == ' ').count();
        let start = (at.column as usize)
            .saturating_sub(1)
            .clamp(indent, text.chars().count());
        let word = text
            .chars()
            .skip(start)
            .take_while(|&c| c.is_alphanumeric() || c == '_');
        let (width, carets) = (gutter.len(), "^".repeat(word.count().max(1)));
        write!(
            f,
            "\n{:width$} | {text}\n{gutter} | {}{carets}",
            at.line,
            " ".repeat(start)
        )?;
    }
    write!(f, " {label}")?;
    (callers.iter().take(MOST_CALLERS))
        .try_for_each(|at| write!(f, "\n{gutter} | called from {at}"))
}

fn quote(at: &SourceLine) -> Option<String> {
    let text = read_source(&at.file)?;
    let line = text.lines().nth(at.line.checked_sub(1)? as usize)?;
    Some(printable(line.trim_end())).filter(|line| line.len() <= MOST_LINE_BYTES)
}

/// The text of a file that PTX names.
pub fn read_source(file: &str) -> Option<String> {
    // A release build names a file from the root of its workspace, and tests start in a member.
    let here = env::current_dir().unwrap_or_default();
    let path = (here.ancestors().map(|dir| dir.join(file))).find(|path| path.exists())?;
    let file = fs::metadata(&path).ok()?;
    if !file.is_file() || !(1..=MOST_FILE_BYTES).contains(&file.len()) {
        return None;
    }
    let text = String::from_utf8_lossy(&fs::read(&path).ok()?).into_owned();
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

/// A file's path, from the current folder if it is in that.
pub fn short_path(file: &str) -> String {
    let (path, here) = (Path::new(file), env::current_dir().unwrap_or_default());
    printable(&path.strip_prefix(here).unwrap_or(path).to_string_lossy())
}

pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// What the thread at fault does, and what the other one does.
fn deeds(kind: &FaultKind) -> [&'static str; 2] {
    let access = |writes, is_atomic| match (writes, is_atomic) {
        (false, false) => "reads",
        (false, true) => "reads atomically",
        (true, false) => "writes",
        (true, true) => "writes atomically",
    };
    let own = (kind.access()).map_or("is here", |it| {
        access(it.kind != AccessKind::Read, it.kind == AccessKind::Atomic)
    });
    match kind {
        FaultKind::DataRace(race) => [
            access(
                race.access.kind != AccessKind::Read,
                race.is_atomic && !race.is_volatile_data,
            ),
            access(
                race.other_writes,
                race.other_is_atomic && !race.is_volatile_data,
            ),
        ],
        FaultKind::Uninitialized(_) | FaultKind::AbsentLane { .. } => {
            ["reads it", "uses the value"]
        }
        FaultKind::MissedBarrier | FaultKind::MissedCollective { .. } => {
            ["waits here", "goes on to here without it"]
        }
        FaultKind::DivergentBarrier | FaultKind::Deadlock { .. } => ["waits here"; 2],
        FaultKind::StepLimit { .. } => ["is still running here", "waits here"],
        FaultKind::DivergentInstruction | FaultKind::ClusterDeadlock => {
            ["waits here", "is here instead"]
        }
        FaultKind::MissingWait(_) => [own, "starts the copy"],
        FaultKind::WrongPhase(_) => [own, "does not wait here"],
        FaultKind::StillRead(_) => [own, "starts to read"],
        FaultKind::MissingProxyFence(_) => [own, "makes the ordinary access"],
        FaultKind::UnfencedMbarrier => ["uses the mbarrier", "initialises it"],
        FaultKind::WrongByteCount { .. } => ["gives the count", "starts a copy, or waits for one"],
        FaultKind::EndlessPhase { .. } => ["waits here", "is the last to change the mbarrier"],
        FaultKind::RegisterInFlight => ["touches the register", "starts the product"],
        FaultKind::PendingAtExit => ["starts it", "exits"],
        FaultKind::ExitedBlock(_) => [own, "exits"],
        _ => [own; 2],
    }
}

fn help(kind: &FaultKind) -> Option<&'static str> {
    Some(match kind {
        FaultKind::DataRace(race) if race.is_volatile_data => {
            "`volatile` orders nothing, and no thread spins on this memory: order them with a barrier, a warp \
             sync, or a fence and a flag; or use atomics if either value will do"
        }
        FaultKind::NotFullyChecked(_) => {
            "check a smaller launch, or raise `Config::race_history` or `--race-history`"
        }
        FaultKind::DataRace(race) if race.is_atomic && race.other_is_atomic => {
            "the threads are in different blocks, so both accesses need the device's scope"
        }
        FaultKind::DataRace(_) => {
            "order them with a barrier, a warp sync, or a release and an acquire; or make both atomic"
        }
        FaultKind::Uninitialized(_) => "shared memory starts out holding anything",
        FaultKind::MissedBarrier => {
            "every thread of the block that is still running must reach the same barrier. If this one \
             writes and returns early, the compiler has merged that write with a later one: let it reach the barrier"
        }
        FaultKind::DivergentBarrier => {
            "every thread of the block that is still running must reach the same barrier"
        }
        FaultKind::MissedCollective { .. }
        | FaultKind::WrongMask { .. }
        | FaultKind::AbsentLane { .. } => {
            "a mask must name just the lanes that run the instruction, and a shuffle must read one of those"
        }
        FaultKind::DivergentInstruction => {
            "a branch around it must go the same way in all of the warp, or for `wgmma` in all of the warpgroup"
        }
        FaultKind::MissingWait(_) => {
            "wait for the copy's group, or at its mbarrier. A thread that does not needs a barrier after one that does"
        }
        FaultKind::WrongPhase(_) | FaultKind::EndlessPhase { .. } => {
            "the first phase has parity 0, and the parity flips each time that the mbarrier is used again"
        }
        FaultKind::StillRead(_) => {
            "wait for the group of the product or the copy, and only then release the stage or reach the barrier"
        }
        FaultKind::MissingProxyFence(_) => {
            "put `fence.proxy.async` after the ordinary access, and before this instruction"
        }
        FaultKind::UnfencedMbarrier => {
            "have a barrier follow `mbarrier.init`, with `fence.mbarrier_init` ahead of one that is `.relaxed`"
        }
        FaultKind::WrongByteCount { .. } => {
            "a tile counts whole, even where it lies outside its tensor"
        }
        FaultKind::RegisterInFlight => "commit the product, and wait for its group first",
        FaultKind::PendingAtExit => "wait for it before the block's last thread exits",
        FaultKind::ExitedBlock(_) => "have all blocks meet at `barrier.cluster` before they exit",
        FaultKind::StepLimit { .. } => {
            "if this loop does end, raise `Config::step_limit` or `--step-limit`"
        }
        _ => return None,
    })
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", short_path(&self.file), self.line)?;
        match self.column {
            0 => Ok(()),
            column => write!(f, ":{column}"),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            offset,
            index,
            len,
        } = self;
        match index {
            Some(index) => write!(f, "`{name}[{index}]`")?,
            None => write!(f, "byte {offset} of `{name}`")?,
        }
        len.map_or(Ok(()), |len| write!(f, ", whose length is {len}"))
    }
}
