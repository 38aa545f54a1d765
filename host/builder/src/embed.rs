//! The call that a kernel crate's build script makes.

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use warpsmith_abi::ptx_extension;

use crate::error::io;
use crate::remap::Remaps;
use crate::toolchain::{fresh_dir, var};
use crate::{Arch, CudaBuilder, Error, Result, Toolchain, cargo};

pub const DOCS_RS: &str = "DOCS_RS";

/// Compiles the calling crate's library to PTX, for `#[kernel]` to embed. Call it from `build.rs`.
///
/// There is PTX for `sm_75`, which runs on every later GPU too, and for `sm_90`. In both, each kernel
/// gets a module of its own, so a program loads only what it launches; kernels that use the same
/// mutable `static` share one.
///
/// If the build fails, this prints why and ends the process.
pub fn embed() {
    println!("cargo::rerun-if-changed=build.rs");
    // docs.rs needs no PTX, and has nowhere to build `core`.
    println!("cargo::rerun-if-env-changed={DOCS_RS}");
    if var(cargo::NESTED).is_some() || var(DOCS_RS).is_some() {
        return;
    }
    if let Err(error) = try_embed() {
        eprintln!("error: {error}");
        process::exit(1);
    }
}

fn try_embed() -> Result<()> {
    let (Some(dir), Some(out_dir)) = (var("CARGO_MANIFEST_DIR"), var("OUT_DIR").map(PathBuf::from))
    else {
        return Err(Error::NotAKernelCrate {
            dir: ".".into(),
            reason: "`embed` was called outside a build script",
        });
    };
    let toolchain = Toolchain::detect()?;
    if let Some(warning) = toolchain.warning() {
        println!("cargo::warning={warning}");
    }

    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    let mut builder = CudaBuilder::new(dir);
    builder.is_dialect = Some(false);
    builder.outer_target_dir = Some(outer_target_dir(&out_dir).to_owned());
    builder.remaps = Remaps::among(&env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default());
    builder.cargo_args = vec![
        "--offline".into(),
        "--no-default-features".into(),
        format!("--features={features}"),
    ];
    let (program, inputs) = builder.program(&toolchain)?;

    let ptx_dir = out_dir.join("ptx");
    fresh_dir(&ptx_dir)?;
    let write = |kernel: &str, extension: &str, bytes: &[u8]| {
        let path = ptx_dir.join(format!("{kernel}.{extension}"));
        fs::write(&path, bytes).map_err(io("write", &path))
    };
    for module in program.split(&Arch::embedded(), Some(out_dir.join("cache")))? {
        // An entry point that `#[kernel]` did not make has no signature, and no launcher to serve.
        for (kernel, signature) in module
            .kernels
            .iter()
            .filter_map(|name| Some((name, program.signature(name)?)))
        {
            let extension = ptx_extension(module.arch.number()).to_string();
            write(kernel, &extension, module.ptx.as_bytes())?;
            write(kernel, "signature", signature)?;
        }
    }

    println!("cargo::rustc-env=WARPSMITH_PTX_DIR={}", ptx_dir.display());
    for file in inputs.files {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    for variable in inputs.variables {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    Ok(())
}

/// Cargo names it to nobody, but `OUT_DIR` is `<target>/<profile>/build/<package>/out`.
pub fn outer_target_dir(out_dir: &Path) -> &Path {
    let build = out_dir
        .ancestors()
        .take(4)
        .find(|dir| dir.ends_with("build"));
    build
        .and_then(|build| build.parent()?.parent())
        .unwrap_or(out_dir)
}
