//! The call that a kernel crate's build script makes.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;
use std::{env, process};

use warpsmith_abi::Target;

use crate::error::io;
use crate::failure::Failure;
use crate::os::{self, fresh_dir, var};
use crate::{CudaBuilder, Error, Result, Toolchain, cargo, compiled, script};

/// Compiles the calling crate's library to PTX, for `#[kernel]` to embed. Call it from `build.rs`.
///
/// A kernel gets PTX for `sm_75`, which runs on every later GPU too, and for each of `sm_80`, `sm_90` and
/// `sm_90a` where that differs. Each kernel has a module of its own, so a program loads only what it
/// launches; kernels that use the same mutable `static` share one.
///
/// A mistake in the source fails the library's own build, as an ordinary diagnostic. After any other
/// failure, this prints why and ends the process.
pub fn embed() {
    println!("cargo:rerun-if-changed=build.rs");
    if script::is_on_docs_rs() || var(cargo::NESTED).is_some() {
        return;
    }
    if let Err(error) = try_embed() {
        eprintln!("error: {error}");
        process::exit(1);
    }
}

fn try_embed() -> Result<()> {
    let (Some(dir), Some(out_dir)) = (var("CARGO_MANIFEST_DIR"), script::out_dir()) else {
        return Err(Error::NotAKernelCrate {
            dir: ".".into(),
            reason: "`embed` was called outside a build script",
        });
    };
    let toolchain = script::toolchain()?;

    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    let mut builder = CudaBuilder::new(dir);
    builder.is_dialect = Some(false);
    builder.follow_host(Some(&out_dir));
    builder.cargo_args = vec![
        "--offline".into(),
        "--no-default-features".into(),
        format!("--features={features}"),
    ];

    let ptx_dir = out_dir.join("ptx");
    fresh_dir(&ptx_dir)?;
    println!("cargo:rustc-env=WARPSMITH_PTX_DIR={}", ptx_dir.display());
    let Err(mut failure) = compile(&builder, &toolchain, &ptx_dir) else {
        return Ok(());
    };

    // Cargo takes no diagnostic from a build script, so `#[kernel]` shows these and fails the build.
    let package = builder.package(&toolchain)?;
    if failure.diagnostics.is_empty() || !has_kernel(&package.source_dir) {
        return Err(failure.error);
    }
    toolchain
        .warning()
        .inspect(|warning| failure.advise(warning));
    os::write(
        &ptx_dir.join("failure.json"),
        failure.json(&package).as_bytes(),
    )?;
    os::write(
        &ptx_dir.join("failure.txt"),
        failure.error.to_string().as_bytes(),
    )?;
    // What a failed build has read is unknown, so the next one tries again.
    script::watch_file(&ptx_dir.join("missing"));
    Ok(())
}

fn compile(builder: &CudaBuilder, toolchain: &Toolchain, ptx_dir: &Path) -> Result<(), Failure> {
    let (program, inputs) = builder.program(toolchain)?;
    let cache = ptx_dir.with_file_name("cache");
    let modules = program
        .split(&Target::EMBEDDED, Some(cache))
        .or_else(|error| {
            let package = builder.package(toolchain)?;
            Err(Failure::of_program(&package, &program, error))
        })?;
    for module in modules {
        for kernel in module.kernels.keys() {
            // An entry point that `#[kernel]` did not make has no signature, and no launcher to serve.
            let Some(signature) = program.signature(kernel) else {
                continue;
            };
            for image in &module.images {
                let file = compiled::ptx_file(kernel, &module, image);
                write_watched(&ptx_dir.join(file), image.ptx.as_bytes())?;
            }
            let file = |extension: &str| ptx_dir.join(format!("{kernel}.{extension}"));
            write_watched(
                &file("rs"),
                compiled::expression(kernel, &module).as_bytes(),
            )?;
            write_watched(&file("signature"), signature)?;
        }
    }
    write_watched(&ptx_dir.join("gpu.crates"), inputs.crates.as_bytes())?;
    script::watch(&inputs);
    Ok(())
}

/// Writes a file that is made again if anything damages it. Cargo would take one that is newer than
/// the start of this script for a changed one, so it gets an old date.
fn write_watched(path: &Path, bytes: &[u8]) -> Result<()> {
    script::watch_file(path);
    let write = |mut file: File| {
        file.write_all(bytes)?;
        file.set_modified(SystemTime::UNIX_EPOCH)
    };
    File::create(path)
        .and_then(write)
        .map_err(io("write", path))
}

/// Whether a source file at or under `path` seems to use `#[kernel]`. No launcher exists without it.
fn has_kernel(path: &Path) -> bool {
    if path.extension().is_some_and(|extension| extension == "rs") {
        let source = fs::read_to_string(path).unwrap_or_default();
        return ["kernel]", "#[kernel(", "::kernel("]
            .iter()
            .any(|sign| source.contains(sign));
    }
    let entries = os::list(path).unwrap_or_default();
    (entries.iter()).any(|entry| !entry.ends_with("target") && has_kernel(entry))
}
