//! `cargo xtask bindings`: the driver's constants and structs, generated from `cuda.h`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shell::root;

const GENERATED: &str = "host/driver/src/sys/generated.rs";

/// Patterns for the names to take. Each brings the types that it refers to, and an enum its constants.
const NAMES: [&str; 25] = [
    "CU_GRAPH_KERNEL_NODE_PORT_.*",
    "CU_LAUNCH_PARAM_.*_AS_INT",
    "CU_MEMHOSTALLOC_.*",
    "CUDA_HOST_NODE_PARAMS",
    "CUDA_KERNEL_NODE_PARAMS",
    "CUDA_MEMCPY[23]D",
    "CUDA_MEMSET_NODE_PARAMS",
    "CUDA_VERSION",
    "CUdevResource",
    "CUdevice_attribute",
    "CUevent_flags",
    "CUfunction_attribute",
    "CUgraphDependencyType",
    "CUgraphEdgeData",
    "CUgraphNodeParams",
    "CUgreenCtxCreate_flags",
    "CUjit_option",
    "CUlaunchConfig",
    "CUlimit",
    "CUmemPool(Props|_attribute)",
    "CUpointer_attribute",
    "CUresult",
    "CUstreamCapture(Mode|Status)",
    "CUstream_flags",
    "CUtensorMap(DataType|FloatOOBfill|Interleave|L2promotion|Swizzle)",
];

#[derive(clap::Args)]
pub struct Options {
    /// CUDA 13.0's cuda.h
    header: PathBuf,
    /// Change nothing, and fail if the file is not what would be written
    #[arg(long)]
    check: bool,
}

pub fn run(options: &Options) -> Result<()> {
    // Enums stay integers, since a newer driver may give a value that this header lacks.
    let output = Command::new("bindgen")
        .arg(&options.header)
        .args(["--allowlist-item", &NAMES.join("|")])
        .args(["--default-enum-style=consts", "--no-prepend-enum-name"])
        .args(["--with-derive-default", "--no-derive-debug"])
        .args(["--no-doc-comments", "--no-layout-tests", "--use-core"])
        .args(["--rust-target=1.85", "--rust-edition=2024"])
        .stderr(Stdio::inherit())
        .output()
        .context("could not run `bindgen`: install it with `cargo install bindgen-cli@0.72.1`")?;
    ensure!(
        output.status.success(),
        "`bindgen` ended with {}",
        output.status
    );

    let path = root().join(GENERATED);
    if !options.check {
        return Ok(fs::write(path, output.stdout)?);
    }
    ensure!(
        fs::read(path)? == output.stdout,
        "{GENERATED} is not what bindgen makes of {}: run this task without `--check`",
        options.header.display()
    );
    Ok(())
}
