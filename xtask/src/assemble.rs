//! `cargo xtask assemble`: NVIDIA's assembler judges our PTX, with no GPU.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{BuildScript, Message};
use warpsmith_abi::{FeatureSet, Form, Target};
use warpsmith_builder::with_hidden_params;

use crate::shell::{build, files_in, messages, root, step};
use crate::{KERNEL_CRATES, barriers, drafts, pipelines, ptx};

pub fn run() -> Result<()> {
    Command::new("ptxas")
        .arg("--version")
        .output()
        .context("found no `ptxas` on the PATH; it is in the CUDA toolkit, and in conda-forge's `cuda-nvcc-tools`")?;

    let scripts = scripts()?;
    let mut files = vec![dialect(&scripts)?];
    files.extend(files_in(&root().join("tests/device/ptx"), "ptx")?);
    let (mut with_barriers, mut with_pipelines) = (Vec::new(), Vec::new());
    for dir in embedded(&scripts)? {
        for file in files_in(&dir, "ptx")? {
            let ptx = fs::read_to_string(&file)?;
            match (pipelines::is_in(&ptx), barriers::matter_in(&ptx)) {
                (true, _) => with_pipelines.push(file),
                (_, true) => with_barriers.push(file),
                _ => files.push(file),
            }
        }
    }
    step("Assembling the kernels with no barriers to count", || {
        for_each_module(&files, &[75, 80, 90], |file, arch| {
            ptxas(file, arch, &[]).map(drop)
        })
    })?;
    step("Assembling the others, and counting their barriers", || {
        for_each_module(&with_barriers, &barriers::ARCHITECTURES, |file, arch| {
            barriers::check(&ptxas(file, arch, &["-v"])?)
                .with_context(|| format!("in {} for {arch}", file.display()))
        })
    })?;
    println!(
        "ptxas accepts {} modules. The {} with barriers take at most two, on each of {} architectures",
        files.len() + with_barriers.len(),
        with_barriers.len(),
        barriers::ARCHITECTURES.len()
    );
    check_pipelines(&with_pipelines)?;
    check_drafts(&scripts)?;
    check_stock_kernels()
}

/// Gives each architecture, in a thread of its own, the modules that its GPUs would load.
fn for_each_module(
    files: &[PathBuf],
    architectures: &[u32],
    check: impl Fn(&Path, Target) -> Result<()> + Sync,
) -> Result<()> {
    let check_all = |arch: u32| {
        // A kernel's files share a folder, and their names up to the first dot.
        let mut best = BTreeMap::new();
        for file in files {
            let target = target_of(file)?;
            let name = file.file_prefix().unwrap_or_default();
            if target.runs_on(arch) {
                let chosen = best
                    .entry(file.with_file_name(name))
                    .or_insert((target, file));
                *chosen = (target, file).max(*chosen);
            }
        }
        best.into_values()
            .try_for_each(|(target, file)| match target.features {
                FeatureSet::Baseline => check(file, Target::baseline(arch)),
                _ => check(file, target),
            })
    };
    thread::scope(|scope| {
        let jobs = architectures
            .iter()
            .map(|&arch| scope.spawn(move || check_all(arch)));
        (Vec::from_iter(jobs).into_iter())
            .try_for_each(|job| job.join().expect("it only runs a program"))
    })
}

fn target_of(file: &Path) -> Result<Target> {
    let ptx = fs::read_to_string(file)?;
    let name = ptx.lines().find_map(|line| line.strip_prefix(".target "));
    (name.and_then(Target::embedded))
        .with_context(|| format!("{} names no known target", file.display()))
}

/// Builds the workspace, and returns what its build scripts said.
fn scripts() -> Result<Vec<BuildScript>> {
    let scripts =
        messages(&mut build("--tests"))?
            .into_iter()
            .filter_map(|message| match message {
                Message::BuildScriptExecuted(script) => Some(script),
                _ => None,
            });
    Ok(scripts.collect())
}

/// The PTX of the project in rust-cuda's dialect, whose kernel crate embeds none.
fn dialect(scripts: &[BuildScript]) -> Result<PathBuf> {
    let script = script_of(scripts, "warpsmith-fixtures-dialect")?;
    Ok(script.out_dir.join("kernels.ptx").into())
}

fn script_of<'a>(scripts: &'a [BuildScript], package: &str) -> Result<&'a BuildScript> {
    let id = format!("#{package}@");
    (scripts.iter())
        .find(|script| script.package_id.repr.contains(&id))
        .with_context(|| format!("found no PTX of `{package}`"))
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

