//! The call that a kernel crate's build script makes.

use std::{env, fs, process};

use warpsmith_abi::ptx_extension;

use crate::error::io;
use crate::os::{fresh_dir, var};
use crate::{Arch, CudaBuilder, Error, Result, cargo, script};

/// Compiles the calling crate's library to PTX, for `#[kernel]` to embed. Call it from `build.rs`.
///
/// There is PTX for `sm_75`, which runs on every later GPU too, and for `sm_90`. In both, each kernel
/// gets a module of its own, so a program loads only what it launches; kernels that use the same
/// mutable `static` share one.
///
/// If the build fails, this prints why and ends the process.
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

    println!("cargo:rustc-env=WARPSMITH_PTX_DIR={}", ptx_dir.display());
    script::watch(&inputs);
    Ok(())
}
