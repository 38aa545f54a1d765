//! `cargo xtask test`.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::EXAMPLES;
use crate::shell::{self, Programs, build, cargo};

const DEVICE: &str = "WARPSMITH_DEVICE";

/// The test programs that build other crates, which is where most of a full run's time goes.
const SLOW: [&str; 4] = ["builder", "checkout", "compile_fail", "cuda_builder"];
/// Parts of the names of slow tests elsewhere. One builds a crate, and the others emulate dozens of products.
const SLOW_TESTS: [&str; 4] = [
    "a_rust_kernel_runs_from_a_pipe",
    "emulator::products::chains::each_width_of_tile",
    "emulator::products::chains::split_sums",
    "emulator::products::pipelines::each_fault",
];

/// Runs every other test program. Cargo cannot leave out a target by name, so it only builds them.
pub fn quick(args: &[String]) -> Result<()> {
    let mut failed = Vec::new();
    for (artifact, program) in Programs::of(&mut cargo("test --workspace --no-run"))?.0 {
        let name = artifact.target.name;
        if !artifact.profile.test || SLOW.contains(&name.as_str()) {
            continue;
        }
        let package = artifact.manifest_path.parent();
        let package = package.context("a manifest has no folder")?;
        println!("Running {name}, in {package}");
        let mut test = Command::new(program);
        test.current_dir(package).env("CARGO_MANIFEST_DIR", package);
        if !test
            .args(SLOW_TESTS.iter().flat_map(|name| ["--skip", name]))
            .args(args)
            .status()?
            .success()
        {
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "tests failed in: {}", failed.join(", "));
    Ok(())
}

pub fn run(args: &[String]) -> Result<()> {
    let tests = shell::run(cargo("test --workspace --no-fail-fast").args(args));
    let mut names = EXAMPLES.to_vec();
    names.retain(|name| args.is_empty() || args.iter().any(|arg| name.contains(arg)));
    if names.is_empty() {
        return tests;
    }
    let programs = Programs::of(&mut build("--examples --bin=camera --bin=optics"))?;
    let mut failed = Vec::new();
    for name in names {
        if !passes_on_each_device(name, programs.get(name)?)? {
            failed.push(name);
        }
    }
    ensure!(
        failed.is_empty(),
        "these examples failed: {}",
        failed.join(", ")
    );
    tests
}

/// As in the device tests, the variable narrows the run to one device.
fn passes_on_each_device(name: &str, program: &Path) -> Result<bool> {
    let (has_passed, was_emulated) = run_example(name, &mut Command::new(program))?;
    if env::var_os(DEVICE).is_some_and(|device| !device.is_empty()) {
        return Ok(has_passed);
    }
    if was_emulated {
        println!("example {name} on a GPU ... ignored, skipped: there is no GPU");
        return Ok(has_passed);
    }
    Ok(run_example(name, Command::new(program).env(DEVICE, "emulator"))?.0 && has_passed)
}

/// Returns whether it passed, and whether it says that it took the emulator.
fn run_example(name: &str, command: &mut Command) -> Result<(bool, bool)> {
    let output = command.stderr(Stdio::inherit()).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let device = text.lines().find_map(|line| line.strip_prefix("Device: "));
    let device = device.unwrap_or("no device");
    if output.status.success() {
        println!("example {name} on {device} ... ok");
    } else {
        println!(
            "{text}example {name} on {device} ... FAILED, with {}",
            output.status
        );
    }
    Ok((output.status.success(), device.ends_with("(emulator)")))
}
