//! Builds `core` and `alloc` for the GPU, once for each user and compiler.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::error::io;
use crate::os::{fresh_dir, lock, run};
use crate::{Arch, Result, TARGET, Toolchain, cargo};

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

/// A folder whose name changes with anything that would change its contents.
pub fn location(toolchain: &Toolchain, source: &Path) -> PathBuf {
    let mut recipe = DefaultHasher::new();
    (
        &toolchain.identity,
        source,
        MANIFEST,
        cargo::RUSTFLAGS,
        cargo::PROFILE,
    )
        .hash(&mut recipe);
    toolchain.cache.join(format!(
        "sysroot-{}-{:016x}",
        toolchain.version(),
        recipe.finish()
    ))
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

fn build(toolchain: &Toolchain, source: &Path, work: &Path) -> Result<PathBuf> {
    let manifest = MANIFEST.replace("ALLOC", &cargo::toml_string(&source.join("alloc")));
    for (name, text) in [("Cargo.toml", manifest.as_str()), ("lib.rs", "")] {
        fs::write(work.join(name), text).map_err(io("write", work.join(name)))?;
    }
    let target_dir = work.join("target");
    let flags = ["-Zforce-unstable-if-unmarked".as_ref()];
    let mut cargo = cargo::command(toolchain, "build", Arch::SM_75, &target_dir, &flags);
    run(cargo
        .current_dir(work)
        .args(["--offline", "--package", "alloc"]))?;

    let sysroot = work.join("sysroot");
    let libs = sysroot.join("lib/rustlib").join(TARGET).join("lib");
    fresh_dir(&libs)?;
    let built = target_dir.join(TARGET).join("release/deps");
    for file in fs::read_dir(&built).map_err(io("list", &built))? {
        let file = file.map_err(io("list", &built))?;
        let destination = match file
            .path()
            .extension()
            .and_then(|extension| extension.to_str())
        {
            Some("rlib") => libs.join(file.file_name()),
            Some("bc") => sysroot.join(ROUTINES),
            _ => continue,
        };
        fs::rename(file.path(), &destination).map_err(io("create", &destination))?;
    }
    Ok(sysroot)
}
