//! Builds `core` and `alloc` for the GPU, once for each user and compiler.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::io;
use crate::os::{digest, fresh_dir, lock, run};
use crate::{Error, Result, TARGET, Toolchain, cargo};

/// The runtime routines (`memcmp` and the like) as bitcode. rustc leaves them out of LTO.
pub const ROUTINES: &str = "routines.bc";

const MANIFEST: &str = r#"
cargo-features = ["profile-rustflags"]

[package]
name = "sysroot"
edition = "2024"

[lib]
path = "lib.rs"

[dependencies]
alloc = { path = ALLOC, features = ["compiler-builtins-mem"] }

[profile.release.package.compiler_builtins]
rustflags = ["--emit=llvm-bc"]

[workspace]
"#;

/// Cargo reports a dependency's files where rustc wrote them, so `alloc` is built as that of an empty crate.
const LIBRARY: &str = "#![feature(no_core)] #![no_core]";

/// A folder whose name changes with anything that would change its contents.
pub fn location(toolchain: &Toolchain, source: &Path) -> PathBuf {
    let settings = (flags(toolchain, source), cargo::RUSTFLAGS, cargo::PROFILE);
    let recipe = digest((&toolchain.identity, source, MANIFEST, settings));
    (toolchain.cache).join(format!("sysroot-{}-{recipe}", toolchain.version()))
}

pub fn ensure(toolchain: &Toolchain) -> Result<PathBuf> {
    let source = toolchain.rust_src()?;
    let sysroot = location(toolchain, &source);
    if !sysroot.is_dir() {
        let _lock = lock(&toolchain.cache)?;
        if !sysroot.is_dir() {
            let work = toolchain.cache.join("sysroot-build");
            fresh_dir(&work)?;
            // The rename makes the sysroot appear whole or not at all.
            fs::rename(build(toolchain, &source, &work)?, &sysroot)
                .map_err(io("create", &sysroot))?;
            fs::remove_dir_all(&work).map_err(io("clear", &work))?;
        }
    }
    Ok(sysroot)
}

fn flags(toolchain: &Toolchain, source: &Path) -> [String; 2] {
    // A panic in `core` names its file as one in the host's `core` does, and no folder of the user's.
    let (source, commit) = (source.display(), toolchain.commit());
    [
        format!("--remap-path-prefix={source}=/rustc/{commit}/library"),
        "-Zforce-unstable-if-unmarked".to_owned(),
    ]
}

fn build(toolchain: &Toolchain, source: &Path, work: &Path) -> Result<PathBuf> {
    let manifest = MANIFEST.replace("ALLOC", &cargo::toml_string(&source.join("alloc")));
    for (name, text) in [("Cargo.toml", manifest.as_str()), ("lib.rs", LIBRARY)] {
        fs::write(work.join(name), text).map_err(io("write", work.join(name)))?;
    }
    let flags = flags(toolchain, source);
    let flags = flags.each_ref().map(AsRef::as_ref);
    let mut build = cargo::command(toolchain, "build", &work.join("target"), &flags);
    build.args(["--offline", "--message-format=json-render-diagnostics"]);
    let messages = cargo::messages(run(build.current_dir(work))?.as_bytes());

    let sysroot = work.join("sysroot");
    let libs = sysroot.join("lib/rustlib").join(TARGET).join("lib");
    fresh_dir(&libs)?;
    let keep = |from: &Path, to: PathBuf| fs::rename(from, &to).map_err(io("create", &to));
    let libraries = cargo::artifacts(&messages)
        .filter(|artifact| !artifact.target.is_custom_build() && artifact.target.name != "sysroot");
    for library in libraries {
        if library.target.name == "compiler_builtins" {
            let routines = cargo::beside(library, "bc").ok_or_else(|| Error::Command {
                command: "cargo build".to_owned(),
                output: "it wrote no bitcode for `compiler_builtins`".to_owned(),
            })?;
            keep(&routines, sysroot.join(ROUTINES))?;
        }
        for file in &library.filenames {
            keep(
                file.as_ref(),
                libs.join(file.file_name().unwrap_or_default()),
            )?;
        }
    }
    Ok(sysroot)
}
