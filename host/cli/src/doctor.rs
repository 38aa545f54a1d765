//! `cargo warpsmith doctor`.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use warpsmith::{Device, Error, driver};
use warpsmith_builder::Toolchain;

pub fn run() -> Result<()> {
    // A machine that only runs programs has a driver to check, and no Rust.
    let found = [compiler(), devices()];
    ensure!(!found.contains(&false), "something is missing; see above");
    Ok(())
}

fn compiler() -> bool {
    let toolchain = match Toolchain::detect() {
        Ok(toolchain) => toolchain,
        Err(error) => return report("rustc", Err(error)),
    };
    match toolchain.warning() {
        Some(warning) => line("note", "rustc", warning),
        None => line("ok", "rustc", toolchain.version()),
    }
    let shown = |path: PathBuf| path.display().to_string();
    let found = [
        report("LLVM", toolchain.llvm().map(shown)),
        report("rust-src", toolchain.rust_src().map(shown)),
    ];
    match toolchain.built_sysroot() {
        Some(sysroot) => line("ok", "core", sysroot.display()),
        None => line(
            "note",
            "core",
            "the first build will compile it for the GPU",
        ),
    }
    !found.contains(&false)
}

fn devices() -> bool {
    if let Err(Error::NoGpu(why @ (driver::Error::NoDriver { .. } | driver::Error::NoDevice))) =
        Device::gpu(0)
    {
        line("note", "GPU", why);
    }
    let all = Device::list().map(|all| Vec::from_iter(all.iter().map(ToString::to_string)));
    report("devices", all.map(|all| all.join(", ")))
        && report(
            "programs use",
            Device::auto().map(|device| device.to_string()),
        )
}

fn report(what: &str, finding: Result<String, impl Display>) -> bool {
    match &finding {
        Ok(found) => line("ok", what, found),
        Err(error) => line("MISSING", what, error),
    }
    finding.is_ok()
}

fn line(verdict: &str, what: &str, text: impl Display) {
    println!("{verdict:<8} {what}: {text}");
}
