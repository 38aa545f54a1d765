//! `cargo xtask interop`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::shell::{self, cargo, root, target_dir};

pub fn run(dir: Option<&Path>) -> Result<()> {
    let (project, target) = (root().join("tests/interop"), target_dir());
    shell::run(
        cargo("fmt --check -p warpsmith-interop -p warpsmith-interop-kernels")
            .current_dir(&project),
    )?;
    // With clippy as the compiler, one pass both lints and links.
    let mut build = cargo("build --target-dir");
    build.arg(&target).current_dir(&project);
    shell::run(build.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver")).context(
        "tests/interop did not build. Its `cust` needs CUDA, which CUDA_LIBRARY_PATH may name",
    )?;
    lint_candle(&project.join("candle"), &target)?;

    let Some(dir) = dir else { return Ok(()) };
    fs::create_dir_all(dir).with_context(|| format!("could not create {}", dir.display()))?;
    for name in ["interop", "libbridge.so"] {
        shell::strip(&target.join("debug").join(name), &dir.join(name))?;
    }
    for name in ["run.sh", "tensors.py"] {
        fs::copy(project.join(name), dir.join(name))?;
    }
    println!(
        "Copy the folder to a GPU machine, and run {} there.",
        dir.join("run.sh").display()
    );
    Ok(())
}

/// To build the example would take the CUDA toolkit, and minutes for candle's own kernels.
fn lint_candle(project: &Path, target: &Path) -> Result<()> {
    shell::run(cargo("fmt --check").current_dir(project))?;
    // Another profile keeps the empty kernels apart from those of any real build.
    let mut clippy = cargo("clippy --config=profile.dev.package.candle-kernels.opt-level=1");
    clippy.arg("--target-dir").arg(target).current_dir(project);
    clippy.env("NVCC", project.join("no-nvcc"));
    shell::run(clippy.envs([("CUDARC_CUDA_VERSION", "13000"), ("CUDA_COMPUTE_CAP", "90")]))
}
