//! `cargo xtask assemble`: NVIDIA's assembler judges our PTX, with no GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{BuildScript, Message};

use crate::shell::{build, files_in, root, step};
use crate::{KERNEL_CRATES, barriers, ptx};

pub fn run() -> Result<()> {
    Command::new("ptxas")
        .arg("--version")
        .output()
        .context("found no `ptxas` on the PATH; it is in the CUDA toolkit, and in conda-forge's `cuda-nvcc-tools`")?;

    let scripts = scripts()?;
    let mut files = vec![dialect(&scripts)?];
    files.extend(files_in(&root().join("tests/device/ptx"), "ptx")?);
    let mut with_barriers = Vec::new();
    for dir in embedded(&scripts)? {
        for file in files_in(&dir, "ptx")? {
            match barriers::matter_in(&file)? {
                true => with_barriers.push(file),
                false => files.push(file),
            }
        }
    }
    step("Assembling the kernels with no barriers to count", || {
        for_each_module(&files, &[75, 90], |file, arch| {
            ptxas(file, arch, &[]).map(drop)
        })
    })?;
    step("Assembling the others, and counting their barriers", || {
        for_each_module(&with_barriers, &barriers::ARCHITECTURES, |file, arch| {
            barriers::check(&ptxas(file, arch, &["-v"])?)
                .with_context(|| format!("in {} for sm_{arch}", file.display()))
        })
    })?;
    println!(
        "ptxas accepts {} modules. The {} with barriers take at most two, on each of {} architectures",
        files.len() + with_barriers.len(),
        with_barriers.len(),
        barriers::ARCHITECTURES.len()
    );
    check_stock_kernels()
}

/// Gives each architecture, in a thread of its own, the modules that its GPUs would load.
fn for_each_module(
    files: &[PathBuf],
    architectures: &[u32],
    check: impl Fn(&Path, u32) -> Result<()> + Sync,
) -> Result<()> {
    let check_all = |arch: u32| {
        let is_loaded = |file: &&PathBuf| match arch {
            ..90 => !file.to_string_lossy().ends_with(".sm_90.ptx"),
            _ => !file.with_extension("sm_90.ptx").exists(),
        };
        (files.iter().filter(is_loaded)).try_for_each(|file| check(file, arch))
    };
    thread::scope(|scope| {
        let jobs = architectures
            .iter()
            .map(|&arch| scope.spawn(move || check_all(arch)));
        (Vec::from_iter(jobs).into_iter())
            .try_for_each(|job| job.join().expect("it only runs a program"))
    })
}

/// Builds the workspace, and returns what its build scripts said.
fn scripts() -> Result<Vec<BuildScript>> {
    let scripts = build("--tests")?
        .into_iter()
        .filter_map(|message| match message {
            Message::BuildScriptExecuted(script) => Some(script),
            _ => None,
        });
    Ok(scripts.collect())
}

/// The PTX of the project in rust-cuda's dialect, whose kernel crate embeds none.
fn dialect(scripts: &[BuildScript]) -> Result<PathBuf> {
    let script = (scripts.iter())
        .find(|script| {
            script
                .package_id
                .repr
                .contains("#warpsmith-fixtures-dialect@")
        })
        .context("found no PTX of tests/dialect")?;
    Ok(script.out_dir.join("kernels.ptx").into())
}

/// The folders of the PTX that the kernel crates embed.
fn embedded(scripts: &[BuildScript]) -> Result<Vec<PathBuf>> {
    let variables = scripts.iter().flat_map(|script| &script.env);
    let dirs: Vec<_> = variables
        .filter(|(name, _)| name == "WARPSMITH_PTX_DIR")
        .map(|(_, dir)| dir.into())
        .collect();
    ensure!(
        dirs.len() == KERNEL_CRATES.len(),
        "found the PTX of {} kernel crates",
        dirs.len()
    );
    Ok(dirs)
}

/// What `cargo xtask ptx` gives must assemble too, and the entry points for aligned memory must keep
/// everything in registers.
fn check_stock_kernels() -> Result<()> {
    let ptx = ptx::stock()?;
    let file = tempfile::NamedTempFile::with_suffix(".ptx")?;
    fs::write(&file, &ptx)?;
    ptxas(file.path(), 90, &[])?;

    let names = ptx
        .split(".entry ")
        .skip(1)
        .filter_map(|entry| entry.split('(').next());
    let flat: Vec<_> = names.filter(|name| name.contains('$')).collect();
    ptxas(
        file.path(),
        90,
        &["--warn-on-spills", "--entry", &flat.join(",")],
    )?;
    println!(
        "The {} flat and bulk entry points of the stock kernels spill no register",
        flat.len()
    );
    Ok(())
}

/// Returns what `ptxas` printed.
fn ptxas(file: &Path, arch: u32, options: &[&str]) -> Result<String> {
    let mut ptxas = Command::new("ptxas");
    ptxas.args([
        &format!("-arch=sm_{arch}"),
        "--warning-as-error",
        "-o",
        "/dev/null",
    ]);
    let output = ptxas.args(options).arg(file).output()?;
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(
        output.status.success(),
        "ptxas refused {} for sm_{arch}:\n{report}",
        file.display()
    );
    Ok(report)
}