fn check_pipelines(files: &[PathBuf]) -> Result<()> {
    ensure!(!files.is_empty(), "found no kernel on the tensor cores");
    step("Assembling the kernels on the tensor cores", || {
        for_each_module(files, &pipelines::ARCHITECTURES, |file, arch| {
            // Without its tensor maps and its handle, much of such a kernel would be dead code.
            let loaded = tempfile::NamedTempFile::with_suffix(".ptx")?;
            fs::write(&loaded, with_hidden_params(fs::read_to_string(file)?))?;
            let kernel = file.file_prefix().unwrap_or_default().to_string_lossy();
            (ptxas(loaded.path(), arch, &["-v"]))
                .and_then(|report| pipelines::check(&report, &kernel, arch))
                .with_context(|| format!("in {} for {arch}", file.display()))
        })
    })?;
    println!(
        "The {} modules for the tensor cores keep their products in flight, and their sums in registers",
        files.len()
    );
    Ok(())
}

fn check_drafts(scripts: &[BuildScript]) -> Result<()> {
    let dir = script_of(scripts, "warpsmith-drafts")?.out_dir.join("ptx");
    for (entry, most) in drafts::REGISTERS {
        let file = dir.join(format!("{}.sm_90.ptx", Form::kernel_of(entry)));
        let report = ptxas(
            file.as_ref(),
            Target::baseline(90),
            &["-v", "--entry", entry],
        )?;
        drafts::check(&report, entry, most)?;
    }
    println!(
        "The {} first drafts keep to their registers, and use no local memory",
        drafts::REGISTERS.len()
    );
    Ok(())
}

/// What `cargo xtask ptx` gives must assemble too, and the entry points for dense, aligned memory must keep
/// everything in registers.
fn check_stock_kernels() -> Result<()> {
    let (ptx, hopper) = (ptx::stock()?, Target::baseline(90));
    let file = tempfile::NamedTempFile::with_suffix(".ptx")?;
    fs::write(&file, &ptx)?;
    ptxas(file.path(), hopper, &[])?;

    let names = ptx
        .split(".entry ")
        .skip(1)
        .filter_map(|entry| entry.split('(').next());
    let aligned: Vec<_> = names
        .filter(|name| name.ends_with("$aligned") || name.ends_with("$streaming"))
        .collect();
    ptxas(
        file.path(),
        hopper,
        &["--warn-on-spills", "--entry", &aligned.join(",")],
    )?;
    println!(
        "The {} aligned and streaming entry points of the stock kernels spill no register",
        aligned.len()
    );
    Ok(())
}

/// Returns what `ptxas` printed.
fn ptxas(file: &Path, arch: Target, options: &[&str]) -> Result<String> {
    let mut ptxas = Command::new("ptxas");
    ptxas.args([
        &format!("-arch={arch}"),
        "--warning-as-error",
        "-o",
        "/dev/null",
    ]);
    let output = ptxas.args(options).arg(file).output()?;
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(
        output.status.success(),
        "ptxas refused {} for {arch}:\n{report}",
        file.display()
    );
    Ok(report)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn each_architecture_assembles_the_module_that_its_gpus_would_load() -> Result<()> {
        let dir = tempfile::tempdir()?;
        let modules = [
            ("a.ptx", "sm_75"),
            ("a.sm_90.ptx", "sm_90"),
            ("b.ptx", "sm_80"),
            ("b.sm_90a.ptx", "sm_90a"),
        ];
        for (name, target) in modules {
            fs::write(dir.path().join(name), format!(".target {target}\n"))?;
        }
        let files = modules.map(|(name, _)| dir.path().join(name));
        for (arch, expected) in [
            (75, "a.ptx sm_75;"),
            (86, "a.ptx sm_86;b.ptx sm_86;"),
            (90, "a.sm_90.ptx sm_90;b.sm_90a.ptx sm_90a;"),
            (120, "a.sm_90.ptx sm_120;b.ptx sm_120;"),
        ] {
            let seen = Mutex::new(String::new());
            for_each_module(&files, &[arch], |file, target| {
                *seen.lock().unwrap() +=
                    &format!("{} {target};", file.strip_prefix(&dir)?.display());
                Ok(())
            })?;
            assert_eq!(seen.into_inner()?, expected);
        }
        Ok(())
    }
}
