//! `cargo xtask assemble`: NVIDIA's assembler judges our PTX, with no GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{BuildScript, Message};
use warpsmith_builder::Arch;

use crate::shell::{build, files_in, root, step};
use crate::{KERNEL_CRATES, ptx};

pub fn run() -> Result<()> {
    Command::new("ptxas")
        .arg("--version")
        .output()
        .context("found no `ptxas` on the PATH; it is in the CUDA toolkit, and in conda-forge's `cuda-nvcc-tools`")?;

    let scripts = scripts()?;
    let mut files = vec![dialect(&scripts)?];
    for dir in embedded(&scripts)?
        .into_iter()
        .chain([root().join("tests/device/ptx")])
    {
        files.extend(files_in(&dir, "ptx")?);
    }
    step("Assembling every kernel", || {
        thread::scope(|scope| {
            let jobs = [Arch::SM_75, Arch::SM_90].map(|arch| {
                let files = &files;
                // Each gets what a GPU of its architecture would load.
                let suits = move |file: &&PathBuf| match arch {
                    Arch::SM_75 => !file.to_string_lossy().ends_with(".sm_90.ptx"),
                    _ => !file.with_extension("sm_90.ptx").exists(),
                };
                scope.spawn(move || {
                    files
                        .iter()
                        .filter(suits)
                        .try_for_each(|file| ptxas(file, arch, &[]))
                })
            });
            jobs.into_iter()
                .try_for_each(|job| job.join().expect("it only runs a program"))
        })
    })?;
    println!(
        "ptxas accepts {} modules, each for sm_75 or for sm_90",
        files.len()
    );
    check_stock_kernels()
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
    ptxas(file.path(), Arch::SM_90, &[])?;

    let names = ptx
        .split(".entry ")
        .skip(1)
        .filter_map(|entry| entry.split('(').next());
    let flat: Vec<_> = names.filter(|name| name.contains('$')).collect();
    ptxas(
        file.path(),
        Arch::SM_90,
        &["--warn-on-spills", "--entry", &flat.join(",")],
    )?;
    println!(
        "The {} flat and bulk entry points of the stock kernels spill no register",
        flat.len()
    );
    Ok(())
}

fn ptxas(file: &Path, arch: Arch, options: &[&str]) -> Result<()> {
    let mut ptxas = Command::new("ptxas");
    ptxas.args([
        &format!("-arch={arch}"),
        "--warning-as-error",
        "-o",
        "/dev/null",
    ]);
    let status = ptxas.args(options).arg(file).status()?;
    ensure!(
        status.success(),
        "ptxas refused {} for {arch}",
        file.display()
    );
    Ok(())
}
