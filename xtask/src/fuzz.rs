//! `cargo xtask fuzz`.

use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Result, bail, ensure};

use crate::shell::{Programs, build};

/// The most functions in one program, which bounds the compiler's memory.
pub const BATCH: u64 = 2000;
/// How many are built at a time when one that differs is enough.
const SMALL_BATCH: u64 = 100;
/// The cures of LLVM's faults whose absence random functions must show, on the emulator.
const CURES: [&str; 3] = ["strength-reduction", "guarded-shift", "widening-multiply"];
/// How the program exits when a function differs.
const DIFFERS: i32 = 3;

#[derive(clap::Args)]
pub struct Options {
    /// The first function's seed. Each of the others has the next
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many functions
    #[arg(long, default_value_t = BATCH, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// Turn off three of the builder's cures in turn, and fail unless some function then differs
    #[arg(long)]
    without_cures: bool,
}

impl Options {
    fn batches(&self, size: u64) -> impl Iterator<Item = Batch> {
        (0..self.count)
            .step_by(size as usize)
            .map(move |done| Batch {
                seed: self.seed.wrapping_add(done),
                count: size.min(self.count - done),
            })
    }
}

/// The functions of one program.
#[derive(Clone, Copy)]
pub struct Batch {
    pub seed: u64,
    pub count: u64,
}

impl Batch {
    /// Builds the program that compares them, without the cures that the list names.
    ///
    /// It is a debug build, so that the host's results owe nothing to LLVM's optimiser. The kernels
    /// are optimised in any build.
    pub fn build(self, without_cures: Option<&str>) -> Result<PathBuf> {
        let mut cargo = build("--bin=fuzz");
        cargo.env("WARPSMITH_FUZZ_SEED", self.seed.to_string());
        cargo.env("WARPSMITH_FUZZ_COUNT", self.count.to_string());
        cargo.envs(without_cures.map(|cures| ("WARPSMITH_WITHOUT_CURES", cures)));
        Ok(Programs::of(&mut cargo)?.get("fuzz")?.to_owned())
    }

    /// The report on the functions that differ on the emulator, if any does.
    fn differences(self, without_cures: &str) -> Result<Option<String>> {
        let output = Command::new(self.build(Some(without_cures))?)
            .env("WARPSMITH_DEVICE", "emulator")
            .stderr(Stdio::inherit())
            .output()?;
        let report = String::from_utf8_lossy(&output.stdout).into_owned();
        Ok((!agrees(output.status)?).then_some(report))
    }
}

pub fn run(options: &Options) -> Result<()> {
    if options.without_cures {
        return CURES
            .into_iter()
            .try_for_each(|cure| notice_absence(cure, options));
    }
    let mut all_agree = true;
    for batch in options.batches(BATCH) {
        all_agree &= agrees(Command::new(batch.build(None)?).status()?)?;
    }
    ensure!(all_agree, "some functions differ from the host's");
    Ok(())
}

fn agrees(status: ExitStatus) -> Result<bool> {
    match status.code() {
        Some(0) => Ok(true),
        Some(DIFFERS) => Ok(false),
        _ => bail!("the comparison ended with {status}"),
    }
}

/// Looks for functions that differ without this cure, and agree with it.
fn notice_absence(cure: &str, options: &Options) -> Result<()> {
    for batch in options.batches(SMALL_BATCH) {
        let Some(report) = batch.differences(cure)? else {
            continue;
        };
        if let Some(report) = batch.differences("")? {
            bail!("functions differ even with every cure:\n{report}");
        }
        let summary = report.lines().last().unwrap_or_default();
        println!("Without the cure `{cure}`, {summary}. With it, none does.");
        return Ok(());
    }
    bail!(
        "none of {} functions showed that the cure `{cure}` was off",
        options.count
    )
}
